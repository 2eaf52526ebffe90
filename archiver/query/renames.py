"""Following accounts through their renames, for `from:` and for `--authors`."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from archiver.query.engines import Engine
from archiver.query.filter.tree import Either, Node, OneOf


@dataclass
class Accounts:
    """What some handles and ids turn out to name."""

    handles_by_id: dict[str, set[str]]  # each account, with every handle that its posts show
    named_handles: set[str]  # those of the given handles that any post shows
    other_handles: set[str]  # that these accounts have had, and no other account

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(sorted(self.handles_by_id))

    @property
    def as_authors(self) -> Node:
        """The test for their posts. One that shows no account id is known by its handle."""
        by_handle = OneOf("_author", tuple(sorted(self.named_handles | self.other_handles)))
        return Either((OneOf("author_id", self.ids), by_handle)) if self.handles_by_id else by_handle


def follow(engine: Engine, names: Collection[str]) -> Accounts:
    """Each name is an account's id, or a handle in lower case."""

    def pairs(field: str, values: Iterable[str]) -> list[tuple[Any, ...]]:
        """Each id and handle that a post shows together. Either may be None."""
        wanted = tuple(values)
        return engine.distinct(["author_id", "_author"], OneOf(field, wanted)) if wanted else []

    by_handle = pairs("_author", names)
    could_be_ids = (name for name in names if not name.isidentifier())
    handles_by_id: dict[str, set[str]] = {}
    for account_id, handle in pairs("author_id", {*could_be_ids, *(key for key, _ in by_handle if key)}):
        handles_by_id.setdefault(account_id, set()).update([handle] if handle else [])
    named = {handle for _, handle in by_handle}
    others = set[str]().union(*handles_by_id.values()) - named
    shared = {handle for key, handle in pairs("_author", others) if key and key not in handles_by_id}
    return Accounts(handles_by_id, named, others - shared)
