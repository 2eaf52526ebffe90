"""Taking erased posts out of a frame, and leaving every other record's bytes as they are."""

import csv
import io
import json
import re
from typing import Any

from archiver.formats import pruning, reading
from archiver.formats.containers import frames
from archiver.formats.containers.decoding import Decoded
from archiver.formats.containers.record import Record
from archiver.formats.dialects.values import Context, Unreadable
from archiver.formats.erased import Erased, record_hash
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
    if not erased.records and not erased.named_in(text):
        return frame.data, layout
    edits: list[tuple[int, int, bytes]] = []
    for record, items in reading.read(text, layout, Context()):
        content = text[record.start : record.end]
        if all(type(item) is Unreadable for item in items):
            if erased.covers_unread(content) or record_hash(frame.stored(record.start, record.end)) in erased.records:
                edits.append(_removal(text, record, layout, edits))
        elif erased.named_in(content) or any(map(erased.covers, items)):
            remainder = record_without(content, layout, erased)
            if not remainder:
                edits.append(_removal(text, record, layout, edits))
            elif remainder is not content:
                edits.append((record.start, record.end, remainder))
    return _apply(frame, layout, edits) if edits else (frame.data, layout)


def record_without(record: bytes, layout: Json, erased: Erased) -> bytes:
    """A record written again without the erased posts: empty if nothing else is in it, and itself if they are not."""
    as_row = frames.of_one_record(layout)
    hidden = record.decode(errors="surrogateescape").translate(_HIDE).encode()
    parsed, items = next(reading.read(hidden, as_row, Context()))
    value = pruning.without(parsed.value, items, erased)
    if value is pruning.GONE:
        return b""
    if value == parsed.value:
        return record
    written = _as_row(value, layout["table"]) if as_row else _as_json(value)
    return written.translate(_SHOW).encode(errors="surrogateescape")


def _as_row(value: Json, table: Json) -> str:
    row = io.StringIO()
    cells = (value.get(name, "") for name in table["columns"])
    writer = csv.writer(row, delimiter=table["delimiter"], lineterminator="\r\n")
    writer.writerow(cell if type(cell) is str else _as_json(cell) for cell in cells)
    return row.getvalue().removesuffix("\r\n")


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _removal(text: bytes, record: Record, layout: Json, edits: list[tuple[int, int, bytes]]) -> tuple[int, int, bytes]:
    """Takes the record out with its key or comma, so that an array or id map stays valid JSON."""
    start, end = record.start, record.end
    if "table" in layout:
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
