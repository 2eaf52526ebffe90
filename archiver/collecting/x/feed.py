"""How far a search or a timeline has been read, and which request comes next."""

from dataclasses import dataclass
from typing import NamedTuple

from archiver.collecting.x import periods
from archiver.collecting.x.api import Page, Rejected
from archiver.collecting.x.paging import Pager
from archiver.errors import UsageError
from archiver.post import Json, time_in_id
from archiver.raw.recorder import Recorder, now_ms

FIRST_POST = 1_142_899_200_000  # 21 March 2006

_INDEXING = 30_000  # X's search lags by up to this many milliseconds
_MARGIN = 60_000  # so that a period's start is still within reach when it is asked for
_OUT_OF_REACH = "recent search reaches back only 7 days"


class Period(NamedTuple):
    since: int
    until: int


def period(since: int | None, until: int | None) -> Period | None:
    """What --since and --until ask for, in whole seconds and as far as X can answer."""
    if since is None:
        if until is not None:
            raise UsageError("--until needs --since, the start of the period to fetch.")
        return None
    if since >= (now_ms() if until is None else min(until, now_ms())):
        raise UsageError("--since must be in the past, and before --until.")
    return Period(
        max(since, FIRST_POST) // 1000 * 1000, min(until or _search_horizon(), _search_horizon()) // 1000 * 1000
    )


@dataclass
class Feed:
    """A search or a timeline. It is read in windows: periods that are paged through from their newest post back.

    The cursor holds:

    covered   the periods that are complete
    since_id  the newest post that `catch_up` has read
    through   the time up to which `catch_up` has read
    new       the window that `catch_up` left unfinished: its period, its bounds as X takes them, and its next page
    old       the same for `backfill`
    """

    name: str
    parameters: Json
    pager: Pager
    recorder: Recorder
    cursor: Json
    is_recent: bool = False  # X gives only the last 7 days
    needs_start: bool = False  # X gives only 30 days unless it is told where to start
    deepest: int | None = None  # X gives only about this many posts

    def catch_up(self) -> None:
        """Finish what the last run left, then read what is newer."""
        new = self.cursor.get("new")
        # A timeline always resumes. To skip what a backfill read, it would ask for times from 2006, which X refuses.
        if new and not self.deepest and self._is_overtaken(new):
            self.cursor = {**self.cursor, "new": None, "since_id": None, "through": new["start"]}
        elif new:
            self._read_new(new)
        self._join_backfills()
        self._read_new(self._next_window())

    def backfill(self, wanted: Period, *, daily: bool) -> None:
        """Read the parts of the period that are not complete, oldest first."""
        try:
            if (old := self.cursor.get("old")) and wanted.since <= old["start"] and old["end"] <= wanted.until:
                self._read("old", old)
            for lacking in list(periods.uncovered(self.cursor.get("covered", []), *wanted)):
                for start, end in periods.by_day(*lacking) if daily else [lacking]:
                    bounds = {"start_time": periods.stamp(start), "end_time": periods.stamp(end)}
                    self._read("old", {"start": start, "end": end, "bounds": bounds, "place": {}})
        except Rejected as refusal:
            if self.is_recent and wanted.since < self._earliest():
                refusal.said += f". As {_OUT_OF_REACH}, give a later --since, or add --all"
            raise

    def _earliest(self) -> int:
        return _search_horizon() + _INDEXING - 7 * periods.DAY if self.is_recent else FIRST_POST

    def _is_overtaken(self, window: Json) -> bool:
        """Whether a backfill has since read some of what the window has left, which resuming would pay for again."""
        start, end = window["start"], min(_complete_from(window), window["end"])
        return any(max(start, since) < min(end, until) for since, until in self.cursor["covered"])

    def _join_backfills(self) -> None:
        """If a backfill has read a later period than `catch_up` has, read the time between the two."""
        through, covered = self.cursor.get("through"), self.cursor.get("covered")
        if through and covered and covered[-1][0] > through:
            start = max(through, self._earliest() + (_MARGIN if self.is_recent else 0))
            for lost in periods.uncovered(covered, through, start):
                self._note_gap(*lost, _OUT_OF_REACH)
            self.cursor = {**self.cursor, "since_id": None, "through": start}
            self.recorder.add([], self.cursor)
            self.backfill(Period(start, covered[-1][0]), daily=False)

    def _next_window(self) -> Json:
        through, earliest = self.cursor.get("through", 0), self._earliest()
        start = max((end for _, end in self.cursor.get("covered", [])), default=0)
        if start > earliest and (start > through or not self.cursor.get("since_id")):
            bounds = {"start_time": periods.stamp(min(start, _search_horizon() - 1000))}
        elif self.cursor.get("since_id"):
            start, bounds = through, {"since_id": self.cursor["since_id"]}
        else:
            start, bounds = earliest, {"start_time": periods.stamp(earliest)} if self.needs_start else {}
            if 0 < through < earliest:
                self._note_gap(through, earliest, _OUT_OF_REACH)
        return {"start": start, "end": _search_horizon(), "bounds": bounds, "place": {}}

    def _read_new(self, window: Json) -> None:
        try:
            self._read("new", window)
        except Rejected as refusal:
            window = self.cursor.get("new") or window
            if not self.is_recent or not self._has_lapsed(window, refusal):
                raise
            self._skip_lapsed(window)

    def _has_lapsed(self, window: Json, refusal: Rejected) -> bool:
        """X may not name the parameter that it refuses, so the window's own bounds are looked at too."""
        bounds = window["bounds"]
        start = time_in_id(bounds["since_id"]) if "since_id" in bounds else window["start"] if bounds else None
        is_too_old = min(start or _search_horizon(), _oldest(window)) < self._earliest()
        return refusal.is_about("since_id", "start_time", "until_id") or (refusal.is_invalid and is_too_old)

    def _skip_lapsed(self, window: Json) -> None:
        """The window's start has passed out of X's reach. Record that, and read the rest of it."""
        earliest, place = self._earliest(), window["place"]
        since, detail = window["start"], _OUT_OF_REACH
        if since >= earliest:
            since = min(time_in_id(window["bounds"].get("since_id", "0")) or earliest, earliest)
            detail += ", though the last run found nothing newer"
        oldest = _oldest(window)
        self.cursor = {**self.cursor, "since_id": None}
        self._note_gap(since, min(earliest, oldest), detail)
        rest = {**window, "start": earliest, "bounds": {}, "place": {**place, "token": ""}}
        if oldest > earliest:
            self._read("new", rest)
        else:
            self._keep("new", {**rest, "start": window["end"]}, None)

    def _note_gap(self, since: int, until: int, detail: str) -> None:
        self.recorder.add([], notices=[self.pager.run.gap(since, until, f"{self.name}: {detail}")])

    def _read(self, slot: str, window: Json) -> None:
        bounds = window["bounds"]
        if self.needs_start and not bounds:  # a recent search began it
            bounds = {"start_time": periods.stamp(window["start"])}
        for page, place in self.pager.pages(self.parameters | bounds, window["place"]):
            self._keep(slot, {**window, "place": place}, page)

    def _keep(self, slot: str, window: Json, page: Page | None) -> None:
        place, start = window["place"], window["start"]
        if self.is_recent and not window["bounds"]:  # it reaches back 7 days from now, not from when it was begun
            start = max(start, self._earliest())
        if place["token"]:
            start = max(start, _complete_from(window))
        elif self.deepest and window["bounds"] and place["read"] >= self.deepest:
            self._note_gap(start, _oldest(window), "X gives only an account's newest 3,200 posts")
        covered = periods.including(self.cursor.get("covered", []), start, window["end"])
        self.cursor = {**self.cursor, "covered": covered, slot: window if place["token"] else None}
        if slot == "new" and not place["token"]:
            self.cursor |= {"since_id": place.get("newest") or self.cursor.get("since_id"), "through": window["end"]}
        self.recorder.add([page.content] if page else [], self.cursor)
        self.recorder.flush()


def _oldest(window: Json) -> int:
    """The time of the oldest post that the window has read, or else its end."""
    return time_in_id(window["place"].get("oldest") or "0") or int(window["end"])


def _complete_from(window: Json) -> int:
    """Pages run backwards in time, so all that follows the oldest post's second is complete."""
    return _oldest(window) // 1000 * 1000 + 1000


def _search_horizon() -> int:
    """The latest whole second that search can be trusted to have reached."""
    return (now_ms() - _INDEXING) // 1000 * 1000
