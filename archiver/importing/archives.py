"""Taking in another archive, or a backup of our own: segments are copied as they are, with their sources."""

import hashlib
import shutil
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import BinaryIO

from archiver import own_files, settings
from archiver.durable import replacing
from archiver.errors import DamageError, plural
from archiver.importing.inputs import SEGMENT, Input, OtherArchive
from archiver.post import Json
from archiver.raw import journal
from archiver.raw.content import ContentReader
from archiver.raw.segment import OPEN, Frame, check_format, outline, read_frame, sound_frames
from archiver.raw.sources import Catalog, Source, imported
from archiver.raw.store import ERASURES, IDENTITY, SOURCES, RawStore, lacks_posts, lineage_in
from archiver.stores import Stores


@dataclass
class Adopted:
    sources: list[Source] = field(default_factory=list)
    added: list[Source] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def adopt(stores: Stores, other: OtherArchive, *, is_recovery: bool, dataset: str | None = None) -> Adopted:
    """Only a recovery takes the other archive's erasures, settings and state, since those can take posts away."""
    raw, adopted = stores.raw, Adopted()
    identity, erasures = (_entries(other, name, adopted) for name in (IDENTITY, ERASURES))
    for entry in identity[:1]:
        check_format(entry["format"], "The other archive")
    if is_recovery:
        _recover(stores, other, identity, erasures, adopted)
    else:
        why = "another archive's own, which only a recovery into an empty archive takes"
        adopted.skipped = {file.name: why for file in other.own_files.values()}
    ours = {entry["id"] for entry in journal.entries(raw.folder / ERASURES)}
    if foreign := [entry for entry in erasures if entry["id"] not in ours]:
        adopted.notes.append(
            f"The other archive's files lack what its {plural(len(foreign), 'erasure')} took. Nothing was erased here."
        )
    sources, renamed = _sources(other, adopted), {}
    holders = {segment: source for source in sources for segment in source.segments}
    for segment, source in holders.items():
        copy = other.raw.get(segment) or other.raw.get(segment + OPEN)
        if copy:
            renamed[segment] = _copy(raw, segment, copy, is_erased_here=bool(erasures) and not foreign)
            stores.progress.advance(copy.size or 0)
        if not raw.is_intact(renamed.get(segment, segment)):
            state = "damaged" if copy else "missing"
            adopted.problems.append(f"The other archive's {segment}, which holds {source.name}, is {state}.")
    raw.recover()
    reader, moved = ContentReader(raw), {segment: name for segment, name in renamed.items() if name != segment}
    held = [source for source in sources if all(raw.size(moved.get(each, each)) for each in source.segments)]
    adopted.sources = [_renamed(source, moved, reader) for source in held]
    if dataset:  # The sources join it, and also stay in the datasets that they were in.
        raw.add_sources([source for source in adopted.sources if source.dataset])
        named = (replace(source, dataset=dataset) for source in adopted.sources)
        adopted.sources = list({source.identity: source for source in named}.values())
    adopted.added = raw.add_sources(adopted.sources)
    return adopted


def _entries(other: OtherArchive, name: str, adopted: Adopted) -> list[Json]:
    if name not in other.raw:
        return []
    with other.raw[name].open() as file:
        found = journal.parse(file.read())
    adopted.problems += [f"The other archive's {name} is damaged at line {line}." for line in found.damaged]
    return found.entries


def _sources(other: OtherArchive, adopted: Adopted) -> list[Source]:
    catalog = Catalog(_entries(other, SOURCES, adopted))
    sources = [source for source in catalog.sources if all(map(SEGMENT.fullmatch, source.segments))]
    # A segment whose line in the list was lost still holds posts.
    unlisted = [name for name in other.raw if SEGMENT.fullmatch(name) and name not in catalog.listed_segments]
    return sources + [Source.of_segment(name.rpartition("/")[2].removesuffix(".zst"), name) for name in unlisted]


def _recover(stores: Stores, other: OtherArchive, identity: list[Json], erasures: list[Json], adopted: Adopted) -> None:
    """Take the erasures, settings and state. No source is listed yet, so an interrupted recovery can be run again."""
    stores.raw.descend_from(lineage_in(identity))
    recovered = []
    for name, file in other.own_files.items():
        with file.open() as opened:
            content = opened.read()
        if name == settings.NAME and (content := own_files.without_database(theirs := content)) != theirs:
            adopted.notes.append(
                f"The mongo line of {name} is now a comment: a recovered archive needs a new database."
            )
        path = stores.folder / name
        if path.exists() and path.read_bytes() not in (content, settings.TEMPLATE.encode()):
            adopted.skipped[file.name] = "this archive has another of its own"
            continue
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.chmod(0o600)
            draft.write_bytes(content)
        recovered.append(name)
    if recovered:
        adopted.notes.append(f"Recovered beside the posts: {', '.join(recovered)}.")
    known = list(journal.entries(stores.raw.folder / ERASURES))
    journal.append(stores.raw.folder / ERASURES, lambda _: [each for each in erasures if each not in known], mends="id")


def _renamed(source: Source, moved: dict[str, str], reader: ContentReader) -> Source:
    """The source as it is held here, where its redacted segments have other names and are other content."""
    if notes := source.context.get("notes"):
        source = replace(source, context=source.context | {"notes": sorted(moved.get(each, each) for each in notes)})
    if moved.keys().isdisjoint(source.segments):
        return source
    pieces, digest = [], hashlib.sha256()
    for piece in source.pieces:
        piece, length = piece._replace(segment=moved.get(piece.segment, piece.segment)), 0
        for _, data in reader.read([piece]):
            digest.update(data)
            length += len(data)
        pieces.append(piece._replace(length=length, sha256=digest.hexdigest()))
    return replace(source, pieces=tuple(pieces))


class _Abandon(Exception):
    """Abandons a copy, which is not to take the place of ours."""


def _copy(raw: RawStore, segment: str, copy: Input, *, is_erased_here: bool) -> str:
    """Take their segment if it holds more than ours. Returns the name of the segment that now holds its posts."""
    is_whole, name = raw.holds_whole(segment), segment
    if (raw.folder / (segment + OPEN)).exists() or (is_whole and raw.size(segment) == copy.size):
        return name
    try:
        with raw.open(segment) as file:
            ours = sound_frames(file, our_outline := outline(file))
        lacks = lacks_posts(our_outline.header)
    except DamageError:
        ours, lacks = set(), False
    path = raw.folder / (segment + OPEN if copy.name.endswith(OPEN) else segment)
    with suppress(_Abandon), replacing(path) as draft:
        with copy.open() as theirs, draft.open("wb") as out:
            shutil.copyfileobj(theirs, out, 1 << 20)
        with draft.open("rb") as file:
            found = outline(file)
            frames, is_redacted = sound_frames(file, found), bool((found.header or {}).get("redacted"))
            if is_redacted and not is_erased_here and not (is_whole and frames <= ours):
                # What another archive has redacted is other content, and must not stand for the whole file.
                name = _stored_apart(raw, file, [frame for frame in found.frames if frame.number in frames])
                raise _Abandon
        is_ours_poorer = not raw.is_intact(segment) or (lacks and not is_redacted)
        if not (frames > ours or (frames == ours and is_ours_poorer and not found.damage)):
            raise _Abandon
    return name


def _stored_apart(raw: RawStore, file: BinaryIO, frames: list[Frame]) -> str:
    """Write these frames as a segment that is named for their own content, and return its name."""
    with raw.drafting({"redacted": True}) as writer:
        for frame in frames:
            writer.append(read_frame(file, frame), frame.note)
        if not raw.is_intact(name := imported(writer.sha256)):
            raw.publish(writer, name)
    return name
