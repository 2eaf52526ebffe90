"""Comparing raw/ with the database's checkpoints: what is left to load, and whether the two still agree."""

import time
from dataclasses import dataclass, field

from archiver.durable import abandoned
from archiver.errors import ArchiveError, DamageError, plural
from archiver.load import erasures
from archiver.load.parts import Part
from archiver.mongo.database import REBUILD, Database, chunks
from archiver.post import Json
from archiver.raw.segment import OPEN, outline
from archiver.raw.sources import IMPORTED, Reading, segment_key
from archiver.raw.store import RawStore, belongs

_JUST_NOW = 10  # seconds


@dataclass
class Plan:
    """What a load has to do."""

    parts: list[Part] = field(default_factory=list)  # the frames that have no checkpoint
    started: list[Reading] = field(default_factory=list)  # every reading that is not known to be wholly loaded
    sizes: dict[str, int] = field(default_factory=dict)  # of each of those that is sealed and whole, by reading
    stale: list[str] = field(default_factory=list)  # loaded, but since removed, replaced or given another encoding
    renamed: list[Reading] = field(default_factory=list)  # loaded, and since put into a dataset or taken out of one
    open: list[Reading] = field(default_factory=list)  # not yet sealed by their collector
    damage: dict[str, str] = field(default_factory=dict)  # by segment

    @property
    def length(self) -> int:
        """The bytes to load."""
        return sum(part.frame.length for part in self.parts)


def ahead(what: str) -> ArchiveError:
    """The error for a database that is ahead of raw/."""
    return ArchiveError(
        f"The database holds {what} that raw/ does not: raw/ may have been put back from an older backup. "
        f"If you have a newer raw/, import it. Otherwise: {REBUILD}"
    )


def damaged(reading: Reading, what: object) -> str:
    """A message that names a damaged segment, and says how to mend it."""
    mend = "Import the original file again" if reading.segment.startswith(IMPORTED) else "Import a backup of raw/"
    return f"raw/{reading.segment}, which holds {reading.name}: {what}. {mend} to mend it."


def plan(raw: RawStore, db: Database) -> Plan:
    # The database is read first, so that what a running import adds meanwhile cannot make it seem ahead.
    loaded = {each["_id"]: each for each in db["segments"].find()}
    catalog, found = raw.catalog(), Plan()
    readings = catalog.readings
    if unlisted := loaded.keys() - readings.keys():
        if extra := {loaded[key]["segment"] for key in unlisted} - set(map(segment_key, catalog.listed_segments)):
            raise ahead(plural(len(extra), "source"))
        found.stale += sorted(unlisted)
    for key, reading in readings.items():
        known, size = loaded.get(key, {}), raw.size(reading.segment)
        if known.get("size") != size or known.get("incomplete") or known.get("stale"):
            found.started.append(reading)
        if known.get("stale") or (known.get("size") and known["size"] != size and raw.is_intact(reading.segment)):
            found.stale.append(key)
        elif known and known.get("datasets") != reading.datasets_digest:
            found.renamed.append(reading)
    for some in chunks(found.started):
        done: dict[str, set[int]] = {reading.key: set() for reading in some}
        for frame in db["frames"].find({"reading": {"$in": [key for key in done if key in loaded]}}):
            done[frame["reading"]].add(frame["frame"])
        for reading in some:
            try:
                _add(found, raw, reading, set() if reading.key in found.stale else done[reading.key])
            except DamageError as error:
                found.damage[reading.segment] = damaged(reading, error)
    return found


def unapplied_erasures(raw: RawStore, metadata: Json) -> list[Json]:
    entries = erasures.listed(raw)
    if metadata.get("erasures", 0) > len(entries):
        raise ahead("the effect of an erasure")
    return entries[metadata.get("erasures", 0) :]


def lag(raw: RawStore, db: Database, metadata: Json) -> str | None:
    """A warning if the database is behind raw/. What a running collector has only just written does not count."""
    if unapplied_erasures(raw, metadata) and metadata:
        raise ArchiveError("An erasure is not finished. Run `archive load` to finish it.")
    todo = plan(raw, db)
    recent = (time.time() - _JUST_NOW) * 1000
    live = {reading.segment for reading in todo.open if _is_being_written(raw, reading)}
    late = [part for part in todo.parts if part.reading.segment not in live or part.frame.note["received"] < recent]
    if not late:
        is_changing = todo.stale or todo.renamed
        return "The database still shows sources or datasets as they were. Run `archive load`." if is_changing else None
    megabytes = sum(part.frame.length for part in late) / 1e6
    return f"The database is behind raw/ by {megabytes:,.1f} MB, so this may lack posts. Run `archive load`."


def _is_being_written(raw: RawStore, reading: Reading) -> bool:
    with abandoned(raw.folder / (reading.segment + OPEN)) as dead:
        return not dead


def _add(found: Plan, raw: RawStore, reading: Reading, done: set[int]) -> None:
    """Add the reading's frames to the plan, but for those that are `done`."""
    with raw.open(reading.segment) as file:
        segment = outline(file)
        is_open = str(file.name).endswith(OPEN)
    if not belongs(reading.segment, segment.header, segment.seal):
        raise DamageError("another file has taken its place")
    found.parts += [Part(reading, frame) for frame in segment.frames if frame.number not in done]
    if segment.damage:
        raise DamageError("; ".join(segment.damage[:3]))
    if max(done, default=-1) >= len(segment.frames):
        raise ahead(f"messages of {reading.name}")
    if is_open:
        found.open.append(reading)
    else:
        found.sizes[reading.key] = segment.end
