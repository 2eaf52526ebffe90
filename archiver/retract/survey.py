"""Working out what an erasure would take."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from archiver.errors import ArchiveError, UsageError
from archiver.formats.erased import Erased, account_key, mark_of, wording
from archiver.load import codings, sightings
from archiver.load.erasures import erased_in
from archiver.mongo.database import Database, chunks
from archiver.post import EPOCH, MILLISECOND, Json
from archiver.query import lookup
from archiver.raw.sources import Catalog, segment_key
from archiver.retract.copies import Copy, Sought, find_copies
from archiver.retract.texts import Text, Texts
from archiver.stores import Stores
from archiver.workers import Workers

_SHOWN = 10
_SHOWN_FIELDS = ("created_at", "author", "kind", "text")
_FIELDS = (*_SHOWN_FIELDS, "retweet_of_id", "retweet_of_author", "text_cut")


@dataclass
class Erasure:
    """What an erasure takes. It is shown before the user agrees, and returned afterwards."""

    posts: int = 0
    retweets: int = 0
    set_aside: int = 0
    not_held: list[str] = field(default_factory=list)  # ids that were named, which are kept out in future
    examples: list[Json] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)  # the files that hold any of it
    ids: set[str] = field(default_factory=set, repr=False)
    texts: Texts = field(default_factory=Texts, repr=False)
    copies: list[Copy] = field(default_factory=list, repr=False)

    def __bool__(self) -> bool:
        return bool(self.ids or self.copies)


class _Account(NamedTuple):
    handle: str  # in lower case; "" if the account was named by its id
    ids: list[str]  # each that it may have


def survey(stores: Stores, workers: Workers, names: Iterable[str], author: str | None, deleted: bool) -> Erasure:
    db, catalog, already = stores.database(), stores.raw.catalog(), erased_in(stores.raw).ids
    erasure, account = Erasure(), _account(db, author) if author else _Account("", [])
    named = {_post_id(db, name, already) for name in names}
    wanted: list[Json] = [{"_id": {"$in": some}} for some in chunks(named)]
    if deleted:
        wanted.append({"deleted": True})
    if author:
        wanted.append(_by_or_retweeting(account))
    for condition in wanted:
        for post in db["all_posts"].find(condition, _FIELDS):
            _add(erasure, post, named)
    erasure.not_held = sorted(named - erasure.ids - already)
    erasure.ids |= named
    if erasure or author:
        _add_retweets(erasure, db)
        _add_joined_notes(erasure, db)
        _add_account_labels(erasure, db, account)
        profiles = set(map(account_key, _profile_ids(db, account)))
        sought = Sought(Erased(erasure.ids | profiles), erasure.texts, account.handle, _notes_of(catalog, account))
        erasure.copies = find_copies(stores, workers, sought, catalog.segments().values())
        if erasure.copies:
            erasure.ids |= profiles
    erasure.ids -= already
    erasure.set_aside = sum(copy.record is not None and not copy.is_profile for copy in erasure.copies)
    erasure.sources = sorted({source.shown_name for source in catalog.holding({copy.piece for copy in erasure.copies})})
    return erasure


def _post_id(db: Database, name: str, already: set[str]) -> str:
    """An id can be erased before its post arrives. A link must lead to a post, since it may have been mistyped."""
    if found := lookup.find(db, name):
        return str(found["_id"])
    post_id = lookup.id_in(name)
    if not name.startswith("http") and (post_id.isdigit() or post_id.startswith("at://did:")):
        return post_id
    for erased in already:
        if mark_of(erased) == mark_of(post_id):
            return erased
    raise ArchiveError(f"The archive has no post at {name}, so nothing was erased. Find it with `archive search`.")


def _account(db: Database, author: str) -> _Account:
    """A handle can be all digits, and so be another account's id. Bare digits are an id if some account has it."""
    name = lookup.handle_in(author)
    is_bare = name == author.strip()
    if name.isdigit() and is_bare and db["all_posts"].find_one({"author_id": name}, ["_id"]):
        return _Account("", [name])
    handle = name.lower()
    ids = [key for key in db["all_posts"].distinct("author_id", {"_author": handle}) if key]
    if len(ids) > 1:
        raise UsageError(f"Several accounts have used @{handle}. Give one's id as --author: {', '.join(ids)}.")
    may_be_id = is_bare or not name.isdigit()  # Bluesky's and Mastodon's ids are not numbers
    as_typed = re.sub(r"/?(?:[?#].*)?$", "", author.strip())  # on Mastodon, an account's id is its profile's address
    return _Account(handle, [*ids, as_typed, handle] if may_be_id else ids)


def _by_or_retweeting(account: _Account) -> Json:
    conditions: list[Json] = [{"author_id": {"$in": account.ids}}, {"_retweet_of_author_id": {"$in": account.ids}}]
    if account.handle:
        in_any_case = {"$regex": f"^{re.escape(account.handle)}$", "$options": "i"}
        conditions += [{"_author": account.handle}, {"retweet_of_author": in_any_case}]
    return {"$or": conditions}


def _profile_ids(db: Database, account: _Account) -> set[str]:
    """The id of the account whose profile goes, if that is certain. With no post here, others' mentions give it."""
    ids, handle = set(db["all_posts"].distinct("author_id", {"author_id": {"$in": account.ids}})), account.handle
    if handle and not ids:
        for post in db["all_posts"].find({"mentions": handle}, ["mentions", "_mention_ids"]):
            ids.add(post["_mention_ids"][post["mentions"].index(handle)])
        ids.discard("")
    return ids if len(ids) == 1 else set()


def _add(erasure: Erasure, post: Json, originals: set[str]) -> None:
    """`originals` are posts that are erased themselves, and not only through a retweet."""
    post_id, is_retweet = post["_id"], post["kind"] == "retweet"
    if post_id in erasure.ids:
        return
    erasure.ids.add(post_id)
    erasure.retweets += is_retweet
    erasure.posts += not is_retweet
    if len(erasure.examples) < _SHOWN:
        erasure.examples.append({"id": post_id, **{key: post[key] for key in _SHOWN_FIELDS}})
    # A retweet's text is its original's, which goes only if it is erased too.
    if not is_retweet or post["retweet_of_id"] in originals:
        created_at = post["created_at"] and (post["created_at"] - EPOCH) // MILLISECOND
        key, author = (post["retweet_of_id"], post["retweet_of_author"]) if is_retweet else (post_id, post["author"])
        if not is_retweet or key not in erasure.texts.by_id:
            erasure.texts.add(Text(key, (author or "").lower(), created_at, wording(post["text"] or "")))


def _add_retweets(erasure: Erasure, db: Database) -> None:
    """A retweet is nothing but a copy of its original. One from a takeout names no id, and is known by its text."""
    originals = set(erasure.ids)
    for some in chunks(originals):
        for post in db["all_posts"].find({"retweet_of_id": {"$in": some, "$gt": ""}}, _FIELDS):
            _add(erasure, post, originals)
    if erasure.texts.by_id:
        for post in db["all_posts"].find({"kind": "retweet", "retweet_of_id": None}, _FIELDS):
            if erasure.texts.is_retweeted_as(post["text"] or "", post["retweet_of_author"], is_cut=post["text_cut"]):
                _add(erasure, post, originals)


def _add_joined_notes(erasure: Erasure, db: Database) -> None:
    """A takeout keeps the whole text of a long post in a note, which goes with the post."""
    for listing in sightings.listings(db, list(erasure.ids), reading={"$regex": r"\+"}):  # a reading with context
        erasure.ids |= {entry.note_id for entry in listing.entries if entry.note_id and entry.post_id in erasure.ids}


def _add_account_labels(erasure: Erasure, db: Database, account: _Account) -> None:
    """The records that label the account name it, so they go with it."""
    names = [name for key in account.ids for name in codings.account_names(key, None)]
    names += codings.account_names(None, account.handle)
    erasure.ids |= {coding["record"] for coding in db["codings"].find({"about": {"$in": names}})}


def _notes_of(catalog: Catalog, account: _Account) -> set[str]:
    """The segments that hold the long texts of this account's takeouts."""
    found = set()
    for source in catalog.sources:
        owner = source.context.get("owner", {})
        if owner.get("id") in account.ids or (account.handle and owner.get("handle", "").lower() == account.handle):
            found.update(source.context.get("notes", ()))
    return found


def entry_for(erasure: Erasure) -> Json:
    """The erasure's line in raw/erasures.jsonl. It holds no name and no text."""
    copies = erasure.copies
    return {
        "ids": sorted(erasure.ids | {copy.note_id for copy in copies if copy.note_id}),
        "records": sorted({copy.record for copy in copies if copy.record}),
        "strings": sorted({string for copy in copies for string in copy.strings}),
        "neighbours": sorted({post_id for copy in copies for post_id in copy.neighbours}),
        "frames": sorted({(segment_key(copy.reading.segment), copy.frame) for copy in copies}),
    }
