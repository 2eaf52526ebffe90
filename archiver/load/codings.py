"""The collection `codings`, with every label that was given or taken away, and the labels that posts have from it."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from archiver.load.updates import set_fields
from archiver.mirror.changes import Changes
from archiver.mongo.database import Database, chunks, insert_new
from archiver.post import Json, Label, Notice

FIELDS = ("labels", "_codings")

_ACCOUNT = "@"  # No post's id starts so.
_OF_ACCOUNTS = {"about": {"$elemMatch": {"$gte": _ACCOUNT, "$lt": chr(ord(_ACCOUNT) + 1)}}}
_OF_A_POST = ("author_id", "_author", *FIELDS)


class Coding(NamedTuple):
    """One coder's value of one label. A label that is a name alone has the value ""."""

    name: str
    value: str
    coder: str

    @property
    def label(self) -> str:
        return f"{self.name}={self.value}" if self.value else self.name


def held_by(post: Json) -> list[Coding]:
    return [Coding(*text.split("\t")) for text in post["_codings"]]


def document(place: Json, notice: Notice, label: Label) -> Json:
    """The coding as it is stored. `place` has its `_id`, segment and frame.

    Its `about` is the post's id, or the names of the account. Posts look their codings up by that.
    """
    coding = place | {"name": label.name, "value": label.value, "coder": label.coder, "at": notice.at}
    coding["about"] = account_names(label.author_id, label.author) or [notice.post_id]
    if label.author_id or label.author:
        coding |= {"author_id": label.author_id, "author": label.author, "record": notice.post_id}
    return coding | {"removed": True} if label.removed else coding


def account_names(author_id: str | None, handle: str | None) -> list[str]:
    return [f"{_ACCOUNT}{mark}{name}" for mark, name in ((":", author_id), ("", handle)) if name]


def write(db: Database, codings: list[Json], written: Collection[str], changes: Changes) -> None:
    """Store these codings, and label their posts and the posts that were just written.

    Every loader stores before it looks, so of two that run at once, at least one sees both a post and its label.
    """
    insert_new(db["codings"], codings)
    ids = posts_about(db, codings)
    changes.touched(ids, FIELDS)  # changed or not, since an earlier loader may have died before logging them
    if written and db["codings"].find_one({}, ["_id"]):
        if db["codings"].find_one(_OF_ACCOUNTS, ["_id"]):
            ids.update(written)
        else:
            ids.update(each["about"][0] for each in db["codings"].find({"about": {"$in": [*written]}}, ["about"]))
    changes.touched(relabel(db, ids), FIELDS)


def posts_about(db: Database, codings: list[Json]) -> set[str]:
    """The ids of the posts that these codings may concern."""
    ids = {coding["about"][0] for coding in codings if "record" not in coding}
    for field, name in (("author_id", "author_id"), ("_author", "author")):
        for some in chunks({coding[name] for coding in codings if coding.get(name)}, 100_000):
            ids.update(post["_id"] for post in db["all_posts"].find({field: {"$in": some}}, ["_id"]))
    return ids


def relabel(db: Database, ids: Iterable[str], without: Collection[str] = ()) -> list[str]:
    """Bring these posts' labels up to date, as if the codings `without` were gone. Returns the posts that changed.

    Another loader may write between our reading and our writing, so what was changed is looked at once more.
    """
    changed = []
    for pending in chunks(sorted(ids)):
        while pending:
            posts = list(db["all_posts"].find({"_id": {"$in": pending}}, _OF_A_POST, batch_size=len(pending) + 1))
            wanted = fields_for(db, posts, without)
            pending = [post["_id"] for post in posts if post["_codings"] != wanted[post["_id"]]["_codings"]]
            set_fields(db, {post_id: wanted[post_id] for post_id in pending})
            changed += pending
    return changed


def fields_for(db: Database, posts: list[Json], without: Collection[str] = ()) -> dict[str, Json]:
    """The `labels` and `_codings` that each post should have, by its id."""
    names = {post["_id"]: [post["_id"], *account_names(post["author_id"], post["_author"])] for post in posts}
    found: dict[str, list[Json]] = {}
    has_accounts = db["codings"].find_one(_OF_ACCOUNTS, ["_id"])
    for some in chunks({name for each in names.values() for name in each} if has_accounts else names, 30_000):
        for coding in db["codings"].find({"about": {"$in": some}}, batch_size=len(some)):
            for name in () if coding["_id"] in without else coding["about"]:
                found.setdefault(name, []).append(coding)
    return {
        post["_id"]: _fields([each for name in names[post["_id"]] for each in found.get(name, ()) if _fits(each, post)])
        for post in posts
    }


def _fits(coding: Json, post: Json) -> bool:
    """A handle can pass to another account, so it counts only where an account's id is not known."""
    return not (coding.get("author_id") and post["author_id"]) or bool(coding["author_id"] == post["author_id"])


def _fields(codings: list[Json]) -> Json:
    """Each coder's latest value stands, whether it was given to the post or to its account."""
    in_order = sorted(codings, key=lambda coding: (coding["at"], "record" not in coding, coding["_id"]))
    latest = {(coding["name"], coding["coder"]): coding for coding in in_order}
    standing = sorted(
        Coding(name, coding["value"], coder) for (name, coder), coding in latest.items() if "removed" not in coding
    )
    return {"labels": sorted({each.label for each in standing}), "_codings": list(map("\t".join, standing))}
