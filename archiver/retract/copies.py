"""Searching raw/ for copies of posts. An erasure does this to learn what must go, and again to prove that it went."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ahocorasick_rs import BytesAhoCorasick

from archiver.errors import DamageError
from archiver.formats.containers import frames
from archiver.formats.containers.record import Record
from archiver.formats.dialects import takeout
from archiver.formats.dialects.values import Context, Item, Unreadable, as_text, as_time, dig
from archiver.formats.erased import ACCOUNT, Erased, record_hash, string_hash
from archiver.formats.pruning import loose_strings
from archiver.formats.reading import read
from archiver.formats.redaction import may_hold, record_without
from archiver.load.parts import Part, parts_of, read_part
from archiver.load.task import grouped
from archiver.post import Json, Notice, Sighting
from archiver.raw.sources import Reading, segment_key
from archiver.raw.store import RawStore
from archiver.retract.texts import Texts, unescaped
from archiver.stores import Stores
from archiver.workers import Workers, report

_WORTH_WORKERS = 200 << 20  # bytes to search
_PARSING_COST = 20  # of a byte, in bytes that are only searched
_NOTE_KEY = BytesAhoCorasick([b"noteTweetId"])  # ten times as fast as `in`, on a frame of JSON
_OWN_ID = re.compile(r"""^[^{]*\{[^{]*?["'](?:id_str|id|rest_id|tweet_id)["']\s*:\s*u?["']?(\d{10,20})\b""")
_HANDLE = re.compile(r"""["'](?:screen_name|username|handle)["']\s*:\s*u?["']([^"']+)["']""")
_EMBEDS = re.compile(r"RT @\w+:|retweeted|quoted|includes")


@dataclass
class Sought:
    """What a search looks for."""

    erased: Erased
    texts: Texts
    handle: str = ""  # of the account whose every post is sought
    authors_notes: set[str] = field(default_factory=set)  # the segments that hold the long texts of its takeouts


@dataclass
class Copy:
    """A record that holds something of the sought posts, with what an erasure must list to take that out."""

    reading: Reading
    frame: int
    piece: str
    line: int = 0  # within the piece
    record: str | None = None  # its hash, if it could not be parsed or is a takeout's profile
    is_profile: bool = False
    note_id: str | None = None  # if it is a takeout's long text
    strings: set[str] = field(default_factory=set)  # the hashes of its strings that repeat a sought text
    neighbours: set[str] = field(default_factory=set)  # the other posts in it


@dataclass
class _Search:
    raw: Path
    sought: Sought
    parts: list[Part]
    to_parse: set[tuple[str, int]]  # frames that may hold a copy though they name no id


def find_copies(
    stores: Stores, workers: Workers, sought: Sought, readings: Iterable[Reading],
    to_parse: frozenset[tuple[str, int]] = frozenset(),
) -> list[Copy]:  # fmt: skip
    """A frame is parsed if it names a sought id, has set-aside records or is in `to_parse`.

    Damaged frames are skipped here, and the loader reports them.
    """
    raw, progress = stores.raw, stores.progress
    parts = [part for reading in readings for part in _parts(raw, reading)]
    with_rejects = stores.database()["frames"].find({"set_aside": {"$gt": 0}}, ["segment", "frame"])
    wanted = {*to_parse, *((each["segment"], each["frame"]) for each in with_rejects)}
    progress.start("Looking for copies", size := sum(part.frame.length for part in parts))
    parsed = min(size, len(sought.erased.ids) * frames.FRAME_BYTES)  # if each post is in one frame
    groups = grouped(parts) if size + parsed * _PARSING_COST > _WORTH_WORKERS else [parts]
    searches = (_Search(raw.folder, sought, group, wanted) for group in groups)
    return [copy for found in workers.map(_search, searches, progress.advance) for copy in found]


def strings_in(value: object, items: list[Item], named: set[str], sought: Sought) -> set[str]:
    """The hashes of the strings in a parsed record that repeat the text of a sought post."""
    if all(key.startswith(ACCOUNT) for key in named):  # no post is named, so only a whole text is a copy
        strings = (holder[key] for holder, key in loose_strings(value, items, Erased()))
        return {string_hash(each) for each in strings if sought.texts.is_whole_in(each)}
    strings = (holder[key] for holder, key in loose_strings(value, items, sought.erased))
    return {string_hash(each) for each in strings if sought.texts.is_previewed_in(each, named)}


def _parts(raw: RawStore, reading: Reading) -> list[Part]:
    try:
        return parts_of(raw, reading)
    except DamageError:
        return []


def _search(search: _Search) -> list[Copy]:
    raw = RawStore(search.raw)
    found: list[Copy] = []
    for part in search.parts:
        report(part.frame.length)
        try:
            decoded, layout, _ = read_part(raw, part, Erased())
        except DamageError:
            continue
        text = decoded.text
        is_wanted = (segment_key(part.reading.segment), part.frame.number) in search.to_parse or "overlong" in layout
        is_wanted |= part.reading.segment in search.sought.authors_notes
        if is_wanted or _NOTE_KEY.find_matches_as_indexes(text) or may_hold(text, layout, search.sought.erased):
            if "members" in layout:
                for key, start, end in frames.members(layout):
                    found += _in_piece(part, key, text[start:end], frames.of_member(layout), search.sought)
            else:
                found += _in_piece(part, segment_key(part.reading.segment), text, layout, search.sought)
    return found


def _in_piece(part: Part, piece: str, text: bytes, layout: Json, sought: Sought) -> Iterator[Copy]:
    unparsed: list[tuple[Record, list[Item]]] = [(Record(0, len(text)), [Unreadable("")])]
    records = unparsed if "overlong" in layout else read(text, layout, Context())
    line, counted = layout.get("line", 1), 0
    for record, items in records:
        content, copy = text[record.start : record.end], Copy(part.reading, part.frame.number, piece)
        if all(type(item) is Unreadable for item in items):
            copy.record = record_hash(content) if _shows_sought(content, sought) else None
            is_copy = copy.record is not None
        elif items == [takeout.PROFILE]:
            copy.record, copy.is_profile = record_hash(content), True
            is_copy = part.reading.segment in sought.authors_notes
        elif type(note := items[0]) is Notice and note.kind == "note":
            is_copy = _is_sought_note(record, note, part.reading, sought)
            copy.note_id = note.post_id
        else:
            is_copy = _examine(copy, content, record, items, layout, sought)
        if is_copy:
            copy.line = line = line + frames.count_lines(text[counted : record.start])
            counted = record.start
            yield copy


def _examine(copy: Copy, content: bytes, record: Record, items: list[Item], layout: Json, sought: Sought) -> bool:
    """Whether a parsed record holds a copy. Also fills in `copy.neighbours` and `copy.strings`."""
    erased = sought.erased
    named, remainder = erased.named_in(content), content
    copy.neighbours = {item.id for item in items if type(item) is Sighting and not erased.covers(item)}
    if named or any(map(erased.covers, items)):
        remainder = record_without(content, layout, erased, items)
    if remainder is content:
        copy.strings = strings_in(record.value, items, named, sought)
    elif remainder:
        for left, left_items in read(remainder, frames.of_one_record(layout), Context()):
            copy.strings |= strings_in(left.value, left_items, named, sought)
    return remainder is not content or bool(copy.strings)


def _shows_sought(record: bytes, sought: Sought) -> bool:
    """Whether a record that could not be parsed has a sought post's id, author or text."""
    if sought.erased.covers_unread(record):
        return True
    text = unescaped(record)
    handles = [handle.lower() for handle in _HANDLE.findall(text)]
    if sought.handle in handles:
        return True
    for copied in sought.texts.found_in(text):
        is_by_another = bool(handles and copied.author and copied.author not in handles)
        if _EMBEDS.search(text) or not (is_by_another or _OWN_ID.match(text)):
            return True
    return False


def _is_sought_note(record: Record, note: Notice, reading: Reading, sought: Sought) -> bool:
    if sought.erased.covers(note) or reading.segment in sought.authors_notes:
        return True
    value = dig(record.value, "noteTweet") or record.value
    return sought.texts.is_in_note(as_text(dig(value, "core", "text")), as_time(dig(value, "createdAt")))
