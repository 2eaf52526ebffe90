"""The layouts in loaders/tables/, and matching one to a row's columns."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache

from msgspec import Struct, json

from archiver.shipped import shipped

GENERAL = "table"

Columns = dict[str, list[str]]  # for each field, the columns that may hold it, best first

_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


class Layout(Struct, forbid_unknown_fields=True):
    """How one tool writes posts. A field that it does not list is looked for under the general layout's names."""

    description: str
    columns: Columns
    recognised_by: list[list[str]] = []  # a row must have all the columns of one of these lists
    unless: list[str] = []  # and none of these
    embedded: dict[str, Columns] = {}  # the columns of the post under `retweet_of` or `quote_of`
    nested: list[str] = []  # columns that may hold whole posts
    platform: str = "x"
    separator: str = ""  # between a list's items, if not spaces, commas or semicolons
    escaped: bool = True  # the text still has X's three HTML escapes
    replace: dict[str, str] = {}  # undoes what else the tool did to the text
    unescaped_quotes: bool = False  # the tool wrote its CSV without doubling the quotes in a text
    hashed_accounts: bool = False
    author_is_retweeted: bool = False  # on a retweet, the author's columns describe the original's author
    quotes_by_link: bool = False  # only a link to the other post shows a quote
    has_owner: bool = False  # the author is named in another file of the same download
    is_ours: bool = False  # the values are a post's own fields, and need no interpreting
    ambiguous: Columns = {}  # in the general layout: for a column, the fields that it could be
    never: list[str] = []  # in the general layout: columns that show a record to be no post, such as a message's sender


class Choices(Struct, frozen=True):
    """What the user said about a source's columns, with `--map` and `--make-ids`."""

    mapped: tuple[tuple[str, str], ...] = ()  # field and column; no column means that the field is not to be read
    make_ids: bool = False


class Match(Struct):
    """A layout as it applies to certain columns, under their real names."""

    name: str
    layout: Layout
    columns: Columns
    embedded: dict[str, Columns]
    nested: list[str]
    ambiguous: Columns
    mapped: frozenset[str]  # the fields whose column the user named
    naming_author: list[str]  # the columns that may tell who wrote it, whatever the user mapped


@cache
def layouts() -> dict[str, Layout]:
    files = sorted((shipped("loaders") / "tables").glob("*.json"))
    return {file.stem: json.decode(file.read_bytes(), type=Layout) for file in files}


@lru_cache(maxsize=1 << 12)
def plain(column: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return _NOT_ALPHANUMERIC.sub("", column).lower()


@cache
def usual_names(field: str | None = None) -> frozenset[str]:
    """The plain names under which any layout has this field, or any field."""
    listed = (item for layout in layouts().values() for item in layout.columns.items())
    return frozenset(plain(name) for each, names in listed if field in (None, each) for name in names)


def named(wanted: str, columns: Iterable[str]) -> list[str]:
    """The column that a user means: the one of exactly that name, or else those that are spelt like it."""
    alike = [column for column in columns if plain(column) == plain(wanted)] if wanted else []
    return [column for column in alike if _words(column) == _words(wanted)] or alike


@lru_cache(maxsize=1 << 10)
def text_columns(columns: tuple[str, ...], choices: Choices) -> list[str]:
    if wanted := named(dict(choices.mapped).get("text", ""), columns):
        return wanted
    return [column for column in columns if plain(column) in usual_names("text")]


@lru_cache(maxsize=1 << 10)
def match(columns: tuple[str, ...], choices: Choices) -> Match | None:
    """None if rows with these columns are not posts."""
    present: Columns = {}
    for column in columns:
        present.setdefault(plain(column), []).append(column)

    def found(names: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(column for name in names for column in present.get(plain(name), ())))

    general, name = layouts()[GENERAL], _recognised(set(present))
    if name == GENERAL and found(general.never):
        return None
    layout = layouts()[name]
    ambiguous = {column: general.ambiguous[_words(column)] for column in columns if _words(column) in general.ambiguous}
    mapped = {field: named(column, columns) for field, column in choices.mapped if not column or named(column, columns)}
    own = {} if name == GENERAL else {field: found(names) for field, names in layout.columns.items()}
    fields: Columns = {}
    taken: set[str] = set()
    usual = {
        field: [each for each in found(names) if each not in ambiguous] for field, names in general.columns.items()
    }
    for claims in (mapped, own, usual):
        fields = {field: [each for each in names if each not in taken] for field, names in claims.items()} | fields
        taken = {column for names in fields.values() for column in names}
    if not fields["text"]:
        return None
    embedded = {
        link: {field: found(names) for field, names in other.items() if found(names)}
        for link, other in layout.embedded.items()
        if found(other["id"]) and found(other["text"])
    }
    authors = {*usual["author_id"], *usual["author"], *(each for each in ambiguous if "author" in ambiguous[each])}
    return Match(
        name=name,
        layout=layout,
        columns={field: names for field, names in fields.items() if names},
        embedded=embedded,
        nested=found(layout.nested),
        ambiguous={column: could_be for column, could_be in ambiguous.items() if column not in taken},
        mapped=frozenset(mapped),
        naming_author=sorted(authors, key=plain),
    )


def _recognised(present: set[str]) -> str:
    """The name of the layout that the most columns point to."""
    fitting = [
        (len(required), name)
        for name, layout in layouts().items()
        for required in layout.recognised_by
        if present.issuperset(map(plain, required)) and present.isdisjoint(map(plain, layout.unless))
    ]
    return max(fitting, default=(0, GENERAL))[1]


def _words(column: str) -> str:
    """Keeps `user_name`, which is often a display name, apart from `username`."""
    return _NOT_ALPHANUMERIC.sub("_", column).strip("_").lower()
