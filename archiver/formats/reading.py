"""From a record to what it holds: sightings, notices, or the reason why it is set aside."""

from collections.abc import Iterator
from itertools import islice
from operator import attrgetter
from typing import Any

from archiver.formats.containers import frames, json_text
from archiver.formats.containers.record import Record
from archiver.formats.dialects import dialects
from archiver.formats.dialects.values import Context, Item, Unreadable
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


def read(text: bytes, layout: Json, context: Context) -> Iterator[tuple[Record, list[Item]]]:
    """Each record of a frame, with at least one item that accounts for it."""
    for record in frames.records(text, layout):
        yield record, read_record(record, context)


def read_in_runs(text: bytes, layout: Json, context: Context) -> Iterator[list[tuple[Record, list[Item]]]]:
    """The same, some dozens of records at a time: a step repeated for a while stays in the processor's cache.

    A run is emptied before more is parsed, so that the next one gets the same memory, still in that cache.
    """
    records = frames.records(text, layout)
    while run := [(record, read_record(record, context)) for record in _next_run(records)]:
        yield run
        run[-1][0].value = None  # the container holds on to its last record
        run.clear()


def _next_run(records: Iterator[Record]) -> list[Record]:
    run = []
    for record in islice(records, _RUN_RECORDS):
        run.append(record)
        if record.end - run[0].start >= _RUN_BYTES:
            break
    return run


def read_record(record: Record, context: Context) -> list[Item]:
    if record.problem:
        return [Unreadable(record.problem)]
    found: list[Item] = []
    record.value = _search(record.value, context, found, 0)
    if len(found) == 1 and type(found[0]) is not Unreadable:
        return found
    readable = [item for item in found if type(item) is not Unreadable]
    if not readable:
        return [
            Unreadable(
                _explain(record.value, next((item.reason for item in found if type(item) is Unreadable), UNKNOWN_SHAPE))
            )
        ]
    # Users and the like beside posts are part of their wrapper, but a post that could not be read is a loss.
    return [item for item in found if type(item) is not Unreadable or not item.reason.endswith("not posts")]


def _search(node: Any, context: Context, found: list[Item], depth: int) -> Any:
    """The one rule for wrappers: go down through objects, arrays and JSON in strings until a dialect accepts.

    Returns the node with such strings replaced by their values, so that erasure can reach into them.
    """
    if type(node) is dict:
        closed = _EMBEDDING
        for name, _, accepts, read_dialect in dialects():
            try:
                if accepts(node):
                    found += _checked(read_dialect(node, context))
                    if name not in ("notices", "not_posts"):
                        return node
                    closed = _EMBEDDING_OR_NOTICE  # a script may have put its posts beside a user or an error
                    break
            except (TypeError, ValueError, LookupError, AttributeError) as error:
                found.append(Unreadable(f"a post whose fields have unexpected types ({type(error).__name__})"))
                return node
        children = [(key, child) for key, child in node.items() if key not in closed]
    elif type(node) is list:
        children = list(enumerate(node))
    elif type(node) is str and node.lstrip()[:1] in ("{", "[", '"') and '"' in node and depth < _DEEPEST:
        before = len(found)
        try:
            value = _search(json_text.values(node.encode()), context, found, depth + 1)
        except ValueError:
            return node
        return value if len(found) > before else node
    else:
        return node
    if depth < _DEEPEST:
        for key, child in children:
            if type(child) is dict or type(child) is list or (type(child) is str and len(child) > 20):
                node[key] = _search(child, context, found, depth + 1)
    return node


def _checked(items: list[Item]) -> list[Item]:
    """Dialects copy text fields without a look, so those that are not text are made unknown here."""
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


def _explain(value: Any, otherwise: str) -> str:
    """Why no dialect took this value, as far as its fields suggest."""
    if type(value) is not dict:
        return NOT_AN_OBJECT if otherwise == UNKNOWN_SHAPE else otherwise
    if not {"text", "full_text", "tweet", "rawContent"} & value.keys() or "unexpected types" in otherwise:
        return otherwise
    given = value.get("id_str") or value.get("id") or value.get("tweet_id")
    if type(given) is float or (type(given) is str and "e+" in given.lower()):
        return f"its id was rounded to {str(given)[:30]} by a spreadsheet or script; import the original file"
    if {"text_cut", "public_metrics.like_count", "author.username"} & value.keys():
        return "a row of an export, ours or twarc-csv's; import the JSON that it was made from"
    if not given:
        return "it has text but no id"
    if "id_str" in value and not value.get("created_at"):
        return "a v1.1 tweet with no created_at"
    return UNKNOWN_SHAPE
