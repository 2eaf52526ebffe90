"""Reading X's pages within a run's budget, and resuming at the page where a run ended."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from archiver.collect.live.run import Run
from archiver.collect.live.x.api import Api, Page, Rejected, charge
from archiver.errors import ArchiveError, UsageError
from archiver.formats.dialects.values import as_id, as_object, as_text
from archiver.post import Json

_LARGEST_PAGE = 100  # the full archive allows 500, but not with every field


class Spent(Exception):
    """This subject's share of the run is used up, and there is more to read."""


@dataclass
class Pager:
    """Pages through one subject until the run has read `allowance` posts in all."""

    api: Api
    run: Run
    route: str
    allowance: int
    smallest: int  # the fewest posts that the endpoint can be asked for
    token_name: str
    pause: float = 0  # seconds between requests
    _has_asked: bool = False

    def pages(self, parameters: Json, place: Json) -> Iterator[tuple[Page, Json]]:
        """Each page from `place` on, newest first, with the place after it. The last place has no token."""
        while True:
            page = self._page(parameters, place)
            meta = as_object(page.body.get("meta"))
            if not page.posts and not meta:
                raise Rejected(self.api.explain(page.body), page.body)
            charge(self.run, page.body, posts=len(page.posts))
            ids = [as_id(post.get("id")) for post in page.posts] + [place.get("newest"), place.get("oldest")]
            place = {
                "route": self.route,
                "token": as_text(meta.get("next_token")),
                "newest": max(filter(None, ids), key=int, default=None),
                "oldest": min(filter(None, ids), key=int, default=None),
                "read": place.get("read", 0) + len(page.posts),
            }
            yield page, place
            if not place["token"]:
                return

    def _page(self, parameters: Json, place: Json) -> Page:
        if place.get("token") and place["route"] == self.route:
            try:
                return self._ask({**parameters, self.token_name: place["token"]})
            except Rejected as refusal:
                if not refusal.is_about("next_token", "pagination_token"):
                    raise
        # Where the token has lapsed, the oldest id that was read marks the same place.
        if place.get("oldest"):
            parameters = {key: value for key, value in parameters.items() if key != "end_time"}
            parameters["until_id"] = place["oldest"]
        return self._ask(parameters)

    def _ask(self, parameters: Json) -> Page:
        left = self.allowance - self.run.collected.posts
        if left < self.smallest or self.run.ended:
            raise Spent
        self.run.wait(self.pause * self._has_asked)
        self._has_asked = True
        # A page is made smaller if that lets the last one be large enough to ask for.
        size = left if left <= _LARGEST_PAGE else min(_LARGEST_PAGE, left - self.smallest)
        return self.api.posts(self.run, self.route, {**parameters, "max_results": size})


def share_out(run: Run, subjects: Sequence[str], smallest: int, read: Callable[[str, int], None]) -> None:
    """Give each subject an equal part of the budget, and what one leaves to the others.

    `read` gets a subject and its allowance. One that X rejects does not keep the others from being read.
    """
    if run.left < smallest:
        raise UsageError(f"X sends at least {smallest} posts at a time here. Raise --max-posts to that or more.")
    waiting, problems = list(dict.fromkeys(subjects)), []
    while waiting and run.left >= smallest and not run.ended:
        turn, waiting = waiting, []
        for number, name in enumerate(turn):
            share = min(run.left, max(smallest, run.left // (len(turn) - number)))
            try:
                read(name, run.collected.posts + share)
            except Spent:
                waiting.append(name)
            except Rejected as refusal:
                problems.append(f"X refused {name!r}: {refusal.said}.")
    run.collected.more = bool(waiting)
    if problems:
        raise ArchiveError("\n".join(problems))
