"""Checking every byte of raw/, and then the database against it."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from archiver import fetched
from archiver.errors import ArchiveError, DamageError
from archiver.integrity import media
from archiver.integrity.compare import compare
from archiver.integrity.fingerprint import fingerprint
from archiver.load.parts import Part
from archiver.load.plan import damaged, lag
from archiver.mongo.database import Database
from archiver.mongo.errors import Unreachable
from archiver.progress import Progress
from archiver.raw import journal
from archiver.raw.media import FETCHED, MEDIA, MediaStore
from archiver.raw.segment import OPEN, outline, read_frame
from archiver.raw.sources import COLLECTED, IMPORTED, Reading
from archiver.raw.staging import STAGING
from archiver.raw.store import ERASURES, IDENTITY, SOURCES, RawStore, belongs
from archiver.workers import CORES, Workers, in_order

_WORTH_WORKERS = 2 << 20  # bytes of segments
_LISTS = (IDENTITY, SOURCES, ERASURES, FETCHED)
_OWN_NAMES = {*_LISTS, IMPORTED, COLLECTED, MEDIA, STAGING, "lists.lock", "load.lock", ".DS_Store"}


@dataclass
class Verified:
    fingerprint: str = ""
    segments: int = 0
    bytes: int = 0
    posts: int = 0
    media: int = 0  # pictures and videos
    problems: list[str] = field(default_factory=list)


def verify(raw: RawStore, db: Database, scratch: Path, workers: Workers, progress: Progress) -> Verified:
    """The caller has the database alone."""
    (store := MediaStore(raw)).recover()
    if sum(map(raw.size, raw.catalog().segments())) > _WORTH_WORKERS:
        workers.warm_up("archiver.integrity.compare")
    verified, parts = _check_raw(raw, progress)
    verified.media, file_problems = media.check_files(store, progress)
    verified.problems += file_problems
    if verified.problems:  # posts that came from what is now damaged would only seem to be extra
        return verified
    try:
        metadata = db.metadata()
        db.check(metadata, raw.id())
        if behind := lag(raw, db, metadata):
            raise ArchiveError(behind)
    except Unreachable:
        raise
    except ArchiveError as error:
        verified.problems.append(str(error))
        return verified
    loaded = {frame["_id"] for frame in db["frames"].find({}, {"_id": 1})}
    parts = [part for part in parts if part.key in loaded]
    verified.posts, verified.problems = compare(raw, db, parts, scratch, workers, progress)
    fetched.apply(store, db)  # a fetch that was killed may have kept records without loading them
    verified.problems += media.check_database(store, db)
    return verified


def _check_raw(raw: RawStore, progress: Progress) -> tuple[Verified, list[Part]]:
    """What is found, and the frames that are sound. A frame is listed once for each reading of its segment."""
    verified = Verified()
    files = [f"{kind}/{path.name}" for kind in (IMPORTED, COLLECTED) for path in sorted((raw.folder / kind).glob("*"))]
    readings: dict[str, list[Reading]] = {}
    catalog = raw.catalog()
    for reading in catalog.readings.values():
        readings.setdefault(reading.segment, []).append(reading)
    verified.problems += _list_problems(raw) + _foreign(raw, files, set(readings))
    progress.start("Checking raw/", sum(raw.size(segment) for segment in readings))

    def check(of_segment: list[Reading]) -> tuple[list[Part], list[str], str]:
        reading = of_segment[0]
        try:
            parts, faults, sha256 = _check_segment(raw, reading, progress)
        except DamageError as error:
            parts, faults, sha256 = [], [str(error)], ""
        each = [Part(other, part.frame) for other in of_segment for part in parts]
        return each, [damaged(reading, fault) for fault in faults], sha256

    sound, hashes = [], {}
    with ThreadPoolExecutor(CORES) as threads:
        checked = in_order(lambda each: threads.submit(check, each), readings.values())
        for segment, (parts, problems, sha256) in zip(readings, checked, strict=True):
            sound += parts
            hashes[segment] = sha256
            verified.problems += problems
            verified.bytes += sum({part.frame.number: part.frame.length for part in parts}.values())
    verified.segments = len(readings)
    if not verified.problems:
        verified.fingerprint = fingerprint(raw, catalog, hashes, verified.problems)
    return verified, sound


def _check_segment(raw: RawStore, reading: Reading, progress: Progress) -> tuple[list[Part], list[str], str]:
    """Its sound frames, its faults, and the SHA-256 of its content."""
    parts, digest = [], hashlib.sha256()
    with raw.open(reading.segment) as file:
        found = outline(file)
        if not belongs(reading.segment, found.header, found.seal):
            raise DamageError("another file has taken its place")
        faults = list(found.damage)
        for frame in found.frames:
            try:
                digest.update(read_frame(file, frame))
                parts.append(Part(reading, frame))
            except DamageError as error:
                faults.append(str(error))
            progress.advance(frame.note["size"])
    if found.seal and not faults and found.seal["sha256"] != digest.hexdigest():
        faults.append("its content does not match its seal")
    return parts, faults, digest.hexdigest()


def _list_problems(raw: RawStore) -> list[str]:
    problems = []
    for name in _LISTS:
        path = raw.folder / name
        found = journal.read(path)
        mend = (
            "Import that file again, or put the list back from a backup."
            if name == SOURCES
            else "Put it back from a backup."
        )
        problems += [f"raw/{name} is damaged at line {line}. {mend}" for line in found.damaged]
        if path.exists() and not found.damaged and not path.read_bytes().endswith(b"\n"):
            problems.append(f"raw/{name} is cut short after line {len(found.entries)}. {mend}")
    return problems


def _foreign(raw: RawStore, files: list[str], listed: set[str]) -> list[str]:
    """Files that no source names. Drafts and open segments do not count: after recovery, their writers are alive."""
    names = files + [path.name for path in sorted(raw.folder.iterdir()) if path.name not in _OWN_NAMES]
    names = [name for name in names if name not in listed and not name.endswith((f".zst{OPEN}", ".draft", ".DS_Store"))]
    problems = [f"raw/{name} belongs to no source. Move it out of raw/." for name in names if not name.endswith(".zst")]
    if segments := [name for name in names if name.endswith(".zst")]:
        others = f", like {len(segments) - 1:,} more" if len(segments) > 1 else ""
        problems.append(
            f"raw/{segments[0]} belongs to no source{others}. If an import was interrupted, run it again. "
            "Otherwise move each out, and import it if you want it."
        )
    return problems
