"""Taking erased posts out of a frame, and leaving every other record's bytes as they are."""

import csv
import io
import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import xxhash

from archiver.formats import reading
from archiver.formats.containers import frames
from archiver.formats.containers.record import Record
from archiver.formats.dialects.values import Context, Item, Unreadable, dig
from archiver.post import Json, Notice, Sighting

_GONE = object()
_LINK_KEYS = ("type", "id", "id_str", "rest_id", "uri")
_FOLLOWING = re.compile(rb"\s*([,\]}])")
_ID_KEY = re.compile(rb'"\d+"\s*:\s*$')
_WORD = re.compile(rb"[0-9A-Za-z]+")
_UNMISTAKABLE = 10  # characters; a shorter id could be any number
_FEW = 30
_HIDE = {byte: 0xF700 + byte for byte in range(128, 256)}
_SHOW = {character: byte for byte, character in _HIDE.items()}
_HIDDEN = re.compile(r"\\\\|\\uf7([89a-f][0-9a-f])")


@dataclass
class Erased:
    """What must not be in the archive: posts by id, and set-aside records by hash."""

    ids: set[str] = field(default_factory=set)
    records: set[str] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.ids or self.records)

    def may_be_in(self, text: bytes) -> bool:
        """A quick look that spares most frames from being parsed twice."""
        if self.records or len(self.ids) > _FEW:
            return True
        return any(mark in text for mark in self._marks)

    @cached_property
    def _marks(self) -> set[bytes]:
        """How each id shows in any record of it. A Bluesky event has only the last part of the URI."""
        return {(_WORD.findall(post_id.encode()) or [b""])[-1] for post_id in self.ids}

    def covers(self, item: Item) -> bool:
        if type(item) is Sighting:
            return item.id in self.ids or item.retweet_of_id in self.ids
        return type(item) is Notice and item.kind == "note" and item.post_id in self.ids

    def covers_unread(self, record: bytes) -> bool:
        words = (word for word in _WORD.findall(record) if len(word) >= _UNMISTAKABLE)
        return record_hash(record) in self.records or not self._marks.isdisjoint(words)


def record_hash(record: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(record.strip())


def redact(data: bytes, layout: Json, erased: Erased) -> tuple[bytes, Json]:
    """The frame without the erased posts or retweets of them, and its layout. Line numbers do not change."""
    text = frames.as_utf8(data, layout)
    if not erased.may_be_in(text):
        return data, layout
    edits: list[tuple[int, int, bytes]] = []
    for record, items in reading.read(text, layout, Context()):
        is_unread = all(type(item) is Unreadable for item in items)
        if is_unread and erased.covers_unread(text[record.start : record.end]):
            edits.append(_removal(text, record, layout, edits))
        elif any(map(erased.covers, items)):
            if remainder := _remainder(text[record.start : record.end], layout, erased):
                edits.append((record.start, record.end, remainder))
            else:
                edits.append(_removal(text, record, layout, edits))
    return _apply(data, text, layout, edits) if edits else (data, layout)


def _remainder(record: bytes, layout: Json, erased: Erased) -> bytes:
    """A record written again without the erased posts; empty if nothing else is in it.

    Its bytes above ASCII pass through as private-use characters, so that they survive whatever their encoding.
    """
    as_row = {"table": {**layout["table"], "skip": 0}} if "table" in layout else {}
    parsed, items = next(reading.read(record.decode("latin-1").translate(_HIDE).encode(), as_row, Context()))
    value = _without(parsed.value, items, erased)
    if value is _GONE:
        return b""
    if not as_row:
        return _as_json(value).encode("latin-1")
    row = io.StringIO()
    cells = (value.get(name, "") for name in layout["table"]["columns"])
    writer = csv.writer(row, delimiter=layout["table"]["delimiter"], lineterminator="\r\n")
    writer.writerow(cell.translate(_SHOW) if type(cell) is str else _as_json(cell) for cell in cells)
    return row.getvalue().removesuffix("\r\n").encode("latin-1")


def _as_json(value: Any) -> str:
    text = json.dumps(value, separators=(",", ":"))
    return _HIDDEN.sub(lambda match: chr(int(match[1], 16)) if match[1] else match[0], text)


def _without(value: Any, items: list[Item], erased: Erased) -> Any:
    """The record's value without the erased posts, their envelopes, and what was included only for them."""
    sightings = [item for item in items if type(item) is Sighting]
    kept = [s for s in sightings if not erased.covers(s)]
    has_notice = any(type(item) is Notice and not erased.covers(item) for item in items)
    if not any(s.collected for s in kept) and not (has_notice and not any(s.collected for s in sightings)):
        return _GONE
    going = {id(part) for s in sightings if erased.covers(s) for part in _parts(s)}
    going -= {id(part) for s in kept for part in _parts(s)}
    survivors = {id(s.json) for s in kept}

    def prune(node: Any, is_in_post: bool) -> tuple[Any, bool, bool]:
        """The node as it stays, whether it held an erased post, and whether it holds a surviving one."""
        if type(node) not in (dict, list):
            return node, False, False
        if id(node) in going or str(dig(node, "noteTweetId")) in erased.ids:
            # Inside a surviving post, the link stays: that post still quotes or answers something.
            return {key: node[key] for key in _LINK_KEYS if key in node} if is_in_post else _GONE, True, False
        held, holds = False, id(node) in survivors
        is_in_post, children = is_in_post or holds, {}
        for key, child in node.items() if type(node) is dict else enumerate(node):
            children[key], child_held, child_holds = prune(child, is_in_post)
            held, holds = held or child_held, holds or child_holds
        if held and not holds and not is_in_post and type(node) is dict and "users" not in node:
            return _GONE, True, False  # an envelope, which may repeat the text
        children = {key: child for key, child in children.items() if child is not _GONE}
        return children if type(node) is dict else list(children.values()), held, holds

    return prune(value, False)[0]


def _parts(s: Sighting) -> list[Json]:
    """A post's own object, and the authors, media and places that its page lists for it."""
    named = (s.includes or {}).items()
    return [s.json, *(item for kind, items in named if kind not in ("tweets", "posts") for item in items)]


def _removal(text: bytes, record: Record, layout: Json, edits: list[tuple[int, int, bytes]]) -> tuple[int, int, bytes]:
    """Takes the record out with its key or comma, so that an array or id map stays valid JSON."""
    start, end = record.start, record.end
    if "table" in layout:
        return start, end, b""
    if key := _ID_KEY.search(text, max(edits[-1][1] if edits else 0, start - 200), start):
        start = key.start()
    following = _FOLLOWING.match(text, end)
    if following and following[1] == b",":
        return start, following.end(), b""
    if following:  # it is the last, so the comma to go is the one after the last that stays
        while edits and not edits[-1][2] and not text[edits[-1][1] : start].strip():
            start = edits.pop()[0]
        floor = max(edits[-1][1] if edits else 0, start - 200)
        if (before := text[floor:start].rstrip()).endswith(b","):
            start = floor + len(before) - 1
    return start, end, b""


def _apply(data: bytes, text: bytes, layout: Json, edits: list[tuple[int, int, bytes]]) -> tuple[bytes, Json]:
    pieces, lengths = [], list(layout.get("lengths", ()))
    done = place = 0  # in `text`, and in `data`
    message, message_end = 0, lengths[0] if lengths else 0
    for start, end, replacement in edits:
        replacement += b"\n" * max(0, text.count(b"\n", start, end) - replacement.count(b"\n")) or text[
            end - 1 : end
        ] * (text[end - 1] in b"\r\n")
        unchanged = frames.source_length(text[done:start], layout)
        pieces += [data[place : place + unchanged], frames.in_source_encoding(replacement, layout)]
        done, place = end, place + unchanged + frames.source_length(text[start:end], layout)
        if lengths:
            while start > message_end:
                message += 1
                message_end += 1 + layout["lengths"][message]
            lengths[message] += len(replacement) - (end - start)
    return b"".join([*pieces, data[place:]]), {**layout, "lengths": lengths} if lengths else layout
