"""mongodump's BSON: documents one after another, each starting with its length."""

import io
import re
from collections.abc import Callable, Iterator
from typing import IO

import bson
from bson.codec_options import CodecOptions, DatetimeConversion
from bson.errors import BSONError

from archiver.formats.containers.converted import Changes, changed
from archiver.formats.containers.streams import ENDS_EARLY, Damaged
from archiver.post import Json

_OPTIONS: CodecOptions[Json] = CodecOptions(
    unicode_decode_error_handler="replace", datetime_conversion=DatetimeConversion.DATETIME_CLAMP
)
_START = re.compile(rb"...\x00[\x01-\x13][ -~]{2,100}\x00", re.DOTALL)  # a length, a type and a name
_SMALLEST, _LARGEST = 5, 17 << 20


def starts(head: bytes) -> bool:
    length = _length(head)
    return bool(_START.match(head)) and length >= _SMALLEST and not any(head[length - 1 : length])


def documents(read: Callable[[int], bytes]) -> Iterator[bytes]:
    """Yields each document's bytes. After a wrong length or a cut, the rest comes in pieces that are not documents."""
    while start := read(4):
        is_possible = _SMALLEST <= _length(start) <= _LARGEST
        yield start + read(_length(start) - 4 if is_possible else _LARGEST)


def rows(file: IO[bytes], text_column: str = "") -> Iterator[Json]:
    """A piece that is not a document is given as text, so that it is set aside and `erase` can still search it."""
    for document in documents(file.read):
        try:
            yield bson.decode(document, _OPTIONS)
        except BSONError:
            yield {"damaged_bson": document.decode(errors="ignore")}


def check_whole(document: bytes) -> None:
    if len(document) != _length(document) or document[-1]:
        is_cut = len(document) < 4 or len(document) < _length(document) <= _LARGEST
        raise Damaged(ENDS_EARLY if is_cut else "has a damaged document, after which nothing can be read")


def rewritten(data: bytes, changes: Changes, text_column: str) -> bytes:
    kept = []
    for line, document in enumerate(documents(io.BytesIO(data).read)):
        if line not in changes:
            kept.append(document)
        elif (new := changes[line]) is not None:
            kept.append(bson.encode(changed(bson.decode(document, _OPTIONS), new)))
    return b"".join(kept)


def _length(document: bytes) -> int:
    return int.from_bytes(document[:4], "little")
