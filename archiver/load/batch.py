"""Reading frames into what they add to each collection. Loading writes a batch; verifying compares with it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import xxhash
from msgspec import json

from archiver.formats.containers import frames
from archiver.formats.containers.record import Record
from archiver.formats.dialects.values import Context, Item, Unreadable
from archiver.formats.erased import Erased
from archiver.formats.reading import read, read_in_runs
from archiver.load import accounts, codings, documents, sightings
from archiver.load.parts import Part, context_of, read_part
from archiver.load.state import merge, pack, state_of, unpack
from archiver.post import Json, Notice, Sighting, moment
from archiver.raw.sources import segment_key
from archiver.raw.store import RawStore

TALLIES = ("records", "copies", "notices", "set_aside", "garbled")

_FULL = 32_000  # posts, notices or set-aside records in a batch
_FULL_TEXT = 24 << 20  # bytes of the states that are kept back
_FULL_BYTES = 4 << 20  # bytes of records, after which their copies and retweets are handed on
_LARGEST_POST = 2 << 20  # bytes of text and lists, which a document holds twice
_COUNTED_ONLY = ("event", "note")


class _Place(NamedTuple):
    where: Json  # the frame's reading, segment and number
    piece: str
    offset: int  # of the piece within the frame


@dataclass
class Batch:
    states: dict[str, bytes] = field(default_factory=dict)  # packed, since that takes far less memory
    copies: dict[str, documents.Copy] = field(default_factory=dict)  # the best of each post
    deletions: dict[str, int | None] = field(default_factory=dict)
    sightings: list[Json] = field(default_factory=list)
    datasets: dict[str, list[str]] = field(default_factory=dict)  # of the pieces that were read, by key
    codings: list[Json] = field(default_factory=list)
    notices: list[Json] = field(default_factory=list)
    rejects: list[Json] = field(default_factory=list)
    frames: list[Json] = field(default_factory=list)  # checkpoints for the frames that are wholly in this batch


class Batcher:
    """Reads frames, and hands each batch to `take` when it is full and at `flush`.

    Changing a stored post costs the server ten times what adding one does. So the state of a post that a later
    record may embed is kept back for as long as there is room. Nothing embeds a retweet, and a copy for `tweets` is
    large, so those are handed on early, in small batches.
    """

    def __init__(self, raw: RawStore, erased: Erased, take: Callable[[Batch], None]) -> None:
        self._raw, self._erased, self._take = raw, erased, take
        self._batch = Batch()
        self._retweets: set[str] = set()  # whose states are in the batch
        self._deleted: list[str] = []  # by the notices of the frame that is being read
        self._handles: dict[tuple[str, str], int] = {}  # when that frame last shows each Bluesky account's handle
        self._length = self._kept = 0

    def flush(self) -> None:
        batch, self._batch = self._batch, Batch(datasets=self._batch.datasets)
        self._retweets, self._length, self._kept = set(), 0, 0
        self._take(batch)

    def _hand_on(self) -> None:
        batch = self._batch
        retweets = {key: batch.states.pop(key) for key in batch.copies.keys() & self._retweets}
        early = Batch(retweets, batch.copies, sightings=batch.sightings, datasets=batch.datasets)
        batch.copies, batch.sightings, self._retweets, self._length = {}, [], set(), 0
        self._take(early)

    def add(self, part: Part) -> None:
        """Read one frame into the batch. Raises DamageError, having added nothing, if it cannot be read."""
        frame = part.frame
        decoded, layout, needs_redacting = read_part(self._raw, part, self._erased)
        text = decoded.text
        context, where = self._begin(part)
        entries: list[sightings.Entry] = []
        checkpoint = {"_id": part.key, **where, "redact": needs_redacting}
        if "members" in layout:
            members = {
                key: self._add_piece(
                    _Place(where, key, start), text[start:end], frames.of_member(layout), context, entries
                )
                for key, start, end in frames.members(layout)
            }
            tally = {name: sum(each[name] for each in members.values()) for name in TALLIES}
            checkpoint["members"] = json.encode({key: list(each.values()) for key, each in members.items()})
        else:
            place = _Place(where, where["segment"], 0)
            tally = self._add_piece(place, text, layout, context, entries)
        for number, notice in enumerate(frame.note.get("notices", ())):
            tally["notices"] += 1
            self._notice(Notice(**notice), where, f"note:{number}")
        self._batch.sightings += sightings.documents(where, entries)
        for (account, handle), at in self._handles.items():
            self._notice(Notice(accounts.HANDLE, account, at, detail=handle), where, f"{account}:{handle}")
        self._batch.sightings += sightings.of_deletions(where, self._deleted)
        self._batch.frames.append(checkpoint | tally)
        self._length += len(text)
        if self._length >= _FULL_BYTES:
            self._hand_on()

    def add_again(self, part: Part, listed: list[sightings.Entry]) -> bool:
        """Add only these sightings of a loaded frame. Returns whether their records, read alone, gave just those."""
        decoded, layout, _ = read_part(self._raw, part, self._erased)
        (context, where), ids = self._begin(part), {entry.post_id for entry in listed}
        members = list(frames.members(layout)) if "members" in layout else [(where["segment"], 0, len(decoded.text))]
        entries: list[sightings.Entry] = []
        for start, end in dict.fromkeys((entry.start, entry.end) for entry in listed):
            text, piece = decoded.text[start:end], next(key for key, _, last in members if start < last)
            run: list[tuple[Record, list[Item]]] = [
                (record, [item for item in items if type(item) is Sighting and item.id in ids])
                for record, items in read(text, frames.of_one_record(layout), context)
            ]
            if any(type(item) is Sighting and item.text_rank == 0 for _, items in run for item in items):
                return False  # how a table's row reads depends on its neighbours
            place = _Place(where, piece, start)
            self._add_run(run, text, place, dict.fromkeys(TALLIES, 0), entries)
        return entries == listed

    def _begin(self, part: Part) -> tuple[Context, Json]:
        """What is known of the frame's records from outside them, and where the frame is."""
        reading, frame = part
        self._batch.datasets |= reading.datasets
        self._deleted, self._handles = [], {}
        context = context_of(self._raw, part, self._erased)
        return context, {"reading": reading.key, "segment": segment_key(reading.segment), "frame": frame.number}

    def _add_piece(
        self, place: _Place, text: bytes, layout: Json, context: Context, entries: list[sightings.Entry]
    ) -> dict[str, int]:
        """Add as much of one piece as the frame holds, and return its tallies."""
        tally = dict.fromkeys(TALLIES, 0)
        line, counted = layout.get("line", 1), 0
        for run in read_in_runs(text, layout, context):
            for record, reason in self._add_run(run, text, place, tally, entries):
                tally["set_aside"] += 1
                line, counted = line + frames.count_lines(text[counted : record.start]), record.start
                self._reject(text, record, place, line, reason)
            batch = self._batch
            others = len(batch.deletions) + len(batch.codings) + len(batch.notices) + len(batch.rejects)
            if len(batch.states) + others >= _FULL or self._kept > _FULL_TEXT:
                self.flush()
        return tally

    def _add_run(
        self,
        run: list[tuple[Record, list[Item]]],
        text: bytes,
        place: _Place,
        tally: Json,
        entries: list[sightings.Entry],
    ) -> list[tuple[Record, str]]:
        """Add a run of records, and return those to set aside, each with the reason."""
        states, view, (where, piece, offset) = self._batch.states, memoryview(text), place
        better: list[tuple[Sighting, str]] = []
        unread: dict[int, tuple[Record, str]] = {}
        for record, items in run:
            start, end = record.start, record.end
            digest = xxhash.xxh3_64_hexdigest(view[start:end])
            for item in items:
                if type(item) is Sighting:
                    rank = documents.rank(item, digest) if item.collected else ""
                    state = state_of(item, piece, rank)
                    if end - start > _LARGEST_POST // 8 and len(pack(state)) > _LARGEST_POST:
                        unread[start] = record, "a post whose text and lists take more than 2 MiB"
                        continue
                    known = unpack(states[item.id]) if item.id in states else None
                    states[item.id] = packed = pack(merge(known, state) if known else state)
                    if item.retweet_of_id:
                        self._retweets.add(item.id)
                    elif not known:
                        self._kept += len(packed)
                    if rank and (known is None or rank > known.copy.rank):
                        better.append((item, rank))
                    entries.append(
                        sightings.Entry(
                            item.id, rank, offset + start, offset + end, item.seen_at, item.counts, item.note_id
                        )
                    )
                    tally["copies"] += item.collected
                    if item.platform == "bluesky" and item.author:
                        self._note_handle(item)
                elif type(item) is Notice:
                    # A label is the owner's own, and no part of the account of what was imported.
                    tally["records"] -= item.label is not None
                    tally["notices"] += item.label is None
                    self._notice(item, where, f"{offset + start}:{item.post_id}")
                elif type(item) is Unreadable:
                    unread[start] = record, item.reason
        self._batch.copies.update({s.id: documents.copy_of(s, rank) for s, rank in better})
        tally["records"] += len(run)
        tally["garbled"] += sum(record.garbled for record, _ in run)
        return list(unread.values())

    def _note_handle(self, s: Sighting) -> None:
        """Note when a handle was seen. If the file does not say, the post's own time is the earliest that it can be."""
        if account := accounts.account_of(s.id):
            seen = account, s.author
            self._handles[seen] = max(self._handles.get(seen, 0), s.seen_at or s.created_at or 0)

    def _notice(self, notice: Notice, where: Json, place: str) -> None:
        key = f"{where['segment']}:{where['frame']}:{place}"
        located = {"_id": key, "segment": where["segment"], "frame": where["frame"]}
        if notice.label:
            self._batch.codings.append(codings.document(located, notice, notice.label))
        elif notice.kind == "delete":
            self._deleted.append(notice.post_id)
            times = [at for at in (self._batch.deletions.get(notice.post_id), notice.at) if at is not None]
            self._batch.deletions[notice.post_id] = min(times, default=None)
        elif notice.kind not in _COUNTED_ONLY:
            self._batch.notices.append({
                **located,
                "kind": notice.kind,
                "created_at": None if notice.at is None else moment(notice.at),
                "until": None if notice.until is None else moment(notice.until),
                "missed": notice.missed,
                "post_id": notice.post_id or None,
                "detail": notice.detail or None,
            })  # fmt: skip

    def _reject(self, text: bytes, record: Record, place: _Place, line: int, reason: str) -> None:
        self._batch.rejects.append({
            "_id": f"{place.where['segment']}:{place.where['frame']:08}:{place.offset + record.start:09}",
            **place.where,
            "piece": place.piece,
            "line": line,
            "reason": reason,
            "excerpt": text[record.start : min(record.end, record.start + 120)].decode(errors="replace").strip(),
        })  # fmt: skip
