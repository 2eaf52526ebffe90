"""Sentiment, by VADER and TextBlob. Scores are kept on the post in MongoDB, from where every reader gets them."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple

from pymongo import UpdateMany

from archiver.errors import ArchiveError
from archiver.mirror import changes
from archiver.mongo.database import Database, chunks
from archiver.mongo.errors import UNAUTHORIZED, tolerating
from archiver.post import Json
from archiver.progress import Progress
from archiver.workers import CORES, Workers, in_order

THRESHOLD = 0.05  # as VADER's authors advise

_TEXTS_A_TASK = 500
_POSTS_A_ROUND = 30_000  # whose documents stay in MongoDB's cache while they are updated
_POSTS_AN_UPDATE = 100
_TEXTS_REMEMBERED = 500_000

IdAndText = tuple[str, str]


class Scores(NamedTuple):
    vader: float
    polarity: float
    subjectivity: float
    sentiment: str


def compute(text: str) -> Scores:
    vader, textblob = _models()
    compound, (polarity, subjectivity) = vader(text)["compound"], textblob(text)
    label = "positive" if compound >= THRESHOLD else "negative" if compound <= -THRESHOLD else "neutral"
    return Scores(compound, float(polarity), float(subjectivity), label)


def add_scores(db: Database, posts: Iterable[IdAndText], count: int, progress: Progress) -> None:
    """Score `count` posts on all cores, and store the scores. It is quickest if they come in their stored order."""
    if not _begin(db):
        raise ArchiveError(
            "Some posts lack their sentiment, and this MongoDB user cannot store it. "
            "Run the query once as a user who can write."
        )
    progress.start("Scoring", count, "posts")
    try:
        with Workers() as workers, ThreadPoolExecutor(CORES) as threads:
            if count > 4 * _TEXTS_A_TASK:
                workers.warm_up(__name__)
            for ids in in_order(partial(threads.submit, partial(_store, db)), _scored(posts, workers), ahead=CORES):
                changes.log(db, ids, Scores._fields)
                progress.advance(len(ids))
    except BaseException:  # such as Ctrl-C, after which the scores so far are kept
        _finish(db, log_all_scores=True)
        raise
    _finish(db, log_all_scores=False)


def log_interrupted(db: Database) -> None:
    """Tell the mirror of the scores that a run stored before it was killed."""
    if db.metadata().get("scoring"):
        with tolerating(UNAUTHORIZED):
            _finish(db, log_all_scores=True)


def carry_over(db: Database, side: Database) -> None:
    """In a rebuild, give each post the scores that it had, unless its text or language is now another."""
    if not db.metadata().keys() & {"scoring", "has_sentiment"}:  # the second is what version 0.1.0 wrote
        return
    names = Scores._fields
    is_same = {"$and": [{"$eq": [f"${name}", f"$$new.{name}"]} for name in ("text", "lang")]}
    copied = {"$set": {name: {"$cond": [is_same, f"$$new.{name}", "$$REMOVE"]} for name in names}}
    stages: list[Json] = [
        {"$match": {"vader": {"$type": "number"}}},
        {"$project": dict.fromkeys([*names, "text", "lang"], 1)},
        {"$merge": {"into": side["all_posts"].name, "whenMatched": [copied], "whenNotMatched": "discard"}},
    ]
    db["all_posts"].aggregate(stages, bypassDocumentValidation=db.is_embedded)
    changes.log_fields(side, names)


def _begin(db: Database) -> bool:
    """Note that scoring is under way. Returns False if this user may not write."""
    with tolerating(UNAUTHORIZED):
        db.record(scoring=True)
        return True
    return False


def _finish(db: Database, *, log_all_scores: bool) -> None:
    """The token in `scores` tells a scheduled export that there are new ones."""
    if log_all_scores:
        changes.log_fields(db, Scores._fields)
    db.record(scoring=False, scores=secrets.token_hex(8))


def _scored(posts: Iterable[IdAndText], workers: Workers) -> Iterator[dict[Scores, list[IdAndText]]]:
    """The posts in rounds, each grouped by their scores. A text that was scored lately is not scored again."""
    known: dict[str, Scores] = {}
    for some in chunks(posts, _POSTS_A_ROUND):
        if len(known) > _TEXTS_REMEMBERED:
            known.clear()
        new = list({text for _, text in some if text not in known})
        known.update(zip(new, chain.from_iterable(workers.map(_compute_each, chunks(new, _TEXTS_A_TASK))), strict=True))
        groups = defaultdict(list)
        for post_id, text in some:
            groups[known[text]].append((post_id, text))
        yield groups


def _compute_each(texts: list[str]) -> list[Scores]:
    return [compute(text) for text in texts]


def _store(db: Database, groups: dict[Scores, list[IdAndText]]) -> list[str]:
    """Returns the posts' ids. An update costs the server more than a post does, so equal scores share one."""
    updates = [
        # The text is in the condition because a loader may have brought a better one since it was read.
        UpdateMany(
            {"_id": {"$in": [post_id for post_id, _ in some]}, "text": {"$in": list({text for _, text in some})}},
            {"$set": scores._asdict()},
            hint="_id_",
        )
        for scores, posts in groups.items()
        for some in chunks(posts, _POSTS_AN_UPDATE)
    ]
    db["all_posts"].bulk_write(updates, ordered=False)
    return [post_id for posts in groups.values() for post_id, _ in posts]


@cache
def _models() -> tuple[Any, Any]:
    from textblob.en import sentiment  # what TextBlob(text).sentiment calls, without a new class for each text
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    return SentimentIntensityAnalyzer().polarity_scores, sentiment
