"""All that sightings have shown of a post, how two such states merge, and the document that a state gives.

Every part of a state is the greatest value seen under a total order, so merging is commutative, associative and
idempotent. The declaration in `post.py` says which part a field belongs to.
"""

import re
from collections.abc import Callable, Iterable
from itertools import compress, repeat
from operator import attrgetter, ne
from typing import Any

from msgspec import Struct, msgpack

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
_VOTES = re.compile(r": [0-9]+\Z")
_LISTED, _WHOLE_TEXT, _WHOLE_RECORD, _EDIT = 1, 2, 4, 8  # what makes up the rank of a sighting's lists


class _Part(Struct, array_like=True, order=True, gc=False):
    """Parts compare field by field, so each starts with what ranks it."""


class BestCopy(_Part):
    rank: str  # as in `tweets`; "" if the post was never collected
    dialect: str


class Counts(_Part):
    rank: int  # when they were seen or, if that is unknown, their total
    values: list[int]


class Content(_Part):
    """A text, with the lists that must come from the same sighting."""

    is_whole: bool
    is_clean: bool  # False if some of its bytes were not valid text
    text_rank: int
    length: int
    is_listed: bool  # whether the source listed the hashtags and mentions, or they were read from the text
    text: str
    is_retweet: bool
    with_text: tuple[Any, ...]  # the fields that are declared WITH_TEXT
    mentions: list[str]
    mention_ids: list[str]


class Point(_Part):
    is_better_copy: bool
    value: list[float]


class Values(Struct, array_like=True, gc=False):
    """The values of one `_Group` of fields, in the order of their declaration."""

    ranks: list[int]  # of the sighting that gave each known value; or one rank, if they all have the same
    values: tuple[Any, ...]

    def rank_of(self, position: int) -> int:
        return self.ranks[position if len(self.ranks) > 1 else 0]


class State(Struct, array_like=True, gc=False):
    """What is kept of one post's sightings. It is stored packed, in `_state`."""

    pieces: list[str]  # the keys of the pieces of raw/ that collected it, sorted
    copy: BestCopy
    platform: str
    kind: int
    point: Point | None
    content: Content | None
    timed_counts: Counts | None
    untimed_counts: Counts | None
    highest_counts: list[int] | None
    any: Values
    latest: Values
    fullest: Values

    @property
    def retweet_of_id(self) -> str:
        original: str = self.any.values[_RETWEET_OF_ID]
        return original


def _any_order(rank: int, value: Any) -> tuple[Any, ...]:
    """A sort key that prefers ungarbled text, then the higher rank.

    The rank is 1 for the platform's own record, and 0 for a poorer copy.
    """
    return type(value) is not str or _GARBLED not in value, rank, value


def _latest_order(rank: int, value: Any) -> tuple[Any, ...]:
    """A sort key that prefers the latest. The rank is twice the sighting's time, plus 1 unless it is a poorer copy."""
    if type(value) is list:  # a poll, whose votes only grow
        votes = [count for choice in value if (count := choice.rpartition(": ")[2]).isdecimal() and len(count) < 16]
        return len(votes) == len(value), rank, sum(map(int, votes)), value
    return _any_order(rank, value)


def _fullest_order(rank: int, value: Any) -> tuple[Any, ...]:
    """A sort key for lists. It prefers the latest edit, then a list with items, a whole record's, and the longest."""
    text_rank, flags = divmod(rank, _EDIT)
    return text_rank, bool(value), flags & _WHOLE_RECORD, len(value), flags, value


class _Group:
    """The declared fields that merge in one way, and the sort key by which one value is preferred to another."""

    def __init__(self, merge: Merge, order: Callable[[int, Any], tuple[Any, ...]] = _any_order) -> None:
        fields = [field for field in DECLARED if field.merge is merge]
        self.names = [field.stored_as for field in fields]
        self.unknowns = tuple(field.unknown for field in fields)
        self.values_of: Callable[[Sighting], tuple[Any, ...]] = attrgetter(*(field.name for field in fields))
        self._order = order

    def merged(self, a: Values, b: Values) -> Values:
        if a.values == b.values and len(a.ranks) == 1 == len(b.ranks):
            return a if a.ranks >= b.ranks else b
        ranks, values = [], []
        for unknown, rank, value, other_rank, other in zip(
            self.unknowns, _each_rank(a), a.values, _each_rank(b), b.values, strict=False
        ):
            if other == unknown:
                takes_other = False
            elif value == other:
                takes_other = other_rank > rank
            else:
                takes_other = value == unknown or self._order(other_rank, other) > self._order(rank, value)
            values.append(other if takes_other else value)
            ranks.append(other_rank if takes_other else UNKNOWN if value == unknown else rank)
        distinct = set(ranks) - {UNKNOWN}
        return Values(ranks if len(distinct) > 1 else list(distinct), tuple(values))


def _each_rank(values: Values) -> Iterable[int]:
    return values.ranks if len(values.ranks) > 1 else repeat(values.ranks[0])


_ANY, _WITH_TEXT = _Group(Merge.ANY), _Group(Merge.WITH_TEXT)
_LATEST, _FULLEST = _Group(Merge.LATEST, _latest_order), _Group(Merge.FULLEST, _fullest_order)
_RETWEET_OF_ID, _AUTHOR = _ANY.names.index("retweet_of_id"), _LATEST.names.index("author")
_NAMES, _UNKNOWNS = _ANY.names + _LATEST.names + _FULLEST.names, _ANY.unknowns + _LATEST.unknowns + _FULLEST.unknowns
_CONVERTERS: dict[str, Callable[[int], Any]] = {"boolean": bool, "timestamp": moment}
_TO_CONVERT = [
    (field.stored_as, _CONVERTERS[field.type])
    for field in DECLARED
    if field.type in _CONVERTERS and field.merge is not Merge.DERIVED
]
_BLANK: Json = dict.fromkeys([*(field.stored_as for field in FIELDS), *WORKING, "_state"]) | {"deleted": False}
_BLANK |= {"datasets": [], "labels": [], "_codings": []}  # the loader fills these, as it does `deleted`

pack: Callable[[State], bytes] = msgpack.Encoder().encode
unpack: Callable[[bytes], State] = msgpack.Decoder(State).decode


def state_of(s: Sighting, piece: str, rank: str) -> State:
    """What one sighting in a piece of raw/ shows. `rank` orders collected copies, as in `tweets`."""
    seen_at, counts, is_better = max(s.seen_at or 0, 0), s.counts, int(s.text_rank > 0)
    lists_rank = _EDIT * (s.text_rank or 1) + _LISTED * s.listed
    if not s.text_cut:
        lists_rank += _WHOLE_TEXT + _WHOLE_RECORD * is_better
    return State(
        [piece] if s.collected else [],
        BestCopy(rank, s.dialect),
        s.platform,
        ORIGINAL if s.kind == RETWEET else s.kind,  # whether it is a retweet is kept in `Content`, with the text
        Point(is_better == 1, s.point) if s.point else None,
        None if s.text is None else _content(s, s.text),
        Counts(seen_at, counts) if counts and seen_at else None,
        Counts(_total(counts), counts) if counts and not seen_at else None,
        counts,
        Values([is_better], _ANY.values_of(s)),
        Values([2 * seen_at + is_better], _LATEST.values_of(s)),
        Values([lists_rank], _FULLEST.values_of(s)),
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
        _greater(a.point, b.point),
        _greater(a.content, b.content),
        _greater(a.timed_counts, b.timed_counts),
        _greater(a.untimed_counts, b.untimed_counts),
        _highest(a.highest_counts, b.highest_counts),
        _ANY.merged(a.any, b.any),
        _LATEST.merged(a.latest, b.latest),
        _FULLEST.merged(a.fullest, b.fullest),
    )


def _highest(a: list[int] | None, b: list[int] | None) -> list[int] | None:
    return list(map(max, a, b)) if a and b else a or b


def _greater(a: Any, b: Any) -> Any:
    return a if b is None or (a is not None and a >= b) else b


def document(post_id: str, state: State) -> Json:
    """The post as `all_posts` shows it, apart from the fields that notices, labels and datasets decide.

    This runs for every post loaded. Filling a copy of a blank post takes half the time of a dict display.
    """
    post = _BLANK.copy()
    _set_declared(post, state)
    post["_id"], post["_segments"], post["platform"] = post_id, state.pieces, state.platform
    post["collected"], post["dialect"] = state.copy.rank != "", state.copy.dialect
    if post["author"]:
        seen_at = state.latest.rank_of(_AUTHOR) // 2
        post["_author"], post["_author_seen_at"] = post["author"].lower(), moment(seen_at) if seen_at else None
    if state.platform == "x" and post_id.isdigit():
        post["url"] = f"https://x.com/{post['author'] or 'i'}/status/{post_id}"
        if post["created_at"] is None and (made_at := time_in_id(post_id)):
            post["created_at"] = moment(made_at - made_at % 1000)
    if content := state.content:
        post["text"], post["text_cut"] = content.text, not content.is_whole
        post["mentions"], post["_mention_ids"] = content.mentions, content.mention_ids
    if post["alt_texts"] or post["card_title"] or post["poll"] or post["community_note"] or post["article"]:
        post["_other_text"] = _other_text(post)
    if state.point:
        post["longitude"], post["latitude"] = state.point.value
    kind = _kind(post, state)
    post["kind"] = KINDS[kind]
    if not post["quote_of_id"]:
        post["quote_of_author"] = post["_quote_of_author_id"] = None
    if kind != RETWEET:
        post["retweet_of_author"] = post["_retweet_of_author_id"] = None
    _set_counts(post, state, is_retweet=kind == RETWEET)
    return post


def _set_declared(post: Json, state: State) -> None:
    values = state.any.values + state.latest.values + state.fullest.values
    is_known = map(ne, values, _UNKNOWNS)
    post.update(compress(zip(_NAMES, values, strict=False), is_known))
    if state.content:
        post.update(zip(_WITH_TEXT.names, state.content.with_text, strict=False))
    for name, convert in _TO_CONVERT:
        if post[name] is not None:
            post[name] = convert(post[name])


def _other_text(post: Json) -> str:
    """All that a reader saw beside the text, without a poll's votes.

    The separator is no space, so that a phrase cannot run from one part into the next.
    """
    choices = (_VOTES.sub("", choice) for choice in post["poll"] or ())
    parts = (*(post["alt_texts"] or ()), post["card_title"], *choices, post["community_note"], post["article"])
    return "\x1f".join(filter(None, parts))


def _kind(post: Json, state: State) -> int:
    if post["retweet_of_id"] or (state.content and state.content.is_retweet):
        return RETWEET
    return max(state.kind, QUOTE if post["quote_of_id"] else REPLY if post["reply_to_id"] else ORIGINAL)


def _set_counts(post: Json, state: State, *, is_retweet: bool) -> None:
    """Counts can fall, so the latest are shown, unless some of unknown time are higher.

    A count that the chosen sighting lacks is the highest that any other saw.
    """
    timed, untimed = state.timed_counts, state.untimed_counts
    shown = timed if timed and (not untimed or _total(timed.values) >= untimed.rank) else untimed
    if not shown:
        return
    values, highest = shown.values, state.highest_counts
    if highest and highest != values:
        values = [other if count == UNKNOWN else count for count, other in zip(values, highest, strict=True)]
    counts = [None if count == UNKNOWN else count for count in values]
    if is_retweet:
        post["retweet_of_likes"], post["retweet_of_retweets"], *_ = counts
    else:
        post.update(zip(COUNTS, counts, strict=False))
        post["counted_at"] = moment(shown.rank) if shown is timed else None


def _total(counts: list[int]) -> int:
    return sum(counts) + counts.count(UNKNOWN)
