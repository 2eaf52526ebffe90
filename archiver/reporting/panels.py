"""What the dashboard shows: each panel is a saved query."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from archiver.errors import UsageError, unknown
from archiver.post import Json
from archiver.query.result import Result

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
_ANY_TIME = datetime(1, 1, 2, tzinfo=UTC)
_OF_A_POST = ("id", "url", "created_at", "author", "kind", "retweet_of_author", "likes", "retweets", "replies", "text")


@dataclass(frozen=True)
class Panel:
    query: str
    limit: int | None = None
    params: Json = field(default_factory=dict)
    over_time: bool = False
    shown: tuple[str, ...] = ()  # the columns that reach the page, if not all

    def parameters(self, interval: str | None) -> Json:
        return {**self.params, "interval": interval} if self.over_time else self.params

    def result(self, archive: "Archive", interval: str | None, filter: Json) -> Result:
        return archive.query(self.query, self.parameters(interval), limit=self.limit, **filter)

    def row(self, row: Json) -> Json:
        return {name: row.get(name) for name in self.shown} if self.shown else row


PANELS = {
    "posts": Panel("newest", 10, shown=_OF_A_POST),
    "volume": Panel("volume", over_time=True),
    "overview": Panel("overview"),
    "hashtags": Panel("hashtags", 20),
    "authors": Panel("authors", 20, shown=("author", "author_id", "author_name", "posts", "retweets")),
    "top-posts": Panel("top-posts", 10, shown=_OF_A_POST),
    "sentiment": Panel("sentiment"),
    "sentiment-over-time": Panel("sentiment", over_time=True),
    "words": Panel("words", 20),
}


def timeline(archive: "Archive", interval: str | None, filter: Json) -> Json:
    """The length of a period, the finest that is readable unless one is asked for, and those that could be drawn."""
    if interval and interval not in INTERVALS:
        raise unknown("interval", interval, INTERVALS)
    dated: dict[str, Any] = {**filter, "since": filter.get("since") or _ANY_TIME}
    ends = [post["created_at"] for name in ("posts", "newest") for post in archive.query(name, limit=1, **dated)]
    span = ends[-1] - ends[0] if ends else timedelta()

    def within(periods: int) -> list[str]:
        return [name for name, length in INTERVALS.items() if span / length <= periods or name == "year"]

    choices = within(_MOST_PERIODS)
    if interval and interval not in choices:
        raise UsageError(f"These posts span too many {interval}s to draw. Narrow the dates, or go by {choices[0]}.")
    return {"interval": interval or within(_READABLE_PERIODS)[0], "choices": choices}
