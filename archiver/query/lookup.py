"""One post: its fields, its other versions, where its copies lie in raw/, and its counts over time."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from archiver.errors import ArchiveError, DamageError
from archiver.formats.containers import frames
from archiver.formats.containers.decoding import Decoded
from archiver.formats.dialects.values import as_id, dig
from archiver.formats.dialects.x_text import status_link
from archiver.formats.erased import Erased
from archiver.formats.redaction import record_without
from archiver.load.batch import part_of, parts_of, read_part
from archiver.load.erasures import erased_in
from archiver.load.sightings import Entry, Listing, listings
from archiver.mongo.database import Database, chunks
from archiver.post import COLUMNS, COUNTS, UNKNOWN, Json, moment
from archiver.raw.sources import Piece, Reading, Source
from archiver.raw.store import RawStore

_BLUESKY_POST = re.compile(r"(?:https://bsky\.app/profile|at:/)/([^/]+)/(?:app\.bsky\.feed\.)?post/(\w+)")
_PROFILE = re.compile(r"https?://(?:(?:\w+\.)?(?:twitter|x)\.com|bsky\.app/profile)/@?([^/?#]+)/?(?:\?.*)?")
_SHORT_LINK = re.compile(r"https?://t\.co/[A-Za-z0-9]+")
# The keys under which a source gives a short link and its target: two in X's own JSON, and two in snscrape's.
_LINK_KEYS = (("url", "expanded_url"), ("url", "expanded"), ("tcourl", "url"), ("tcooutlinks", "outlinks"))
_AT_ONCE = 500  # posts whose quoted posts and versions are looked up together


def id_in(name: str | int) -> str:
    """The id that an id or a link gives. For a Bluesky link it may have a handle in place of the account's id."""
    text = str(name).strip().encode(errors="replace").decode()
    if post_id := status_link(text)[1] or status_link(f"https://{text}")[1]:
        return post_id
    if bluesky := _BLUESKY_POST.match(text):
        return f"at://{bluesky[1]}/app.bsky.feed.post/{bluesky[2]}"
    return re.sub(r"/?(?:[?#].*)?$", "", text) if text.startswith("http") else text


def handle_in(name: str) -> str:
    """The handle or id in what a user typed: a handle with or without its @, an id, or a link to a profile."""
    profile = _PROFILE.fullmatch(name.strip())
    return profile[1] if profile else name.strip().removeprefix("@")


def find(db: Database, name: str | int) -> Json | None:
    """The document of the post that an id or a link names."""
    post_id, posts = id_in(name), db["all_posts"]
    if found := posts.find_one({"_id": {"$in": [post_id, str(name).encode(errors="replace").decode()]}}):
        return found
    if bluesky := _BLUESKY_POST.match(post_id):
        accounts = posts.distinct("author_id", {"_author": bluesky[1].lower()})
        return posts.find_one({"_id": {"$in": [f"at://{did}/app.bsky.feed.post/{bluesky[2]}" for did in accounts]}})
    # Only Mastodon's ids are addresses. They sort after the others, so the index of ids spares a scan of those.
    on_mastodon = {"_id": {"$gte": "http"}, "url": {"$in": [post_id, f"{post_id}/"]}}
    return posts.find_one(on_mastodon) if post_id.startswith("http") else None


def post(db: Database, id_or_link: str | int) -> Json:
    """The post's fields, even if it is deleted or was seen only inside another post."""
    if not (found := find(db, id_or_link)):
        raise not_held(db, id_in(id_or_link))
    return _row(found)


def not_held(db: Database, post_id: str) -> ArchiveError:
    """The error for a post that the archive lacks. It names a later version, if one is held."""
    edits = _edits(db, [post_id]).get(post_id)
    step = f"It has a later version, {edits[-1]}." if edits else "Find one with `archive search WORDS`."
    return ArchiveError(f"The archive has no post {post_id}. {step}")


def versions(db: Database, post: Json) -> list[str]:
    """The ids of the versions of this post that the archive holds, oldest first. Its own is among them."""
    first = _first_version(post)
    return [*db["all_posts"].distinct("_id", {"_id": first}), *_edits(db, [first]).get(first, [])]


def in_context(db: Database, posts: Iterable[Json], *, include_deleted: bool = False) -> Iterator[Json]:
    """Each post with what a reader needs beside it.

    `quoted` is the post that it quotes, if that is held, and `later_version` is the id of its last edit.
    `expanded_text` is its text with t.co links replaced by their targets, or None if there is none to replace.
    """
    for some in chunks(posts, _AT_ONCE):
        wanted: Json = {"_id": {"$in": [post["quote_of_id"] for post in some if post["quote_of_id"]]}}
        found = list(map(_row, db["all_posts"].find(wanted if include_deleted else {**wanted, "deleted": False})))
        quoted = {post["id"]: post for post in _with_expanded_text(db, found)}
        edits = _edits(db, list(map(_first_version, some)))
        for post in _with_expanded_text(db, some):
            last = edits.get(_first_version(post), [post["id"]])[-1]
            later = None if last == post["id"] else last
            yield {**post, "quoted": quoted.get(post["quote_of_id"]), "later_version": later}


def expanded_text(post: Json, raw_json: Json | None = None) -> str:
    """The text with each t.co link replaced by its target, where that is certain.

    X lists a post's links in the order of its text, so their numbers often settle it. But the link for a post's
    pictures may stand anywhere among the others, and then only the raw JSON says which link is which.
    """
    targets = _targets_by_order(post)
    if targets is None:
        targets = dict(_links_within(raw_json))
    return _SHORT_LINK.sub(lambda link: targets.get(link[0], link[0]), post["text"] or "")


def _targets_by_order(post: Json) -> dict[str, str] | None:
    """None if the order does not settle which link has which target."""
    short, urls = list(dict.fromkeys(_SHORT_LINK.findall(post["text"] or ""))), post["urls"] or []
    if not short or (len(short) == 1 and post["media"] and not urls):  # its only link, if any, is for its pictures
        return {}
    is_settled = len(short) == len(urls) and not post["text_cut"] and not post["media"]
    return dict(zip(short, urls, strict=True)) if is_settled else None


def _links_within(value: Any) -> Iterator[tuple[str, str]]:
    """Each short link, with its target, at any depth. A short link has the same target in every post."""
    if isinstance(value, list):
        for item in value:
            yield from _links_within(item)
    elif isinstance(value, dict):
        for short_key, target_key in (keys for keys in _LINK_KEYS if keys[0] in value):
            short, targets = _as_list(value[short_key]), _as_list(value.get(target_key))
            if len(short) == len(targets) and all(isinstance(link, str) and link for link in short + targets):
                yield from zip(short, targets, strict=True)
        yield from _links_within([item for item in value.values() if isinstance(item, list | dict)])


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _with_expanded_text(db: Database, posts: list[Json]) -> Iterator[Json]:
    holders = {post["id"]: _holder_of(db, post) for post in posts if _targets_by_order(post) is None}
    raw_json = {each["_id"]: each for each in db["tweets"].find({"_id": {"$in": list(holders.values())}})}
    for post in posts:
        text = expanded_text(post, raw_json.get(holders.get(post["id"])))
        yield {**post, "expanded_text": text if text != (post["text"] or "") else None}


def _holder_of(db: Database, post: Json) -> str:
    """The id of a collected post whose raw JSON holds this one: itself, or one that retweets, quotes or answers it."""
    if not post["collected"]:
        for field in ("retweet_of_id", "quote_of_id", "reply_to_id"):
            if holder := db["all_posts"].find_one({field: post["id"], "collected": True}, ["_id"]):
                return str(holder["_id"])
    return str(post["id"])


def record(raw: RawStore, db: Database, post_id: str, *, without_deleted: bool = False) -> bytes:
    """The exact bytes of the record that holds the post's best copy, or that record without its deleted posts."""
    if not (found := list(_sightings(db, post_id))):
        raise ArchiveError("That post's load did not finish. Run `archive load`.")
    listing, best = max(found, key=lambda each: (each[1].rank, each[1].seen_at or 0, each[0].reading))
    decoded, layout = _frame(raw, raw.catalog().readings[listing.reading], listing.frame)
    beside = {"_id": {"$in": [entry.post_id for entry in listing.entries if entry.start == best.start]}}
    if without_deleted and (deleted := set(db["all_posts"].distinct("_id", {**beside, "deleted": True}))):
        return record_without(decoded.text[best.start : best.end], layout, Erased(deleted))
    return decoded.stored(best.start, best.end)


def copies(raw: RawStore, db: Database, post_id: str) -> Iterator[Json]:
    """Where each copy of the post came from: a row for each record that holds one, in each source with that record.

    Collected copies come first. Lines are counted as the rows are asked for, since a post that was much retweeted has
    copies all over raw/.
    """
    catalog = raw.catalog()
    readings = catalog.readings
    holders: dict[str, list[tuple[Source, Piece]]] = {}
    for source in catalog.versions():
        for piece in source.pieces:
            holders.setdefault(piece.key, []).append((source, piece))
    # A record can hold a post twice, and be read in two ways. The last entry stands for it, so a collected one does.
    by_rank = sorted(_sightings(db, post_id), key=lambda each: each[1].rank)
    records = {(listing.segment, listing.frame, entry.start): (listing, entry) for listing, entry in by_rank}
    in_order = [records[place] for place in sorted(records, key=lambda place: (not records[place][1].rank, place))]
    for (reading, segment, frame), group in groupby(in_order, lambda each: _frame_of(each[0])):
        decoded, layout = _frame(raw, readings[reading], frame)
        for _, entry in group:
            key, line = _place_in_piece(decoded.text, layout, segment, entry.start)
            for source, piece in holders.get(key, ()):
                yield {
                    "source": source.shown_name,
                    "sha256": source.pieces[-1].sha256,
                    "line": piece.line + line - 1,
                    "embedded": not entry.rank,
                    "captured_at": _time(entry.seen_at),
                    "imported_at": datetime.fromisoformat(source.added_at),
                    "segment": f"raw/{piece.segment}",
                }


def note(raw: RawStore, db: Database, post_id: str) -> Json | None:
    """For a long post of a takeout, the record in note-tweet.js that gave its text: its file, SHA-256 and `record`."""
    catalog = raw.catalog()
    for listing, entry in _sightings(db, post_id):
        segments = catalog.readings[listing.reading].context.get("notes", ()) if entry.note_id else ()
        for reading in (each for each in catalog.readings.values() if each.segment in segments):
            for part in parts_of(raw, reading):
                decoded, layout = _frame(raw, reading, part.frame.number)
                for each in frames.records(decoded.text, layout):
                    if as_id(dig(dig(each.value, "noteTweet") or each.value, "noteTweetId")) == entry.note_id:
                        source = next(held for held in catalog.versions() if reading.segment in held.segments)
                        stored = decoded.stored(each.start, each.end)
                        return {"source": source.shown_name, "sha256": source.pieces[-1].sha256, "record": stored}
    return None


def history(db: Database, post_id: str) -> list[Json]:
    """Each distinct observation of the counts, oldest first; those of unknown time come last.

    A retweet has none: the counts that it shows are its original's, and are in the history of that post.
    """
    if db["all_posts"].find_one({"_id": post_id, "kind": "retweet"}):
        return []
    seen = {(each.seen_at, tuple(each.counts), each.rank != "") for _, each in _sightings(db, post_id) if each.counts}
    return [
        {
            "seen_at": _time(at),
            **{name: None if count == UNKNOWN else count for name, count in zip(COUNTS, counts, strict=True)},
            "embedded": not collected,
        }
        for at, counts, collected in sorted(seen, key=lambda each: (each[0] is None, each[0] or 0, *each[1:]))
    ]


def _row(document: Json) -> Json:
    row: Json = {name: document.get(name) for name in COLUMNS} | {"id": document["_id"]}
    times = [name for name, kind in COLUMNS.items() if kind == "timestamp" and row[name]]
    return row | {name: row[name].replace(tzinfo=UTC) for name in times}


def _time(milliseconds: int | None) -> datetime | None:
    return None if milliseconds is None else moment(milliseconds).replace(tzinfo=UTC)


def _first_version(post: Json) -> str:
    return str(post["edit_of_id"] or post["id"])


def _edits(db: Database, first_versions: list[str]) -> dict[str, list[str]]:
    """The ids of the edits of each of these posts, oldest first. An X id grows with time."""
    found = db["all_posts"].find({"edit_of_id": {"$in": first_versions, "$gt": ""}}, {"edit_of_id": 1})
    edits: dict[str, list[str]] = {}
    for edit in sorted(found, key=lambda edit: (len(edit["_id"]), edit["_id"])):
        edits.setdefault(edit["edit_of_id"], []).append(edit["_id"])
    return edits


def _sightings(db: Database, post_id: str) -> Iterator[tuple[Listing, Entry]]:
    """A listing keeps only the records that hold the post, since a post can be in thousands of listings."""
    for listing in listings(db, [post_id]):
        entries = [entry for entry in listing.entries if entry.post_id == post_id]
        starts = {entry.start for entry in entries}
        listing.entries = [entry for entry in listing.entries if entry.start in starts]
        yield from ((listing, entry) for entry in entries)


def _frame_of(listing: Listing) -> tuple[str, str, int]:
    return listing.reading, listing.segment, listing.frame


def _frame(raw: RawStore, reading: Reading, number: int) -> tuple[Decoded, Json]:
    """A frame's text and its layout."""
    try:
        decoded, layout, _ = read_part(raw, part_of(raw, reading, number), erased_in(raw))
    except DamageError as error:
        raise DamageError(f"The record is in raw/{reading.segment}, but {error}. Run `archive verify`.") from None
    return decoded, layout


def _place_in_piece(text: bytes, layout: Json, segment: str, position: int) -> tuple[str, int]:
    """The key of the piece that a position in a frame belongs to, and its line within that piece."""
    if "members" not in layout:
        return segment, layout.get("line", 1) + frames.count_lines(text[:position])
    key, start = next((key, start) for key, start, end in frames.members(layout) if position < end)
    return key, 1 + frames.count_lines(text[start:position])
