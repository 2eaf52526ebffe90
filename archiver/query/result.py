"""A query's result. It is read in batches each time that it is iterated, and never held whole."""

import asyncio
import pickle
import tempfile
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import IO, TYPE_CHECKING, Any, TypeVar

from pymongo import AsyncMongoClient

from archiver.errors import ArchiveError
from archiver.mirror.layers import Mirror
from archiver.mongo.database import CLIENT_OPTIONS, plain_errors
from archiver.post import Json
from archiver.query import columnar, rows
from archiver.query.aggregation import Aggregation
from archiver.query.coverage import Coverage, count, remarks
from archiver.query.rows import Batch, Shape
from archiver.workers import CORES, Workers, in_order

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

Converted = TypeVar("Converted")

_BATCH = 4000
_PIECE_BYTES = 2 << 20
_WORTH_WORKERS = 40 << 20  # bytes of result after which starting processes pays


class Result:
    def __init__(self, mirror: Mirror, aggregation: Aggregation, about: Json) -> None:
        self.aggregation = aggregation
        self.name = aggregation.query.name
        is_own_json = aggregation.query.collection == "tweets" and not aggregation.query.pipeline
        self.shape = Shape(aggregation.columns, aggregation.filter.tz, is_own_json)
        self._mirror, self._db, self._about = mirror, mirror.db, about
        self._spool: IO[bytes] | None = None
        self._counting = threading.Lock()

    def prepare(self) -> None:
        """Work out the scores or words that the query needs."""
        if not (columnar.needs_words(self.aggregation) and self._uses_mirror and columnar.has_words(self._mirror)):
            self.store_needs()

    def store_needs(self) -> None:
        """The same, for a pipeline that MongoDB runs."""
        if self.aggregation.query.needs and self._about:
            from archiver.enrich import enrich

            enrich(self._db, self.aggregation.query.needs, self._mirror.progress)

    def __iter__(self) -> Iterator[Json]:
        for batch in self._batches():
            yield from rows.rows(self.shape, batch)

    async def __aiter__(self) -> AsyncIterator[Json]:
        client: AsyncMongoClient[Json]
        async with AsyncMongoClient(self._db.uri, **CLIENT_OPTIONS) as client:
            async for row in self.on(client):
                yield row

    async def on(self, client: "AsyncMongoClient[Json]") -> AsyncIterator[Json]:
        """The rows, through an asynchronous client that the caller keeps."""
        if await asyncio.to_thread(lambda: self._uses_mirror):
            converted = (rows.rows(self.shape, batch) for batch in self._batches())
            while (some := await asyncio.to_thread(next, converted, None)) is not None:
                for row in some:
                    yield row
            return
        database = client[self._db.name]
        with plain_errors():
            found = database[self.aggregation.collection].aggregate_raw_batches(self._stages, **self._options)
            async with await found as cursor:
                async for batch in cursor:
                    for row in rows.rows(self.shape, batch):
                        yield row
            self._check_whole(await database["archive"].find_one({"_id": "archive"}) or {})

    @property
    def columns(self) -> dict[str, str]:
        """Each column's type. If the query declares none, they are worked out from the whole result."""
        if self.shape.columns is None:
            spool = tempfile.TemporaryFile()  # noqa: SIM115
            seen: dict[str, str | None] = {}
            for batch in self._batches():
                rows.widen(seen, rows.documents(self.shape, batch))
                pickle.dump(batch, spool)
            columns = {name: kind or "string" for name, kind in seen.items()} or {"id": "string"}
            self.shape, self._spool = replace(self.shape, columns=columns), spool
        return self.shape.typed

    @property
    def schema(self) -> "pa.Schema":
        return rows.arrow_schema(replace(self.shape, columns=self.columns))

    def map(self, convert: Callable[[Shape, Batch], Converted], *, in_arrow: bool = False) -> Iterator[Converted]:
        """`convert` of each batch in turn; on all cores once the result has proved large.

        `in_arrow` says that, given Arrow, it works outside Python's lock, so that threads are enough.
        """
        function, batches, size = partial(convert, self.shape), self._batches(), 0
        if in_arrow and self._uses_mirror and not self.shape.pseudonyms:
            with ThreadPoolExecutor(CORES) as threads:
                yield from in_order(partial(threads.submit, function), batches, ahead=CORES)
            return
        if self.shape.pseudonyms:  # which know every account, and so are too large to send with each batch
            yield from map(function, batches)
            return
        with Workers() as workers:
            for batch in batches:
                yield function(batch)
                size += len(batch) if isinstance(batch, bytes) else batch.nbytes
                if size > _WORTH_WORKERS:
                    yield from workers.map(function, batches)

    def arrow_batches(self) -> Iterator["pa.RecordBatch"]:
        self.columns  # noqa: B018
        return self.map(rows.arrow, in_arrow=True)

    def to_arrow(self) -> "pa.Table":
        import pyarrow as pa

        return pa.Table.from_batches(self.arrow_batches(), self.schema)

    def to_pandas(self) -> "pd.DataFrame":
        """Ids stay text, and counts stay whole numbers where some are unknown."""
        import pandas as pd
        import pyarrow as pa

        table = self.to_arrow()
        frame: pd.DataFrame = table.to_pandas(
            types_mapper={pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}.get
        )
        for name, kind in self.columns.items():
            if kind == "list":
                frame[name] = pd.Series(table[name].to_pylist(), dtype=object)
        return frame

    def start_counting(self) -> None:
        """Work out `coverage` on another core while the rows are read."""
        threading.Thread(target=self._count_quietly, daemon=True).start()

    def _count_quietly(self) -> None:
        with suppress(ArchiveError):  # whoever asks for it next meets the same error
            self.coverage  # noqa: B018

    @property
    def coverage(self) -> Coverage | None:
        """None for a query of notices."""
        with self._counting:
            return self._coverage

    @cached_property
    def _coverage(self) -> Coverage | None:
        if self.aggregation.query.collection == "notices":
            return None
        with plain_errors():
            return count(self._mirror, self.aggregation, self._uses_mirror)

    @property
    def remarks(self) -> list[str]:
        """What the reader of this result might otherwise get wrong."""
        with plain_errors():
            return remarks(self._db, self.aggregation)

    def explain(self) -> Json:
        """Whether the mirror answers; if not, the indexes that MongoDB uses, and how much it reads."""
        command = {"aggregate": self.aggregation.collection, "pipeline": self._stages, "cursor": {}}
        with plain_errors():
            is_mirrored = self._from_mirror() is not None
            plan = {} if is_mirrored else self._db.mongo.command("explain", command, verbosity="executionStats")
        return {
            "mirror": is_mirrored,
            "indexes": sorted(
                {*_values(plan, "indexName"), *(n for used in _values(plan, "indexesUsed") for n in used)}
            ),
            "documents_examined": sum(_values(plan, "totalDocsExamined")),
            "keys_examined": sum(_values(plan, "totalKeysExamined")),
        }

    @property
    def _stages(self) -> list[Json]:
        return self.aggregation.stages if self.aggregation.columns else self.aggregation.pipeline

    @property
    def _options(self) -> Json:
        return {"batchSize": _BATCH, "allowDiskUse": True}

    @cached_property
    def _uses_mirror(self) -> bool:
        with plain_errors():
            return columnar.suits(self._db, self.aggregation)

    def _batches(self) -> Iterator[Batch]:
        if self._spool:
            size = self._spool.seek(0, 2)
            self._spool.seek(0)
            while self._spool.tell() < size:
                yield pickle.load(self._spool)
            return
        with plain_errors():
            yield from self._from_mirror() or self._from_server()
            self._check_whole(self._db.about())

    def _from_mirror(self) -> Iterator[Batch] | None:
        if not self._uses_mirror:
            return None
        return columnar.batches(self._mirror, self.aggregation, self.aggregation.stages_for, self.shape.columns or ())

    def _from_server(self) -> Iterator[bytes]:
        if self._uses_mirror:  # which failed
            self.store_needs()
        cursor: Any = self._db[self.aggregation.collection].aggregate_raw_batches(self._stages, **self._options)
        # The server prepares the next batch while the caller works on this one.
        with cursor, ThreadPoolExecutor(1) as thread:
            batch = next(cursor, None)
            while batch is not None:
                coming = thread.submit(next, cursor, None)
                yield from _pieces(batch)
                batch = coming.result()

    def _check_whole(self, about: Json) -> None:
        if about.get("erasing") or about.get("build") != self._about.get("build", about.get("build")):
            self._about = about
            raise ArchiveError("The database was rebuilt, or posts were erased, while this ran. Run it again.")


def _pieces(batch: bytes) -> Iterator[bytes]:
    """A batch can take 16 MB, and ten times that once decoded. Each document begins with its size."""
    start = end = 0
    while len(batch) - start > _PIECE_BYTES:
        while end - start < _PIECE_BYTES:
            end += int.from_bytes(batch[end : end + 4], "little")
        yield batch[start:end]
        start = end
    if start < len(batch):
        yield batch[start:]


def _values(plan: Any, key: str) -> Iterator[Any]:
    if isinstance(plan, dict) and key in plan:
        yield plan[key]
    children = plan.items() if isinstance(plan, dict) else enumerate(plan) if isinstance(plan, list) else ()
    for name, child in children:
        # Totals are repeated for each shard under executionStages.
        if name not in ("rejectedPlans", "command", "executionStages"):
            yield from _values(child, key)
