"""Withdrawing sources from the list, such that no byte that was theirs alone stays in a segment that others need."""

import secrets
from collections.abc import Iterator
from dataclasses import replace

from archiver.errors import ArchiveError, DamageError
from archiver.post import Json
from archiver.raw import journal, shared_segments, staging
from archiver.raw.segment import outline, read_frame
from archiver.raw.sources import Catalog, Source, now
from archiver.raw.staging import Staging
from archiver.raw.store import SOURCES, RawStore


def withdraw(raw: RawStore, identities: set[str]) -> None:
    """Take these sources off the list, and delete the segments that only they needed.

    Other sources that must change are listed anew first, so a write that is cut short withdraws nothing.
    """
    if journal.read(raw.folder / SOURCES).damaged:
        raise DamageError(f"raw/{SOURCES} is damaged, so what other sources need is not known. Run `archive verify`.")

    def lines(entries: Iterator[Json]) -> list[Json]:
        if staged.has_company():  # an import may be counting on a segment that would go
            raise ArchiveError("Another command is storing files in this archive. Run this again when it has ended.")
        sources = Catalog(entries).sources
        going = [source for source in sources if source.identity in identities]
        staying = [source for source in sources if source.identity not in identities]
        touched = {segment for source in going for segment in source.segments}
        members: dict[str, set[str]] = {}
        for piece in (piece for source in staying for piece in source.pieces):
            if piece.member and piece.segment in touched:
                members.setdefault(piece.segment, set()).add(piece.member)
        moved = {segment: _with_only(raw, staged, segment, keys) for segment, keys in members.items()}
        lost = touched - {segment for source in staying for segment in source.segments}
        relisted, withdrawn = [], set(identities)
        for source in staying:
            changed = _without(source, moved, lost)
            # A later version's line may lean on that of an earlier one, which a backup need no longer copy.
            if changed != source or (len(source.pieces) > 1 and not touched.isdisjoint(source.segments)):
                relisted.append(changed.entry())
                withdrawn |= {source.identity} - {changed.identity}
        staged.publish(set(moved.values()))
        raw.sync_folders()
        return [*relisted, {"withdraws": sorted(withdrawn), "id": secrets.token_hex(8), "at": now()}]

    raw.raise_format()
    with staging.opened(raw.folder) as staged:
        journal.append(raw.folder / SOURCES, lines, mends="id")
        raw.delete_unneeded()  # If this is killed, the next command finds the staging folder, and does it.


def _without(source: Source, moved: dict[str, str], lost: set[str]) -> Source:
    """The source as it will be once the `moved` segments have their new names and the `lost` ones are gone."""
    context = dict(source.context)
    if notes := [segment for segment in context.pop("notes", ()) if segment not in lost]:
        context["notes"] = notes
    pieces = tuple(piece._replace(segment=moved.get(piece.segment, piece.segment)) for piece in source.pieces)
    is_same = pieces == source.pieces and lost.isdisjoint(source.context.get("notes", ()))
    return source if is_same else replace(source, pieces=pieces, context=context)


def _with_only(raw: RawStore, staged: Staging, segment: str, keys: set[str]) -> str:
    """The name of a shared segment that holds these of the segment's small files, and no other."""
    with raw.open(segment) as file:
        found = outline(file)
        if found.damage:
            raise DamageError(f"raw/{segment} is damaged, so its other files cannot be kept. Run `archive verify`.")
        files = shared_segments.files_in((frame.note, read_frame(file, frame)) for frame in found.frames)
    if len(kept := {key: data for key, data in files.items() if key in keys}) == len(files):
        return segment
    marks = {key: value for key, value in (found.header or {}).items() if key in ("redacted", "from_whole")}
    return shared_segments.write(staged, kept, marks)
