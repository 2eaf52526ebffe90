"""The word index, which tells a search the few posts that are worth testing.

It may name too many posts, and never too few. The search's own patterns still decide, so the rows are those of a scan.
"""

from dataclasses import replace

from archiver.query import engines
from archiver.query.aggregation import Aggregation
from archiver.query.filter.tree import SEARCHED, OneOf, Words, all_of
from archiver.stores import Stores


def narrowed(stores: Stores, aggregation: Aggregation) -> Aggregation:
    """The same query, which also names its candidates if its words are rare. Then MongoDB can answer it by id."""
    terms, db = aggregation.scope.terms, stores.database()
    searches = [term.phrases for term in terms if isinstance(term, Words) and set(term.fields) <= set(SEARCHED)]
    if not searches or aggregation.query.sql is not None or engines.is_small(db) or engines.index_finds_few(db, terms):
        return aggregation
    from archiver.query.word_index import files, tokens

    if not (expression := tokens.expression(searches)):
        return aggregation
    with stores.mirror().word_indexes(files.builder(stores.progress)) as indexes:
        candidates = files.candidates(indexes, expression, fewer_than=engines.FEW)
    if candidates is None:
        return aggregation
    return replace(aggregation, scope=all_of(aggregation.scope, OneOf("_id", tuple(sorted(candidates)))))
