"""Reading X's pages within a run's budget, and resuming at the page where a run ended."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from archiver.collecting.run import Run
from archiver.collecting.x.api import Api, Page, Rejected
from archiver.collecting.x.periods import stamp
from archiver.collecting.x.prices import charge
from archiver.errors import ArchiveError
from archiver.formats.dialects.values import as_id, as_object, as_text, as_time
from archiver.post import Json, time_in_id

_LARGEST_PAGE = 100  # the full archive allows 500, but not with every field


class ShareSpent(Exception):
    """This subject's share of the run is used up, and there is more to read."""


@dataclass
class Pager:
    api: Api
    run: Run
    smallest: int  # the fewest posts that the endpoint can be asked for
    token_name: str
    pause: float = 0  # seconds between requests
    route: str = ""
    _for_others: int = 0  # how many of the posts that the run may still read are kept for the next subjects
    _has_asked: bool = False

    def share_out(self, subjects: Sequence[str], read: Callable[[str], None]) -> None:
        """Read each subject with an equal part of the budget, and give what one leaves to the others.

        A subject that X rejects does not keep the others from being read.
        """
        run = self.run
        run.require_room(self.smallest)
        waiting, problems = list(dict.fromkeys(subjects)), []
        while waiting and run.left >= self.smallest and not run.ended:
            turn, waiting = waiting, []
            for number, name in enumerate(turn):
                share = max(self.smallest, run.left // (len(turn) - number))
                self._for_others = max(0, run.left - share)
                try:
                    read(name)
                except ShareSpent:
                    waiting.append(name)
                except Rejected as refusal:
                    problems.append(f"X refused {name!r}: {refusal.said}.")
        run.collected.more = bool(waiting)
        if problems:
            raise ArchiveError("\n".join(problems))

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
                "oldest_at": as_time(page.posts[-1].get("created_at")) if page.posts else place.get("oldest_at"),
                "read": place.get("read", 0) + len(page.posts),
            }
            yield page, place
            if not place["token"]:
                return

    def left(self) -> int:
        """How many posts the present subject may still read. Raises ShareSpent if that is less than a page."""
        left = self.run.left - self._for_others
        if left < self.smallest or self.run.ended:
            raise ShareSpent
        return left

    def _page(self, parameters: Json, place: Json) -> Page:
        if place.get("token") and place["route"] == self.route:
            try:
                return self._ask({**parameters, self.token_name: place["token"]})
            except Rejected as refusal:
                # X need not say which parameter it refuses, and a refused request is free.
                if not refusal.is_invalid and not refusal.is_about("next_token", "pagination_token"):
                    raise
        return self._ask(_older_than(place, parameters) if place.get("oldest") else parameters)

    def _ask(self, parameters: Json) -> Page:
        left = self.left()
        self.run.wait(self.pause * self._has_asked)
        self._has_asked = True
        # A page is made smaller if that lets the last one be large enough to ask for.
        size = left if left <= _LARGEST_PAGE else min(_LARGEST_PAGE, left - self.smallest)
        return self.api.posts(self.run, self.route, {**parameters, "max_results": size})


def _older_than(place: Json, parameters: Json) -> Json:
    """The parameters that carry on from the oldest post that was read, for when a page's token has expired.

    X has refused requests that mix times with ids. A time is only to the second, so that second is read again.
    """
    oldest_at = time_in_id(place["oldest"]) or place.get("oldest_at")
    if oldest_at and parameters.keys() & {"start_time", "end_time"}:
        return parameters | {"end_time": stamp(oldest_at + 1000)}
    return parameters | {"until_id": place["oldest"]}
