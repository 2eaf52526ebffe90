"""A checksum inside each of the mirror's files, since DuckDB does not check Parquet's own.

It lies just before the footer, where no reader looks, and covers all the other bytes and the file's name.
"""

import os
import time
from pathlib import Path
from typing import BinaryIO

import xxhash

_LAYOUT = 3  # raise it when what the files hold changes, and older ones are made again
_SIZE, _STEP = 8, 1 << 18
_TRUSTED_SECONDS = 600


def insert(draft: Path, label: str) -> None:
    with draft.open("r+b") as file:
        start, footer = _footer(file)
        checksum = _of(file, start, footer, label)
        file.write(checksum + footer)


def append(draft: Path, label: str) -> None:
    """For a file of another kind, which is given an empty footer."""
    with draft.open("ab") as file:
        file.write(bytes(8))
    insert(draft, label)


def holds(path: Path, label: str, *, afresh: bool = False) -> bool:
    """False if there is no such file. Unless `afresh`, one that passed lately and has not changed is not read again."""
    passed = path.with_name(f"{path.name}.checked")
    try:
        facts = path.stat()
        version = f"{_LAYOUT} {facts.st_ino} {facts.st_size} {facts.st_ctime_ns}"
        is_recent = passed.exists() and time.time() - passed.stat().st_mtime < _TRUSTED_SECONDS
        if is_recent and not afresh and passed.read_text() == version:
            return True
        with path.open("rb") as file:
            start, footer = _footer(file)
            if is_sound := _of(file, start - _SIZE, footer, label) == file.read(_SIZE):
                passed.write_text(version)
        return is_sound
    except OSError:
        return False


def _footer(file: BinaryIO) -> tuple[int, bytes]:
    """Where it starts, and its bytes. A Parquet file ends with the footer's size and a magic number."""
    file.seek(-8, os.SEEK_END)
    return file.seek(-8 - int.from_bytes(file.read(4), "little"), os.SEEK_END), file.read()


def _of(file: BinaryIO, length: int, footer: bytes, label: str) -> bytes:
    """Leaves the file at `length`."""
    digest = xxhash.xxh3_64(f"{_LAYOUT} {label}".encode() + footer)
    file.seek(0)
    for start in range(0, length, _STEP):
        digest.update(file.read(min(_STEP, length - start)))
    return digest.digest()
