"""`label import`: a table with a row for each post or account, and a column for each label."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from archiver.errors import UsageError, plural
from archiver.labels import columns, records, spelling
from archiver.labels.columns import Columns
from archiver.labels.records import Given
from archiver.labels.spelling import Spelling
from archiver.mongo.database import Database, chunks
from archiver.post import Label
from archiver.query import listed, lists
from archiver.query.engines.mongo import MongoEngine
from archiver.query.filter.tree import Either, OneOf
from archiver.query.lists import Entry
from archiver.stores import Stores

_MISSING = ("NA", "NaN", "nan", "#N/A")  # what R, pandas and a spreadsheet's lookup write in an empty cell
_ERRORS = ("#DIV/0!", "#REF!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!")
_SHOWN = 10


class Subject(NamedTuple):
    """What a row is about: a post, or an account."""

    post_id: str = ""
    author_id: str = ""
    handle: str = ""


# By subject, label and coder, each value that was given, with the first line that gave it.
Values = dict[tuple[Subject, str, str], dict[str, int]]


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
    imported, spelt = ImportedLabels(rows=len(entries)), Spelling(db)
    names = {index: spelt.name(table.header[index]) for index in chosen.labels}
    coded = [entry for entry in entries if any(entry.cell(index) for index in names)]
    imported.problems += [f"{name}, line {entry.line}: {entry.problem}" for entry in coded if entry.problem]
    keys = {entry.key for entry in coded if entry.key}
    subjects = _accounts(db, keys) if table.of_accounts else _posts(db, keys)
    values: Values = {}
    for entry in coded:
        place, found = f"{name}, line {entry.line}", subjects.get(entry.key, [])
        if len(found) > 1:
            ids = ", ".join(subject.author_id for subject in found)
            imported.problems.append(f"{place}: several accounts have used @{entry.key}: {ids}.")
        elif found:
            for label, value, its_coder in _values(name, entry, chosen, names, spelt, coder):
                if value in _ERRORS:
                    imported.problems.append(f"{place}: {label} is the spreadsheet's error {value}")
                else:
                    values.setdefault((found[0], label, its_coder), {}).setdefault(value, entry.line)
    given = list(_undisputed(name, values, imported.problems))
    imported.labels = records.store(stores.raw, "stdin" if name == "-" else Path(name).name, given)
    imported.posts = len({each.post_id for each in given} - {""})
    imported.accounts = len({(each.label.author_id, each.label.author) for each in given} - {("", "")})
    imported.columns = list(dict.fromkeys(names.values()))
    imported.not_held = list(dict.fromkeys(entry.key for entry in coded if entry.key and entry.key not in subjects))
    imported.notes = list(_notes(imported, chosen, coded, "account" if table.of_accounts else "post"))
    return imported


def _undisputed(name: str, values: Values, problems: list[str]) -> Iterator[Given]:
    """The labels to store. One to which a coder gave several values is added to `problems` instead."""
    for (subject, label, coder), lines in values.items():
        if len(lines) == 1:
            (value,) = lines
            yield Given(subject.post_id, Label(label, value, coder, author_id=subject.author_id, author=subject.handle))
        else:
            places = " and ".join(f"{value!r} in line {line}" for value, line in lines.items())
            problems.append(
                f"{name}: {label} is {places}, which are about the same {'post' if subject.post_id else 'account'}. "
                "Keep one value or, if several coders gave them, add a column `coder`."
            )


def _values(
    name: str, entry: Entry, chosen: Columns, names: dict[int, str], spelt: Spelling, coder: str | None
) -> list[tuple[str, str, str]]:
    """Each of a row's labels, with its value and its coder."""
    try:
        its_coder = spelling.coder(coder or (None if chosen.coder is None else entry.cell(chosen.coder)))
        typed = ((label, entry.cell(index)) for index, label in names.items())
        return [(label, spelt.value(label, text), its_coder) for label, text in typed if text and text not in _MISSING]
    except UsageError as error:
        raise UsageError(f"{name}, line {entry.line}: {error} Nothing was imported.") from None


def _posts(db: Database, keys: set[str]) -> dict[str, list[Subject]]:
    """The post that each key names, if it is held. The mirror is not asked, since each import of labels outdates it."""
    held = listed.held_posts(db, MongoEngine(db), tuple(keys))
    return {key: [Subject(post_id=post_id)] for key, post_id in held.items()}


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
            by_handle.setdefault(handle, []).append(Subject(author_id=author_id, handle=handle))
        if author_id in keys and author_id not in by_id:
            by_id[author_id] = [Subject(author_id=author_id, handle=handle)]
    return by_handle | by_id


def _notes(imported: ImportedLabels, chosen: Columns, coded: list[Entry], subject: str) -> Iterator[str]:
    if chosen.left_out:
        yield f"Columns that are not labels: {_some_of(chosen.left_out)}. To make one a label, give it another name."
    if chosen.empty:
        yield f"Columns that are empty, or hold formulas with no saved values: {_some_of(chosen.empty)}."
    if missing := sum(entry.cell(index) in _MISSING for entry in coded for index in chosen.labels):
        yield f"{plural(missing, 'cell')} with NA or NaN counted as empty. If that is a code, spell it another way."
    if imported.not_held:
        yield (
            f"The table names {plural(len(imported.not_held), subject)} that the archive does not hold, whose labels "
            f"were not stored: {_some_of(imported.not_held)}."
        )


def _some_of(names: list[str]) -> str:
    return ", ".join(names[:_SHOWN]) + (f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else "")
