"""`label import`: a table with a row for each post or account, and a column for each label."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from archiver.errors import UsageError, plural
from archiver.labels import columns, records, spelling
from archiver.labels.columns import Columns
from archiver.labels.records import Given
from archiver.labels.spelling import Spelling
from archiver.mongo.database import Database, chunks
from archiver.post import Label
from archiver.query import lists, lookup
from archiver.query.engines.mongo import MongoEngine
from archiver.query.filter.tree import Either, OneOf
from archiver.query.lists import Entry
from archiver.stores import Stores

_MISSING = ("NA", "NaN", "nan", "#N/A")  # what R, pandas and a spreadsheet's lookup write in an empty cell
_ERRORS = ("#DIV/0!", "#REF!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!")
_SHOWN = 10

Subject = tuple[str, str, str]  # a post's id; or an account's id and handle


@dataclass
class ImportedLabels:
    rows: int = 0
    labels: int = 0  # the values that were stored
    posts: int = 0
    accounts: int = 0
    columns: list[str] = field(default_factory=list)
    not_held: list[str] = field(default_factory=list)  # the posts or accounts that rows name and the archive lacks
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # each row or value that was left out, and why


def import_table(stores: Stores, name: str, coder: str | None) -> ImportedLabels:
    db, table = stores.database(), lists.read_table(name)
    entries = list(table.entries)
    chosen = columns.choose(name, table, entries)
    if coder and chosen.coder is not None and any(entry.cell(chosen.coder) for entry in entries):
        raise UsageError(f"{name} names its coders in the column {table.header[chosen.coder]}. Leave out --coder.")
    done, spelt = ImportedLabels(rows=len(entries)), Spelling(db)
    names = {index: spelt.name(table.header[index]) for index in chosen.labels}
    coded = [entry for entry in entries if any(entry.cell(index) for index in names)]
    done.problems += [f"{name}, line {entry.line}: {entry.problem}" for entry in coded if entry.problem]
    keys = {entry.key for entry in coded if entry.key}
    subjects = _accounts(db, keys) if table.of_accounts else _posts(db, keys)
    values: dict[tuple[Subject, str, str], dict[str, int]] = {}  # the line of each, by subject, label and coder
    for entry in coded:
        if len(found := subjects.get(entry.key, ())) > 1:
            ids = ", ".join(account for _, account, _ in found)
            done.problems.append(f"{name}, line {entry.line}: several accounts have used @{entry.key}: {ids}.")
        elif found:
            for label, value, by in _values(name, entry, chosen, names, spelt, coder):
                if value in _ERRORS:
                    done.problems.append(f"{name}, line {entry.line}: {label} is the spreadsheet's error {value}")
                else:
                    values.setdefault((found[0], label, by), {}).setdefault(value, entry.line)
    given = []
    for ((post_id, author_id, handle), label, by), lines in values.items():
        if len(lines) > 1:
            places = " and ".join(f"{value!r} in line {line}" for value, line in lines.items())
            done.problems.append(f"{name}: {label} is {places}. If several coders gave them, add a column `coder`.")
        else:
            given.append(Given(post_id, Label(label, next(iter(lines)), by, author_id=author_id, author=handle)))
    done.labels = records.store(stores.raw, "stdin" if name == "-" else Path(name).name, given)
    done.posts = len({each.post_id for each in given} - {""})
    done.accounts = len({(each.label.author_id, each.label.author) for each in given} - {("", "")})
    done.columns = list(dict.fromkeys(names.values()))
    done.not_held = list(dict.fromkeys(entry.key for entry in coded if entry.key and entry.key not in subjects))
    done.notes = list(_notes(done, chosen, coded, "account" if table.of_accounts else "post"))
    return done


def _values(
    name: str, entry: Entry, chosen: Columns, names: dict[int, str], spelt: Spelling, coder: str | None
) -> list[tuple[str, str, str]]:
    """Each of a row's labels, with its value and its coder."""
    try:
        by = spelling.coder(coder or (None if chosen.coder is None else entry.cell(chosen.coder)))
        typed = ((label, entry.cell(index)) for index, label in names.items())
        return [(label, spelt.value(label, text), by) for label, text in typed if text and text not in _MISSING]
    except UsageError as error:
        raise UsageError(f"{name}, line {entry.line}: {error} Nothing was imported.") from None


def _posts(db: Database, keys: set[str]) -> dict[str, list[Subject]]:
    """The post that each key names, if it is held."""
    ids: dict[str, str] = {}
    for some in chunks(sorted(keys)):
        ids |= {post["_id"]: post["_id"] for post in db["all_posts"].find({"_id": {"$in": some}}, ["_id"])}
    for link in keys - ids.keys():
        if not link.isdigit() and (post := lookup.find(db, link)):
            ids[link] = post["_id"]
    return {key: [(post_id, "", "")] for key, post_id in ids.items()}


def _accounts(db: Database, keys: set[str]) -> dict[str, list[Subject]]:
    """The accounts that each key may name. A handle is kept with its id, so that the label outlasts a new handle."""
    pairs: set[tuple[str, str]] = set()
    for some in chunks(keys, 100_000):
        named = Either((OneOf("_author", tuple(some)), OneOf("author_id", tuple(some))))
        found = MongoEngine(db).distinct(["author_id", "_author"], named)
        pairs.update((author_id or "", handle or "") for author_id, handle in found)
    by_handle: dict[str, list[Subject]] = {}
    by_id: dict[str, list[Subject]] = {}
    for author_id, handle in sorted(pairs, reverse=True):  # so a post that shows no id comes after those that do
        if handle in keys and (author_id or handle not in by_handle):
            by_handle.setdefault(handle, []).append(("", author_id, handle))
        if author_id in keys and author_id not in by_id:
            by_id[author_id] = [("", author_id, handle)]
    return by_handle | by_id


def _notes(done: ImportedLabels, chosen: Columns, coded: list[Entry], subject: str) -> Iterator[str]:
    if chosen.left_out:
        yield f"Columns that are not labels: {_some_of(chosen.left_out)}. To make one a label, give it another name."
    if chosen.empty:
        yield f"Columns that are empty, or hold formulas with no saved values: {_some_of(chosen.empty)}."
    if missing := sum(entry.cell(index) in _MISSING for entry in coded for index in chosen.labels):
        yield f"{plural(missing, 'cell')} with NA or NaN counted as empty. If that is a code, spell it another way."
    if done.not_held:
        yield (
            f"The table names {plural(len(done.not_held), subject)} that the archive does not hold, whose labels were "
            f"not stored: {_some_of(done.not_held)}."
        )


def _some_of(names: list[str]) -> str:
    return ", ".join(names[:_SHOWN]) + (f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else "")
