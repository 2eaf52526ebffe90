"""From a record to what it holds: sightings, notices, or the reason why it is set aside."""

from collections.abc import Container, Iterable, Iterator
from itertools import islice
from operator import attrgetter
from typing import Any

from msgspec import Struct, field

from archiver.formats.containers import converted, frames, json_text
from archiver.formats.containers.record import Record
from archiver.formats.dialects import dialects
from archiver.formats.dialects.values import Context, Item, Unreadable, as_object
from archiver.formats.tables import layouts, nested, row_ids, rows
from archiver.formats.tables.ids import MADE_PREFIX
from archiver.formats.tables.layouts import Choices
from archiver.formats.tables.neighbours import Neighbours
from archiver.post import Json, Sighting

UNKNOWN_SHAPE = "no post or notice in any known dialect"
NOT_AN_OBJECT = "a JSON value that is not an object"
VAGUE_REASONS = (UNKNOWN_SHAPE, NOT_AN_OBJECT, json_text.NOT_JSON)

# Under these keys stand posts that another post refers to. Without that post they are not taken as collected.
_EMBEDDING = frozenset({
    "retweeted_status", "quoted_status", "retweeted_status_result", "quoted_status_result", "retweetedTweet",
    "quotedTweet", "twitter_quoted_status", "reblog", "includes", "referenced_tweets", "referenced_posts", "embed",
})  # fmt: skip
_EMBEDDING_OR_NOTICE = _EMBEDDING | {"status", "pinned_tweet", "most_recent_tweet", "delete", "limit", "errors"}
_TEXT_FIELDS = (
    "author", "author_name", "url", "client", "reply_to_author", "quote_of_author", "retweet_of_author", "place",
    "country",
)  # fmt: skip
_texts_of = attrgetter(*_TEXT_FIELDS)
_LONGEST_ID = 512
_DEEPEST = 200
_RUN_BYTES, _RUN_RECORDS = 1 << 17, 128
_POSTLESS = ("notices", "not_posts")
_DIALECTS_OF_ROWS = ("twint",)  # which read a table's row as it is


class _Place(Struct):
    """Where in a record a value stands, as far as that matters to reading it as a flat record."""

    choices: Choices = Choices()
    neighbours: Neighbours = field(default_factory=Neighbours)
    is_row: bool = False  # of a table, so that all its values are text
    is_item: bool = True  # A whole record or an item of a list can be a post; a member of an object seldom is.
    in_post: bool = False  # Inside a flat record, an object with a text and no id is not a lost post.


def read(text: bytes, layout: Json, context: Context) -> Iterator[tuple[Record, list[Item]]]:
    """Each record of a frame, with at least one item that accounts for it."""
    for run in _runs(text, layout, context):
        yield from run


def read_in_runs(text: bytes, layout: Json, context: Context) -> Iterator[list[tuple[Record, list[Item]]]]:
    """Like `read`, but in runs of some dozens of records, which is faster to load.

    Each run is emptied before the next is parsed, so that the next reuses memory that is in the processor's cache.
    """
    for run in _runs(text, layout, context):
        yield run
        run[-1][0].value = None  # the container holds on to its last record
        run.clear()


def choices_in(layout: Json) -> Choices:
    """The `--map` and `--make-ids` that apply to a frame."""
    given = layout.get("choices", {})
    return Choices(tuple(given.get("map", {}).items()), given.get("make_ids", False))


def is_of_a_row(s: Sighting) -> bool:
    """Whether it is the post of a table's row, and not one that a dialect read or that is embedded in a row."""
    return s.text_rank == 0 and s.dialect in layouts.layouts() and type(s.json) is dict


def _runs(text: bytes, layout: Json, context: Context) -> Iterator[list[tuple[Record, list[Item]]]]:
    records, place = frames.records(text, layout), _Place(choices_in(layout), is_row="table" in layout)

    def read_run() -> list[tuple[Record, list[Item]]]:
        run = list(islice(records, _RUN_RECORDS)) if place.is_row or "converted" in layout else _next_run(records)
        if "alone" not in layout:
            place.neighbours = Neighbours((record.value for record in run), place.neighbours)
        found = [(record, read_record(record, context, place)) for record in run]
        if place.is_row or layout.get("converted") in converted.TABLES:
            nested.mark_as_poorer(item for _, items in found for item in items)
        if not place.neighbours.were_asked:
            place.neighbours = Neighbours()
        return found

    return iter(read_run, [])


def _next_run(records: Iterator[Record]) -> list[Record]:
    run = []
    for record in islice(records, _RUN_RECORDS):
        run.append(record)
        if record.end - run[0].start >= _RUN_BYTES:
            break
    return run


def read_record(record: Record, context: Context, place: _Place | None = None) -> list[Item]:
    """What one record holds. It gives at least one item."""
    if record.problem:
        return [Unreadable(record.problem)]
    found: list[Item] = []
    record.value = _search(record.value, context, found, 0, place or _Place())
    if len(found) == 1 and type(found[0]) is not Unreadable:
        return found
    reasons = [item.reason for item in found if type(item) is Unreadable]
    if len(reasons) == len(found):
        otherwise = UNKNOWN_SHAPE if type(record.value) is dict else NOT_AN_OBJECT
        return [Unreadable(min(reasons, key=_is_about_other_things, default=otherwise))]
    # A user or a list beside the posts is only a part of their wrapper. A post that could not be read is reported.
    has_dialect = any(type(item) is Sighting and not is_of_a_row(item) for item in found)
    return [
        item
        for item in found
        if type(item) is not Unreadable
        or not (_is_about_other_things(item.reason) or (has_dialect and item.reason == row_ids.NO_ID))
    ]


def _is_about_other_things(reason: str) -> bool:
    return reason.endswith("not posts")


def _search(node: Any, context: Context, found: list[Item], depth: int, place: _Place) -> Any:
    """Go down through objects, arrays and JSON in strings until a dialect accepts something. This reads any wrapper.

    An object that no dialect accepts, but that has a text, is a flat record, and is read by its layout.
    Returns the node with such strings replaced by their values, so that erasure can reach into them.
    """
    if type(node) is dict:
        is_row = place.is_row or "public_metrics.like_count" in node or "author.username" in node  # flattened v2
        name = _read_by_dialect(node, context, found, _DIALECTS_OF_ROWS if is_row else None)
        if name and name not in _POSTLESS:
            return node
        if name != "notices" and (flat := _read_flat(node, context, found, depth, place)) is not None:
            return flat
        closed = _EMBEDDING_OR_NOTICE if name else _EMBEDDING  # a script may put its posts beside a user or an error
        _search_under(node, [key for key in node if key not in closed], context, found, depth, place)
    elif type(node) is list:
        _search_under(node, range(len(node)), context, found, depth, place)
    elif type(node) is str and node.lstrip()[:1] in ("{", "[", '"') and '"' in node and depth < _DEEPEST:
        before = len(found)
        try:
            value = _search(json_text.values(node.encode()), context, found, depth + 1, place)
        except ValueError:
            return node
        return value if len(found) > before else node
    return node


def _search_under(
    node: Any, keys: Iterable[Any], context: Context, found: list[Item], depth: int, place: _Place
) -> None:
    children = [
        (key, child)
        for key in keys
        if type(child := node[key]) is dict
        or type(child) is list
        or (type(child) is str and len(child) > 20 and '"' in child)
    ]
    if children and depth < _DEEPEST:
        is_item = type(node) is list or str(children[0][0]).isdigit()
        inner = _Place(place.choices, Neighbours(child for _, child in children), False, is_item, place.in_post)
        for key, child in children:
            node[key] = _search(child, context, found, depth + 1, inner)


def _read_by_dialect(node: Json, context: Context, found: list[Item], only: Container[str] | None = None) -> str | None:
    """Returns the name of the dialect that accepted it, if one did."""
    for name, _, accepts, read_dialect in dialects():
        try:
            if (only is None or name in only) and accepts(node):
                found += _checked(read_dialect(node, context))
                return name
        except (TypeError, ValueError, LookupError, AttributeError) as error:
            found.append(_unexpected(error))
            return "unreadable"
    return None


def _unexpected(error: Exception) -> Unreadable:
    return Unreadable(f"a post whose fields have unexpected types ({type(error).__name__})")


def _read_flat(node: Json, context: Context, found: list[Item], depth: int, place: _Place) -> Json | None:
    """Read a flat record. Returns it, or the object that was rebuilt from it; or None if it is no flat record."""
    own_cells = as_object(node.get("_source")) or node  # Elasticsearch keeps them there
    columns = tuple(node)
    texts = layouts.text_columns(columns if own_cells is node else tuple(own_cells), place.choices)
    if not any(type(own_cells[column]) is str for column in texts):
        return None
    match = layouts.match(columns, place.choices)
    if (not match or (match.name == layouts.GENERAL and not match.mapped)) and nested.is_nested(node):
        whole, items = nested.rebuilt(row_ids.without_rounded_ids(node, place.neighbours)), list[Item]()
        if _read_by_dialect(whole, context, items) and any(type(item) is Sighting for item in items):
            nested.mark_as_poorer(items)
            found += items
            return whole
    flat = nested.flattened(node)
    if not (match := match if flat is node else layouts.match(tuple(flat), place.choices)):
        return None
    is_general = match.name == layouts.GENERAL
    choices = place.choices if place.is_item and not place.in_post else Choices(place.choices.mapped)
    try:
        own = _checked(rows.read(node, flat, match, choices, place.neighbours, context))
    except (TypeError, ValueError, LookupError, OverflowError) as error:
        own = [_unexpected(error)]
    inside: list[Item] = []
    holders = [key for key in node if key not in match.columns["text"]] if is_general else match.nested
    _search_under(node, holders, context, inside, depth, _Place(in_post=True))
    found += _with_posts_inside(own, [item for item in inside if type(item) is Sighting], place, depth)
    return node


def _with_posts_inside(own: list[Item], inside: list[Sighting], place: _Place, depth: int) -> list[Item]:
    """A flat record may wrap the whole post that it was made from, or hold the posts that it quotes or answers."""
    first = own[0]
    if type(first) is not Sighting or first.id.startswith(MADE_PREFIX):
        is_only_a_part = place.in_post or (not place.is_item and depth > 1)
        return [*inside] if inside or is_only_a_part else own
    if any(s.id == first.id for s in inside):
        own = []
    for s in inside:
        s.collected = s.id == first.id
    return [*own, *inside]


def _checked(items: list[Item]) -> list[Item]:
    """For speed, dialects copy text fields unchecked. Any value there that is not text is made unknown here."""
    for item in items:
        if type(item) is Sighting:
            if not 0 < len(item.id) <= _LONGEST_ID:
                raise ValueError("no usable id")
            try:
                "".join(_texts_of(item))
            except TypeError:
                for name in _TEXT_FIELDS:
                    if type(getattr(item, name)) is not str:
                        setattr(item, name, "")
    return items or [Unreadable(UNKNOWN_SHAPE)]
