"""A collected post's own JSON as a document of `tweets`."""

from typing import Any

import bson
from bson.errors import InvalidDocument
from msgspec import Struct

from archiver.formats.reading import is_of_a_row
from archiver.formats.tables.layouts import layouts
from archiver.post import Json, Sighting

_LARGEST = 15 << 20  # under MongoDB's 16 MiB, with room for the command around it
_OURS = ("_id", "_archive")


def rank(s: Sighting, record_hash: str) -> str:
    """Orders copies of one post as text: by their source, then the richest, the latest, the highest hash.

    v1.1 comes first, then the other dialects, then poorer copies such as the rows of tables, and last the rows that
    we exported.
    """
    is_whole = not s.text_cut and "\ufffd" not in (s.text or "")
    richness = 2 * is_whole + (s.author != "")
    if is_of_a_row(s):
        grade = max(1, richness) if layouts()[s.dialect].is_ours else 4 + richness
    else:
        grade = (4 if s.text_rank == 0 else 12 if s.dialect == "v1" else 8) + richness
    # As hexadecimal of a fixed width: a digit for the grade, two for the number of fields, twelve for the time.
    return hex(grade << 56 | min(len(s.json), 255) << 48 | max(s.seen_at or 0, 0))[2:] + record_hash


class Copy(Struct, gc=False):
    rank: str
    bson: bytes


def copy_of(s: Sighting, copy_rank: str) -> Copy:
    ours: Json = {"dialect": s.dialect, "rank": copy_rank}
    if s.includes:
        ours["includes"] = s.includes
    if "_id" in s.json or "_archive" in s.json:
        ours["displaced"] = {key: s.json[key] for key in _OURS if key in s.json}
    document = {**s.json, "_id": s.id, "_archive": ours}
    try:
        encoded = bson.encode(document)
    except (OverflowError, InvalidDocument):
        encoded = bson.encode(document := _adapted(document))
    if len(encoded) > _LARGEST:
        document = {"_id": s.id, "_archive": {"dialect": s.dialect, "rank": copy_rank, "too_large": True}}
        encoded = bson.encode(document)
    return Copy(copy_rank, encoded)


def _adapted(value: Any) -> Any:
    """BSON has no integers past 64 bits, and no NUL in keys."""
    if type(value) is dict:
        return {key.replace("\0", "\ufffd"): _adapted(item) for key, item in value.items()}
    if type(value) is list:
        return [_adapted(item) for item in value]
    return str(value) if type(value) is int and not -(1 << 63) <= value < 1 << 63 else value
