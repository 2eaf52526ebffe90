"""The erasures that raw/ lists, and carrying them out in a segment."""

from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from archiver.errors import ArchiveError, DamageError, plural
from archiver.formats.containers.decoding import decode
from archiver.formats.containers.frames import with_choices
from archiver.formats.erased import Erased
from archiver.formats.redaction import redact
from archiver.post import Json
from archiver.raw import journal
from archiver.raw.content import ContentReader
from archiver.raw.segment import check_frame, outline, read_frame
from archiver.raw.sources import Piece, Reading, Source
from archiver.raw.store import ERASURES, RawStore, lacks_posts


def listed(raw: RawStore) -> list[Json]:
    found = journal.read(raw.folder / ERASURES)
    if found.damaged:
        raise ArchiveError(
            f"raw/{ERASURES} is damaged at line {min(found.damaged)}, so erased posts could come back. "
            "Put it back from a backup, or delete that line, rebuild, and erase those posts again."
        )
    return found.entries


def erased_in(raw: RawStore) -> Erased:
    path = raw.folder / ERASURES
    return _erased(raw.folder, path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else Erased()


@lru_cache(maxsize=1)
def _erased(folder: Path, size: int, modified: int) -> Erased:
    """The list's size and time are arguments only so that the cache is not used once it has changed."""
    entries = listed(RawStore(folder))
    return Erased(
        *({each for entry in entries for each in entry.get(key, ())} for key in ("ids", "records", "strings"))
    )


def notes_on(raw: RawStore, sources: list[Source]) -> list[str]:
    """What to tell someone who has imported these sources, if erased posts were taken out of any."""
    if not erased_in(raw):
        return []
    reader = ContentReader(raw)

    @cache
    def is_redacted(segment: str) -> bool:
        with raw.open(segment) as file:
            header = outline(file).header or {}
        return bool(header.get("redacted")) and not lacks_posts(header)

    def lost_posts(piece: Piece) -> bool:
        with suppress(DamageError):  # which the loader reports
            return is_redacted(piece.segment) and (not piece.member or reader.sha256([piece]) != piece.sha256)
        return False

    if not (names := [source.shown_name for source in sources if any(map(lost_posts, source.pieces))]):
        return []
    others = f" and {plural(len(names) - 1, 'other file')}" if len(names) > 1 else ""
    return [f"Posts in {names[0]}{others} were erased from this archive earlier, so they were left out."]


def redact_segment(raw: RawStore, reading: Reading, frames: set[int]) -> None:
    """If these frames of a sealed segment hold erased posts, put a copy without them in the segment's place."""
    erased = erased_in(raw)
    with raw.open(reading.segment) as file:
        found = outline(file)
        if found.damage:
            raise DamageError("; ".join(found.damage[:3]))
        header = {**(found.header or {}), "segment": reading.segment, "redacted": True}
        header["from_whole"] = not lacks_posts(found.header)
        changed = False
        with raw.drafting(header) as writer:
            for frame in found.frames:
                data, layout = read_frame(file, frame), frame.note.get("layout", {})
                kept = data
                if frame.number in frames:
                    decoded = decode(data, layout, reading.context.get("encoding"))
                    kept, layout = redact(decoded, with_choices(layout, reading.context), erased)
                    layout.pop("choices", None)  # they are the source's, and may change
                changed = changed or kept is not data
                writer.append(
                    kept, {**frame.note, "layout": layout}, check_frame(file, frame) if kept is data else None
                )
            if changed:
                raw.publish(writer, reading.segment)
                raw.sync_folders()
