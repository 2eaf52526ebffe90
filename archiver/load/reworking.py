"""Working posts out again from the records that still hold them, after an erasure or a removal has taken others.

A popular post can lie inside a million retweets, so not every record is read. Each part of a post's state is a maximum
over its sightings, so with fewer sightings it cannot rise. If a few likely records give the state that the post had
before, the others can add nothing. Only if they do not are the others read too.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from archiver.errors import DamageError
from archiver.load import sightings
from archiver.load.batch import Batch, Batcher
from archiver.load.erasures import erased_in
from archiver.load.parts import Part, parts_of
from archiver.load.state import State, unpack
from archiver.load.task import grouped
from archiver.load.write import write
from archiver.mirror.changes import Changes, log_forgotten
from archiver.mongo.database import Database, chunks, connect, sharing
from archiver.mongo.errors import plain_errors
from archiver.progress import Progress
from archiver.raw.sources import segment_key
from archiver.raw.store import RawStore
from archiver.workers import Workers, report

_MOST_BY_RECORD = 20_000  # posts. For more, the loader reads their frames whole.
_WORTH_WORKERS = 200 << 20  # bytes of frames to open

FrameAt = tuple[str, int]  # a segment's key and a frame's number
_RecordAt = tuple[str, int]  # a part's key, and where the record starts in its frame


class _Wanted(NamedTuple):
    """The sightings to read again in one frame."""

    part: Part
    entries: list[sightings.Entry]


@dataclass
class _Task:
    raw: Path
    uri: str
    frames: list[_Wanted]


@dataclass
class Reworker:
    """Its user has the database alone, and runs the loader afterwards."""

    raw: RawStore
    db: Database
    workers: Workers
    progress: Progress
    _are_states_whole: bool = False

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """Around all calls of `rework`. A crash may leave half-made states, which the next try must not trust."""
        self._are_states_whole = not self.db.metadata().get("reworking")
        self.db.record(reworking=True)
        yield
        self.db.record(reworking=False)

    def rework(self, ids: Iterable[str], is_going: Callable[[sightings.Listing], bool]) -> int:
        """Delete these posts, and make them again from their sightings in the frames that are not going.

        Returns how many collected posts are left for the loader to put back. It can be run again after a crash.
        """
        ids, few = iter(ids), set[str]()
        for post_id in ids:
            few.add(post_id)
            if len(few) > _MOST_BY_RECORD:
                return self._leave_to_loader(chain(few, ids))
        if not few:
            return 0
        before = _states(self.db, few) if self._are_states_whole else {}
        deleted = delete_posts(self.db, few)
        frames, lost = self._sightings_of(few, is_going)
        unload(self.db, lost)
        likely = _likely_records(frames)
        deleted -= self._write_again(frames, lambda record, _: record in likely)
        after = _states(self.db, few)
        settled = {key for key in before.keys() & after.keys() if _has_lost_nothing(before[key], after[key])}
        deleted -= self._write_again(frames, lambda record, key: record not in likely and key not in settled)
        return deleted

    def _write_again(self, frames: list[_Wanted], is_chosen: Callable[[_RecordAt, str], bool]) -> int:
        """Write the sightings that are chosen, by record and post. Returns how many collected posts that added."""
        chosen: dict[str, _Wanted] = {}
        for part, entries in frames:
            key = part.key
            if found := [entry for entry in entries if is_chosen((key, entry.start), entry.post_id)]:
                chosen[key] = _Wanted(part, found)
        if not (parts := [each.part for each in chosen.values()]):
            return 0
        self.progress.start("Reading the posts' other copies", length := sum(part.frame.length for part in parts))
        groups = grouped(parts) if length > _WORTH_WORKERS else [parts]
        tasks = (_Task(self.raw.folder, self.db.uri, [chosen[part.key] for part in group]) for group in groups)
        added = 0
        with sharing(self.db):
            for written, failed in self.workers.map(_read_again, tasks, self.progress.advance):
                added += written
                unload(self.db, failed)  # the loader reads each of these whole, or reports its damage
        return added

    def _leave_to_loader(self, ids: Iterable[str]) -> int:
        deleted = 0
        for some in chunks(ids):
            listings = self.db["sightings"].find({"ids": {"$in": some}}, ["segment", "frame"])
            unload(self.db, {(listing["segment"], listing["frame"]) for listing in listings})
            deleted += delete_posts(self.db, some)
        return deleted

    def _sightings_of(
        self, ids: set[str], is_going: Callable[[sightings.Listing], bool]
    ) -> tuple[list[_Wanted], set[FrameAt]]:
        """Where else these posts were seen: in frames that can be found in raw/, and in frames that cannot."""
        readings, done = self.raw.catalog().readings, set[str]()
        entries: dict[str, dict[int, list[sightings.Entry]]] = {}  # by reading, then by frame
        for listing in sightings.listings(self.db, ids):
            if listing.key not in done and listing.reading in readings and not is_going(listing):
                done.add(listing.key)
                if found := [entry for entry in listing.entries if entry.post_id in ids]:
                    entries.setdefault(listing.reading, {}).setdefault(listing.frame, []).extend(found)
        frames, lost = [], set[FrameAt]()
        for key, by_frame in entries.items():
            with suppress(DamageError):
                for part in parts_of(self.raw, readings[key]):
                    if found := by_frame.pop(part.frame.number, []):
                        frames.append(_Wanted(part, sorted(found, key=lambda entry: entry.start)))
            lost.update((segment_key(readings[key].segment), number) for number in by_frame)
        return frames, lost


def _likely_records(frames: list[_Wanted]) -> set[_RecordAt]:
    """Every record that collected one of the posts and, for each post, its latest sighting and its highest counts."""
    records: set[_RecordAt] = set()
    highest: dict[tuple[str, int], tuple[int, _RecordAt]] = {}  # by post, and by which of those values it is
    for part, entries in frames:
        key = part.key
        for entry in entries:
            if entry.rank:
                records.add((key, entry.start))
            for position, value in enumerate((entry.seen_at or 0, *(entry.counts or ()))):
                known = highest.get((entry.post_id, position))
                if known is None or value > known[0]:
                    highest[entry.post_id, position] = value, (key, entry.start)
    return records | {record for _, record in highest.values()}


def _states(db: Database, ids: set[str]) -> dict[str, State]:
    found = (post for some in chunks(ids) for post in db["all_posts"].find({"_id": {"$in": some}}, ["_state"]))
    return {post["_id"]: unpack(post["_state"]) for post in found}


def _has_lost_nothing(before: State, after: State) -> bool:
    """The parts that come from collected sightings alone are not compared, since all of those have been read."""
    return replace(before, pieces=after.pieces, copy=after.copy if after.copy.rank else before.copy) == after


def _read_again(task: _Task) -> tuple[int, set[FrameAt]]:
    """Returns how many collected posts were written, and the frames whose records cannot be read singly."""
    raw = RawStore(task.raw)
    batches, failed = _read(raw, _reported(task.frames))
    if failed:  # what those frames gave is mixed in with the rest, and may be wrong
        batches, _ = _read(raw, (each for each in task.frames if _place_of(each.part) not in failed))
    with plain_errors():
        db = connect(task.uri)
        changes = Changes(db, None)
        written = sum(write(db, batch, changes) for batch in batches)
        changes.publish()
    return written, failed


def _read(raw: RawStore, frames: Iterable[_Wanted]) -> tuple[list[Batch], set[FrameAt]]:
    batches, failed = list[Batch](), set[FrameAt]()
    batcher = Batcher(raw, erased_in(raw), batches.append)
    for part, entries in frames:
        with suppress(DamageError):
            if batcher.add_again(part, entries):
                continue
        failed.add(_place_of(part))
    batcher.flush()
    return batches, failed


def _reported(frames: list[_Wanted]) -> Iterator[_Wanted]:
    for each in frames:
        yield each
        report(each.part.frame.length)


def _place_of(part: Part) -> FrameAt:
    return segment_key(part.reading.segment), part.frame.number


def delete_posts(db: Database, ids: Iterable[str]) -> int:
    """Returns how many of them were collected."""
    deleted = 0
    for some in chunks(ids):
        db["all_posts"].delete_many({"_id": {"$in": some}})
        deleted += db["tweets"].delete_many({"_id": {"$in": some}}).deleted_count
        log_forgotten(db, some)
    return deleted


def unload(db: Database, frames: set[FrameAt], collections: Iterable[str] = ("frames",)) -> None:
    """Delete these frames' documents. Without its checkpoint in `frames`, the next load reads a frame again."""
    by_segment: dict[str, list[int]] = {}
    for segment, frame in frames:
        by_segment.setdefault(segment, []).append(frame)
    mark_incomplete(db, by_segment)
    for name in collections:
        for segment, numbers in by_segment.items():
            db[name].delete_many({**sightings.id_starts_with(segment), "frame": {"$in": numbers}})


def mark_incomplete(db: Database, segments: Iterable[str]) -> None:
    """The loader looks for frames without a checkpoint only in segments that are marked so."""
    for some in chunks(segments):
        db["segments"].update_many({"segment": {"$in": some}}, {"$set": {"incomplete": True}})
