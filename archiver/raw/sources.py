"""Sources, which say what is stored under which name, and readings, which say how the loader reads it."""

import re
import sys
import time
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from itertools import takewhile
from pathlib import PurePosixPath
from typing import NamedTuple, Self

import orjson
import xxhash

from archiver.errors import UsageError
from archiver.post import Json

IMPORTED, COLLECTED = "imported", "collected"
LABELS = ".archive-labels.jsonl"  # how the name of a source ends that holds labels, and no post
# academictwitteR's two files for each page: its posts, and their `includes`.
PAIRED_NAME = re.compile(r"(?P<folder>(?:.*/)?)(?P<part>data|users)_(?P<number>\d+)\.json(?P<packing>\.\w+)?")

_LARGEST_PAGE = 16 << 20  # bytes
_OPTIONAL = ("context", "damage", "folder", "dataset", "import_id")
_DATASET_NAME = re.compile(r"""[^\s,"*-][^\x00-\x1f,"*]{0,99}""")


def now() -> str:
    """The time as the lists in raw/ write it, to the second."""
    return _written(int(time.time()))


@lru_cache(maxsize=1)  # an import of small files asks thousands of times a second
def _written(second: int) -> str:
    return datetime.fromtimestamp(second, UTC).isoformat()


def dataset_name(given: str | None) -> str | None:
    """The name as it is kept, or None if none was given. Raises if a filter could not name it."""
    if given is None:
        return None
    if not _DATASET_NAME.fullmatch(name := unicodedata.normalize("NFC", given.strip())):
        raise UsageError(
            f"{given!r} cannot name a dataset. Use up to 100 characters without a comma, a quotation mark or a *, "
            "such as floods-2021."
        )
    return name


def imported(sha256: str) -> str:
    """The segment that holds content with this hash."""
    return f"{IMPORTED}/{sha256}.zst"


def segment_key(segment: str) -> str:
    """A segment's short name in MongoDB."""
    return xxhash.xxh3_64_hexdigest(segment.encode())


class Piece(NamedTuple):
    """A run of a source's bytes: a whole segment, or a small file in a segment that several share."""

    segment: str  # its path within raw/
    length: int | None = None  # before any erasure; None for a collector's segment
    sha256: str | None = None  # of the source from its start to the end of this piece
    line: int = 1  # the source's line on which it starts
    member: str | None = None  # the small file's key within the segment

    @property
    def key(self) -> str:
        """Its name in MongoDB. A small file has the same whether or not it shares its segment."""
        return self.member or segment_key(self.segment)


@dataclass(slots=True)
class Source:
    """A named version of some content: an imported file, or one segment of a collector's messages."""

    name: str
    pieces: tuple[Piece, ...]
    context: Json = field(default_factory=dict)  # what a reader needs beside the bytes, such as a takeout's owner
    damage: str | None = None  # why the file could not be read to its end
    folder: str | None = None  # the last few folders above its name
    dataset: str | None = None
    import_id: str | None = None  # the same for all that one command brought
    added_at: str = field(default_factory=now)
    distinct_name: str = ""  # set by the catalog, if a file from another folder has the same name

    @classmethod
    def of_segment(cls, name: str, segment: str, length: int | None = None) -> Self:
        sha256 = segment[len(IMPORTED) + 1 : -len(".zst")] if segment.startswith(IMPORTED) else None
        return cls(name, (Piece(segment, length, sha256),))

    @property
    def shown_name(self) -> str:
        return self.distinct_name or self.name

    @property
    def holds_labels(self) -> bool:
        return self.name.endswith(LABELS)

    @property
    def content(self) -> str:
        """A name for its bytes: their SHA-256 or, if a collector wrote them, their segment."""
        return self.pieces[-1].sha256 or self.pieces[-1].segment

    @property
    def length(self) -> int | None:
        return None if self.pieces[0].length is None else sum(piece.length or 0 for piece in self.pieces)

    @property
    def segments(self) -> list[str]:
        return [piece.segment for piece in self.pieces]

    @property
    def identity(self) -> str:
        """A later line with the same identity takes this source's place."""
        parts = [self.name, self.content, self.context, self.dataset]
        return xxhash.xxh3_128_hexdigest(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS))

    def entry(self, earlier: "Source | None" = None) -> Json:
        """Its line in the list. The pieces that it shares with an earlier version are not written again."""
        first = self.pieces[0]
        held: Json = {"segment": first.segment, "length": first.length}
        if first.member:
            held |= {"sha256": first.sha256, "member": first.member}
        if len(self.pieces) > 1:
            pairs = zip(self.pieces, earlier.pieces if earlier else (), strict=False)
            kept = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
            held = {"extends": earlier.content, "kept": kept} if earlier and kept else {}
            held["pieces"] = [piece._asdict() for piece in self.pieces[kept:]]
        optional = {name: value for name in _OPTIONAL if (value := getattr(self, name))}
        return {"name": self.name, **held, **optional, "added_at": self.added_at}


@dataclass(slots=True)
class Reading:
    """One way to read one segment. New context makes a new reading of old content."""

    segment: str
    context: Json
    name: str  # of a source that it serves, for messages
    datasets: dict[str, list[str]] = field(default_factory=dict)  # of each of the segment's pieces that has any, by key

    @property
    def datasets_digest(self) -> str | None:
        """A hash of its datasets. The database keeps it, to know when they have changed."""
        if not self.datasets:
            return None
        return xxhash.xxh3_64_hexdigest(orjson.dumps(self.datasets, option=orjson.OPT_SORT_KEYS))

    @property
    def key(self) -> str:
        if not self.context:
            return segment_key(self.segment)
        context = xxhash.xxh32_hexdigest(orjson.dumps(self.context, option=orjson.OPT_SORT_KEYS))
        return f"{segment_key(self.segment)}+{context}"


class Catalog:
    """What the lines of sources.jsonl add up to: the sources, oldest first, and the readings that they call for.

    One catalog serves many callers, so none may change it or its sources.
    """

    def __init__(self, entries: Iterable[Json]) -> None:
        self.by_identity: dict[str, Source] = {}
        self.encodings: dict[str, str] = {}  # a segment's bytes are in one encoding, so the last that was named holds
        self.choices: dict[str, Json] = {}  # and so does the last that was said of its columns
        self.listed_segments: set[str] = set()  # also those that no source needs any more
        self._datasets: dict[str, dict[str, list[str]]] = {}  # by segment, then by piece
        pieces_of: dict[str, tuple[Piece, ...]] = {}
        explained: list[Source] = []
        for entry in entries:
            if "withdraws" in entry:
                for identity in entry["withdraws"]:
                    self.by_identity.pop(identity, None)
            elif (source := _source_in(entry, pieces_of)).pieces:
                pieces_of[source.content] = source.pieces
                self.by_identity[source.identity] = source
                self.listed_segments.update(source.segments)
                if source.context.keys() & {"encoding", "choices"}:
                    explained.append(source)
        self.sources = list(self.by_identity.values())
        for source in explained:
            is_listed = self.by_identity.get(source.identity) is source
            if is_listed and "encoding" in source.context:
                self.encodings |= dict.fromkeys(source.segments, str(source.context["encoding"]))
            if is_listed and "choices" in source.context:
                self.choices |= {segment: dict(source.context["choices"]) for segment in source.segments}
        for name, sources in self.datasets().items():
            for piece in {piece for source in sources for piece in source.pieces}:
                if name not in (names := self._datasets.setdefault(piece.segment, {}).setdefault(piece.key, [])):
                    names.append(name)
        _tell_apart(self.sources)
        self._paired = _pairs_of_format_1(self.sources)

    @cached_property
    def readings(self) -> dict[str, Reading]:
        """Every reading, by its key. Thousands of small files can share one."""
        pieces = ((source, piece) for source in self.sources for piece in source.pieces)
        distinct = {(piece.segment, repr(source.context)): (source, piece) for source, piece in pieces}
        readings = (self.reading_of(source, piece) for source, piece in distinct.values())
        return {reading.key: reading for reading in readings}

    def reading_of(self, source: Source, piece: Piece) -> Reading:
        context = source.context | self._last_said(piece.segment)
        if not source.import_id and source.name in self._paired:
            context["notes"] = self._paired[source.name]
        return Reading(piece.segment, context, source.shown_name, self._datasets.get(piece.segment, {}))

    def _last_said(self, segment: str) -> Json:
        said = {"encoding": self.encodings.get(segment), "choices": self.choices.get(segment)}
        return {name: value for name, value in said.items() if value}

    def segments(self) -> dict[str, Reading]:
        """One reading of each segment that some source needs."""
        return {reading.segment: reading for reading in self.readings.values()}

    def unneeded_segments(self) -> set[str]:
        """The segments that were listed once, and that no source needs any more."""
        return self.listed_segments - {segment for source in self.sources for segment in source.segments}

    def versions(self) -> list[Source]:
        """One source for each name and content, whatever its context and dataset. Those of labels are left out."""
        of_posts = (source for source in self.sources if not source.holds_labels)
        return list({(source.name, source.content): source for source in of_posts}.values())

    def datasets(self) -> dict[str, list[Source]]:
        """Each dataset's sources, by name."""
        found: dict[str, list[Source]] = {}
        for source in self.sources:
            if source.dataset:
                found.setdefault(source.dataset, []).append(source)
        return dict(sorted(found.items()))

    def datasets_of_pieces(self) -> dict[str, list[str]]:
        """The datasets of each piece that is in any, by the piece's key. A small file can lie in two segments."""
        found: dict[str, list[str]] = {}
        for of_segment in self._datasets.values():
            for key, names in of_segment.items():
                found[key] = sorted({*names, *found.get(key, ())})
        return found

    def holding(self, keys: set[str]) -> list[Source]:
        """The sources that have a piece with one of these keys."""
        return [source for source in self.sources if any(piece.key in keys for piece in source.pieces)]

    def is_overruled(self, source: Source) -> bool:
        """Whether another encoding, or other columns, have been named for this source's bytes since."""
        said = (pair for segment in source.segments for pair in self._last_said(segment).items())
        return any(source.context.get(name, value) != value for name, value in said)


def without_withdrawn(entries: list[Json]) -> list[Json]:
    """The lines, but for those of sources that a later line withdraws."""
    if not any("withdraws" in entry for entry in entries):
        return entries
    pieces_of: dict[str, tuple[Piece, ...]] = {}
    lines_of: dict[str, list[int]] = {}  # by identity
    withdrawn: set[int] = set()
    for number, entry in enumerate(entries):
        if "withdraws" in entry:
            withdrawn.update(line for identity in entry["withdraws"] for line in lines_of.pop(identity, ()))
        elif (source := _source_in(entry, pieces_of)).pieces:
            pieces_of[source.content] = source.pieces
            lines_of.setdefault(source.identity, []).append(number)
    return [entry for number, entry in enumerate(entries) if number not in withdrawn]


def segments_in(entry: Json) -> list[str]:
    """The segments that one line of the list names itself."""
    return [piece["segment"] for piece in entry.get("pieces", [entry]) if "segment" in piece]


def _source_in(entry: Json, pieces_of: dict[str, tuple[Piece, ...]]) -> Source:
    if "pieces" in entry:
        source = Source(entry["name"], tuple(Piece(**piece) for piece in entry["pieces"]))
        if "extends" in entry and entry["extends"] not in pieces_of:
            source.damage = "lacks its start, whose line in sources.jsonl is damaged"
        source.pieces = pieces_of.get(entry.get("extends", ""), ())[: entry.get("kept")] + source.pieces
    elif "member" in entry:
        piece = Piece(sys.intern(entry["segment"]), entry["length"], entry["sha256"], member=entry["member"])
        source = Source(entry["name"], (piece,))
    else:
        source = Source.of_segment(entry["name"], entry["segment"], entry["length"])
    for name in (*_OPTIONAL, "added_at"):
        if value := entry.get(name):
            setattr(source, name, sys.intern(value) if type(value) is str else value)
    return source


def page_of(source: Source) -> str:
    """A name that both files of a pair of academictwitteR's have in common."""
    return PAIRED_NAME.sub(r"\g<folder>\g<number>", source.name)


def _pairs_of_format_1(sources: list[Source]) -> dict[str, list[str]]:
    """By name, the segments with each paired file's `includes`. Format 1 kept both files, but did not link them."""
    old = [
        (source, name) for source in sources if not source.import_id and (name := PAIRED_NAME.fullmatch(source.name))
    ]
    includes = {
        page_of(source): source.segments
        for source, name in old
        if name["part"] == "users" and (source.length or 0) < _LARGEST_PAGE
    }
    return {source.name: includes[page_of(source)] for source, _ in old if page_of(source) in includes}


def _tell_apart(sources: list[Source]) -> None:
    """Files of one name from several folders are shown with as many of their folders as it takes."""
    first: dict[str, str] = {}
    folders: dict[str, set[str]] = {}
    for source in sources:
        if source.folder and first.setdefault(source.name, source.folder) != source.folder:
            folders.setdefault(source.name, {first[source.name]}).add(source.folder)
    for source in sources:
        if source.folder and source.name in folders:
            own, others = PurePosixPath(source.folder).parts, folders[source.name] - {source.folder}
            endings = (own[-depth:] for depth in range(1, len(own) + 1))
            unique = (end for end in endings if all(PurePosixPath(each).parts[-len(end) :] != end for each in others))
            source.distinct_name = "/".join([*next(unique, own), source.name])
