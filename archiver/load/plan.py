"""Comparing raw/ with the database's checkpoints: what is left to load, and whether the two still agree."""

import time
from dataclasses import dataclass, field

from archiver.durable import abandoned
from archiver.errors import ArchiveError, DamageError, plural
from archiver.load import erasures
from archiver.load.batch import Part
from archiver.mongo.database import REBUILD, Database, chunks
from archiver.post import Json
from archiver.raw.segment import OPEN, outline
from archiver.raw.store import RawStore, Source, belongs

_JUST_NOW = 10  # seconds


@dataclass
class Plan:
    parts: list[Part] = field(default_factory=list)
    started: list[Source] = field(default_factory=list)  # every reading that is not known to be wholly loaded
    sizes: dict[str, int] = field(default_factory=dict)  # of each of those that is sealed and whole, by reading
    changed: list[Source] = field(default_factory=list)  # once loaded, but the file has been replaced since
    open: list[Source] = field(default_factory=list)
    damage: dict[str, str] = field(default_factory=dict)  # by segment


def ahead(what: str) -> ArchiveError:
    return ArchiveError(
        f"The database holds {what} that raw/ does not: raw/ may have been put back from an older backup. "
        f"If you have a newer raw/, import it. Otherwise: {REBUILD}"
    )


def damaged(source: Source, what: object) -> str:
    mend = "Import the original file again" if source.length is not None else "Import a backup of raw/"
    return f"raw/{source.segment}, which holds {source.name}: {what}. {mend} to mend it."


def plan(raw: RawStore, db: Database) -> Plan:
    # The database is read first, so that what a running import adds meanwhile cannot make it seem ahead.
    loaded = {segment["_id"]: segment.get("size") for segment in db["segments"].find()}
    readings = {source.reading: source for source in raw.sources()}
    if extra := loaded.keys() - readings.keys():
        raise ahead(f"{plural(len(extra), 'source')}")
    found = Plan()
    found.started = [source for key, source in readings.items() if loaded.get(key) != raw.size(source.segment)]
    found.changed = [source for source in found.started if loaded.get(source.reading)]
    for sources in chunks(found.started):
        done: dict[str, set[int]] = {source.reading: set() for source in sources}
        for frame in db["frames"].find({"reading": {"$in": [key for key in done if key in loaded]}}):
            done[frame["reading"]].add(frame["frame"])
        for source in sources:
            try:
                _add(found, raw, source, done[source.reading])
            except DamageError as error:
                found.damage[source.segment] = damaged(source, error)
    return found


def unapplied_erasures(raw: RawStore, about: Json) -> list[Json]:
    entries = erasures.listed(raw)
    if about.get("erasures", 0) > len(entries):
        raise ahead("the effect of an erasure")
    return entries[about.get("erasures", 0) :]


def lag(raw: RawStore, db: Database, about: Json) -> str | None:
    """A warning if the database is behind raw/. What a running collector has only just written does not count."""
    if unapplied_erasures(raw, about) and about:
        raise ArchiveError("An erasure is not finished. Run `archive load` to finish it.")
    todo = plan(raw, db)
    recent = (time.time() - _JUST_NOW) * 1000
    live = {source.segment for source in todo.open if _is_being_written(raw, source)}
    late = [part for part in todo.parts if part.source.segment not in live or part.frame.note["received"] < recent]
    if not late:
        return None
    megabytes = sum(part.frame.length for part in late) / 1e6
    return f"The database is behind raw/ by {megabytes:,.1f} MB, so this may lack posts. Run `archive load`."


def _is_being_written(raw: RawStore, source: Source) -> bool:
    with abandoned(raw.folder / (source.segment + OPEN)) as dead:
        return not dead


def _add(found: Plan, raw: RawStore, source: Source, done: set[int]) -> None:
    with raw.open(source.segment) as file:
        segment = outline(file)
        is_open = str(file.name).endswith(OPEN)
    if not belongs(source.segment, segment.header, segment.seal):
        raise DamageError("another file has taken its place")
    found.parts += [Part(source, frame) for frame in segment.frames if frame.number not in done]
    if segment.damage:
        raise DamageError("; ".join(segment.damage[:3]))
    if max(done, default=-1) >= len(segment.frames):
        raise ahead(f"messages of {source.name}")
    if is_open:
        found.open.append(source)
    else:
        found.sizes[source.reading] = segment.end
