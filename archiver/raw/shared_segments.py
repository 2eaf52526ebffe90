"""Segments that many small files share. Such a segment has one frame, whose layout gives each file's key and length."""

import hashlib
from collections.abc import Iterable

from archiver.post import Json
from archiver.raw.recorder import messages_in
from archiver.raw.sources import imported
from archiver.raw.staging import Staging


def name_for(keys: Iterable[str]) -> str:
    """It is named by its files' keys and not by its bytes, since a single file could have the very same bytes."""
    return imported(hashlib.sha256(" ".join(keys).encode()).hexdigest())


def write(staging: Staging, files: dict[str, bytes], marks: Json | None = None) -> str:
    """Stage a segment of these files, which are given by key, and return its name. `marks` go into its header."""
    layout = {"line": 1, "lengths": list(map(len, files.values())), "members": list(files)}
    with staging.drafting(name := name_for(files), marks) as writer:
        writer.append(b"\n".join([*files.values(), b""]), {"layout": layout})
        return staging.keep(writer, name)


def files_in(frames: Iterable[tuple[Json, bytes]]) -> dict[str, bytes]:
    """The files in these frames, by key. Each frame is given as its note and its bytes."""
    return {
        key: file
        for note, data in frames
        for key, file in zip(note["layout"]["members"], messages_in(data, note), strict=True)
    }
