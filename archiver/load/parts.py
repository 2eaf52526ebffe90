"""Finding and reading the frames of raw/ as the loader sees them: decoded, and without what is erased."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from archiver.errors import DamageError
from archiver.formats.containers import frames
from archiver.formats.containers.decoding import Decoded, decode
from archiver.formats.dialects import takeout, v2
from archiver.formats.dialects.values import Context, as_object
from archiver.formats.erased import Erased
from archiver.formats.redaction import redact
from archiver.post import Json
from archiver.raw.segment import Frame, outline, read_frame
from archiver.raw.sources import Reading
from archiver.raw.store import RawStore


class Part(NamedTuple):
    """One frame of one reading."""

    reading: Reading
    frame: Frame

    @property
    def key(self) -> str:
        return f"{self.reading.key}:{self.frame.number}"


def read_part(raw: RawStore, part: Part, erased: Erased) -> tuple[Decoded, Json, bool]:
    """A frame without what is erased, its layout, and whether raw/ still holds something erased."""
    with raw.open(part.reading.segment) as file:
        stored = read_frame(file, part.frame)
    layout, encoding = part.frame.note.get("layout", {}), part.reading.context.get("encoding")
    layout = frames.with_choices(layout, part.reading.context)
    decoded = decode(stored, layout, encoding)
    data, layout = redact(decoded, layout, erased) if erased else (stored, layout)
    return (decoded, layout, False) if data is stored else (decode(data, layout, encoding), layout, True)


def parts_of(raw: RawStore, reading: Reading) -> list[Part]:
    with raw.open(reading.segment) as file:
        return [Part(reading, frame) for frame in outline(file).frames]


def part_of(raw: RawStore, reading: Reading, number: int) -> Part:
    for part in parts_of(raw, reading):
        if part.frame.number == number:
            return part
    raise DamageError(f"frame {number} of raw/{reading.segment} is damaged")


def context_of(raw: RawStore, part: Part, erased: Erased) -> Context:
    """What is known of the frame's records from outside them."""
    given, received_at = part.reading.context, part.frame.note.get("received")
    if not given.get("notes"):
        return Context(received_at, given.get("owner", {}))
    profile, notes, includes = _notes_in(
        raw.folder, tuple(given["notes"]), given.get("encoding"), frozenset(erased.ids)
    )
    return Context(received_at, given.get("owner", {}) | profile, notes, includes)


@lru_cache(maxsize=2)
def _notes_in(
    folder: Path, segments: tuple[str, ...], encoding: str | None, erased: frozenset[str]
) -> tuple[Json, dict[int, list[Json]], dict[str, Json]]:
    """What a source's reader needs from another file: a takeout's profile and long texts, or a page's `includes`."""
    values, without = [], Erased(set(erased))
    try:
        for segment in segments:
            for note, data in RawStore(folder).content(segment):
                data, layout = redact(decode(data, note["layout"], encoding), note["layout"], without)
                values += [record.value for record in frames.records(decode(data, layout, encoding).text, layout)]
    except DamageError as error:
        raise DamageError(f"its long texts or authors, in raw/{segments[0]}, cannot be read: {error}") from error
    includes = v2.index_includes(as_object(next(iter(values), None)))
    return takeout.profile_in(values), takeout.index_notes(values), includes
