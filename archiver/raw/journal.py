"""Append-only lists in raw/: JSON Lines in which each line carries its own checksum."""

import io
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import orjson
import xxhash

from archiver.durable import locked, replacing, sync
from archiver.post import Json

_CHECK = b',"check":"%s"}'
_CHECK_SIZE = len(_CHECK % bytes(16))


@dataclass
class Journal:
    """What a list holds: its whole entries, its damaged lines by number, and a torn last line."""

    entries: list[Json] = field(default_factory=list)
    damaged: dict[int, bytes] = field(default_factory=dict)
    torn: bytes = b""


def encode(entry: Json) -> bytes:
    text = orjson.dumps(entry)[:-1]
    return text + _CHECK % xxhash.xxh3_64_hexdigest(text).encode() + b"\n"


def parse(content: bytes) -> Journal:
    journal = Journal()
    journal.entries = list(_sound(io.BytesIO(content), journal))
    return journal


def read(path: Path) -> Journal:
    return parse(path.read_bytes() if path.exists() else b"")


def entries(path: Path) -> Iterator[Json]:
    """The whole entries, one at a time."""
    if path.exists():
        with path.open("rb") as file:
            yield from _sound(file, Journal())


def entries_in(content: bytes) -> Iterator[Json]:
    return _sound(io.BytesIO(content), Journal())


def append(path: Path, choose: Callable[[Iterator[Json]], Iterable[Json]], mends: str) -> None:
    """Durably add the entries that `choose` picks once it has seen those listed, with no other writer in between.

    A damaged line that still shows a new entry's value under `mends`, or its name, gives way to that entry.
    """
    with locked(path.parent / "lists.lock"):
        content, journal = path.read_bytes() if path.exists() else b"", Journal()
        listed = _sound(io.BytesIO(content), journal)
        chosen = list(choose(listed))
        deque(listed, 0)  # to its end, where the last of the damage is known
        if not chosen:
            return
        added = b"".join(map(encode, chosen))
        marks = [entry[key] for entry in chosen for key in (mends, "name") if entry.get(key)]
        mended = {line for line in journal.damaged.values() if any(orjson.dumps(mark) in line for mark in marks)}
        if mended or not content.endswith(b"\n"):
            lines = content.removesuffix(journal.torn).split(b"\n")
            with replacing(path) as draft:
                draft.write_bytes(b"".join(line + b"\n" for line in lines if line and line not in mended) + added)
            return
        try:
            with path.open("ab") as file:
                file.write(added)
            sync(path)
        except OSError:
            os.truncate(path, len(content))
            raise


def _sound(lines: Iterable[bytes], faults: Journal) -> Iterator[Json]:
    """The whole entries. The other lines are noted in `faults`."""
    for number, line in enumerate(lines, 1):
        if entry := _decode(text := line.removesuffix(b"\n")):
            yield entry
        elif text != line or _decode(text[:-1]):  # all of it was written, so this is no torn append
            faults.damaged[number] = text
        else:
            faults.torn = text


def _decode(line: bytes) -> Json | None:
    text = line[:-_CHECK_SIZE]
    if not text or line[-_CHECK_SIZE:] != _CHECK % xxhash.xxh3_64_hexdigest(text).encode():
        return None
    try:
        entry: Json = orjson.loads(text + b"}")
    except orjson.JSONDecodeError:
        return None
    return entry
