"""All that sightings have shown of a post, how two such states merge, and the document that a state gives.

Every part of a state is the greatest value seen under a total order, so merging is commutative, associative and
idempotent. The declaration in `post.py` says which part a field belongs to.
"""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

from msgspec import Struct, json

from archiver.post import (
    COUNTS,
    DECLARED,
    FIELDS,
    KINDS,
    ORIGINAL,
    QUOTE,
    REPLY,
    RETWEET,
    UNKNOWN,
    WORKING,
    Json,
    Merge,
    Sighting,
    moment,
    time_in_id,
)

_GARBLED = "\ufffd"


class _Part(Struct, array_like=True, order=True, gc=False):
    """Parts compare field by field, so each starts with what ranks it."""


class BestCopy(_Part):
    rank: str  # as in `tweets`; "" if the post was never collected
    dialect: str


class Counts(_Part):
    rank: int  # when they were seen or, if that is unknown, their total
    values: list[int]


class Content(_Part):
    is_whole: bool
    is_clean: bool
    text_rank: int
    length: int
    is_listed: bool
    text: str
    is_retweet: bool
    with_text: tuple[Any, ...]
    mentions: list[str]
    mention_ids: list[str]


class Latest(_Part):
    is_clean: bool
    seen_at: int
    value: Any


class Fullest(_Part):
    text_rank: int
    length: int
    is_whole: bool
    is_listed: bool
    values: list[str]


class State(Struct, array_like=True, gc=False):
    """The last three hold a value for each field that merges in that way, in the order of their declaration."""

    pieces: list[str]  # the keys of the pieces of raw/ that collected it, sorted
    copy: BestCopy
    platform: str
    kind: int
    created_at: int | None
    point: list[float] | None
    content: Content | None
    timed_counts: Counts | None
    untimed_counts: Counts | None
    any: tuple[Any, ...]
    latest: list[Latest | None]
    fullest: list[Fullest | None]

    @property
    def retweet_of_id(self) -> str:
        original: str = self.any[_RETWEET_OF_ID]
        return original


class _Group:
    """The fields that merge in one way."""

    def __init__(self, merge: Merge) -> None:
        fields = [field for field in DECLARED if field.merge is merge]
        self.names = [field.stored_as for field in fields]
        self.unknowns = [field.unknown for field in fields]
        self.values_of: Callable[[Sighting], tuple[Any, ...]] = attrgetter(*(field.name for field in fields))


_ANY, _LATEST, _WITH_TEXT, _FULLEST = map(_Group, (Merge.ANY, Merge.LATEST, Merge.WITH_TEXT, Merge.FULLEST))
_RETWEET_OF_ID = _ANY.names.index("retweet_of_id")
_CONVERTERS: dict[str, Callable[[int], Any]] = {"boolean": bool, "timestamp": moment}
_TO_CONVERT = [
    (field.stored_as, _CONVERTERS[field.type])
    for field in DECLARED
    if field.type in _CONVERTERS and field.merge is not Merge.DERIVED
]
_BLANK: Json = dict.fromkeys([*(field.stored_as for field in FIELDS), *WORKING, "_state"]) | {"deleted": False}
_BLANK |= {"datasets": [], "labels": [], "_codings": []}  # the loader fills these, as it does `deleted`

# A state as it is stored, in `_state`.
pack: Callable[[State], bytes] = json.Encoder().encode
unpack: Callable[[bytes], State] = json.Decoder(State).decode


def state_of(s: Sighting, piece: str, rank: str) -> State:
    """What one sighting in a piece of raw/ shows. `rank` orders collected copies, as in `tweets`."""
    seen_at, counts, is_whole = s.seen_at or 0, s.counts, not s.text_cut
    return State(
        [piece] if s.collected else [],
        BestCopy(rank, s.dialect),
        s.platform,
        ORIGINAL if s.kind == RETWEET else s.kind,  # that it is a retweet goes with the text
        s.created_at,
        s.point,
        None if s.text is None else _content(s, s.text),
        Counts(seen_at, counts) if counts and seen_at else None,
        Counts(_total(counts), counts) if counts and not seen_at else None,
        _ANY.values_of(s),
        [
            None if value == unknown else Latest(type(value) is not str or _GARBLED not in value, seen_at, value)
            for value, unknown in zip(_LATEST.values_of(s), _LATEST.unknowns, strict=False)
        ],
        [
            None if values is None else Fullest(s.text_rank or 1, len(values), is_whole, s.listed, values)
            for values in _FULLEST.values_of(s)
        ],
    )


def _content(s: Sighting, text: str) -> Content:
    mentions, lists = s.mentions or {}, tuple([values or [] for values in _WITH_TEXT.values_of(s)])
    return Content(
        not s.text_cut, _GARBLED not in text, s.text_rank, len(text), s.listed, text, s.kind == RETWEET, lists,
        [*mentions], [*mentions.values()],
    )  # fmt: skip


def merge(a: State, b: State) -> State:
    """What two states show together."""
    return State(
        sorted({*a.pieces, *b.pieces}) if b.pieces and a.pieces != b.pieces else a.pieces,
        max(a.copy, b.copy),
        max(a.platform, b.platform),
        max(a.kind, b.kind),
        _greater(a.created_at, b.created_at),
        _greater(a.point, b.point),
        _greater(a.content, b.content),
        _greater(a.timed_counts, b.timed_counts),
        _greater(a.untimed_counts, b.untimed_counts),
        a.any if a.any == b.any else tuple(map(max, a.any, b.any)),
        list(map(_greater, a.latest, b.latest)),
        a.fullest if a.fullest == b.fullest else list(map(_greater, a.fullest, b.fullest)),
    )


def _greater(a: Any, b: Any) -> Any:
    return a if b is None or (a is not None and a >= b) else b


def document(post_id: str, state: State) -> Json:
    """The post as `all_posts` shows it, but for `deleted`, which notices decide.

    This runs for every post loaded. Filling a copy of a blank post takes half the time of a dict display.
    """
    post = _BLANK.copy()
    _set_declared(post, state)
    post["_id"], post["_segments"], post["platform"] = post_id, state.pieces, state.platform
    post["collected"], post["dialect"] = state.copy.rank != "", state.copy.dialect
    post["_author"] = post["author"] and post["author"].lower()
    created_at = state.created_at
    if state.platform == "x" and post_id.isdigit():
        post["url"] = f"https://x.com/{post['author'] or 'i'}/status/{post_id}"
        if created_at is None and (made_at := time_in_id(post_id)):
            created_at = made_at - made_at % 1000
    if created_at is not None:
        post["created_at"] = moment(created_at)
    if content := state.content:
        post["text"], post["text_cut"] = content.text, not content.is_whole
        post["mentions"], post["_mention_ids"] = content.mentions, content.mention_ids
    if state.point:
        post["longitude"], post["latitude"] = state.point
    kind = _kind(post, state)
    post["kind"] = KINDS[kind]
    if not post["quote_of_id"]:
        post["quote_of_author"] = post["_quote_of_author_id"] = None
    if kind != RETWEET:
        post["retweet_of_author"] = post["_retweet_of_author_id"] = None
    _set_counts(post, state, is_retweet=kind == RETWEET)
    return post


def _set_declared(post: Json, state: State) -> None:
    for name, value, unknown in zip(_ANY.names, state.any, _ANY.unknowns, strict=False):
        if value != unknown:
            post[name] = value
    for name, latest in zip(_LATEST.names, state.latest, strict=False):
        if latest:
            post[name] = latest.value
    for name, fullest in zip(_FULLEST.names, state.fullest, strict=False):
        if fullest:
            post[name] = fullest.values
    if state.content:
        post.update(zip(_WITH_TEXT.names, state.content.with_text, strict=False))
    for name, convert in _TO_CONVERT:
        if post[name] is not None:
            post[name] = convert(post[name])


def _kind(post: Json, state: State) -> int:
    if post["retweet_of_id"] or (state.content and state.content.is_retweet):
        return RETWEET
    return max(state.kind, QUOTE if post["quote_of_id"] else REPLY if post["reply_to_id"] else ORIGINAL)


def _set_counts(post: Json, state: State, *, is_retweet: bool) -> None:
    """Counts can fall, so the latest are shown, unless some of unknown time are higher."""
    timed, untimed = state.timed_counts, state.untimed_counts
    shown = timed if timed and (not untimed or _total(timed.values) >= untimed.rank) else untimed
    if not shown:
        return
    counts = [None if count == UNKNOWN else count for count in shown.values]
    if is_retweet:
        post["retweet_of_likes"], post["retweet_of_retweets"], *_ = counts
    else:
        post.update(zip(COUNTS, counts, strict=False))
        post["counted_at"] = moment(shown.rank) if shown is timed else None


def _total(counts: list[int]) -> int:
    return sum(counts) + counts.count(UNKNOWN)
