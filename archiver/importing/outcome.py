"""What became of one input file, and the limit on how much it may unpack to."""

import threading
from dataclasses import dataclass, field

from archiver.importing.inputs import Input
from archiver.raw.sources import Source

BOMB_BYTES, BOMB_RATIO = 256 << 20, 800


class Refused(Exception):
    """The file is past a limit. The text says which."""


class Stopped(Exception):
    """The import is ending early."""


@dataclass(slots=True)
class Outcome:
    """What became of one file that the user named or that a folder held, and of all the files packed in it."""

    input: Input
    stopping: threading.Event  # set when the import is ending early
    sources: list[Source] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # name to reason
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    understood: dict[str, str] = field(default_factory=dict)  # for each table of no known layout, how it was read
    columns: set[str] = field(default_factory=set)  # of all its tables
    stands_alone: bool = True  # False if what it gives depends on the files beside it
    gave_context: bool = False
    gave_media: bool = False
    bytes_read: int = 0
    bytes_unpacked: int = 0

    def count_unpacked(self, size: int) -> None:
        """Every reader calls this as it goes, so this is also where reading is stopped."""
        if self.stopping.is_set():
            raise Stopped
        self.bytes_unpacked += size
        if self.bytes_unpacked > max(BOMB_BYTES, BOMB_RATIO * self.bytes_read):
            raise Refused(f"it unpacks to more than {BOMB_RATIO} times its size, as a decompression bomb does")
