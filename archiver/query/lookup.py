"""One post: its fields, where its copies lie in raw/, and its counts over time."""

import re
from collections.abc import Iterator
from datetime import UTC

from archiver.errors import ArchiveError, DamageError
from archiver.formats.dialects.x_text import status_link
from archiver.formats.erased import Erased
from archiver.formats.redaction import record_without
from archiver.load.batch import part_of, read_part
from archiver.load.erasures import erased_in
from archiver.load.sightings import Entry, Listing, listings
from archiver.mongo.database import Database
from archiver.post import COLUMNS, COUNTS, UNKNOWN, Json, moment
from archiver.raw.store import RawStore

_BLUESKY_POST = re.compile(r"(?:https://bsky\.app/profile|at:/)/([^/]+)/(?:app\.bsky\.feed\.)?post/(\w+)")
_PROFILE = re.compile(r"https?://(?:(?:\w+\.)?(?:twitter|x)\.com|bsky\.app/profile)/@?([^/?#]+)/?(?:\?.*)?")


def id_in(name: str | int) -> str:
    """The post's id as far as a link shows it. A Bluesky link may have a handle where the id has the account's."""
    text = str(name).strip().encode(errors="replace").decode()
    if post_id := status_link(text)[1] or status_link(f"https://{text}")[1]:
        return post_id
    if bluesky := _BLUESKY_POST.match(text):
        return f"at://{bluesky[1]}/app.bsky.feed.post/{bluesky[2]}"
    return re.sub(r"/?(?:[?#].*)?$", "", text) if text.startswith("http") else text


def handle_in(name: str) -> str:
    """An account as users give it: a handle with or without its @, an id, or a link to its profile."""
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
    return posts.find_one({"url": {"$in": [post_id, f"{post_id}/"]}}) if post_id.startswith("http") else None


def post(db: Database, id_or_link: str | int) -> Json:
    """Any post that was seen, deleted and embedded ones too."""
    if not (found := find(db, id_or_link)):
        raise ArchiveError(f"The archive has no post {id_in(id_or_link)}. Find one with `archive search WORDS`.")
    row: Json = {name: found.get(name) for name in COLUMNS} | {"id": found["_id"]}
    times = [name for name, kind in COLUMNS.items() if kind == "timestamp" and row[name]]
    return row | {name: row[name].replace(tzinfo=UTC) for name in times}


def _sightings(db: Database, post_id: str) -> Iterator[tuple[Listing, Entry]]:
    return ((each, entry) for each in listings(db, [post_id]) for entry in each.entries if entry.post_id == post_id)


def record(raw: RawStore, db: Database, post_id: str, *, without_deleted: bool = False) -> bytes:
    """The exact bytes of the record that holds the post's best copy, or that record without its deleted posts."""
    if not (found := list(_sightings(db, post_id))):
        raise ArchiveError("That post's load did not finish. Run `archive load`.")
    listing, best = max(found, key=lambda each: (each[1].rank, each[1].seen_at or 0, each[0].reading))
    reading = raw.catalog().readings[listing.reading]
    try:
        decoded, layout, _ = read_part(raw, part_of(raw, reading, listing.frame), erased_in(raw))
    except DamageError as error:
        raise DamageError(f"The record is in raw/{reading.segment}, but {error}. Run `archive verify`.") from None
    beside = {"_id": {"$in": [entry.post_id for entry in listing.entries if entry.start == best.start]}}
    if without_deleted and (deleted := set(db["all_posts"].distinct("_id", {**beside, "deleted": True}))):
        return record_without(decoded.text[best.start : best.end], layout, Erased(deleted))
    return decoded.stored(best.start, best.end)


def history(db: Database, post_id: str) -> list[Json]:
    """Each distinct observation of the counts, oldest first; those of unknown time come last."""
    seen = {(each.seen_at, tuple(each.counts), each.rank != "") for _, each in _sightings(db, post_id) if each.counts}
    return [
        {
            "seen_at": None if at is None else moment(at).replace(tzinfo=UTC),
            **{name: None if count == UNKNOWN else count for name, count in zip(COUNTS, counts, strict=True)},
            "embedded": not collected,
        }
        for at, counts, collected in sorted(seen, key=lambda each: (each[0] is None, each[0] or 0, *each[1:]))
    ]
