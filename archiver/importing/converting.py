"""How a workbook, Parquet, BSON, CAR or a pandas table is stored: whole if it can be, or else as its rows."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import IO

from archiver.formats import reading
from archiver.formats.containers import car, converted, dataframe, frames, mongodump, workbook
from archiver.formats.containers.record import MAX_BYTES
from archiver.formats.containers.streams import Damaged, Stream
from archiver.formats.tables.layouts import Choices
from archiver.importing.pieces import Cut
from archiver.importing.probing import no_column_of_text
from archiver.post import Json

# A file that is stored whole is one frame, and one process holds all of its rows in memory to load it.
LARGEST_AS_ROWS = 96 << 20

_HEAD = 4096
_SAMPLE_BYTES = 1 << 20


@dataclass
class Whole:
    """The file is stored byte for byte."""

    cut: Cut
    sample: bytes  # its first rows, as JSON Lines
    note: str | None = None
    refusal: str | None = None  # what to say if it holds no row


@dataclass
class InPart:
    """The file itself is not stored, but JSON Lines that are made from it, as the source FILE/`name`."""

    name: str
    lines: Stream
    note: str


def conversion(
    stream: Stream, seekable: Callable[[], IO[bytes]], on_read: Callable[[int], None], context: Json
) -> Whole | InPart | None:
    """None if the stream is none of these kinds, in which case it is left unread. For a workbook, see `of_workbook`."""
    head = stream.peek(_HEAD)
    if head.startswith(b"PAR1"):
        return _whole_or_rows(converted.PARQUET, seekable(), "")
    if car.starts(head):
        lines = Stream.of(converted.as_lines(car.posts(stream.read(car.LARGEST + 1))), stream)
        return InPart("posts.jsonl", lines, "only the posts are stored, and no like, repost, follow or block")
    if mongodump.starts(head):
        cut = _bson_frames(stream, on_read)
        first = next(cut)
        return Whole(chain([first], cut), converted.as_text(*first))
    if dataframe.may_start(head) and dataframe.is_one(data := stream.peek(MAX_BYTES), _choices(context)):
        layout = {"converted": converted.DATAFRAME, "line": 1}
        return Whole(iter([(data, layout)]), converted.as_text(data, layout))
    return None


def of_workbook(file: IO[bytes], context: Json) -> Whole | InPart:
    text_column = text_column_in(context)
    stored = _whole_or_rows(converted.WORKBOOK, file, text_column)
    has_others = isinstance(stored, Whole) and (not stored.sample.strip() or workbook.has_several_sheets(file))
    if isinstance(stored, Whole) and has_others and (others := workbook.sheets_without_posts(file, text_column)):
        stored.note = f"has sheets with no column of text, which are kept but not read: {', '.join(others)}."
        stored.refusal = None if stored.sample.strip() else no_column_of_text(next(iter(others.values())))
    return stored


def text_column_in(context: Json) -> str:
    return dict(_choices(context).mapped).get("text", "")


def _choices(context: Json) -> Choices:
    return reading.choices_in(frames.with_choices({}, context))


def _whole_or_rows(kind: str, file: IO[bytes], text_column: str) -> Whole | InPart:
    """Raises Damaged if it cannot be read at all."""
    is_small, length, sample = file.seek(0, 2) <= MAX_BYTES, 0, bytearray()
    for line in converted.lines(kind, file, text_column) if is_small else ():
        length += len(line)
        if len(sample) < _SAMPLE_BYTES:
            sample += line
        if length > LARGEST_AS_ROWS:
            break
    if not is_small or length > LARGEST_AS_ROWS:
        note = "which is too large to be stored whole, every row is stored as JSON, but not the file itself"
        return InPart("rows.jsonl", Stream.of(converted.lines(kind, file, text_column)), note)
    file.seek(0)
    layout = {"converted": kind, "line": 1} | ({"text_column": text_column} if text_column else {})
    return Whole(iter([(file.read(), layout)]), bytes(sample))


def _bson_frames(stream: Stream, on_read: Callable[[int], None]) -> Cut:
    """A frame's `line` is the number of its first document."""
    frame, line, count = bytearray(), 1, 0
    for document in mongodump.documents(stream.read):
        try:
            mongodump.check_whole(document)
        except Damaged as error:
            stream.note_damage(str(error))
        on_read(len(document))
        frame += document
        count += 1
        if len(frame) >= frames.FRAME_BYTES:
            yield bytes(frame), {"converted": converted.BSON, "line": line}
            frame, line, count = bytearray(), line + count, 0
    if frame:
        yield bytes(frame), {"converted": converted.BSON, "line": line}
