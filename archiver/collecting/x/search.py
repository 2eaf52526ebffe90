"""X's search, recent or of the full archive: what is new, or a period day by day."""

from archiver.collecting.run import Run
from archiver.collecting.x.api import Api
from archiver.collecting.x.feed import FIRST_POST, Feed, Period, period
from archiver.collecting.x.paging import Pager
from archiver.collecting.x.prices import DEFAULT_MAX_POSTS
from archiver.environment import Environment
from archiver.errors import UsageError


class SearchCollector:
    max_posts = DEFAULT_MAX_POSTS

    def __init__(
        self, env: Environment, *queries: str, all: bool = False, since: int | None = None, until: int | None = None
    ) -> None:
        if not queries:
            raise UsageError("Say what to search for, as in: archive collect search '#rain lang:en'")
        self._queries, self._is_full, self._period = queries, all, period(since, until)
        self._api = Api(env, needs_bearer="The full archive" if all else "")

    def collect(self, run: Run) -> None:
        is_full = self._is_full
        pager = Pager(self._api, run, smallest=10, token_name="next_token", pause=1 if is_full else 0)
        pager.route = f"/2/tweets/search/{'all' if is_full else 'recent'}"

        def read(query: str) -> None:
            # Both kinds of search share a cursor, so that neither pays for what the other has read.
            with run.resuming({"query": query}) as (recorder, cursor):
                feed = Feed(f"search {query}", {"query": query}, pager, recorder, cursor, not is_full, is_full)
                if self._period:
                    feed.backfill(self._period, daily=True)
                    return
                feed.catch_up()
                if is_full:
                    feed.backfill(Period(FIRST_POST, feed.cursor["through"]), daily=False)

        pager.share_out(self._queries, read)
