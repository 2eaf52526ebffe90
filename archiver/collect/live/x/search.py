"""X's search, recent or of the full archive: what is new, or a period day by day."""

from dataclasses import dataclass

from archiver.collect.live.environment import Environment
from archiver.collect.live.run import Run
from archiver.collect.live.x import periods
from archiver.collect.live.x.api import DEFAULT_MAX_POSTS, Api, Page, Rejected
from archiver.collect.live.x.paging import Pager, share_out
from archiver.errors import UsageError
from archiver.post import Json, moment, time_in_id
from archiver.raw.recorder import Recorder, now_ms

_SMALLEST_PAGE = 10
_RECENT = 7 * periods.DAY
_INDEXING = 30_000  # X's search lags by up to this many milliseconds
_FIRST_POST = 1_142_899_200_000  # 21 March 2006


class Search:
    max_posts = DEFAULT_MAX_POSTS

    def __init__(
        self, env: Environment, *queries: str, all: bool = False, since: int | None = None, until: int | None = None
    ) -> None:
        if not queries:
            raise UsageError("Say what to search for, as in: archive collect search '#rain lang:en'")
        if until is not None and since is None:
            raise UsageError("--until needs --since, the start of the period to fetch.")
        if since is not None and since >= min(now_ms(), until or now_ms()):
            raise UsageError("--since must be in the past, and before --until.")
        self._queries, self._all, self._since, self._until = queries, all, since, until
        self._api = Api(env, needs_bearer="The full archive" if all else "")

    def collect(self, run: Run) -> None:
        route = f"/2/tweets/search/{'all' if self._all else 'recent'}"
        pager = Pager(self._api, run, route, 0, _SMALLEST_PAGE, "next_token", pause=1 if self._all else 0)

        def read(query: str, allowance: int) -> None:
            pager.allowance = allowance
            with run.resuming({"query": query}) as (recorder, cursor):
                search = _Query(query, pager, recorder, cursor, self._all)
                if self._since is not None:
                    search.backfill(max(self._since, _FIRST_POST), min(self._until or _edge(), _edge()), daily=True)
                    return
                search.catch_up()
                if self._all:
                    search.backfill(_FIRST_POST, search.cursor["through"], daily=False)

        share_out(run, self._queries, _SMALLEST_PAGE, read)


@dataclass
class _Query:
    """One query's progress. Its cursor holds:

    covered   the periods that are complete
    since_id  the newest post that catching up has read; `through` is when it last got to
    new, old  the unfinished pass of catching up and of backfilling: its period, its bounds and its place
    """

    query: str
    pager: Pager
    recorder: Recorder
    cursor: Json
    is_full_archive: bool

    def catch_up(self) -> None:
        if self.cursor.get("new"):
            self._read_new(self.cursor["new"])
        self._read_new(self._next_pass())

    def backfill(self, since: int, until: int, *, daily: bool) -> None:
        since, until = since - since % 1000, until - until % 1000
        try:
            if (old := self.cursor.get("old")) and since <= old["start"] and old["end"] <= until:
                self._read("old", old)
            for period in list(periods.uncovered(self.cursor.get("covered", []), since, until)):
                for start, end in periods.by_day(*period) if daily else [period]:
                    bounds = {"start_time": _stamp(start), "end_time": _stamp(end)}
                    self._read("old", {"start": start, "end": end, "bounds": bounds, "place": {}})
        except Rejected as refusal:
            if not self.is_full_archive and refusal.is_about("start_time", "end_time"):
                refusal.said += ". Recent search reaches back 7 days: give a later --since, or add --all"
            raise

    def _next_pass(self) -> Json:
        through, covered = self.cursor.get("through"), self.cursor.get("covered", [])
        earliest = _FIRST_POST if self.is_full_archive else _edge() + _INDEXING - _RECENT
        # A backfill may have got further than catching up has.
        reached = max((end for start, end in covered if through is None or start <= through), default=0)
        if reached > max(through or 0, earliest):
            start, bounds = reached, {"start_time": _stamp(min(reached, _edge() - 1000))}
        elif self.cursor.get("since_id"):
            start, bounds = through, {"since_id": self.cursor["since_id"]}
        else:  # the full archive gives 30 days unless it is told otherwise
            start, bounds = earliest, {"start_time": _stamp(earliest)} if self.is_full_archive else {}
            if through and through < earliest:
                self._note_gap(through, earliest, "recent search reaches back only 7 days")
        return {"start": start, "end": _edge(), "bounds": bounds, "place": {}}

    def _read_new(self, new: Json) -> None:
        try:
            self._read("new", new)
        except Rejected as refusal:
            if self.is_full_archive or not refusal.is_about("since_id", "start_time", "until_id"):
                raise
            new = self.cursor.get("new") or new
            earliest = _edge() + _INDEXING - _RECENT
            since = new["start"] if new["start"] < earliest else time_in_id(new["bounds"].get("since_id", "0"))
            is_quiet = new["start"] >= earliest
            detail = "recent search reaches back only 7 days" + ", though the last run found nothing then" * is_quiet
            self.cursor = {**self.cursor, "since_id": None}
            self._note_gap(since, max(earliest, since or 0), detail)
            rest = {**new, "start": earliest, "bounds": {}, "place": {**new["place"], "token": ""}}
            if refusal.is_about("until_id"):  # all that was left to read has passed out of reach
                self._keep("new", {**rest, "start": rest["end"]}, None)
            else:
                self._read("new", rest)

    def _note_gap(self, since: int | None, until: int, detail: str) -> None:
        self.recorder.add([], notices=[self.pager.run.gap(since, until, f"search {self.query}: {detail}")])

    def _read(self, name: str, window: Json) -> None:
        for page, place in self.pager.pages({"query": self.query, **window["bounds"]}, window["place"]):
            self._keep(name, {**window, "place": place}, page)

    def _keep(self, name: str, window: Json, page: Page | None) -> None:
        place, start = window["place"], window["start"]
        if place["token"]:  # pages run backwards in time, so all after the oldest post's second is complete
            oldest = time_in_id(place["oldest"] or "0") or window["end"]
            start = max(start, oldest - oldest % 1000 + 1000)
        covered = periods.including(self.cursor.get("covered", []), start, window["end"])
        self.cursor = {**self.cursor, "covered": covered, name: window if place["token"] else None}
        if name == "new" and not place["token"]:
            self.cursor |= {"since_id": place["newest"] or self.cursor.get("since_id"), "through": window["end"]}
        self.recorder.add([page.content] if page else [], self.cursor)
        self.recorder.flush()


def _edge() -> int:
    """The latest whole second that search can be trusted to have reached."""
    return (now_ms() - _INDEXING) // 1000 * 1000


def _stamp(milliseconds: int) -> str:
    return f"{moment(milliseconds):%Y-%m-%dT%H:%M:%SZ}"
