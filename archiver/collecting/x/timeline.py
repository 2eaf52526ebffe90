"""An account's own posts."""

import re

from archiver.collecting.run import Run
from archiver.collecting.x.api import Api, Rejected
from archiver.collecting.x.feed import Feed, period
from archiver.collecting.x.paging import Pager
from archiver.collecting.x.prices import DEFAULT_MAX_POSTS, charge
from archiver.environment import Environment
from archiver.errors import UsageError
from archiver.formats.dialects.values import as_id, dig

_ACCOUNT = re.compile(r"id:\d+|(?:@|(?:https?://)?(?:\w+\.)?(?:x|twitter)\.com/)?(\w{1,20})/?(?:\?.*)?", re.ASCII)
_DEEPEST = 3100  # X's limit of 3,200 counts deleted posts too
_EARLIEST_START = 1_289_001_600_000  # 6 November 2010
_TOO_EARLY = (
    "X takes no date before 2010-11-06 for a timeline. Older posts come only without --since, or by search --all."
)


class TimelineCollector:
    max_posts = DEFAULT_MAX_POSTS

    def __init__(self, env: Environment, *users: str, since: int | None = None, until: int | None = None) -> None:
        if not users:
            raise UsageError("Name an account, as in: archive collect timeline nasa")
        self._users, self._period = list(map(_account, users)), period(since, until)
        if self._period and self._period.until <= _EARLIEST_START:
            raise UsageError(_TOO_EARLY)
        self._api = Api(env)

    def collect(self, run: Run) -> None:
        pager = Pager(self._api, run, smallest=5, token_name="pagination_token")
        if self._period and self._period.since < _EARLIEST_START:
            run.progress.say(_TOO_EARLY)
            self._period = self._period._replace(since=_EARLIEST_START)

        def read(user: str) -> None:
            with run.resuming({"user": user}) as (recorder, cursor):
                if "user_id" not in cursor:  # a look-up is charged, and a handle can pass to someone else
                    pager.left()
                    cursor["user_id"] = user.removeprefix("id:") if ":" in user else self._look_up(run, user)
                    recorder.add([], cursor)
                pager.route = f"/2/users/{cursor['user_id']}/tweets"
                feed = Feed(f"timeline {user}", {}, pager, recorder, cursor, deepest=_DEEPEST)
                if self._period:
                    feed.backfill(self._period, daily=False)
                else:
                    feed.catch_up()

        pager.share_out(self._users, read)

    def _look_up(self, run: Run, handle: str) -> str:
        body = self._api.call(run, "GET", f"/2/users/by/username/{handle}").body
        if not (user_id := as_id(dig(body, "data", "id"))):
            raise Rejected(self._api.explain(body), body)
        charge(run, body, users=1)
        return user_id


def _account(given: str) -> str:
    if not (match := _ACCOUNT.fullmatch(given)):
        raise UsageError(f"{given!r} is not an account. Give a handle, a link to a profile, or id:NUMBER.")
    return (match[1] or match[0]).lower()
