"""Fetching the pictures, videos and links that posts show. Nothing here runs unless it is asked for."""

import secrets
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import orjson

from archiver import fetched
from archiver.durable import locked
from archiver.errors import UsageError, plural, unknown
from archiver.fetching import links, media
from archiver.fetching.client import Client, Failure, Refused, allowed_hosts
from archiver.fetching.schedule import AddressTask, Schedule
from archiver.mongo.database import Database, chunks
from archiver.query.coverage import Coverage
from archiver.query.result import Result
from archiver.raw import staging
from archiver.raw.media import FILE, LINK, Draft, Fetched, MediaStore
from archiver.stores import Stores

KINDS = {"media": FILE, "links": LINK}
DELAY, MAX_MB = 0.25, 2000  # seconds between two requests to one host; the largest file

_COMMIT_SECONDS = 2
_EXAMPLES = 10
# Hosts take turns, so that the few thousand addresses in memory are spread over all of them. Within a host the
# order is random, so that a series of bad addresses cannot end every run at the same place.
_ADDRESSES = """
    SELECT address, min(id) AS post FROM (SELECT id, unnest(list_concat({fields})) AS address FROM posts)
    WHERE address <> '' GROUP BY address
    ORDER BY row_number() OVER (PARTITION BY split_part(address, '/', 3) ORDER BY hash(address, {seed}))
"""


@dataclass
class Options:
    """The options of `fetch`. Making one raises if a value is wrong."""

    what: str
    allow_host: Sequence[str] = ()
    retry: bool = False
    originals: bool = False
    delay: float = DELAY
    max_mb: float = MAX_MB

    def __post_init__(self) -> None:
        if self.what not in KINDS:
            raise unknown("thing to fetch", self.what, KINDS)
        if not 0 <= self.delay <= 3600 or not 0 < self.max_mb < 1e9:
            raise UsageError("--delay is from 0 to 3600 seconds, and --max-mb is a size above 0.")
        self.hosts = allowed_hosts([self.allow_host] if isinstance(self.allow_host, str) else self.allow_host)


@dataclass
class Fetch:
    """What became of each address that the posts show."""

    what: str
    fetched: int = 0
    bytes: int = 0
    already_held: int = 0
    gone: int = 0  # no file, or a link that leads to no page
    gone_before: int = 0
    refused: int = 0  # not a public address, or past the size limit
    failed: int = 0  # the next run asks again
    left_out: int = 0  # links to posts on X
    examples: list[str] = field(default_factory=list)  # of the refused and the failed, with the reasons
    coverage: Coverage | None = None

    def __str__(self) -> str:
        done = f"Fetched {plural(self.fetched, 'file')}"
        gone = "gone"
        if self.what == "links":
            done, gone = f"Followed {plural(self.fetched, 'link')} to a page", "that lead to no page"
        others = {
            "already held": self.already_held,
            gone: self.gone,
            f"{gone}, as found before (--retry asks again)": self.gone_before,
            "refused": self.refused,
            "failed": self.failed,
            "to posts on X, which are not followed": self.left_out,
        }
        return "; ".join([done, *(f"{count:,} {what}" for what, count in others.items() if count)]) + "."


def fetch(stores: Stores, select: Callable[[str], Result], options: Options) -> Fetch:
    """`select` runs SQL on the posts that pass the filter. What is fetched is kept every few seconds."""
    db, progress, kind = stores.database(), stores.progress, KINDS[options.what]
    stores.state.mkdir(mode=0o700, exist_ok=True)
    with ExitStack() as stack:
        waiting = f"Waiting for another fetch of {options.what}."
        stack.enter_context(locked(stores.state / f"fetch-{kind}.lock", on_wait=lambda: progress.say(waiting)))
        stores.raw.recover()
        _catch_up(stores)
        shown = select(_ADDRESSES.format(fields=", ".join(fetched.ADDRESSES[kind]), seed=secrets.randbits(31)))
        done = Fetch(options.what, coverage=shown.coverage)
        # The addresses are first written to a file, since a query should not stay open for the days this can take.
        wanted = stack.enter_context(tempfile.TemporaryFile(dir=stores.state))
        progress.start(f"Fetching {options.what}", _list_wanted(stores, db, shown, options, wanted, done), "addresses")
        stack.callback(_catch_up, stores)
        folder = stack.enter_context(staging.scratch(stores.raw.folder))
        client = stack.enter_context(closing(Client(options.hosts)))
        _run(stores, Schedule(client, options.delay, progress.say), _tasks(wanted, options, folder), done)
    return done


def _catch_up(stores: Stores) -> None:
    with fetched.loading_turn(stores):
        fetched.catch_up(stores, stores.database())


def _list_wanted(stores: Stores, db: Database, shown: Result, options: Options, wanted: IO[bytes], done: Fetch) -> int:
    """Write the addresses to ask for, and return their number. The others are counted in `done`."""
    store, kind, count = MediaStore(stores.raw), KINDS[options.what], 0

    def is_held(record: Fetched) -> bool:
        if not record.sha256:
            return not record.failure
        if options.originals and record.is_from_export:
            return False
        return store.is_intact(record.sha256) if options.retry else store.has_size(record.sha256, record.size)

    for rows in chunks(shown, fetched.BATCH):
        known = list(fetched.find(db, {"kind": kind, "address": {"$in": [row["address"] for row in rows]}}))
        held = {record.address for record in known if is_held(record)}
        gone = {record.address for record in known if record.failure and not (record.is_passing or options.retry)}
        for row in rows:
            if row["address"] in held:
                done.already_held += 1
            elif row["address"] in gone:
                done.gone_before += 1
            elif kind == LINK and links.is_post_on_x(row["address"]):
                done.left_out += 1
            else:
                wanted.write(orjson.dumps([row["address"], row["post"]]) + b"\n")
                count += 1
    wanted.seek(0)
    return count


def _tasks(wanted: IO[bytes], options: Options, folder: Path) -> Iterator[AddressTask]:
    downloads = media.Downloads(folder, int(options.max_mb * 1e6))
    steps = downloads.steps if options.what == "media" else links.steps
    for address, post in map(orjson.loads, wanted):
        yield AddressTask(address, steps(address, post))


def _run(stores: Stores, schedule: Schedule, tasks: Iterator[AddressTask], done: Fetch) -> None:
    found: list[tuple[Fetched, Draft | None]] = []
    commit_at = time.monotonic() + _COMMIT_SECONDS
    try:
        with closing(schedule.run(tasks)) as rounds:
            for finished in rounds:
                for address, outcome in finished:
                    if isinstance(outcome, Failure):
                        _count_failure(done, address, outcome)
                    else:
                        found.append(outcome)
                        _count(done, outcome[0])
                stores.progress.advance(len(finished))
                if found and time.monotonic() > commit_at:
                    batch, found = found, []
                    fetched.keep(stores, batch)
                    commit_at = time.monotonic() + _COMMIT_SECONDS
    finally:
        fetched.keep(stores, found)


def _count(done: Fetch, record: Fetched) -> None:
    if record.failure:
        done.gone += 1
    else:
        done.fetched += 1
    done.bytes += record.size


def _count_failure(done: Fetch, address: str, failure: Failure) -> None:
    if isinstance(failure, Refused):
        done.refused += 1
    else:
        done.failed += 1
    if len(done.examples) < _EXAMPLES:
        done.examples.append(f"{address[:200]!r}: {failure}.")
