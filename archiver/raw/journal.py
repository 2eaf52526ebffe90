"""Append-only lists in raw/: JSON Lines in which each line carries its own checksum."""

import os
from collections.abc import Callable, Iterable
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
    *lines, last = content.split(b"\n")
    if _decode(last) or _decode(last[:-1]):
        lines.append(last)  # all of it was written, so this is no torn append
    else:
        journal.torn = last
    for number, line in enumerate(lines, 1):
        if entry := _decode(line):
            journal.entries.append(entry)
        else:
            journal.damaged[number] = line
    return journal


def read(path: Path) -> Journal:
    return parse(path.read_bytes() if path.exists() else b"")


def append(path: Path, choose: Callable[[Journal], Iterable[Json]], mends: str) -> None:
    """Durably add the entries that `choose` picks once it has seen the list, with no other writer in between.

    A damaged line that still shows a new entry's value under `mends`, or its name, gives way to that entry.
    """
    with locked(path.parent / "lists.lock"):
        content = path.read_bytes() if path.exists() else b""
        journal = parse(content)
        entries = list(choose(journal))
        if not entries:
            return
        added = b"".join(map(encode, entries))
        marks = [orjson.dumps(entry[key]) for entry in entries for key in (mends, "name") if key in entry]
        mended = {line for line in journal.damaged.values() if any(mark in line for mark in marks)}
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


def _decode(line: bytes) -> Json | None:
    text = line[:-_CHECK_SIZE]
    if not text or line[-_CHECK_SIZE:] != _CHECK % xxhash.xxh3_64_hexdigest(text).encode():
        return None
    try:
        entry: Json = orjson.loads(text + b"}")
    except orjson.JSONDecodeError:
        return None
    return entry
