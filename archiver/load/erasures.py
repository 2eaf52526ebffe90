"""The erasures that raw/ lists, and carrying them out in a segment."""

from functools import lru_cache
from pathlib import Path

from archiver.errors import ArchiveError, DamageError
from archiver.formats.containers.decoding import decode
from archiver.formats.erased import Erased
from archiver.formats.redaction import redact
from archiver.post import Json
from archiver.raw import journal
from archiver.raw.segment import check_frame, outline, read_frame
from archiver.raw.sources import Reading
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
def _erased(folder: Path, size: int, changed: int) -> Erased:
    entries = listed(RawStore(folder))
    return Erased(
        *({each for entry in entries for each in entry.get(key, ())} for key in ("ids", "records", "strings"))
    )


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
                    kept, layout = redact(decode(data, layout, reading.context.get("encoding")), layout, erased)
                changed = changed or kept is not data
                writer.append(
                    kept, {**frame.note, "layout": layout}, check_frame(file, frame) if kept is data else None
                )
            if changed:
                raw.publish(writer, reading.segment)
                raw.sync_folders()
