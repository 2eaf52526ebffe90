"""How a file relates to what is held of it already: the same file under another name, or a start that it grew from."""

from contextlib import suppress
from itertools import pairwise, takewhile

from archiver.errors import DamageError
from archiver.formats.containers.streams import Stream
from archiver.importing.inputs import FOLDERS_KEPT
from archiver.raw.content import ContentReader
from archiver.raw.sources import Source
from archiver.raw.store import RawStore


class FirstNames:
    """A file is named relative to the paths that were given, so importing it alone would give it a second name."""

    def __init__(self, held: list[Source]) -> None:
        self._held: dict[tuple[str, ...], list[Source]] = {}
        for source in held:
            self._held.setdefault(_key(source), []).append(source)

    def given_to(self, sources: list[Source]) -> list[Source]:
        """Gives each source the name under which the same bytes, at the same path, are held."""
        for source in sources:
            if first := next((each for each in self._held.get(_key(source), ()) if _agree(each, source)), None):
                source.name, source.folder = first.name, first.folder
        return sources


def _known_path(source: Source) -> list[str]:
    return f"{source.folder or ''}/{source.name}".lstrip("/").split("/")


def _key(source: Source) -> tuple[str, ...]:
    """Its content, and as much of its path as is known however the file was named."""
    return source.content, *_known_path(source)[-FOLDERS_KEPT - 1 :]


def _agree(one: Source, other: Source) -> bool:
    parts = zip(reversed(_known_path(one)), reversed(_known_path(other)), strict=False)
    return all(part == other_part for part, other_part in parts)


def outgrown_pieces(raw: RawStore, keys: set[str]) -> set[str]:
    """Those of these pieces whose bytes are all held again, in a later version that their file grew into.

    Such a piece may end in a line that was cut then and is whole now.
    """
    versions: dict[str, list[Source]] = {}
    for source in raw.catalog().versions() if keys else ():
        versions.setdefault(source.shown_name, []).append(source)
    outgrown, current = set[str](), set[str]()
    for of_one_name in versions.values():
        by_length = sorted(of_one_name, key=lambda source: source.length or 0)
        current.update(piece.key for piece in by_length[-1].pieces)
        for shorter, longer in pairwise(by_length):
            if left_behind := keys.intersection(piece.key for piece in set(shorter.pieces) - set(longer.pieces)):
                (outgrown if _grew_into(raw, shorter, longer) else current).update(left_behind)
    return outgrown - current


def _grew_into(raw: RawStore, shorter: Source, longer: Source) -> bool:
    """Only the pieces that they do not share are read."""
    shared = len(list(takewhile(set(longer.pieces).__contains__, shorter.pieces)))
    with suppress(DamageError):
        later = Stream.of(data for _, data in ContentReader(raw).read(longer.pieces[shared:]))
        return all(later.read(len(data)) == data for _, data in ContentReader(raw).read(shorter.pieces[shared:]))
    return False
