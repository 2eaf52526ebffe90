"""A frame's bytes as UTF-8, and the way back from a place in that text to the bytes.

Loading, erasing and `show --raw` all read a frame through `decode`, so they agree on every record's text.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from archiver.formats.containers import converted, frames
from archiver.formats.containers.record import is_utf8
from archiver.post import Json

# A record ends at the end of a line or between two objects, so no stretch between these places holds two records.
_RECORD_END = re.compile(rb"(?<=[\r\n])|(?<=\})(?=[\s,]*(?:\"\d+\"\s*:\s*)?\{)")
_STRAY_BYTES = re.compile("([\udc80-\udcff]+)")  # as the error handler "surrogateescape" shows them


class _Stretch(NamedTuple):
    text_start: int
    data_start: int
    encoding: str | None  # None if the bytes were kept as they are


class Decoded:
    """`text` is what readers parse, and `data` is what is stored."""

    def __init__(self, data: bytes, text: bytes, stretches: list[_Stretch]) -> None:
        self.data, self.text, self._stretches = data, text, stretches
        self._last_found = stretches[0]  # places are asked for in order, so each search goes on from the one before

    def data_offset(self, position: int) -> int:
        """Where this place in the text lies in the data."""
        stretch = self._stretch_at(position)
        if stretch.text_start <= self._last_found.text_start <= position:
            stretch = self._last_found._replace(encoding=stretch.encoding)
        between = self.text[stretch.text_start : position]
        offset = stretch.data_start + len(_encoded(between, stretch.encoding))
        self._last_found = _Stretch(position, offset, stretch.encoding)
        return offset

    def stored(self, start: int, end: int) -> bytes:
        """The exact bytes behind this part of the text."""
        return self.data[self.data_offset(start) : self.data_offset(end)]

    def encoded_for(self, position: int, text: bytes) -> bytes:
        """New text for this place: in the encoding that is used there, unless that cannot write it."""
        encoding = self._stretch_at(position).encoding
        encoded = _encoded(text, encoding)
        is_faithful = encoding is None or encoding.startswith("utf") or encoded.decode(encoding).encode() == text
        return encoded if is_faithful else text

    def _stretch_at(self, position: int) -> _Stretch:
        return self._stretches[bisect_right(self._stretches, position, key=lambda each: each.text_start) - 1]


class Converted(Decoded):
    """A workbook or the like. No stretch of its data is a record, so a record is its row as JSON."""

    def stored(self, start: int, end: int) -> bytes:
        return self.text[start:end]


def decode(data: bytes, layout: Json, encoding: str | None = None) -> Decoded:
    """`encoding` is the one that the user named. It is used only for records that are not valid UTF-8."""
    if "converted" in layout:
        return Converted(data, converted.as_text(data, layout), [_Stretch(0, 0, None)])
    if "encoding" in layout or not encoding or is_utf8(data):
        return Decoded(data, frames.as_utf8(data, layout), [_Stretch(0, 0, layout.get("encoding"))])
    texts: list[bytes] = []
    stretches: list[_Stretch] = []
    text_start = data_start = 0
    for record in _RECORD_END.split(data):
        for part, is_recoded in _parts(record):
            stretches.append(_Stretch(text_start, data_start, encoding if is_recoded else None))
            texts.append(part.decode(encoding, "replace").encode() if is_recoded else part)
            text_start, data_start = text_start + len(texts[-1]), data_start + len(part)
    return Decoded(data, b"".join(texts), stretches)


def _parts(record: bytes) -> Iterator[tuple[bytes, bool]]:
    """The record's bytes, and whether they need recoding. In a record that is mostly UTF-8, only the rest does."""
    pieces = _STRAY_BYTES.split(record.decode(errors="surrogateescape"))
    valid, stray = "".join(pieces[::2]), "".join(pieces[1::2])
    if len(stray) > len(valid) - len(valid.encode("ascii", "ignore")):
        yield record, True
        return
    for number, piece in enumerate(pieces):
        yield piece.encode(errors="surrogateescape"), number % 2 == 1


def _encoded(text: bytes, encoding: str | None) -> bytes:
    return frames.recoded(text, "utf-8", encoding) if encoding else text
