"""A whole conversation on Bluesky or Mastodon, from a link to any post in it.

Both services cut a large conversation short. It is then read in branches, each from a post whose replies were left out.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple
from urllib.parse import quote

from archiver.collecting import bluesky_api, mastodon_api
from archiver.collecting.retrying import NotFound, Refused, read_each
from archiver.collecting.run import Run
from archiver.environment import Environment, address
from archiver.errors import UsageError
from archiver.formats.dialects.bluesky import POSTS
from archiver.formats.dialects.values import as_count, as_object, as_text, as_time, dig, objects
from archiver.post import Json
from archiver.raw.recorder import now_ms

_BLUESKY_LINK = re.compile(
    r"(?:(?:https?://)?[\w.-]+/profile|at:/)/([\w.:%-]+)/(?:app\.bsky\.feed\.)?post/([\w~.:-]+)(?:[/?#].*)?"
)
_MASTODON_LINK = re.compile(
    r"((?:https?://)?[\w.:-]+)/(?:(?:deck/|web/)?@[\w.@:-]+|(?:web/|(?:ap/)?users/[\w.-]+/)?statuses)/(\w+)(?:[/?#].*)?"
)
_BLUESKY_LEVELS = 20  # in one answer, which nests two JSON values for each
_MASTODON_REPLIES, _MASTODON_LEVELS = 60, 20  # in one answer, without a login


class _Branch(NamedTuple):
    message: bytes
    posts: list[str]
    cut: list[str]  # the posts whose replies are yet to be asked for
    gaps: list[Json]


class ThreadCollector:
    max_posts = 0

    def __init__(self, env: Environment, *links: str) -> None:
        if not links:
            raise UsageError("Give a link to a post, as in: archive collect thread https://mastodon.social/@name/123")
        self._threads = [_thread(env, link) for link in dict.fromkeys(links)]
        # Pairs of a server and a post, so that a run reads and counts nothing twice even if its links overlap.
        self._begun: set[tuple[str, str]] = set()
        self._asked: set[tuple[str, str]] = set()
        self._seen: set[tuple[str, str]] = set()

    def collect(self, run: Run) -> None:
        threads = [(thread.server, thread) for thread in self._threads]
        read_each(run, threads, lambda thread, allowance: self._read(run, thread, allowance))

    def _read(self, run: Run, thread: "_OnBluesky | _OnMastodon", allowance: int) -> None:
        """The cursor's `waiting` lists the posts whose branches are still to be read. `tops` has those it began with.

        Once no branch is waiting, the next run reads the conversation afresh.
        """
        run.wait(0)
        tops = thread.tops(run)
        with run.resuming({"server": thread.server, "thread": tops[0]}) as (recorder, cursor):
            waiting = cursor.get("waiting", [])
            begun = cursor.get("tops", []) if waiting or (thread.server, tops[0]) in self._begun else []
            self._begun.add((thread.server, tops[0]))
            fresh = [top for top in tops if top not in begun]
            waiting, tops = waiting + fresh, begun + fresh
            while waiting:
                if run.collected.posts >= allowance or run.ended:
                    run.collected.more = True
                    return
                first, *waiting = waiting
                self._asked.add((thread.server, first))
                branch = thread.branch(run, first)
                waiting += [post for post in branch.cut if post not in waiting]
                waiting = [post for post in waiting if (thread.server, post) not in self._asked]
                recorder.add([branch.message] if branch.posts else [], {"waiting": waiting, "tops": tops}, branch.gaps)
                recorder.flush()
                new = {(thread.server, post) for post in branch.posts} - self._seen
                self._seen |= new
                run.count(len(new))


def _thread(env: Environment, link: str) -> "_OnBluesky | _OnMastodon":
    if bluesky := _BLUESKY_LINK.fullmatch(link):
        return _OnBluesky(bluesky_api.Api(env), bluesky[1], bluesky[2])
    mastodon = _MASTODON_LINK.fullmatch(link)
    if not mastodon or re.search(r"(?:^|[/.])(?:x|twitter)\.com$", mastodon[1]):
        raise UsageError(
            f"{link!r} is not a link to a post on Bluesky or Mastodon. "
            "For X, use `archive collect search conversation_id:ID`."
        )
    return _OnMastodon(address(mastodon[1].lower(), f"The server in {link}"), mastodon[2])


@dataclass
class _OnBluesky:
    api: bluesky_api.Api
    account: str
    key: str
    server: str = "bluesky"

    def tops(self, run: Run) -> list[str]:
        """The posts to start from: the conversation's first, and the highest that the linked post leads up to.

        They differ if a deleted or blocked post lies between them.
        """
        node = self._ask(run, f"at://{self.api.did_of(run, self.account)}/{POSTS}/{self.key}", 0, 0).body["thread"]
        if not (uri := as_text(dig(node, "post", "uri"))):
            raise Refused(f"Bluesky does not show the post {self.key} by {self.account}.")
        root, climbed = as_text(dig(node, "post", "record", "reply", "root", "uri")) or uri, set()
        while uri != root and uri not in climbed:
            climbed.add(uri)
            node = self._ask(run, uri, 0, _BLUESKY_LEVELS).body["thread"]
            while parent := as_text(dig(node := dig(node, "parent"), "post", "uri")):
                uri = parent
        return list(dict.fromkeys([root, uri]))

    def branch(self, run: Run, uri: str) -> _Branch:
        try:
            content, body = self._ask(run, uri, _BLUESKY_LEVELS, 0)
        except NotFound:
            content, body = b"", {}
        nodes = list(_nodes(as_object(body.get("thread"))))
        if not nodes:
            run.progress.say(f"{uri} is gone, so not all of the replies to it can be found.")
        # Where the server stops, a post has no list of replies at all.
        cut = [node for node in nodes[1:] if "replies" not in node and as_count(node["post"].get("replyCount")) > 0]
        return _Branch(content, [node["post"]["uri"] for node in nodes], [node["post"]["uri"] for node in cut], [])

    def _ask(self, run: Run, uri: str, below: int, above: int) -> bluesky_api.Answer:
        parameters = {"uri": uri, "depth": below, "parentHeight": above}
        return self.api.call(run, "app.bsky.feed.getPostThread", parameters, "thread")


def _nodes(node: Json) -> Iterator[Json]:
    """This node and those under it, except those that stand for a deleted or blocked post."""
    if as_text(dig(node, "post", "uri")):
        yield node
        for reply in objects(node.get("replies")):
            yield from _nodes(reply)


@dataclass
class _OnMastodon:
    server: str
    status_id: str
    path: list[str] = field(default_factory=list)  # from the first post down to the link's

    def tops(self, run: Run) -> list[str]:
        """The first post that the server has. An answer gives only so many of a post's ancestors."""
        self.path = [self.status_id]
        try:
            while (above := _ids(self._context(run, self.path[0])[1]["ancestors"])) and above[0] not in self.path:
                self.path = above + self.path
        except NotFound:
            raise Refused(
                f"{self.server} shows no post {self.path[0]}. It may be deleted, or only for followers."
            ) from None
        return self.path[:1]

    def branch(self, run: Run, status_id: str) -> _Branch:
        """A context lacks its own status, so the two answers are stored side by side in one message."""
        try:
            content, status = self._ask(run, status_id, "", "uri")
            context_content, context = self._context(run, status_id)
        except NotFound:
            return _Branch(b"", [], [], [])  # it was deleted a moment ago
        message, below = b'{"status":%s,"context":%s}' % (content, context_content), objects(context["descendants"])
        shown = Counter(str(reply.get("in_reply_to_id")) for reply in below)
        depths = {status_id: 0}
        for reply in below:
            depths[str(reply.get("id"))] = depths.get(str(reply.get("in_reply_to_id")), 0) + 1
        if len(below) < _MASTODON_REPLIES and max(depths.values()) < _MASTODON_LEVELS - 1:
            return _Branch(message, list(depths), [], [])

        def lacking(post: Json) -> int:
            return as_count(post.get("replies_count")) - shown[str(post.get("id"))]

        cut, gaps = _ids([reply for reply in below if lacking(reply) > 0]), []
        if len(below) >= _MASTODON_REPLIES and lacking(status) > 0:
            # The way to the link's own post is known, even if it is among the replies that are left out.
            cut += [child for parent, child in pairwise(self.path) if parent == status_id and child not in depths]
            detail = (
                f"thread {self.server}: without a login, it shows {_MASTODON_REPLIES} posts under post {status_id}, "
                f"so up to {lacking(status):,} of the replies to that post are lacking"
            )
            gaps.append(run.gap(as_time(status.get("created_at")), now_ms(), detail))
        return _Branch(message, list(depths), cut, gaps)

    def _context(self, run: Run, status_id: str) -> tuple[bytes, Json]:
        return self._ask(run, status_id, "/context", "ancestors", "descendants")

    def _ask(self, run: Run, status_id: str, part: str, *keys: str) -> tuple[bytes, Json]:
        server = mastodon_api.public_server(self.server)
        response = server.fetch(run, f"/api/v1/statuses/{quote(status_id, safe='')}{part}")
        return response.content, server.body_of(response, *keys)


def _ids(statuses: Any) -> list[str]:
    return [str(status.get("id")) for status in objects(statuses)]
