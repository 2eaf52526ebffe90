"""Taking in another archive's raw/, or a backup of our own: segments are copied as they are, with their sources."""

import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field

from archiver.collect.inputs import Input
from archiver.durable import replacing
from archiver.errors import DamageError
from archiver.post import Json
from archiver.progress import Progress
from archiver.raw import journal
from archiver.raw.segment import OPEN, check_format, outline, sound_frames
from archiver.raw.store import ERASURES, IDENTITY, SOURCES, RawStore, Source

_SEGMENT = re.compile(r"(?:imported|collected)/\w[\w.-]*\.zst")


@dataclass
class Adopted:
    sources: list[Source] = field(default_factory=list)
    added: list[Source] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def adopt(raw: RawStore, inputs: list[Input], progress: Progress) -> Adopted:
    files = {file.name: file for file in inputs}
    adopted = Adopted()

    def entries(name: str) -> list[Json]:
        if name not in files:
            return []
        with files[name].open() as file:
            found = journal.parse(file.read())
        adopted.problems += [f"The other archive's {name} is damaged at line {line}." for line in found.damaged]
        return found.entries

    for identity in entries(IDENTITY):
        check_format(identity["format"], "The other archive")
    sources = [Source(**entry) for entry in entries(SOURCES) if _SEGMENT.fullmatch(entry["segment"])]
    # Erasures come along when this is a recovery. Another archive's must not destroy posts that we hold ourselves.
    if {source.segment for source in raw.sources()} <= {source.segment for source in sources}:
        theirs = entries(ERASURES)

        def unlisted(ours: Iterator[Json]) -> list[Json]:
            known = list(ours)
            return [erasure for erasure in theirs if erasure not in known]

        journal.append(raw.folder / ERASURES, unlisted, mends="id")
    listed = {source.segment for source in sources}
    sources += [  # their lines in the list were lost
        Source(name.rpartition("/")[2].removesuffix(".zst"), name)
        for name in files
        if _SEGMENT.fullmatch(name) and name not in listed
    ]
    for segment, source in {source.segment: source for source in sources}.items():
        copy = files.get(segment) or files.get(segment + OPEN)
        if copy:
            _copy(raw, segment, copy)
            progress.advance(copy.size or 0)
        if not raw.is_intact(segment):
            state = "damaged" if copy else "missing"
            adopted.problems.append(f"The other archive's {segment}, which holds {source.name}, is {state}.")
    raw.recover()
    adopted.sources = [source for source in sources if raw.size(source.segment)]
    adopted.added = raw.add_sources(adopted.sources)
    return adopted


class _NoBetter(Exception):
    """Abandons a copy that holds no more than ours."""


def _copy(raw: RawStore, segment: str, copy: Input) -> None:
    is_ours_intact = raw.is_intact(segment)
    if (raw.folder / (segment + OPEN)).exists() or (is_ours_intact and raw.size(segment) == copy.size):
        return
    try:
        with raw.open(segment) as file:
            ours = sound_frames(file, outline(file))
    except DamageError:
        ours = set()
    try:
        with replacing(raw.folder / copy.name) as draft:
            with copy.open() as theirs, draft.open("wb") as out:
                shutil.copyfileobj(theirs, out, 1 << 20)
            with draft.open("rb") as file:
                found = outline(file)
                frames = sound_frames(file, found)
            if not (frames > ours or (frames == ours and not is_ours_intact and not found.damage)):
                raise _NoBetter
    except _NoBetter:
        pass
