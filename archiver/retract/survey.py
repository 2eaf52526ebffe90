"""Working out what an erasure would take."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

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
    """What would go."""

    posts: int = 0
    retweets: int = 0
    set_aside: int = 0
    not_held: list[str] = field(default_factory=list)  # named, and to be kept out in future
    examples: list[Json] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)  # the files that hold any of it
    ids: set[str] = field(default_factory=set, repr=False)
    texts: Texts = field(default_factory=Texts, repr=False)
    copies: list[Copy] = field(default_factory=list, repr=False)

    def __bool__(self) -> bool:
        return bool(self.ids or self.copies)


def survey(stores: Stores, workers: Workers, names: Iterable[str], author: str | None, deleted: bool) -> Erasure:
    db, catalog, already = stores.database(), stores.raw.catalog(), erased_in(stores.raw).ids
    erasure, handle = Erasure(), lookup.handle_in(author or "").lower()
    named = {_post_id(db, name, already) for name in names}
    wanted: list[Json] = [{"_id": {"$in": some}} for some in chunks(named)]
    if deleted:
        wanted.append({"deleted": True})
    accounts = _accounts(db, handle, author) if author else []
    if accounts:
        own = [{"_author": handle}, {"author_id": {"$in": accounts}}]
        retweeted = [{"retweet_of_author": {"$regex": f"^{re.escape(handle)}$", "$options": "i"}}]
        wanted.append({"$or": [*own, *retweeted, {"_retweet_of_author_id": {"$in": accounts}}]})
    for condition in wanted:
        for post in db["all_posts"].find(condition, _FIELDS):
            _add(erasure, post, named)
    erasure.not_held = sorted(named - erasure.ids - already)
    erasure.ids |= named
    if erasure or handle:
        _add_retweets(erasure, db)
        _add_joined_notes(erasure, db)
        _add_account_labels(erasure, db, accounts)
        profiles = set(map(account_key, _account_ids(db, handle, accounts)))
        sought = Sought(Erased(erasure.ids | profiles), erasure.texts, handle, _notes_of(catalog, {handle, *accounts}))
        readings = list(catalog.segments().values())
        erasure.copies = find_copies(stores.raw, db, sought, readings, workers, stores.progress)
        if erasure.copies:
            erasure.ids |= profiles
    erasure.ids -= already
    erasure.set_aside = sum(copy.record is not None for copy in erasure.copies)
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


def _accounts(db: Database, handle: str, author: str) -> list[str]:
    """The ids that the account may have."""
    accounts = [key for key in db["all_posts"].distinct("author_id", {"_author": handle}) if key]
    if len(accounts) > 1:
        raise UsageError(f"Several accounts have used @{handle}. Give one's id as --author: {', '.join(accounts)}.")
    return [*accounts, author, handle]


def _account_ids(db: Database, handle: str, accounts: list[str]) -> set[str]:
    """Whose profile goes. An account with no post here is known by the id that others' mentions give it."""
    ids = set(db["all_posts"].distinct("author_id", {"author_id": {"$in": accounts}})) if accounts else set()
    if handle and not ids:
        for post in db["all_posts"].find({"mentions": handle}, ["mentions", "_mention_ids"]):
            ids.add(post["_mention_ids"][post["mentions"].index(handle)])
        ids.discard("")
    return ids if len(ids) == 1 else set()


def _add(erasure: Erasure, post: Json, named: set[str]) -> None:
    post_id, is_retweet = post["_id"], post["kind"] == "retweet"
    if post_id in erasure.ids:
        return
    erasure.ids.add(post_id)
    erasure.retweets += is_retweet
    erasure.posts += not is_retweet
    if len(erasure.examples) < _SHOWN:
        erasure.examples.append({"id": post_id, **{key: post[key] for key in _SHOWN_FIELDS}})
    # A retweet's text is its original's, which goes only if it is erased too.
    if not is_retweet or post["retweet_of_id"] in named:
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
    """The notes that gave a takeout's long posts their text."""
    for listing in sightings.listings(db, list(erasure.ids), reading={"$regex": r"\+"}):  # a reading with context
        erasure.ids |= {entry.note_id for entry in listing.entries if entry.note_id and entry.post_id in erasure.ids}


def _add_account_labels(erasure: Erasure, db: Database, accounts: list[str]) -> None:
    """The records that label the account name it, so they go with it."""
    names = [name for account in accounts for name in codings.account_names(account, account)]
    erasure.ids |= {coding["record"] for coding in db["codings"].find({"about": {"$in": names}})}


def _notes_of(catalog: Catalog, account: set[str]) -> set[str]:
    """The segments that hold the long texts of this account's takeouts."""
    found = set()
    for source in catalog.sources:
        owner = source.context.get("owner", {})
        if (account - {""}) & {owner.get("id"), owner.get("handle", "").lower()}:
            found.update(source.context.get("notes", ()))
    return found


def entry_for(erasure: Erasure) -> Json:
    """What raw/ lists of an erasure. It holds no name and no text."""
    copies = erasure.copies
    return {
        "ids": sorted(erasure.ids | {copy.note_id for copy in copies if copy.note_id}),
        "records": sorted({copy.record for copy in copies if copy.record}),
        "strings": sorted({string for copy in copies for string in copy.strings}),
        "neighbours": sorted({post_id for copy in copies for post_id in copy.neighbours}),
        "frames": sorted({(segment_key(copy.reading.segment), copy.frame) for copy in copies}),
    }
