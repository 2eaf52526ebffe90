"""The fingerprint: the SHA-256 of the sorted SHA-256s of the sources' content."""

import hashlib

from archiver.errors import DamageError
from archiver.raw.content import ContentReader
from archiver.raw.segment import outline
from archiver.raw.sources import Catalog, Piece, Source, imported
from archiver.raw.store import RawStore


def fingerprint(raw: RawStore, catalog: Catalog, hashes: dict[str, str], problems: list[str]) -> str:
    """`hashes` has the SHA-256 of each segment's content. A source that does not add up is added to `problems`."""
    reader = ContentReader(raw)
    contents = {_content_hash(source, hashes, reader, problems) for source in catalog.versions()}
    return hashlib.sha256("\n".join(sorted(contents)).encode()).hexdigest()


def as_sealed(raw: RawStore) -> str:
    """The fingerprint by the segments' seals, which is quick. Only `verify` shows that the bytes still match them."""
    catalog, problems = raw.catalog(), list[str]()
    found = fingerprint(raw, catalog, {segment: _sealed_hash(raw, segment) for segment in catalog.segments()}, problems)
    if problems:
        raise DamageError(problems[0])
    return found


def _sealed_hash(raw: RawStore, segment: str) -> str:
    with raw.open(segment) as file:
        seal = outline(file).seal
    return str(seal["sha256"]) if seal else ContentReader(raw).sha256([Piece(segment)])


def _content_hash(source: Source, hashes: dict[str, str], reader: ContentReader, problems: list[str]) -> str:
    """The SHA-256 of what `restore` gives."""
    first = source.pieces[0]
    if len(source.pieces) == 1 and not first.member:
        return hashes[first.segment]
    if not first.member and all(imported(hashes[segment]) == segment for segment in source.segments):
        return source.content  # nothing was erased from it, so its many versions need not be read again
    sha256 = reader.sha256(source.pieces)
    if sha256 != source.content and not reader.is_redacted:
        problems.append(f"{source.shown_name} is not what was imported. Import the original file again.")
    return sha256
