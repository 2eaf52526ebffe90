"""Finding the JSON values in text: lines, arrays, pretty-printed or glued objects, JavaScript assignments.

There is one reader for all of them. It takes what stands between values as punctuation, so it needs no state and
can start at any record, and after something unreadable it goes on from the next place where a record can start.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import msgspec

from archiver.formats.containers import python_repr
from archiver.formats.containers.json_value import parse
from archiver.formats.containers.record import MAX_BYTES, TOO_DEEP, Record

CUT = "cut short: the JSON ends before it is complete"
NOT_JSON = "not JSON"

# An object around a list of records is one record, unless it is this large or its end is missing.
LARGEST_WRAPPER = 16 << 20
_LONG_HEAD_START = 1 << 20  # An endless object that is valid for this long is a wrapper, not a cut line.

_BRACE, _QUOTE = b'{"'
_PUNCTUATION = re.compile(
    rb"""(?: [\s,;)\]}\x00\x1a\x1e] | \xef\xbb\xbf | \[(?!\[{100})
           | "\d+"\s*:                                                      # a key of an id map
           | (?:(?:var|let|const)\ +)?[A-Za-z_$][\w.$]{0,200}\ *=(?=\s*[\[{]) # window.YTD.tweets.part0 =
           | (?:export\ default\ *|[A-Za-z_$][\w.$]{0,200}\()(?=[\[{])      # or a module, or a callback
         )*+""",
    re.VERBOSE,
)
_SCALAR = re.compile(rb"(?:null|true|false|-?\d[\d.eE+-]*+)(?=\s*[,\]}])")
_OPENING = re.compile(rb'\{\s*"[^"\\\n]{1,100}"')
_KEY = rb'"(?!created_at|text|id_str|entities|includes|referenced_|in_reply_to)[^"\\]{1,100}"\s*:\s*'
_FLAT = rb'(?:"(?:[^"\\]|\\.)*+"|[\w.+-]++|\{[^{}\[\]]*+\}|\[[^{}\[\]]*+\])'
_MEMBERS = rb"\{\s*(?:" + _KEY + _FLAT + rb"\s*,\s*){0,20}+"
_LATER_MEMBER = re.compile(_KEY + rb"(?:" + _FLAT + rb"(?=\s*[,}])|(?=[\[{]))")
_COLON = re.compile(rb":\s*")
_WRAPPER_HEAD = re.compile(
    rb"(?:" + _MEMBERS + _KEY + rb"){1,2}\[(?=\s*\{)" + rb"|(?:\{\s*" + _KEY + rb')?\{(?=\s*"\d+"\s*:)'
)
_LINE_END = re.compile(rb"[\r\n]")
_AT_LINE_END = re.compile(rb"[ \t]*[\r\n]")
_INDENT = re.compile(rb"[ \t]*")
_NEXT_LINE = re.compile(rb"[\r\n]+([ \t]*)([^\r\n]*)")
_ERROR_PLACE = re.compile(r"\(byte (\d+)\)")
_CONTROLS_AS_SPACES = bytes(32 if byte < 32 and byte not in b"\r\n" else byte for byte in range(256))
_NEXT_OBJECT = re.compile(rb'\s*,?\s*(?=\{")')
_AFTER_OBJECT = re.compile(rb"\}" + _NEXT_OBJECT.pattern)
_END_OF_LIST = re.compile(rb"[ \t]*\]?[ \t;]*(?:[\r\n]|\Z)")
_skip_value = msgspec.json.Decoder(msgspec.Raw).decode


def records(data: bytes) -> Iterator[Record]:
    """Every record in `data`, parsed, and every stretch that is not one."""
    finder = Finder(data)
    position, size, line_end = 0, len(data), -1
    while position < size:
        if data[position] != _BRACE:
            position = skip_punctuation(data, position)
            if position == size:
                return
        if position > line_end:
            # Nearly always the line is the record, and parsing it is the fastest way to find that out.
            line_end = data.find(b"\n", position)
            if line_end < 0:
                line_end = size
            line = data[position:line_end].rstrip()
            if line.endswith(b"}") and line.startswith(b'{"') and len(line) < 1 << 20:
                try:
                    record = parse(line, position, position + len(line))
                except ValueError:
                    pass
                else:
                    finder.has_records = True
                    yield record
                    position = line_end + 1
                    continue
        found = finder.at(position)
        if found.problem:
            yield found
        elif found.end > found.start:
            yield _parse(data, found)
        position = found.end


def values(text: bytes) -> Any:
    """What a string or a printed line holds: its one value, or a list of them. Raises ValueError if any is bad."""
    found = list(records(text))
    if not found or any(record.problem for record in found):
        raise ValueError(NOT_JSON)
    return found[0].value if len(found) == 1 else [record.value for record in found]


def skip_punctuation(data: bytes, position: int) -> int:
    match = _PUNCTUATION.match(data, position)
    assert match
    return match.end()


def _parse(data: bytes, found: Record) -> Record:
    text = data[found.start : found.end]
    try:
        if not python_repr.STARTS.match(text):
            return parse(text, found.start, found.end)
        text = python_repr.to_json(text)
        if python_repr.STARTS.match(text, skip_punctuation(text, 0)):
            raise ValueError(NOT_JSON)
        return Record(found.start, found.end, values(text))
    except ValueError:
        return Record(found.start, found.end, problem=NOT_JSON)


class Finder:
    """Finds where records end without parsing them. With `more`, data that follows may complete the last one."""

    def __init__(self, data: bytes, *, more: bool = False) -> None:
        self._data = data
        self._more = more
        self.has_records = False  # The caller sets this if it has read records without this finder.
        self._opening = b""  # how the last record began, and so how the next probably will

    def at(self, start: int) -> Record:
        """The record that starts here, still unparsed. It is empty where a wrapper's head was stepped over."""
        data = self._data
        if python_repr.STARTS.match(data, start):
            return self._until(start, self._line_end(start))
        if data[start] not in b'{["':
            scalar = _SCALAR.match(data, start)
            return Record(start, scalar.end()) if scalar else self._other_text(start)
        problem, reach = self._scan(start)
        if opening := _OPENING.match(data, start):
            self._opening = opening[0]
        if not problem and data[start] == _QUOTE and data.startswith(b":", reach):
            if (self.has_records or self._opening) and data[max(0, start - 100) : start].rstrip().endswith(b","):
                return self._later_member(start, reach)
            problem = NOT_JSON  # a member of an object whose start we do not have
        # A v2 page's posts need its `includes`, so it stays whole for as long as any record may.
        is_large = reach - start > (MAX_BYTES if opening and opening[0].endswith(b'"data"') else LARGEST_WRAPPER)
        if problem == CUT and self._more and not is_large:
            return Record(start, len(data), problem=CUT)
        if (problem or is_large) and (head := _WRAPPER_HEAD.match(data, start)):
            is_all = start == 0 and self._line_end(start) >= len(data.rstrip())
            if reach - start > _LONG_HEAD_START or is_all or _AT_LINE_END.match(data, head.end()):
                return Record(head.end(), head.end())
        if not problem:
            return Record(start, start + len(data[start:reach].rstrip()) if data[reach - 1] <= 32 else reach)
        if problem == CUT and self._more:
            return Record(start, len(data), problem=CUT)
        end = self._next_opening(start, reach, self._broken_end(start))
        if problem == NOT_JSON and reach >= end and (opening or data.startswith(b'{"', start)):
            problem = CUT
        return Record(start, end, problem=problem)

    def _later_member(self, start: int, colon: int) -> Record:
        """What follows the first list of a wrapper that is being read item by item: more lists, or facts about them."""
        if member := _LATER_MEMBER.match(self._data, start):
            return Record(member.end(), member.end())
        value = _COLON.match(self._data, colon)
        problem, reach = self._scan(value.end() if value else colon)
        if problem == CUT or not problem:
            return Record(
                start, reach, problem=problem or "a part of a wrapper that is too large, or broken, to read whole"
            )
        return Record(start, max(reach, self._broken_end(start)), problem=NOT_JSON)

    @cached_property
    def _plain(self) -> memoryview:
        """The data, with what `parse` forgives replaced by valid JSON of the same length."""
        data = self._data.replace(b"\\ud", b"\\u0").replace(b"\\uD", b"\\u0").translate(_CONTROLS_AS_SPACES)
        return memoryview(data.replace(b"NaN", b"100").replace(b"Infinity", b"10000000"))

    def _scan(self, start: int) -> tuple[str | None, int]:
        """What is wrong with the value that starts here, if anything, and how far it is valid."""
        size = len(self._data)
        try:
            return None, start + len(_skip_value(self._plain[start:]))
        except RecursionError:
            return TOO_DEEP, start + 1
        except msgspec.DecodeError as error:
            # msgspec skips a value at 1 GB/s, and says where it ended only in its complaint about what follows.
            place = _ERROR_PLACE.search(str(error))
            if place and "trailing characters" in str(error):
                return None, start + int(place[1]) - 1
            reach = start + int(place[1]) if place else size
            return (CUT, size) if reach >= size - 8 and (self._more or not place) else (NOT_JSON, reach)

    def _line_end(self, start: int) -> int:
        match = _LINE_END.search(self._data, start)
        return match.start() if match else len(self._data)

    def _until(self, start: int, end: int) -> Record:
        return Record(start, start + len(self._data[start:end].rstrip()))

    def _other_text(self, start: int) -> Record:
        """Program output, or a record after a prefix such as a log's time stamp."""
        data, line_end = self._data, self._line_end(start)
        brace = data.find(b'{"', start, min(line_end, start + 300))
        if brace > 0 and b'"' not in data[start:brace]:
            problem, reach = self._scan(brace)
            if not problem and reach >= brace + len(data[brace:line_end].rstrip()):
                return self._until(brace, line_end)
        return Record(start, self._next_opening(start, start, line_end), problem=NOT_JSON)

    def _broken_end(self, start: int) -> int:
        """The end of the line or, if the value is pretty-printed, of the lines indented under it."""
        data, end = self._data, self._line_end(start)
        indent = _INDENT.match(data, data.rfind(b"\n", max(0, start - 1000), start) + 1)
        depth = len(indent[0]) if indent else 0
        following = _NEXT_LINE.match(data, end)
        if not following or following[2].startswith(b"{"):
            return end
        while following and len(following[1]) > depth:
            end = following.end()
            following = _NEXT_LINE.match(data, end)
        return end

    def _next_opening(self, start: int, reach: int, end: int) -> int:
        """Where a record starts before `end`, glued to a broken one that is valid up to `reach`; else `end`."""
        data, opening = self._data, self._opening
        position = max(start + 1, reach - len(opening))
        while opening and (position := data.find(opening, position, end)) >= 0:
            before = data[max(start, position - 100) : position].rstrip()
            if position <= reach < position + len(opening) or not before.endswith((b":", b"[")):
                return position
            position += 1
        return self._rest_of_list(reach, end)

    def _rest_of_list(self, position: int, end: int) -> int:
        """Where a run of objects starts that lasts to the end of the line, and so is inside nothing; else `end`."""
        data = self._data
        while after := _AFTER_OBJECT.search(data, position, end):
            problem, position = self._scan(after.end())
            while not problem and position < end and (following := _NEXT_OBJECT.match(data, position)):
                problem, position = self._scan(following.end())
            if (problem == CUT and self._more) or (
                not problem and (position >= end or _END_OF_LIST.match(data, position))
            ):
                return after.end()
            position = max(position, after.end())
        return end
