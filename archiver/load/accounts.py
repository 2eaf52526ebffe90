"""What is known of a Bluesky account holds for all its posts: that it was deleted, and its handle.

An account's URI is `at://DID`, with which its posts' ids start. Each handle that it was seen with is in `notices`, and
a post that came with no handle borrows the latest.
"""

from collections.abc import Collection, Iterable, Iterator

from pymongo import UpdateOne

from archiver.load import codings
from archiver.load.state import document, unpack
from archiver.mirror.changes import Changes, log_forgotten
from archiver.mongo.database import Database, chunks
from archiver.post import Json

HANDLE = "handle"  # the kind of notice

_SCHEME = "at://"
_ALTERNATIVES = 200  # in one `$or`


def account_of(post_id: str) -> str:
    """The account's URI, or "" for a post of another platform."""
    return _SCHEME + post_id.split("/")[2] if post_id.startswith(_SCHEME) else ""


def deletion_keys(post_id: str, retweet_of_id: str | None) -> list[str]:
    """The keys in `deletions` of which any one deletes this post."""
    own = [post_id, retweet_of_id] if retweet_of_id else [post_id]
    return [*own, *map(account_of, own)] if post_id.startswith(_SCHEME) else own


def deleted_by(keys: list[str]) -> Iterator[Json]:
    """Conditions that between them find the posts that these keys delete, and their retweets."""
    closed = [key for key in keys if key == account_of(key)]
    for field in ("_id", "retweet_of_id"):
        yield {field: {"$in": keys, "$gt": ""}}
        for some in chunks(closed, _ALTERNATIVES):
            yield {"$or": [{field: {"$gt": f"{account}/", "$lt": f"{account}/~"}} for account in some]}


def write(db: Database, notices: list[Json], repeated: list[int], written: Iterable[str], changes: Changes) -> None:
    """Lend handles, now that these notices and posts are stored. `repeated` has the positions of the old notices.

    Every loader stores before it looks, so of two that run at once, at least one sees both a post and its handle.
    """
    accounts = {*map(account_of, written), *(each["post_id"] for each in notices if each["kind"] == HANDLE)} - {""}
    if not accounts or not db["notices"].find_one({"kind": HANDLE}, ["_id"]):
        return
    changed = _lend(db, _latest_handles(db, accounts))
    # The loader that stored those may have been killed before it said which posts it had changed.
    changed |= _posts_of(db, {notices[each]["post_id"] for each in repeated if notices[each]["kind"] == HANDLE})
    changes.touched(changed)
    _relabel(db, changed)


def forget_handles(db: Database, notices: Json) -> None:
    """Delete the matching notices of handles. Their posts are mended first, so that a crash loses track of none."""
    for some in chunks({each["post_id"] for each in db["notices"].find({**notices, "kind": HANDLE}, ["post_id"])}):
        _lend(db, dict.fromkeys(some) | _latest_handles(db, some, notices), notices)
        _relabel(db, posts := _posts_of(db, some))
        log_forgotten(db, posts)
        db["notices"].delete_many({**notices, "kind": HANDLE, "post_id": {"$in": some}})


def borrowed(db: Database, posts: list[Json]) -> dict[str, Json]:
    """The fields that these posts should have beyond what their states give, by id."""
    lacking = {post["_id"]: account_of(post["_id"]) for post in posts if not post["author"]}
    handles = _latest_handles(db, set(lacking.values()) - {""})
    return {post_id: _fields(handles[account]) for post_id, account in lacking.items() if account in handles}


def _latest_handles(db: Database, accounts: Collection[str], without: Json | None = None) -> dict[str, str | None]:
    latest: dict[str, str | None] = {}
    for some in chunks(accounts):
        stages: list[Json] = [
            {"$match": {"kind": HANDLE, "post_id": {"$in": some}, **({"$nor": [without]} if without else {})}},
            {"$group": {"_id": "$post_id", "last": {"$max": {"at": "$created_at", "handle": "$detail"}}}},
        ]
        latest |= {each["_id"]: each["last"]["handle"] for each in db["notices"].aggregate(stages)}
    return latest


def _lend(db: Database, handles: dict[str, str | None], without: Json | None = None) -> set[str]:
    """Give each account's handle to its posts that came with none, and return the posts that changed.

    Another loader may meanwhile have seen a later handle, so this repeats until the handles stay the same.
    """
    changed: set[str] = set()
    while handles:
        updates = {
            post["_id"]: UpdateOne(post, {"$set": _fields(handles[account_of(post["_id"])])})
            for post in _with_other_handles(db, handles)
            if not document(post["_id"], unpack(post["_state"]))["author"]
        }
        for some in chunks(updates.values()):
            db["all_posts"].bulk_write(some, ordered=False)
        changed.update(updates)
        now = _latest_handles(db, set(map(account_of, updates)), without)
        handles = {account: handle for account, handle in now.items() if handle != handles[account]}
    return changed


def _with_other_handles(db: Database, handles: dict[str, str | None]) -> Iterator[Json]:
    """The ids and states of these accounts' posts that show another handle or none. An index says which there are."""
    db.index("all_posts", "account")
    for accounts in chunks(handles):
        wanted = {_did(account): _fields(handles[account])["_author"] for account in accounts}
        stages: list[Json] = [
            {"$match": {"author_id": {"$in": list(wanted)}}},
            {"$group": {"_id": {"author_id": "$author_id", "_author": "$_author"}}},
        ]
        shown = (each["_id"] for each in db["all_posts"].aggregate(stages))
        for some in chunks((pair for pair in shown if pair["_author"] != wanted[pair["author_id"]]), _ALTERNATIVES):
            posts = db["all_posts"].find({"$or": some}, ["_state"])
            yield from (post for post in posts if account_of(post["_id"]) in handles)


def _posts_of(db: Database, accounts: Iterable[str]) -> set[str]:
    found = (db["all_posts"].find({"author_id": {"$in": some}}, ["_id"]) for some in chunks(map(_did, accounts)))
    return {post["_id"] for posts in found for post in posts}


def _relabel(db: Database, ids: set[str]) -> None:
    """A label on an account can name it by its handle."""
    if ids and db["codings"].find_one({}, ["_id"]):
        codings.relabel(db, ids)


def _fields(handle: str | None) -> Json:
    return {"author": handle, "_author": handle and handle.lower()}


def _did(account: str) -> str:
    return account.removeprefix(_SCHEME)
