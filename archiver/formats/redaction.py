"""Taking erased posts out of a frame, and leaving every other record's bytes as they are."""

import csv
import io
import json
import re
from typing import Any

from archiver.formats import pruning, reading
from archiver.formats.containers import converted, frames
from archiver.formats.containers.decoding import Decoded
from archiver.formats.containers.record import Record
from archiver.formats.containers.table import as_cell
from archiver.formats.dialects import takeout
from archiver.formats.dialects.values import Context, Item, Unreadable
from archiver.formats.erased import Erased, record_hash
from archiver.formats.tables.nested import cell_of
from archiver.post import Json

_FOLLOWING = re.compile(rb"\s*([,\]}])")
_ID_KEY = re.compile(rb'"\d+"\s*:\s*$')
# Bytes that are not valid text pass through a rewritten record as private-use characters, so that they survive.
_HIDE = {0xDC00 + byte: 0x10FE00 + byte for byte in range(128, 256)}
_SHOW = {hidden: byte for byte, hidden in _HIDE.items()}


def redact(frame: Decoded, layout: Json, erased: Erased) -> tuple[bytes, Json]:
    """The frame's data without the erased posts or retweets of them, and its layout. Line numbers do not change.

    If it holds none of them, the data is the very object that the frame has.
    """
    text = frame.text
    if not erased.records and not may_hold(text, layout, erased):
        return frame.data, layout
    edits: list[tuple[int, int, bytes]] = []
    for record, items in reading.read(text, layout, Context()):
        content = text[record.start : record.end]
        if items == [takeout.PROFILE]:  # which has no id
            if record_hash(content) in erased.records:
                edits.append(_removal(text, record, layout, edits))
        elif all(type(item) is Unreadable for item in items):
            if erased.covers_unread(content) or record_hash(frame.stored(record.start, record.end)) in erased.records:
                edits.append(_removal(text, record, layout, edits))
        elif erased.named_in(content) or any(map(erased.covers, items)):
            remainder = record_without(content, layout, erased, items)
            if not remainder:
                edits.append(_removal(text, record, layout, edits))
            elif remainder is not content:
                edits.append((record.start, record.end, remainder))
    if not edits:
        return frame.data, layout
    return (_rewritten(frame, layout, edits), layout) if "converted" in layout else _apply(frame, layout, edits)


def may_hold(text: bytes, layout: Json, erased: Erased) -> bool:
    """An id that was made from a row's content is not written in the row."""
    return reading.choices_in(layout).make_ids or bool(erased.named_in(text))


def record_without(record: bytes, layout: Json, erased: Erased, in_frame: list[Item] | None = None) -> bytes:
    """A record written again without the erased posts: empty if nothing else is in it, and itself if they are not.

    `in_frame` is what it gave in its frame, where its neighbours may have shown that its id is rounded.
    """
    if in_frame and pruning.is_wholly_erased(in_frame, erased):
        return b""
    hidden = record.decode(errors="surrogateescape").translate(_HIDE).encode()
    parsed, items = next(reading.read(hidden, frames.of_one_record(layout), Context()))
    value = pruning.without(parsed.value, items, erased)
    if value is pruning.GONE:
        return b""
    if value == parsed.value:
        return record
    written = _as_row(value, layout["table"]) if "table" in layout else _as_json(value)
    return written.translate(_SHOW).encode(errors="surrogateescape")


def _as_row(value: Json, table: Json) -> str:
    row = io.StringIO()
    cells = (cell_of(value, name) for name in table["columns"])
    writer = csv.writer(row, delimiter=table["delimiter"], lineterminator="\r\n")
    writer.writerow(map(as_cell, cells))
    return row.getvalue().removesuffix("\r\n")


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _rewritten(frame: Decoded, layout: Json, edits: list[tuple[int, int, bytes]]) -> bytes:
    """A converted file with these edits of its rows, each of which is one line of the text."""
    changes: converted.Changes = {}
    line = counted = 0
    for start, _, replacement in edits:
        line, counted = line + frame.text.count(b"\n", counted, start), start
        changes[line] = json.loads(replacement) if replacement else None
    return converted.rewritten(frame.data, layout, changes)


def _removal(text: bytes, record: Record, layout: Json, edits: list[tuple[int, int, bytes]]) -> tuple[int, int, bytes]:
    """Takes the record out with its key or comma, so that an array or id map stays valid JSON."""
    start, end = record.start, record.end
    if "table" in layout or "converted" in layout:
        return start, end, b""
    if key := _ID_KEY.search(text, max(edits[-1][1] if edits else 0, start - 200), start):
        start = key.start()
    following = _FOLLOWING.match(text, end)
    if following and following[1] == b",":
        return start, following.end(), b""
    if following:  # it is the last, so the comma to go is the one after the last that stays
        while edits and not edits[-1][2] and not text[edits[-1][1] : start].strip():
            start = edits.pop()[0]
        floor = max(edits[-1][1] if edits else 0, start - 200)
        if (before := text[floor:start].rstrip()).endswith(b","):
            start = floor + len(before) - 1
    return start, end, b""


def _apply(frame: Decoded, layout: Json, edits: list[tuple[int, int, bytes]]) -> tuple[bytes, Json]:
    text, pieces, lengths = frame.text, [], list(layout.get("lengths", ()))
    done = 0
    message, message_end = 0, lengths[0] if lengths else 0
    for start, end, replacement in edits:
        if lost_lines := max(0, text.count(b"\n", start, end) - replacement.count(b"\n")):
            replacement += b"\n" * lost_lines
        elif text[end - 1] in b"\r\n":  # a row's own line end
            replacement += text[end - 1 : end]
        pieces += [frame.stored(done, start), frame.encoded_for(start, replacement)]
        done = end
        if lengths:
            while start > message_end:
                message += 1
                message_end += 1 + layout["lengths"][message]
            lengths[message] += len(replacement) - (end - start)
    data = b"".join([*pieces, frame.data[frame.data_offset(done) :]])
    return data, {**layout, "lengths": lengths} if lengths else layout
