"""Cutting a file into frames that can each be read alone, and reading the records of one.

A frame's *layout* says what its bytes do not: the encoding, a table's columns, where messages end.
"""

import codecs
import json
import re
from collections import deque
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from archiver.formats.containers import json_text, split_pages, table
from archiver.formats.containers.record import MAX_BYTES, TOO_LARGE, Record
from archiver.post import Json

FRAME_BYTES = 4 << 20

_WORTH_KEEPING = 4096  # With fewer bytes before an unfinished line, the frame is not split.

# Valid JSON never has one object straight after another, so this is between records whatever came before.
_BETWEEN_LINES = re.compile(rb"\}[ \t\r]*\n(?=\s*\{)")
_MEMBER = re.compile(rb'"[^"\\\n]{1,100}"\s*:')
_AFTER_OVERLONG = re.compile(rb"\n(?=[^\s\]}])")


def cut(read: Callable[[int], bytes], layout: Json | None = None) -> Iterator[tuple[bytes, Json]]:
    """The frames, each with its layout, that add up to all that `read` gives. `layout` is for the rest of a file."""
    buffer = read(FRAME_BYTES * 5 // 4)
    layout = sniff(buffer) if layout is None else layout
    line, wanted = 1, FRAME_BYTES
    overlong: re.Pattern[bytes] | None = None  # how the end of a record past the limit will be known
    while buffer:
        more = True
        while more and len(buffer) <= wanted:
            chunk = read(wanted - len(buffer) + FRAME_BYTES // 16)
            buffer, more = buffer + chunk, bool(chunk)
        text = as_utf8(buffer, layout)
        marks: Json = {}
        if overlong:
            after = overlong.search(text, 0, FRAME_BYTES)
            end, marks = after.end() if after else min(len(text), FRAME_BYTES), {"overlong": "rest"}
            overlong = None if after else overlong
        elif not more and len(buffer) <= (FRAME_BYTES // 3 if "table" in layout else 2 * FRAME_BYTES):
            end = len(text)
        elif not (end := _boundary(text, layout, more)):
            if len(buffer) <= MAX_BYTES:
                wanted = min(2 * len(buffer), MAX_BYTES)
                continue
            end, marks, overlong = FRAME_BYTES, {"overlong": "start"}, _end_of_overlong(text)
        if "table" in layout and not marks and (header := table.later_header(text[:end], layout["table"])):
            if not header[0]:
                layout = {**layout, "table": header[1]}
                continue
            end = header[0]  # a frame has one set of columns
        size = len(buffer) if end == len(text) and not more else _stored_length(text[:end], layout)
        frame, buffer, wanted = buffer[:size], buffer[size:], FRAME_BYTES
        yield frame, {**layout, **marks, "line": line}
        line += count_lines(text[:end] if "encoding" in layout else frame)
        layout = continued(layout)
        buffer = buffer or read(FRAME_BYTES)


def continued(layout: Json) -> Json:
    """The layout of what comes after the start of a file, which has no title or header."""
    return {**layout, "table": {**layout["table"], "skip": 0}} if "table" in layout else layout


def with_choices(layout: Json, context: Json) -> Json:
    """The layout together with what the user said about the columns, which is kept in a source's context."""
    return {**layout, "choices": context["choices"]} if "choices" in context else layout


def of_member(layout: Json) -> Json:
    """The layout with which to read one of the small files that share a frame."""
    return with_choices({}, layout)


def of_one_record(layout: Json) -> Json:
    """The layout with which to read one of a frame's records again, alone and as UTF-8."""
    as_row = {"table": continued(layout)["table"]} if "table" in layout else {}
    return with_choices({**as_row, "alone": True}, layout)


def members(layout: Json) -> Iterator[tuple[str, int, int]]:
    """Each small file in a frame that several share: its key, start and end."""
    start = 0
    for key, length in zip(layout["members"], layout["lengths"], strict=True):
        yield key, start, start + length
        start += length + 1


def with_unfinished_end(frames: Iterator[tuple[bytes, Json]]) -> Iterator[tuple[bytes, Json]]:
    """Yields the frames, but gives a last line that is still being written a frame of its own, marked `unfinished`."""
    last = next(frames, None)
    for frame in frames:
        yield last or frame
        last = frame
    if not last:
        return
    data, layout = last
    start = data.rfind(b"\n") + 1
    is_line = "table" in layout or data.startswith(b"{", start)
    if start and is_line and not layout.keys() & {"encoding", "overlong", "converted"} and len(data) > _WORTH_KEEPING:
        rest = continued(layout)
        if not ends_between_records(data[start:], rest) and ends_between_records(data[:start], layout):
            yield data[:start], layout
            last = data[start:], {**rest, "line": layout["line"] + count_lines(data[:start]), "unfinished": True}
    yield last


def ends_between_records(data: bytes, layout: Json) -> bool:
    """Whether these bytes end between two records, so that what is added to them can be read alone."""
    text = as_utf8(data, layout)
    if layout.keys() & {"overlong", "converted"} or ("table" in layout and text and not text.endswith((b"\n", b"\r"))):
        return False
    if "table" in layout:
        return table.end_of_whole_rows(text, layout["table"]) == len(text)
    last = deque(records(text, layout), 1)
    if not last or not last[0].problem:
        return True
    line = text[last[0].start :]  # a bad line is over once it has ended, unless it may be part of a longer record
    return line.endswith(b"\n") and line.count(b"\n") == 1 and len(line.strip()) > 1


def records(text: bytes, layout: Json) -> Iterator[Record]:
    """The records of one frame, given as UTF-8."""
    if "overlong" in layout:
        if layout["overlong"] == "start":
            yield Record(0, len(text), problem=TOO_LARGE)
    elif "table" in layout:
        yield from table.records(text, layout["table"])
    elif "lengths" in layout:
        start = 0
        for length in layout["lengths"]:
            for record in json_text.records(text[start : start + length]):
                yield replace(record, start=start + record.start, end=start + record.end)
            start += length + 1
    else:
        yield from split_pages.joined(json_text.records(text), text)


def as_utf8(data: bytes, layout: Json) -> bytes:
    """A frame of UTF-16 or UTF-32 as UTF-8. An encoding that the user names is applied in `decoding`."""
    return recoded(data, layout["encoding"], "utf-8") if "encoding" in layout else data


def recoded(data: bytes, source: str, target: str) -> bytes:
    """In small pieces: a whole frame's strings, resized as they are built, fragment the heap without bound."""
    pieces = (data[start : start + (1 << 14)] for start in range(0, len(data), 1 << 14))
    return b"".join(codecs.iterencode(codecs.iterdecode(pieces, source, "replace"), target, "replace"))


def count_lines(text: bytes) -> int:
    """The line ends in `text`: line feeds or, if it has none, carriage returns."""
    return len(text) - len(text.replace(b"\n" if b"\n" in text else b"\r", b""))  # faster than `count`


def _stored_length(text: bytes, layout: Json) -> int:
    """How many of the file's bytes this part of `as_utf8`'s result came from."""
    return len(recoded(text, "utf-8", layout["encoding"]) if "encoding" in layout else text)


def sniff(head: bytes, text_column: str = "") -> Json:
    """The layout of a file that starts so. `text_column` is one that the user named."""
    layout: Json = {}
    encoding = json.detect_encoding(head)
    is_stray = encoding.endswith(("-le", "-be")) and not head[:64].strip(b"\0").count(0)  # NULs that a crash left
    if not encoding.startswith("utf-8") and not is_stray:
        # Later frames have no byte-order mark, so the layout names the order.
        order = "" if encoding.endswith(("-le", "-be")) else "-le" if head[0] == 0xFF else "-be"
        layout["encoding"] = encoding + order
    if header := table.find_header(as_utf8(head[: 1 << 18], layout), text_column):
        layout["table"] = header
    return layout


def _boundary(text: bytes, layout: Json, more: bool) -> int:
    """A place between two records, about a frame into `text`; 0 if the first record does not end in it."""
    if "table" in layout:
        for size in (FRAME_BYTES // 4, 2 * FRAME_BYTES):  # rows are short, so a smaller frame is as much work
            if end := table.end_of_whole_rows(text[:size], layout["table"]):
                return end
        return text.rfind(b"\n") + 1 if more else len(text)
    includes = split_pages.INCLUDES_LINE.search(text, FRAME_BYTES * 3 // 4)
    if includes and (page_end := _BETWEEN_LINES.search(text, includes.end())):
        return page_end.end()  # so that a page's posts are not parted from their authors
    if between := _BETWEEN_LINES.search(text, FRAME_BYTES * 15 // 16, FRAME_BYTES * 17 // 16):
        return between.end()
    finder = json_text.Finder(text, more=more)
    position = boundary = 0
    while (start := json_text.skip_punctuation(text, position)) < len(text):
        # A wrapper's later members are known by the record before them, so a frame never starts with one.
        if not _MEMBER.match(text, start):
            boundary = text.rfind(b"\n", position, start) + 1 or start if position or start >= FRAME_BYTES else 0
            if start >= FRAME_BYTES:
                return boundary
        position = finder.at(start).end
        if position >= len(text) - 1 and more:
            return boundary
    return position or len(text)


def _end_of_overlong(text: bytes) -> re.Pattern[bytes]:
    """After a record past the limit, reading resumes at the next line or, in an array, at the next like element."""
    start = json_text.skip_punctuation(text, 0)
    opening = re.match(rb'\{\s*"\w{1,100}"', text[start : start + 200])
    like = rb"|\},\s*(?=" + re.escape(opening[0]) + b")" if opening else b""
    return re.compile(_AFTER_OVERLONG.pattern + like)
