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
    handles_without_id: set[str]  # those of both kinds that some post shows without an account id

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(sorted(self.handles_by_id))

    @property
    def as_authors(self) -> Node:
        """The test for their posts. One that shows no account id is known by its handle."""
        by_handle = OneOf("_author", tuple(sorted(self.named_handles | self.other_handles)))
        return Either((OneOf("author_id", self.ids), by_handle)) if self.handles_by_id else by_handle

    @property
    def as_held_authors(self) -> Node:
        """The same for the posts that are held now. It names a handle only if it must, which halves a long list."""
        by_id = OneOf("author_id", tuple(self.handles_by_id))
        return Either((by_id, OneOf("_author", tuple(self.handles_without_id)))) if self.handles_without_id else by_id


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
    by_other_handle = pairs("_author", others)
    shared = {handle for key, handle in by_other_handle if key and key not in handles_by_id}
    without_id = {handle for key, handle in (*by_handle, *by_other_handle) if not key}
    return Accounts(handles_by_id, named, others - shared, without_id - shared)
