"""What the overview shows: each panel is a saved query."""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from archiver.errors import UsageError, unknown
from archiver.post import Json
from archiver.query.filter import Filter
from archiver.query.result import Result
from archiver.reporting.cards import cards_by_id

if TYPE_CHECKING:
    from archiver.archive import Archive

INTERVALS = {
    "minute": timedelta(minutes=1),
    "hour": timedelta(hours=1),
    "day": timedelta(days=1),
    "week": timedelta(weeks=1),
    "month": timedelta(days=30),
    "year": timedelta(days=365),
}

_READABLE_PERIODS, _MOST_PERIODS = 180, 3000
_KNOWN_FROM_RETWEETS = ("text", "author", "retweets", "likes")
_ANY_TIME = datetime(1, 1, 2, tzinfo=UTC)


@dataclass(frozen=True)
class Panel:
    query: str
    limit: int | None = None
    over_time: bool = False  # its query takes the page's interval
    lists_posts: bool = False  # its rows are shown as cards
    columns: tuple[str, ...] = ()  # those that the page needs, if not all

    def parameters(self, interval: str | None) -> Json:
        return {"interval": interval} if self.over_time else {}

    def result(self, archive: "Archive", interval: str | None, filter: Json) -> Result:
        result = archive.query(self.query, self.parameters(interval), limit=self.limit, **filter)
        return for_columns(result, *self.columns) if self.columns else result

    def data(self, archive: "Archive", rows: list[Json], filter: Json) -> list[Json]:
        """The query's rows as the page needs them."""
        if self.columns:
            rows = [{name: row.get(name) for name in self.columns} for row in rows]
        return _as_cards(archive, rows, filter.get("include_deleted", False)) if self.lists_posts else rows


def _as_cards(archive: "Archive", rows: list[Json], include_deleted: bool) -> list[Json]:
    """A much retweeted post need not be held. Its card then has what `top-posts` learns from its retweets."""
    cards = cards_by_id(archive, [row["id"] for row in rows], include_deleted=include_deleted)
    known: dict[str, Json] = {}
    if missing := [card["id"] for card in cards if card.get("absent") == "missing"]:
        of_retweets: Json = {"match": {"retweet_of_id": {"$in": missing}}, "include_deleted": include_deleted}
        for row in archive.query("top-posts", **of_retweets):
            known[row["id"]] = {name: row.get(name) for name in _KNOWN_FROM_RETWEETS if row["id"] in missing}
    return [card | row | known.get(row["id"], {}) for card, row in zip(cards, rows, strict=True)]


def for_columns(result: Result, name: str, *names: str) -> Result:
    """The result with at least these columns. A query of the user's that replaces ours is left as it is."""
    return result.only(name, *names) if result.aggregation.query.is_shipped else result


PANELS = {
    "posts": Panel("newest", 10, lists_posts=True, columns=("id",)),
    "volume": Panel("volume", over_time=True),
    "overview": Panel("overview"),
    "hashtags": Panel("hashtags", 20),
    "authors": Panel("authors", 20, columns=("author", "author_id", "author_name", "posts", "retweets")),
    "top-posts": Panel("top-posts", 10, lists_posts=True, columns=("id", "retweets_here")),
    "sentiment": Panel("sentiment"),
    "sentiment-over-time": Panel("sentiment", over_time=True),
    "words": Panel("words", 20),
}


def coverage_of(result: Result) -> Json:
    """How many posts a result is drawn from, with what the command line would say beside it."""
    assert result.coverage
    return asdict(result.coverage) | {"remarks": result.remarks}


def timeline(archive: "Archive", interval: str | None, filter: Json) -> Json:
    """The `interval` of the charts, and the `choices` that could be drawn. The default is the finest readable one."""
    if interval and interval not in INTERVALS:
        raise unknown("interval", interval, INTERVALS)
    dated: dict[str, Any] = {**filter, "since": filter.get("since") or _ANY_TIME}
    first_and_last = (for_columns(archive.query(name, limit=1, **dated), "created_at") for name in ("posts", "newest"))
    ends = [post["created_at"] for result in first_and_last for post in result]
    ends += Filter(**filter).range()  # the chart reaches to the filter's dates, with or without posts there
    span = max(ends) - min(ends) if ends else timedelta()

    def within(periods: int) -> list[str]:
        return [name for name, length in INTERVALS.items() if span / length <= periods or name == "year"]

    choices = within(_MOST_PERIODS)
    if interval and interval not in choices:
        raise UsageError(f"These dates span too many {interval}s to draw. Narrow the dates, or go by {choices[0]}.")
    return {"interval": interval or within(_READABLE_PERIODS)[0], "choices": choices}
