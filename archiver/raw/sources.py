"""Sources, which say what is stored under which name, and readings, which say how the loader reads it."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

import orjson
import xxhash

from archiver.post import Json

IMPORTED, COLLECTED = "imported", "collected"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def imported(sha256: str) -> str:
    """The segment that holds content with this hash."""
    return f"{IMPORTED}/{sha256}.zst"


def segment_key(segment: str) -> str:
    """A segment's short name in MongoDB."""
    return xxhash.xxh3_64_hexdigest(segment.encode())


@dataclass(slots=True)
class Source:
    """A named version of some content: an imported file, or one segment of a collector's messages."""

    name: str
    segment: str  # its path within raw/
    length: int | None = None
    context: Json = field(default_factory=dict)  # what a reader needs beside the bytes, such as a takeout's owner
    damage: str | None = None  # why the file could not be read to its end
    added_at: str = field(default_factory=now)

    @property
    def identity(self) -> str:
        return f"{Reading(self.segment, self.context, self.name).key} {self.name}"


@dataclass(slots=True)
class Reading:
    """One way to read one segment. New context makes a new reading of old content."""

    segment: str
    context: Json
    name: str  # of a source that it serves, for messages

    @property
    def key(self) -> str:
        if not self.context:
            return segment_key(self.segment)
        context = xxhash.xxh32_hexdigest(orjson.dumps(self.context, option=orjson.OPT_SORT_KEYS))
        return f"{segment_key(self.segment)}+{context}"


class Catalog:
    """The listed sources, oldest first, and the readings that they call for.

    A segment's bytes are in one encoding, so the one that was named last holds for all of its readings.
    """

    def __init__(self, sources: list[Source]) -> None:
        self.sources = sources
        self.encodings = {each.segment: each.context["encoding"] for each in sources if "encoding" in each.context}
        self.readings = {reading.key: reading for source in sources for reading in self.readings_of(source)}

    def readings_of(self, source: Source) -> list[Reading]:
        encoding = {"encoding": self.encodings[source.segment]} if source.segment in self.encodings else {}
        return [Reading(source.segment, source.context | encoding, source.name)]

    def is_overruled(self, source: Source) -> bool:
        """Whether another encoding has been named for this source's bytes since."""
        return source.context.get("encoding") not in (None, self.encodings.get(source.segment))

    def segments(self) -> dict[str, Reading]:
        """One reading of each segment."""
        return {reading.segment: reading for reading in self.readings.values()}
