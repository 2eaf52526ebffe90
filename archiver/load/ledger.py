"""The account of an import or a load."""

from dataclasses import dataclass, field, replace

from msgspec import json

from archiver.errors import ArchiveError
from archiver.load.batch import TALLIES
from archiver.load.task import Loaded
from archiver.mongo.database import Database, chunks
from archiver.progress import Progress
from archiver.raw.sources import Catalog, Source


@dataclass
class Ledger:
    files: int = 0
    files_already_held: int = 0
    records: int = 0
    new_posts: int = 0
    repeats: int = 0  # further copies of posts that are held
    notices: int = 0
    set_aside: int = 0
    garbled: int = 0  # records with bytes that are not valid text
    skipped: dict[str, str] = field(default_factory=dict)  # files with no post or notice, and why
    notes: list[str] = field(default_factory=list)  # what else the user should know of what was stored
    problems: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, loaded: Loaded) -> "Ledger":
        return cls(
            records=loaded.records,
            new_posts=loaded.new_posts,
            repeats=max(0, loaded.copies - loaded.new_posts),
            notices=loaded.notices,
            set_aside=loaded.set_aside,
            garbled=loaded.garbled,
            problems=list(loaded.damage.values()),
        )

    @classmethod
    def of_import(
        cls, db: Database, catalog: Catalog, sources: list[Source], added: list[Source], loaded: Loaded,
        progress: Progress,
    ) -> "Ledger":  # fmt: skip
        """The account of every file that was named, including those that an earlier import loaded."""
        ours = Loaded(new_posts=loaded.new_posts)
        segments = {segment for source in sources for segment in source.segments}
        ours.count(tallies(db, catalog, sources))
        for segment, damage in loaded.damage.items():
            if segment in segments:
                ours.damage[segment] = damage
            else:
                progress.say(damage)
        return replace(cls.of(ours), files=len(sources), files_already_held=len(sources) - len(added))

    def checked(self) -> "Ledger":
        if self.problems:
            raise IncompleteError(self)
        return self


class IncompleteError(ArchiveError):
    """Some input could not be read. All the rest was done, and `ledger` counts it."""

    def __init__(self, ledger: Ledger) -> None:
        super().__init__("\n".join(ledger.problems))
        self.ledger = ledger


def tallies(db: Database, catalog: Catalog, sources: list[Source]) -> list[dict[str, int]]:
    """What each source's loaded frames held."""
    keys = [[(catalog.reading_of(source, piece).key, piece.key) for piece in source.pieces] for source in sources]
    held: dict[tuple[str, str], list[list[int]]] = {}
    for readings in chunks({reading for each in keys for reading, _ in each}):
        for frame in db["frames"].find({"reading": {"$in": readings}}):
            whole = {frame["segment"]: [frame[name] for name in TALLIES]}
            for piece, tally in (json.decode(frame["members"]) if "members" in frame else whole).items():
                held.setdefault((frame["reading"], piece), []).append(tally)
    nothing = [0] * len(TALLIES)
    of_sources = ([nothing, *(tally for key in each for tally in held.get(key, ()))] for each in keys)
    return [dict(zip(TALLIES, map(sum, zip(*rows, strict=True)), strict=True)) for rows in of_sources]
