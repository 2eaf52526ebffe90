"""Sentiment, by VADER and TextBlob. Scores are kept on the post in MongoDB, from where every reader gets them."""

import secrets
from collections.abc import Iterable
from functools import cache
from typing import Any

from pymongo import UpdateMany, UpdateOne

from archiver.errors import ArchiveError
from archiver.mirror import changes
from archiver.mongo.database import UNAUTHORIZED, Database, chunks, connect, plain_errors, sharing, tolerating
from archiver.post import SCORES, Json
from archiver.progress import Progress
from archiver.workers import Workers

THRESHOLD = 0.05  # as VADER's authors advise

_TEXTS_A_TASK = 500

Group = tuple[str, list[str]]  # a text, and the ids of posts that have it


def compute(text: str) -> Json:
    vader, textblob = _models()
    compound, (polarity, subjectivity) = vader(text)["compound"], textblob(text)
    label = "positive" if compound >= THRESHOLD else "negative" if compound <= -THRESHOLD else "neutral"
    return {"vader": compound, "polarity": float(polarity), "subjectivity": float(subjectivity), "sentiment": label}


def score(db: Database, groups: Iterable[Group], posts: int, progress: Progress) -> None:
    """Score each text once, on all cores. `posts` is how many posts the groups have."""
    if not _begin(db):
        raise ArchiveError(
            "Some posts lack their sentiment, and this MongoDB user cannot store it. "
            "Run the query once as a user who can write."
        )
    progress.start("Scoring", posts, "posts")
    with Workers() as workers, sharing(db):
        if posts > 4 * _TEXTS_A_TASK:
            workers.warm_up(__name__)
        for done in workers.map(_store, ((db.uri, some) for some in chunks(groups, _TEXTS_A_TASK))):
            progress.advance(done)
    db.record(scoring=False, scores=secrets.token_hex(8))


def log_interrupted(db: Database) -> None:
    """A run that was killed may have stored scores without telling the mirror."""
    if db.about().get("scoring"):
        with tolerating(UNAUTHORIZED):
            changes.log_everything(db)
            db.record(scoring=False, scores=secrets.token_hex(8))


def carry_over(db: Database, side: Database) -> bool:
    """In a rebuild, give each post the scores that it had, unless its text or language is now another.

    Returns whether any post had scores.
    """
    if not db.about().keys() & {"scoring", "has_sentiment"}:  # which is how version 0.1.0 noted it
        return False
    names = [score.name for score in SCORES]
    is_same = {"$and": [{"$eq": [f"${name}", f"$$new.{name}"]} for name in ("text", "lang")]}
    copied = {"$set": {name: {"$cond": [is_same, f"$$new.{name}", "$$REMOVE"]} for name in names}}
    stages: list[Json] = [
        {"$match": {"vader": {"$type": "number"}}},
        {"$project": dict.fromkeys([*names, "text", "lang"], 1)},
        {"$merge": {"into": side["all_posts"].name, "whenMatched": [copied], "whenNotMatched": "discard"}},
    ]
    db["all_posts"].aggregate(stages, bypassDocumentValidation=db.is_embedded)
    return True


def _begin(db: Database) -> bool:
    with tolerating(UNAUTHORIZED):
        db.record(scoring=True)
        return True
    return False


def _store(task: tuple[str, list[Group]]) -> int:
    uri, groups = task
    updates: list[UpdateOne | UpdateMany] = []
    for text, ids in groups:
        # The text is in the condition because a loader may have brought a better one since it was read.
        change = {"$set": compute(text)}
        if len(ids) == 1:
            updates.append(UpdateOne({"_id": ids[0], "text": text}, change))
        else:
            updates += [UpdateMany({"_id": {"$in": some}, "text": text}, change) for some in chunks(ids)]
    with plain_errors():
        db = connect(uri)
        db["all_posts"].bulk_write(updates, ordered=False)
        changes.log(db, (post_id for _, ids in groups for post_id in ids))
    return sum(len(ids) for _, ids in groups)


@cache
def _models() -> tuple[Any, Any]:
    from textblob.en import sentiment  # what TextBlob(text).sentiment calls, without a new class for each text
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    return SentimentIntensityAnalyzer().polarity_scores, sentiment
