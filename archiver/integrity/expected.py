"""What raw/ says that the database should hold. It is kept on disk by range of ids, so that memory stays bounded."""

import os
import pickle
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import xxhash

from archiver.load import datasets
from archiver.load.batch import Batch
from archiver.load.state import merge, pack, unpack
from archiver.post import Json


@dataclass
class Expected:
    """For the posts in one range of ids. Each mapping is by post id."""

    states: dict[str, bytes] = field(default_factory=dict)  # packed
    copies: dict[str, tuple[str, int]] = field(default_factory=dict)  # the rank and hash of the document in `tweets`
    datasets: dict[str, set[str]] = field(default_factory=dict)
    deletions: set[str] = field(default_factory=set)

    def add(self, other: "Expected") -> None:
        for post_id, state in other.states.items():
            if (known := self.states.setdefault(post_id, state)) != state:
                self.states[post_id] = pack(merge(unpack(known), unpack(state)))
        for post_id, copy in other.copies.items():
            self.copies[post_id] = max(copy, self.copies.get(post_id, copy))
        for post_id, names in other.datasets.items():
            self.datasets.setdefault(post_id, set()).update(names)
        self.deletions |= other.deletions


@dataclass
class Ranges:
    """The ids, cut at `bounds`. Each range has a folder, in which each process appends to a file of its own."""

    folder: Path
    bounds: list[str]

    def __len__(self) -> int:
        return len(self.bounds) + 1

    def condition(self, number: int) -> Json:
        """For MongoDB: the documents whose ids are in this range."""
        within = {"$gte": self.bounds[number - 1] if number else ""}
        if number < len(self.bounds):
            within["$lt"] = self.bounds[number]
        return {"_id": within}

    def save(self, batch: Batch) -> None:
        by_range: dict[int, Expected] = defaultdict(Expected)
        for post_id, state in batch.states.items():
            expected = by_range[bisect_right(self.bounds, post_id)]
            expected.states[post_id] = state
            if batch.datasets:
                expected.datasets[post_id] = set(datasets.of_pieces(unpack(state).pieces, batch.datasets))
        for post_id, copy in batch.copies.items():
            by_range[bisect_right(self.bounds, post_id)].copies[post_id] = copy.rank, hash_of(copy.bson)
        for post_id in batch.deletions:
            by_range[bisect_right(self.bounds, post_id)].deletions.add(post_id)
        for number, expected in by_range.items():
            (self.folder / str(number)).mkdir(exist_ok=True)
            with (self.folder / str(number) / str(os.getpid())).open("ab") as file:
                pickle.dump(expected, file)

    def load(self, number: int) -> Expected:
        expected = Expected()
        for path in (self.folder / str(number)).glob("*"):
            with path.open("rb") as file:
                while file.peek(1):
                    expected.add(pickle.load(file))
        return expected


def hash_of(document: bytes) -> int:
    return xxhash.xxh3_64_intdigest(document)
