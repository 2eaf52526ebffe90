"""The word index, which spares a search from reading every post.

For single words, times and a few fields it knows exactly which posts pass, so it can count them and find the first few.
For anything else it names too many posts, and never too few, and the engine tests those with the search's own patterns.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from archiver.query import coverage, engines
from archiver.query.aggregation import Aggregation
from archiver.query.filter.tree import SEARCHED, All, Either, Node, OneOf, Words, all_of
from archiver.stores import Stores

if TYPE_CHECKING:
    from pyroaring import BitMap

    from archiver.query.word_index.reading import Index, Matches


def narrowed(stores: Stores, aggregation: Aggregation) -> Aggregation:
    """The same query with what the index knows of it: its coverage, and its posts' ids if they are few."""
    db, scope = stores.database(), aggregation.scope
    if not _requires_words(scope) or engines.is_small(db) or engines.index_finds_few(db, scope.terms):
        return aggregation
    from archiver.query.word_index import reading

    with stores.mirror().indexed(reading.builder(stores.progress)) as snapshot, reading.indexes(snapshot) as indexes:
        with_words = tuple(filter(_requires_words, scope.terms))
        known = [term for term in with_words if indexes[0].matches(term).is_exact]
        within, conditions = coverage.to_count(aggregation)
        found = [index.matches(within) for index in indexes]
        aggregation = replace(aggregation, coverage_counts=_counts(indexes, found, conditions))
        if aggregation.coverage_counts and (order := _first_few_by_time(aggregation, len(indexes))):
            aggregation = replace(aggregation, is_cut_to_its_limit=True)
            wanted = [_first(index.matches(aggregation.passing).posts, order, aggregation.limit) for index in indexes]
        elif sum(len(each.posts) for each in found) < engines.FEW:
            wanted = [each.posts for each in found]
        else:
            return replace(aggregation, indexed_terms=with_words)
        ids = [post_id for index, posts in zip(indexes, wanted, strict=True) for post_id in index.ids(posts)]
    to_test = (term for term in scope.terms if term not in known)
    return replace(aggregation, scope=all_of(*to_test, OneOf("_id", tuple(sorted(ids)))))


def _requires_words(node: Node) -> bool:
    """Whether a post must have some word to pass."""
    match node:
        case All(terms):
            return any(map(_requires_words, terms))
        case Either(terms):
            return all(map(_requires_words, terms))
    return isinstance(node, Words) and node.fields == SEARCHED


def _counts(indexes: list["Index"], found: list["Matches"], conditions: list[Node]) -> tuple[int, ...] | None:
    """How many of the posts that were found meet each condition. None unless the index knows that exactly."""
    counts = []
    for condition in conditions:
        meeting = [index.matches(condition) for index in indexes]
        if not all(each.is_exact for each in (*found, *meeting)):
            return None
        counts.append(sum(len(one.posts & other.posts) for one, other in zip(found, meeting, strict=True)))
    return tuple(counts)


def _first_few_by_time(aggregation: Aggregation, indexes: int) -> int | None:
    """1 if the query only lists the oldest few posts, -1 if the newest few, and otherwise None."""
    if aggregation.query.collection != "all_posts" or (aggregation.limit or engines.FEW) * indexes >= engines.FEW:
        return None
    keys = [list(stage.get("$sort", {}).items()) for stage in aggregation.template]
    return next((order for order in (1, -1) if keys == [[("created_at", order), ("_id", order)]]), None)


def _first(posts: "BitMap", order: int, limit: int | None) -> Iterable[int]:
    return (posts[position if order == 1 else -1 - position] for position in range(min(len(posts), limit or 0)))
