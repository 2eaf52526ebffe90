"""`--ids` and `--authors` as terms of a filter. A term names only what is held, and a remark counts the rest."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

from archiver.errors import UsageError
from archiver.mongo.database import Database, chunks
from archiver.query import lists, lookup, renames
from archiver.query.engines import FEW, Engine
from archiver.query.engines.mongo import MongoEngine
from archiver.query.filter import Listing
from archiver.query.filter.tree import Compare, Node, OneOf, all_of
from archiver.stores import Stores

_SHORT = 1000  # entries, which MongoDB's indexes find sooner than DuckDB starts
_EXAMPLES = 3
_LINKS_AT_ONCE = 50_000
_ON_MASTODON = Compare("_id", ">=", "http")  # Its ids sort after the others, so MongoDB need not read those posts.


def posts(stores: Stores, given: Listing) -> tuple[Node, str]:
    """The term, and a remark that says how many entries matched nothing."""
    entries = _entries(given, "ids", lists.read_ids, lists.ids_among)
    found = held_posts(stores.database(), _engine(stores, entries), entries)
    unmatched = [entry for entry in entries if entry not in found]
    return OneOf("_id", tuple(found.values())), _remark(given, "ids", entries, unmatched, "post")


def held_posts(db: Database, engine: Engine, entries: tuple[str, ...]) -> dict[str, str]:
    """For each id or link whose post is held, that post's id."""
    absent = engine.absent(OneOf("_id", entries))
    found = {entry: entry for entry in entries if entry not in absent}
    # A link to Mastodon is not the post's id, and one to Bluesky can have a handle where the id has the account's.
    for links in chunks((entry for entry in absent if entry.startswith("http")), _LINKS_AT_ONCE):
        linked = all_of(_ON_MASTODON, OneOf("url", (*links, *(f"{link}/" for link in links))))
        found |= {url.removesuffix("/"): post_id for url, post_id in engine.distinct(["url", "_id"], linked)}
    for entry in absent:
        has_handle = entry.startswith("at://") and not entry.startswith("at://did:")
        if has_handle and (post := lookup.find(db, entry)):
            found[entry] = post["_id"]
    return found


def authors(stores: Stores, given: Listing) -> tuple[Node, str]:
    entries = _entries(given, "authors", lists.read_accounts, lists.accounts_among)
    found = renames.follow(_engine(stores, entries), entries)
    unmatched = [entry for entry in entries if entry not in found.handles_by_id and entry not in found.named_handles]
    return found.as_held_authors, _remark(given, "authors", entries, unmatched, "author")


def _entries(
    given: Listing,
    option: str,
    read: Callable[[str], Iterator[str]],
    among: Callable[[Iterable[object]], Iterator[str]],
) -> tuple[str, ...]:
    """Each entry once, in the list's order."""
    if not isinstance(given, str | os.PathLike):
        return tuple(dict.fromkeys(among(given)))
    name = os.fspath(given)
    if name != "-" and not Path(name).expanduser().exists():
        raise UsageError(
            f"There is no file {name}. --{option} takes a file with one entry a line or, from Python, a list too."
        )
    is_pipe = name == "-" or Path(name).is_fifo()
    return _from_pipe(name, read) if is_pipe else tuple(dict.fromkeys(read(name)))


@cache
def _from_pipe(name: str, read: Callable[[str], Iterator[str]]) -> tuple[str, ...]:
    """A pipe can be read only once, and a report asks many queries."""
    return tuple(dict.fromkeys(read(name)))


def _engine(stores: Stores, entries: tuple[str, ...]) -> Engine:
    db = stores.database()
    if len(entries) < _SHORT or max(len(entries), db["all_posts"].estimated_document_count()) < FEW:
        return MongoEngine(db)
    from archiver.query.engines.duckdb import DuckDBEngine

    return DuckDBEngine(stores)


def _remark(given: Listing, option: str, entries: tuple[str, ...], unmatched: list[str], what: str) -> str:
    name = os.fspath(given) if isinstance(given, str | os.PathLike) and given != "-" else f"the list of {option}"
    said = f"Entries in {name} that match no {what} in the archive: {len(unmatched):,} of {len(entries):,}"
    return f"{said}, such as {', '.join(unmatched[:_EXAMPLES])}." if unmatched else f"{said}."
