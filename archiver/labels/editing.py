"""`label add` and `label remove`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

from archiver.errors import plural, unknown
from archiver.labels import records, spelling
from archiver.labels.records import Given
from archiver.labels.spelling import Spelling
from archiver.load import codings
from archiver.mongo.database import Database, chunks
from archiver.post import Json, Label
from archiver.stores import Stores


@dataclass
class Labelled:
    label: str
    posts: int = 0  # that got the label, or lost it
    notes: list[str] = field(default_factory=list)


def add(stores: Stores, typed: str, coder: str | None, ids: Iterable[str]) -> Labelled:
    label = Label(*Spelling(stores.database()).label(typed), spelling.coder(coder))
    count = records.store(stores.raw, label.name, (Given(post_id, label) for post_id in ids))
    return Labelled(codings.Coding(label.name, label.value, label.coder).label, count)


def remove(stores: Stores, typed: str, coder: str | None, ids: Iterable[str]) -> Labelled:
    """Take away one coder's value of a label: any value or, if one is named, only that."""
    db = stores.database()
    (name, value), coder = Spelling(db).label(typed), spelling.coder(coder)
    if name not in (names := db["codings"].distinct("name")):
        raise unknown("label", name, names)
    losing: list[str] = []
    accounts: set[str] = set()  # the names of those posts' accounts
    others: set[str] = set()
    for post in _labelled(db, ids):
        coders = {each.coder for each in codings.held_by(post) if each.name == name and value in ("", each.value)}
        others |= coders - {coder}
        if coder in coders:
            losing.append(post["_id"])
            accounts.update(codings.account_names(post["author_id"], post["_author"]))
    removal = Label(name, coder=coder, removed=True)
    given = (Given(post_id, removal) for post_id in losing)
    records.store(stores.raw, name, chain(given, _from_accounts(db, accounts, losing, removal, value)))
    labelled = Labelled(codings.Coding(name, value, coder).label, len(losing))
    if others:
        shown = ", ".join(each or "one with no name" for each in sorted(others))
        labelled.notes.append(
            f"What {plural(len(others), 'other coder')} gave was left: {shown}. Name a coder with --coder."
        )
    return labelled


def of_posts(db: Database, ids: Iterable[str]) -> list[Json]:
    """Each coder's standing values for these posts."""
    return [
        {"id": post["_id"], "label": each.name, "value": each.value or None, "coder": each.coder or None}
        for post in _labelled(db, ids)
        for each in codings.held_by(post)
    ]


def _labelled(db: Database, ids: Iterable[str]) -> Iterator[Json]:
    for some in chunks(ids):
        yield from db["all_posts"].find(
            {"_id": {"$in": some}, "_codings": {"$ne": []}}, ["author_id", "_author", "_codings"]
        )


def _from_accounts(db: Database, names: set[str], losing: list[str], removal: Label, value: str) -> Iterator[Given]:
    """The removals of the label from each of these accounts that has no collected post left with it.

    Otherwise the account's next post would get the label again.
    """
    latest: dict[tuple[str, str], Json] = {}
    for some in chunks(names):
        found = db["codings"].find({"about": {"$in": some}, "name": removal.name, "coder": removal.coder})
        latest |= {(coding["author_id"], coding["author"]): coding for coding in found.sort("at")}
    standing = [coding for coding in latest.values() if "removed" not in coding and value in ("", coding["value"])]
    keeping: set[tuple[str, str]] = set()
    for some in chunks(codings.posts_about(db, standing).difference(losing)):
        live = db["all_posts"].distinct("_id", {"_id": {"$in": some}, "collected": True, "deleted": False})
        for post in _labelled(db, live):
            held = (each for each in codings.held_by(post) if (each.name, each.coder) == (removal.name, removal.coder))
            keeping.update(
                (name, each.value)
                for each in held
                for name in codings.account_names(post["author_id"], post["_author"])
            )
    for coding in standing:
        if not any((name, coding["value"]) in keeping for name in coding["about"]):
            yield Given("", Label(removal.name, "", removal.coder, True, coding["author_id"], coding["author"]))
