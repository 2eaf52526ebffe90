"""The evidence for one post: its exact record, where its copies lie in raw/, and its counts each time it was seen."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import groupby
from typing import NamedTuple

from archiver.errors import ArchiveError, DamageError
from archiver.formats.containers import frames
from archiver.formats.containers.decoding import Decoded
from archiver.formats.dialects.values import as_id, dig
from archiver.formats.erased import Erased
from archiver.formats.redaction import record_without
from archiver.load.erasures import erased_in
from archiver.load.parts import part_of, parts_of, read_part
from archiver.load.sightings import Entry, Listing, listings, listings_of_one
from archiver.mongo.database import Database
from archiver.post import COUNTS, UNKNOWN, Json, moment
from archiver.raw.sources import Piece, Reading, Source
from archiver.raw.store import RawStore


class History(NamedTuple):
    rows: list[Json]
    observations: int  # how many there are, which is more than the rows if those were thinned


def record(raw: RawStore, db: Database, post_id: str, *, without_deleted: bool = False) -> bytes:
    """The exact bytes of the record that holds the post's best copy, or that record without its deleted posts."""
    listing, best = _best_sighting(db, post_id)
    decoded, layout = _frame(raw, raw.catalog().readings[listing.reading], listing.frame)
    if without_deleted and (deleted := _deleted_in_record(db, listing, best)):
        return record_without(decoded.text[best.start : best.end], layout, Erased(deleted))
    return decoded.stored(best.start, best.end)


def copies(raw: RawStore, db: Database, post_id: str) -> Iterator[Json]:
    """Where each copy of the post came from: a row for each record that holds one, in each source with that record.

    Collected copies come first. A frame is read only when its rows are asked for, because a post that was much
    retweeted has copies all over raw/.
    """
    catalog = raw.catalog()
    readings = catalog.readings
    holders: dict[str, list[tuple[Source, Piece]]] = {}
    for source in catalog.versions():
        for piece in source.pieces:
            holders.setdefault(piece.key, []).append((source, piece))
    for listing, sightings in groupby(_one_for_each_record(db, post_id), lambda each: each[0]):
        decoded, layout = _frame(raw, readings[listing.reading], listing.frame)
        entries = [entry for _, entry in sightings]
        for entry, (key, line) in zip(entries, _places(decoded.text, layout, listing.segment, entries), strict=True):
            for source, piece in holders.get(key, ()):
                yield {
                    "source": source.shown_name,
                    "sha256": source.pieces[-1].sha256,
                    "line": piece.line + line - 1,
                    "embedded": not entry.rank,
                    "captured_at": _time(entry.seen_at),
                    "imported_at": datetime.fromisoformat(source.added_at),
                    "segment": f"raw/{piece.segment}",
                }


def note(raw: RawStore, db: Database, post_id: str) -> Json | None:
    """For a long post of a takeout, the record in note-tweet.js that gave its text: its file, SHA-256 and `record`."""
    catalog = raw.catalog()
    with_notes = {key: each.context["notes"] for key, each in catalog.readings.items() if "notes" in each.context}
    if not with_notes:
        return None
    for listing, entry in _sightings(db, post_id, reading={"$in": list(with_notes)}):
        segments = with_notes[listing.reading] if entry.note_id else ()
        for reading in (each for each in catalog.readings.values() if each.segment in segments):
            if stored := _note_record(raw, reading, entry.note_id):
                source = next(held for held in catalog.versions() if reading.segment in held.segments)
                return {"source": source.shown_name, "sha256": source.pieces[-1].sha256, "record": stored}
    return None


def history(db: Database, post_id: str, *, at_most: int | None = None) -> History:
    """Each distinct observation of the counts, oldest first. Those of unknown time come last.

    A history longer than `at_most` is thinned evenly, and keeps its last row. A retweet has no history: the counts that
    it shows are its original's, and are in the history of that post.
    """
    if db["all_posts"].find_one({"_id": post_id, "kind": "retweet"}):
        return History([], 0)
    # The tuples are in sorting order as they stand, which matters when there are a hundred thousand.
    seen = sorted(
        dict.fromkeys(
            (entry.seen_at is None, entry.seen_at or 0, *entry.counts, entry.rank != "")
            for listing in listings_of_one(db, post_id)
            for entry in listing.entries
            if entry.counts
        )
    )
    step = (len(seen) - 1) // at_most + 1 if at_most and seen else 1
    rows = [
        {
            "seen_at": None if is_time_unknown else _time(seen_at),
            **{name: None if count == UNKNOWN else count for name, count in zip(COUNTS, counts, strict=True)},
            "embedded": not is_collected,
        }
        for is_time_unknown, seen_at, *counts, is_collected in reversed(seen[::-step])
    ]
    return History(rows, len(seen))


def _sightings(db: Database, post_id: str, **condition: Json) -> Iterator[tuple[Listing, Entry]]:
    return ((listing, entry) for listing in listings_of_one(db, post_id, **condition) for entry in listing.entries)


def _best_sighting(db: Database, post_id: str) -> tuple[Listing, Entry]:
    """That of the copy in `tweets` or, if the post was never collected, the latest."""
    if copy := db["tweets"].find_one({"_id": post_id}, ["_archive.rank"]):
        best = next((each for each in _sightings(db, post_id) if each[1].rank == copy["_archive"]["rank"]), None)
    else:
        best = max(_sightings(db, post_id), key=lambda each: (each[1].seen_at or 0, each[0].reading), default=None)
    if not best:
        raise ArchiveError("That post's load did not finish. Run `archive load`.")
    return best


def _one_for_each_record(db: Database, post_id: str) -> Iterator[tuple[Listing, Entry]]:
    """The collected sightings and then the embedded ones, each in the order of raw/.

    A record can hold a post twice, and can be read in two ways. Its sighting of the highest rank stands for it.
    """
    by_frame: dict[tuple[str, int], list[Listing]] = {}
    for listing in listings_of_one(db, post_id):
        by_frame.setdefault((listing.segment, listing.frame), []).append(listing)
    all_frames = [by_frame[place] for place in sorted(by_frame)]
    collecting = [frame for frame in all_frames if any(entry.rank for listing in frame for entry in listing.entries)]
    for wants_collected, chosen in ((True, collecting), (False, all_frames)):
        for frame in chosen:
            sightings = [(listing, entry) for listing in frame for entry in listing.entries]
            best = {each[1].start: each for each in sorted(sightings, key=lambda each: each[1].rank)}
            yield from (best[start] for start in sorted(best) if bool(best[start][1].rank) == wants_collected)


def _deleted_in_record(db: Database, listing: Listing, sighting: Entry) -> set[str]:
    whole = listings(db, [sighting.post_id], _id={"$eq": listing.key})
    ids = [entry.post_id for each in whole for entry in each.entries if entry.start == sighting.start]
    return set(db["all_posts"].distinct("_id", {"_id": {"$in": ids}, "deleted": True}))


def _note_record(raw: RawStore, reading: Reading, note_id: str) -> bytes | None:
    for part in parts_of(raw, reading):
        decoded, layout = _frame(raw, reading, part.frame.number)
        for each in frames.records(decoded.text, layout):
            if as_id(dig(dig(each.value, "noteTweet") or each.value, "noteTweetId")) == note_id:
                return decoded.stored(each.start, each.end)
    return None


def _frame(raw: RawStore, reading: Reading, number: int) -> tuple[Decoded, Json]:
    """A frame's text and its layout."""
    try:
        decoded, layout, _ = read_part(raw, part_of(raw, reading, number), erased_in(raw))
    except DamageError as error:
        raise DamageError(f"The record is in raw/{reading.segment}, but {error}. Run `archive verify`.") from None
    return decoded, layout


def _places(text: bytes, layout: Json, segment: str, entries: list[Entry]) -> Iterator[tuple[str, int]]:
    """For each sighting in a frame, the key of the piece that it belongs to, and its line within that piece."""
    line, counted = layout.get("line", 1), 0
    for entry in entries:
        if "members" in layout:
            key, start = next((key, start) for key, start, end in frames.members(layout) if entry.start < end)
            yield key, 1 + frames.count_lines(text[start : entry.start])
            continue
        if entry.start < counted:  # the embedded sightings follow the collected ones, from the frame's start again
            line, counted = layout.get("line", 1), 0
        line, counted = line + frames.count_lines(text[counted : entry.start]), entry.start
        yield segment, line


def _time(milliseconds: int | None) -> datetime | None:
    return None if milliseconds is None else moment(milliseconds).replace(tzinfo=UTC)
