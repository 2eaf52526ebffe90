"""Working out what an erasure takes, listing it in raw/, and seeing it through."""

import json
import re
import secrets
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby

import orjson

from archiver.errors import ArchiveError, UsageError
from archiver.formats.dialects.x_text import unescape
from archiver.formats.redaction import Erased, record_hash
from archiver.load.batch import frame_text, part_of
from archiver.load.erasures import erased_in
from archiver.load.loader import Loader
from archiver.mongo.database import Database, chunks
from archiver.post import Json
from archiver.raw import journal
from archiver.raw.segment import outline
from archiver.raw.store import ERASURES, RawStore, Source, now

_SHOWN = 10
_SEAL_SECONDS = 15
_OPENING = 20  # characters: the least text by which a post is known where its id is missing
_TEXT = re.compile(rb'"(?:full_text|text|rawContent|content|tweet|body)"\s*:\s*"((?:[^"\\]|\\u\w{4}|\\[^u]){1,1000})')
_CUT_END = re.compile(r" ?(…|\.\.\.)( https://t\.co/\w+)?$")
_RETWEET_PREFIX = re.compile(r"^RT @\w+: ")


@dataclass
class Erasure:
    """What would go."""

    posts: int = 0
    retweets: int = 0
    set_aside: int = 0
    not_held: list[str] = field(default_factory=list)  # named, and to be kept out in future
    examples: list[Json] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)  # the files that hold any of it
    ids: set[str] = field(default_factory=set, repr=False)
    records: set[str] = field(default_factory=set, repr=False)
    frames: set[tuple[str, int]] = field(default_factory=set, repr=False)  # to read again, beside those that list an id

    def __bool__(self) -> bool:
        return bool(self.ids or self.records)


class _Texts:
    """The erased posts' texts, to know a copy that names no id."""

    def __init__(self) -> None:
        self.by_opening: dict[str, list[tuple[str, str]]] = {}

    def add(self, author: str | None, text: str) -> None:
        self.by_opening.setdefault(text[:_OPENING], []).append(((author or "").lower(), text))

    def hold(self, copy: str, author: str | None, *, is_cut: bool) -> bool:
        """Posts from a template share a long start, so all of the copy must match, and the author if both name one."""
        copy = _CUT_END.sub("", copy) if is_cut else copy
        return any(
            (text.startswith(copy) if is_cut else text == copy) and (not author or own in ("", author.lower()))
            for own, text in self.by_opening.get(copy[:_OPENING], ())
        )


def survey(raw: RawStore, db: Database, ids: Iterable[str], author: str | None, deleted: bool) -> Erasure:
    erasure, named = Erasure(), set(ids) - erased_in(raw).ids
    handle = (author or "").removeprefix("@").lower()
    wanted: list[Json] = [{"_id": {"$in": chunk}} for chunk in chunks(named)] + [{"deleted": True}] * deleted
    if handle:
        accounts = [key for key in db["all_posts"].distinct("author_id", {"_author": handle}) if key] + [author]
        if len(accounts) > 2:
            raise UsageError(
                f"Several accounts have used @{handle}. Give one's id as --author: {', '.join(accounts[:-1])}."
            )
        own = [{"_author": handle}, {"author_id": {"$in": accounts}}]
        retweeted = [{"retweet_of_author": {"$regex": f"^{re.escape(handle)}$", "$options": "i"}}]
        wanted.append({"$or": [*own, *retweeted, {"_retweet_of_author_id": {"$in": accounts}}]})
    texts = _Texts()
    for condition in wanted:
        for post in db["all_posts"].find(condition, {"author": 1, "text": 1, "kind": 1, "created_at": 1}):
            _add(erasure, post)
            if post["text"] and post["kind"] != "retweet":
                texts.add(post["author"], post["text"])
    erasure.not_held = sorted(named - erasure.ids)
    erasure.ids |= named
    if erasure or handle:
        _add_retweets(erasure, db, texts)
        sources = raw.sources()
        _add_set_aside(erasure, raw, db, sources, texts, handle)
        _add_sources(erasure, raw, db, sources)
    return erasure


def carry_out(raw: RawStore, loader: Loader, erasure: Erasure) -> None:
    """Once it is listed, whichever command loads next will finish the erasure. The list holds no name and no text."""
    entry = {"id": secrets.token_hex(8), "at": now(), "ids": sorted(erasure.ids), "records": sorted(erasure.records)}
    with loader.turn(alone=True):
        if erasure:
            journal.append(raw.folder / ERASURES, lambda _: [{**entry, "frames": sorted(erasure.frames)}], mends="id")
        loaded = loader.load_alone()
    # A collector seals its open segment when it sees a new erasure, and only then can that one be rewritten.
    deadline = time.monotonic() + _SEAL_SECONDS
    while not loaded.damage and (waiting := loader.holding_erased()):
        if time.monotonic() > deadline:
            raise ArchiveError(f"A collector still has raw/{waiting[0]} open. Stop it, then run `archive load`.")
        time.sleep(0.2)
        raw.recover()
        loaded = loader.load()
    if loaded.damage:
        raise ArchiveError("\n".join(["Damaged segments may still hold erased posts.", *loaded.damage.values()]))


def _add(erasure: Erasure, post: Json) -> None:
    if post["_id"] in erasure.ids:
        return
    erasure.ids.add(post["_id"])
    erasure.retweets += post["kind"] == "retweet"
    erasure.posts += post["kind"] != "retweet"
    if len(erasure.examples) < _SHOWN:
        erasure.examples.append(
            {"id": post["_id"], **{key: post[key] for key in ("created_at", "author", "kind", "text")}}
        )


def _add_retweets(erasure: Erasure, db: Database, texts: _Texts) -> None:
    """A retweet is nothing but a copy of its original. One from a takeout names no id, and is known by its text."""
    for chunk in chunks(list(erasure.ids)):
        for post in db["all_posts"].find({"retweet_of_id": {"$in": chunk, "$gt": ""}}, {"_state": 0}):
            _add(erasure, post)
    if texts.by_opening:
        for post in db["all_posts"].find({"kind": "retweet", "retweet_of_id": None}, {"_state": 0}):
            if texts.hold(post["text"] or "", post["retweet_of_author"], is_cut=post["text_cut"]):
                _add(erasure, post)


def _add_set_aside(
    erasure: Erasure, raw: RawStore, db: Database, sources: list[Source], texts: _Texts, handle: str
) -> None:
    """A record that could not be parsed goes whole if it shows an erased post's id, text or author."""
    by_reading, erased = {source.reading: source for source in sources}, Erased(set(erasure.ids))
    author = re.compile(rb'"(?:screen_name|username|handle)"\s*:\s*"%s"' % re.escape(handle.encode()), re.IGNORECASE)
    rejects = db["rejects"].find({}, {"excerpt": 0}).sort("_id")
    for (reading, frame), group in groupby(rejects, key=lambda reject: (reject["reading"], reject["frame"])):
        source = by_reading[reading]
        text, _, _ = frame_text(raw, part_of(raw, source, frame), erased_in(raw))
        for reject in group:
            unread = text[reject["start"] : reject["end"]]
            shows_text = any(texts.hold(text, None, is_cut=True) for text in _texts_in(unread) if len(text) >= _OPENING)
            if shows_text or erased.covers_unread(unread) or (handle and author.search(unread)):
                erasure.set_aside += 1
                erasure.records.add(record_hash(unread))
                erasure.frames.add((source.key, frame))


def _texts_in(unread: bytes) -> set[str]:
    found = set()
    for escaped in _TEXT.findall(unread):
        with suppress(ValueError):
            text = json.loads(f'"{escaped.decode(errors="ignore")}"', strict=False)
            found.add(_RETWEET_PREFIX.sub("", unescape(text)))
    return found


def _add_sources(erasure: Erasure, raw: RawStore, db: Database, sources: list[Source]) -> None:
    """The files that hold the posts and, for a takeout's long posts, the notes that hold their text."""
    keys, with_notes = {key for key, _ in erasure.frames}, set()
    for chunk in chunks(list(erasure.ids)):
        for listing in db["sightings"].find({"ids": {"$in": chunk}}, {"ids": 0}, batch_size=20):
            keys.add(listing["segment"])
            if "+" in listing["reading"]:
                notes = {entry[-1] for entry in orjson.loads(listing["entries"]) if entry[0] in erasure.ids} - {""}
                erasure.ids |= notes
                with_notes |= {listing["reading"]} if notes else set()
    for segment in {each for source in sources if source.reading in with_notes for each in source.context["notes"]}:
        key = Source("", segment).key
        keys.add(key)
        with raw.open(segment) as file:
            erasure.frames.update((key, frame.number) for frame in outline(file).frames)
    erasure.sources = sorted({source.name for source in sources if source.key in keys})
