"""Running a pipeline in MongoDB."""

from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from bson import MinKey
from pymongo import AsyncMongoClient

from archiver.mongo.database import Database
from archiver.post import Json
from archiver.query.aggregation import Aggregation
from archiver.query.engines import long_lists
from archiver.query.filter.to_mongo import to_mongo
from archiver.query.filter.tree import All, Compare, Node, OneOf, all_of

_OPTIONS: Json = {"batchSize": 4000, "allowDiskUse": True}
_PIECE_BYTES = 2 << 20
_FLAGS = ("collected", "deleted")


class MongoEngine:
    def __init__(self, db: Database) -> None:
        self._db = db

    def batches(self, aggregation: Aggregation) -> Iterator[bytes]:
        wanted = aggregation.limit
        for part in long_lists.parts(aggregation):
            for batch in self._batches(replace(part, limit=wanted)):
                yield batch
                if wanted:
                    wanted -= sum(1 for _ in _document_ends(batch))
            if wanted == 0:
                return

    async def batches_on(self, client: "AsyncMongoClient[Json]", aggregation: Aggregation) -> AsyncIterator[Any]:
        """For a query that is sent whole."""
        collection = client[self._db.name][aggregation.collection]
        async with await collection.aggregate_raw_batches(_stages(aggregation), **_OPTIONS) as cursor:
            async for batch in cursor:
                yield batch

    def count_rows(self, aggregation: Aggregation) -> int:
        parts, collection = long_lists.parts(aggregation), self._db[aggregation.collection]
        counted = (collection.aggregate([*part.stages, {"$count": "rows"}], **_OPTIONS) for part in parts)
        return sum(group["rows"] for groups in counted for group in groups)

    def counts(self, within: Node, conditions: list[Node]) -> list[int]:
        if _fields_compared(all_of(within)) <= {*_FLAGS, "created_at"}:
            return [self._count(all_of(within, condition)) for condition in conditions]
        # The posts themselves have to be read, so that is done once for all the conditions.
        facets = {
            str(number): [{"$match": to_mongo(each)}, {"$count": "posts"}] for number, each in enumerate(conditions)
        }
        counted = list(self._aggregate(within, {"$facet": facets}))
        return [sum(group["posts"] for part in counted for group in part[name]) for name in facets]

    def distinct(self, fields: list[str], condition: Node) -> list[tuple[Any, ...]]:
        groups = self._aggregate(condition, {"$group": {"_id": {name: f"${name}" for name in fields}}})
        return list(dict.fromkeys(tuple(map(group["_id"].get, fields)) for group in groups))

    def absent(self, wanted: OneOf) -> set[str]:
        return set(wanted.values).difference(value for (value,) in self.distinct([wanted.field], wanted))

    def texts(self, condition: Node) -> Iterator[tuple[str, str]]:
        return ((post["_id"], post["text"]) for post in self._aggregate(condition, {"$project": {"text": 1}}))

    def explain(self, aggregation: Aggregation) -> Json:
        """The indexes that it uses, and how much it reads."""
        commands = (
            {"aggregate": part.collection, "pipeline": _stages(part), "cursor": {}}
            for part in long_lists.parts(aggregation)
        )
        plan = [self._db.mongo.command("explain", command, verbosity="executionStats") for command in commands]
        indexes = {*_values(plan, "indexName"), *(name for used in _values(plan, "indexesUsed") for name in used)}
        return {
            "indexes": sorted(indexes),
            "documents_examined": sum(_values(plan, "totalDocsExamined")),
            "keys_examined": sum(_values(plan, "totalKeysExamined")),
        }

    def _batches(self, aggregation: Aggregation) -> Iterator[bytes]:
        cursor: Any = self._db[aggregation.collection].aggregate_raw_batches(_stages(aggregation), **_OPTIONS)
        # The server prepares the next batch while the caller works on this one.
        with cursor, ThreadPoolExecutor(1) as thread:
            batch = next(cursor, None)
            while batch is not None:
                coming = thread.submit(next, cursor, None)
                yield from _pieces(batch)
                batch = coming.result()

    def _aggregate(self, condition: Node, *stages: Json) -> Iterator[Json]:
        """What the stages give for the posts that meet a condition. If it has a long list, they run on each part."""
        for part in long_lists.conditions(condition):
            yield from self._db["all_posts"].aggregate([{"$match": to_mongo(part)}, *stages], **_OPTIONS)

    def _count(self, condition: All) -> int:
        tests = [term for term in condition.terms if isinstance(term, Compare)]
        fields = _fields_compared(condition)
        if fields <= {*_FLAGS}:
            groups = self._db.census()
            return sum(each["posts"] for each in groups if all(each["_id"][t.field] == t.value for t in tests))
        if fields <= {*_FLAGS, "created_at"}:  # the time index answers alone, given a bound on its first key
            condition = all_of(condition, Compare("created_at", ">=", MinKey()))
        return self._db["all_posts"].count_documents(to_mongo(condition))


def _fields_compared(condition: All) -> set[str]:
    """The fields that its terms compare with a value. Any other kind of term adds an empty name."""
    return {term.field if isinstance(term, Compare) else "" for term in condition.terms}


def _stages(aggregation: Aggregation) -> list[Json]:
    return aggregation.stages if aggregation.columns else aggregation.pipeline


def _pieces(batch: bytes) -> Iterator[bytes]:
    """A batch can take 16 MB, and ten times that once decoded, so a large one is cut between its documents."""
    start = 0
    if len(batch) > _PIECE_BYTES:
        for end in _document_ends(batch):
            if end - start >= _PIECE_BYTES:
                yield batch[start:end]
                start = end
    if start < len(batch):
        yield batch[start:]


def _document_ends(batch: bytes) -> Iterator[int]:
    """Each document begins with its size."""
    end = 0
    while end < len(batch):
        end += int.from_bytes(batch[end : end + 4], "little")
        yield end


def _values(plan: Any, key: str) -> Iterator[Any]:
    if isinstance(plan, dict) and key in plan:
        yield plan[key]
    children = plan.items() if isinstance(plan, dict) else enumerate(plan) if isinstance(plan, list) else ()
    for name, child in children:
        # Totals are repeated for each shard under executionStages.
        if name not in ("rejectedPlans", "command", "executionStages"):
            yield from _values(child, key)
