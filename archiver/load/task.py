"""What one worker does at a time: read some frames and write them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from archiver.errors import DamageError
from archiver.formats.containers.frames import FRAME_BYTES
from archiver.load.batch import TALLIES, Batch, Batcher
from archiver.load.erasures import erased_in
from archiver.load.parts import Part
from archiver.load.plan import damaged
from archiver.load.write import write
from archiver.mirror.changes import Changes
from archiver.mongo.database import Database, connect, insert_new
from archiver.mongo.errors import plain_errors
from archiver.post import Json
from archiver.raw.store import RawStore
from archiver.workers import CORES, report

LEASE = timedelta(seconds=20)

_LARGEST_TASK = 256 << 20  # bytes
_LARGEST_SHARED = 24 << 20  # bytes in a claimed task, which must end well within its lease
_MOST_FRAMES = 5_000


@dataclass
class Task:
    raw: Path
    uri: str
    prefix: str
    parts: list[Part]
    share: bool = False  # leave frames to the loader that claimed them first
    mirror: Path | None = None  # where to stage the posts that are added


@dataclass
class Loaded:
    """What a load did. Every record gave posts, was a notice, or was set aside."""

    records: int = 0
    copies: int = 0  # of collected posts, new or not
    new_posts: int = 0
    notices: int = 0
    set_aside: int = 0
    garbled: int = 0  # records with bytes that are not valid text
    unfinished: set[str] = field(default_factory=set)  # readings with a frame that is damaged or left to another
    damage: dict[str, str] = field(default_factory=dict)  # by segment

    def count(self, tallies: list[Json]) -> None:
        for name in TALLIES:
            setattr(self, name, getattr(self, name) + sum(tally[name] for tally in tallies))

    def add(self, other: "Loaded") -> None:
        for name in (*TALLIES, "new_posts"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.unfinished |= other.unfinished
        self.damage |= other.damage


def grouped(parts: list[Part], *, share: bool = False) -> Iterator[list[Part]]:
    """Divide the frames into tasks.

    The first tasks are large, because a post that is seen again within one task is written only once. The last are
    small, so that the workers finish together.
    """
    group: list[Part] = []
    length = wanted = number = 0
    left = sum(part.frame.length for part in parts)
    for part in parts:
        if not group and number % CORES == 0:  # each round of tasks takes most of what is left
            wanted = min(_LARGEST_SHARED if share else _LARGEST_TASK, max(FRAME_BYTES // 5, left * 7 // (8 * CORES)))
        group.append(part)
        length += part.frame.length
        if length >= wanted or len(group) >= _MOST_FRAMES:
            yield group
            group, length, left, number = [], 0, left - length, number + 1
    if group:
        yield group


def run(task: Task) -> Loaded:
    loaded = Loaded()
    raw = RawStore(task.raw)

    def take(batch: Batch) -> None:
        loaded.new_posts += write(db, batch, changes)
        loaded.count(batch.frames)

    with plain_errors():
        db = connect(task.uri, task.prefix)
        changes = Changes(db, task.mirror)
        mine = _claim(db, task.parts) if task.share else {part.key for part in task.parts}
        batcher = Batcher(raw, erased_in(raw), take)
        for part in task.parts:
            report(part.frame.length)
            try:
                if part.key in mine:
                    batcher.add(part)
                    continue
            except DamageError as error:
                loaded.damage[part.reading.segment] = damaged(part.reading, error)
            loaded.unfinished.add(part.reading.key)
        batcher.flush()
        changes.publish()
        if task.share:
            db["claims"].delete_many({"_id": {"$in": list(mine)}})
    return loaded


def _claim(db: Database, parts: list[Part]) -> set[str]:
    """The frames that are ours to load. A claim only saves work: it lapses, and loading twice does no harm."""
    keys, now = [part.key for part in parts], datetime.now(UTC)
    db["claims"].delete_many({"until": {"$lt": now}})
    taken = insert_new(db["claims"], [{"_id": key, "until": now + LEASE} for key in keys])
    mine = set(keys) - {keys[position] for position in taken}
    return mine - {frame["_id"] for frame in db["frames"].find({"_id": {"$in": list(mine)}}, {"_id": 1})}
