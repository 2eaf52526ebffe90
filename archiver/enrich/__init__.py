"""Fields that are worked out from a post's text when a query first needs them, and stored on the post.

Each kind is a module with `LACKING`, a filter for the posts that need it, `KEY`, what it depends on, and `compute`.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from pymongo import UpdateMany, UpdateOne

from archiver.errors import ArchiveError
from archiver.mirror import changes
from archiver.mongo.database import UNAUTHORIZED, Database, chunks, connect, plain_errors, sharing, tolerating
from archiver.post import Json
from archiver.progress import Progress
from archiver.workers import Workers

_TEXTS_A_TASK = 500
_IDS_A_TEXT = 50_000  # a text with more posts than fit a document takes another round


@dataclass
class _Task:
    uri: str
    need: str
    texts: list[Json]


def enrich(db: Database, needs: list[str], progress: Progress) -> int:
    """Returns how many distinct texts were worked on."""
    version, done = db.version(), 0
    for need in needs:
        if (had := db.about().get(f"has_{need}", "")) != version:
            done += _fill(db, need, progress)
            with tolerating(UNAUTHORIZED):
                if had is None:  # an earlier run may have been killed between storing some and saying so
                    changes.log_everything(db)
                db.record(**{f"has_{need}": version})
    return done


def _fill(db: Database, need: str, progress: Progress) -> int:
    kind, done, is_complete = _kind(need), 0, False
    lacking = {**kind.LACKING, "text": {"$type": "string"}}
    same_text = {
        "_id": {name: f"${name}" for name in kind.KEY},
        "ids": {"$firstN": {"input": "$_id", "n": _IDS_A_TEXT}},
    }
    with Workers() as workers, sharing(db):
        while not is_complete and (posts := db["all_posts"].count_documents(lacking)):
            _require_writer(db, need)
            progress.start(kind.ACTIVITY, posts, "posts")
            if posts > 4 * _TEXTS_A_TASK:
                workers.warm_up(kind.__name__)
            texts = db["all_posts"].aggregate(
                [{"$match": lacking}, {"$group": same_text}], allowDiskUse=True, batchSize=2000
            )
            is_complete = True
            for counts in workers.map(_run, (_Task(db.uri, need, chunk) for chunk in chunks(texts, _TEXTS_A_TASK))):
                done += len(counts)
                is_complete = is_complete and max(counts) < _IDS_A_TEXT
                progress.advance(sum(counts))
    return done


def _require_writer(db: Database, need: str) -> None:
    with tolerating(UNAUTHORIZED):
        return db.record(**{f"has_{need}": None})
    raise ArchiveError(
        f"Some posts lack their {need}, and this MongoDB user cannot store it. "
        "Run the query once as a user who can write."
    )


def _kind(need: str) -> Any:
    return import_module(f"{__name__}.{need}")


def _run(task: _Task) -> list[int]:
    compute = _kind(task.need).compute
    updates: list[UpdateOne | UpdateMany] = []
    for group in task.texts:
        # The text is in the condition because a loader may have brought a better one since it was read.
        key, ids = group["_id"], group["ids"]
        change = {"$set": compute(**key)}
        updates.append(
            UpdateOne({"_id": ids[0], **key}, change)
            if len(ids) == 1
            else UpdateMany({"_id": {"$in": ids}, **key}, change)
        )
    with plain_errors():
        db = connect(task.uri)
        db["all_posts"].bulk_write(updates, ordered=False)
        changes.log(db, (post_id for group in task.texts for post_id in group["ids"]))
    return [len(group["ids"]) for group in task.texts]
