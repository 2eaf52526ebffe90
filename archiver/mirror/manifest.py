"""The list of the mirror's files.

First come those that loaders staged, with posts as they were inserted; then the merged ones; then those that were read
back from MongoDB, oldest first. A post's row supersedes its rows in earlier files.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from archiver.durable import replacing
from archiver.mirror import files
from archiver.post import Json

_NAME = "manifest.json"


class Snapshot(NamedTuple):
    """The mirror's files at one moment."""

    posts: list[Path]
    superseded: Path | None  # lists the rows of `posts` that a later row replaces, as `numbered_rows` numbers them

    @property
    def paths(self) -> list[Path]:
        return [*self.posts, self.superseded] if self.superseded else self.posts

    def is_whole(self) -> bool:
        return all(map(files.is_sound, self.paths))

    def lacking_words(self) -> list[Path]:
        return [path for path in self.posts if not files.is_sound(files.words_of(path))]

    def lacking_indexes(self) -> list[Path]:
        return [path for path in self.paths if not files.is_sound(files.word_index_of(path))]


@dataclass
class Manifest:
    seen: Json = field(default_factory=lambda: {"_id": 0})  # the last entry of `changes` that it covers
    merged: dict[str, int] = field(default_factory=dict)  # each file's name, with its number of rows
    staged: dict[str, int] = field(default_factory=dict)
    read_back: dict[str, int] = field(default_factory=dict)
    superseded: str | None = None  # the file that lists such rows

    @property
    def names(self) -> list[str]:
        return [*self.staged, *self.merged, *self.read_back]

    def unlisted_in(self, folder: Path) -> list[Path]:
        """All in the folder but the manifest, its files, and those that lie beside one, as a word index does."""
        listed = {*self.names, self.superseded}
        return [path for path in folder.iterdir() if path.name != _NAME and path.name.partition(".")[0] not in listed]

    def snapshot(self, folder: Path) -> Snapshot:
        superseded = folder / (self.superseded + files.KEPT) if self.superseded else None
        return Snapshot(paths_of(folder, self.names), superseded)


def paths_of(folder: Path, names: Iterable[str]) -> list[Path]:
    return [folder / (name + files.KEPT) for name in names]


def read(folder: Path) -> Manifest:
    """One that is missing or damaged counts as empty."""
    try:
        return msgspec.json.decode((folder / _NAME).read_bytes(), type=Manifest)
    except (FileNotFoundError, msgspec.DecodeError):
        return Manifest()


def write(folder: Path, manifest: Manifest) -> None:
    with replacing(folder / _NAME) as draft:
        draft.write_bytes(msgspec.json.encode(manifest))
