"""Working out the scores or words that a query needs, before it runs."""

from archiver.enrich import sentiment
from archiver.post import SCORES
from archiver.query.aggregation import Aggregation
from archiver.query.engines import Engine
from archiver.query.filter.tree import Either, IsNull, Match, Not, Pattern, all_of, equals
from archiver.query.template import keys_in
from archiver.stores import Stores

_ENGLISH_OR_UNKNOWN = Either((IsNull("lang"), equals("lang", "en"), Pattern("lang", "^en-", ignores_case=False)))
_UNSCORED = all_of(IsNull("vader"), Not(IsNull("text")), _ENGLISH_OR_UNKNOWN)


def meet(stores: Stores, engine: Engine, aggregation: Aggregation, *, in_mongo: bool) -> None:
    if "sentiment" in aggregation.query.needs:
        scores = {score.name for score in SCORES}
        # A --match on the scores cannot say which posts to score.
        terms = (
            t for t in aggregation.passing.terms if not isinstance(t, Match) or scores.isdisjoint(keys_in(t.condition))
        )
        lacking = all_of(*terms, _UNSCORED)
        sentiment.log_interrupted(stores.database())
        if posts := engine.counts(lacking, [all_of()])[0]:
            sentiment.add_scores(stores.database(), engine.texts(lacking), posts, stores.progress)
    if "words" in aggregation.query.needs and in_mongo:
        from archiver.enrich import words

        words.copy_to_mongo(stores.mirror())
