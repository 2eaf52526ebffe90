"""A query's result. It is read in batches each time that it is iterated, and never held whole."""

import asyncio
import copy
import html
import pickle
import tempfile
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import IO, TYPE_CHECKING, TypeVar

from pymongo import AsyncMongoClient

from archiver.errors import ArchiveError
from archiver.mongo.database import CLIENT_OPTIONS
from archiver.mongo.errors import plain_errors
from archiver.post import COLUMNS, Json
from archiver.query import coverage, engines, needs, resolving, rows, word_index
from archiver.query.aggregation import Aggregation
from archiver.query.coverage import Coverage
from archiver.query.engines import few_posts, long_lists
from archiver.query.engines.mongo import MongoEngine
from archiver.query.rows import Batch, Shape
from archiver.stores import Stores
from archiver.workers import CORES, Workers, in_order

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from archiver.query.engines.duckdb import DuckDBEngine
    from archiver.query.engines.statement import Disguise

Converted = TypeVar("Converted")

_WORTH_WORKERS = 40 << 20  # bytes of result after which starting processes pays
_SHOWN_IN_A_NOTEBOOK = 20  # rows


class Result:
    def __init__(self, stores: Stores, aggregation: Aggregation, metadata: Json, engine: str | None = None) -> None:
        """Looks up the names in the filter, chooses the engine, and works out the scores or words that it needs."""
        aggregation = resolving.resolve(stores, aggregation)
        if not engine:
            aggregation = word_index.narrowed(stores, aggregation)
        self.aggregation, self.name = aggregation, aggregation.query.name
        self.stores, self._db, self._metadata = stores, stores.database(), metadata
        self.choice = engines.choose(self._db, aggregation, engine)
        self._engine: MongoEngine | DuckDBEngine = MongoEngine(self._db)
        if self.choice.engine == engines.DUCKDB:
            from archiver.query.engines import duckdb

            self._engine = duckdb.DuckDBEngine(stores, aggregation.indexed_terms)
        is_raw_json = aggregation.query.collection == "tweets" and not aggregation.query.pipeline
        self.shape = Shape(aggregation.columns, aggregation.filter.tz, is_raw_json)
        self._is_engine_given = bool(engine)
        self._spool: IO[bytes] | None = None
        self._counting = threading.Lock()
        if metadata:
            needs.meet(stores, self._engine, aggregation, in_mongo=self.choice.engine == engines.MONGO)
        self._describe_sql()

    def __repr__(self) -> str:
        return f"<Result of {self.name}: iterate over it, or call to_pandas()>"

    def _repr_html_(self) -> str:
        """How a notebook shows it."""
        first = self if self.aggregation.limit else self._limited(_SHOWN_IN_A_NOTEBOOK + 1)
        shown = list(islice(first, _SHOWN_IN_A_NOTEBOOK + 1))
        names = list(self.shape.columns or {name: "" for row in shown for name in row})

        def line(tag: str, cells: list[object]) -> str:
            texts = (
                " ".join(map(str, cell)) if isinstance(cell, list) else "" if cell is None else str(cell)
                for cell in cells
            )
            return f"<tr>{''.join(f'<{tag}>{html.escape(text)}</{tag}>' for text in texts)}</tr>"

        body = "".join(line("td", [row.get(name) for name in names]) for row in shown[:_SHOWN_IN_A_NOTEBOOK])
        more = f"These are the first {_SHOWN_IN_A_NOTEBOOK} rows." if len(shown) > _SHOWN_IN_A_NOTEBOOK else ""
        notes = html.escape(" ".join(str(note) for note in (more, self.coverage, *self.remarks) if note))
        # The classes keep a notebook from typesetting what stands between two dollar signs.
        table = f"<table><thead>{line('th', [*names])}</thead><tbody>{body}</tbody></table>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}<p>{notes}</p></div>'

    def __iter__(self) -> Iterator[Json]:
        for some in self._rows():
            yield from some

    async def __aiter__(self) -> AsyncIterator[Json]:
        client: AsyncMongoClient[Json]
        async with AsyncMongoClient(self._db.uri, **CLIENT_OPTIONS) as client:
            async for row in self.on(client):
                yield row

    async def on(self, client: "AsyncMongoClient[Json]") -> AsyncIterator[Json]:
        """The rows, through an asynchronous client that the caller keeps."""
        if not isinstance(self._engine, MongoEngine) or len(long_lists.parts(self.aggregation)) > 1:
            converted = self._rows()
            while (some := await asyncio.to_thread(next, converted, None)) is not None:
                for row in some:
                    yield row
            return
        with plain_errors():
            async for batch in self._engine.batches_on(client, self.aggregation):
                for row in rows.rows(self.shape, batch):
                    yield row
            self._check_whole(await client[self._db.name]["archive"].find_one({"_id": "archive"}) or {})

    def disguise(self, disguise: "Disguise") -> None:
        """Have SQL run on tables that this makes from the posts, and not on the posts themselves."""
        if not isinstance(self._engine, MongoEngine):
            self._engine.disguise = disguise
            self._describe_sql()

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
        """Convert each batch in turn, on all cores once the result has proved large.

        `in_arrow` says that `convert` handles Arrow's batches outside Python's lock, so that threads are enough.
        """
        function, batches, size = partial(convert, self.shape), self._batches(), 0
        if in_arrow and self.choice.engine == engines.DUCKDB and not self.shape.pseudonyms:
            with ThreadPoolExecutor(CORES) as threads:
                yield from in_order(partial(threads.submit, function), batches, ahead=CORES)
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

    def only(self, name: str, *names: str) -> "Result":
        """A pipeline's result with only these columns, so that DuckDB need not read or work out the others."""
        narrower = copy.copy(self)
        narrower.aggregation = self.aggregation.only(name, *names)
        narrower.shape = replace(self.shape, columns=narrower.aggregation.columns)
        return narrower

    def count_rows(self) -> int:
        """How many rows the query would have without its limit. They are counted where they are, and not read."""
        if self.aggregation.is_cut_to_its_limit and self.coverage:
            return self.coverage.posts
        with plain_errors():
            return self._engine.count_rows(replace(self.aggregation, limit=None))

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
            return self._counted[0]

    @property
    def remarks(self) -> list[str]:
        """What the reader of this result might otherwise get wrong."""
        slower = [f"This ran in MongoDB, which is slower, because {self.choice.reason}."]
        with self._counting:
            return self._counted[1] + (slower if self.choice.is_surprising else [])

    def explain(self) -> Json:
        """Which engine answers and why; for MongoDB, the indexes that it uses and how much it reads."""
        plan: Json = {"indexes": [], "documents_examined": 0, "keys_examined": 0}
        if isinstance(self._engine, MongoEngine):
            with plain_errors():
                plan = self._engine.explain(self.aggregation)
        engine, reason, _ = self.choice
        return {"engine": engine, "reason": reason, "mirror": engine == engines.DUCKDB, **plan}

    @cached_property
    def _counted(self) -> tuple[Coverage | None, list[str]]:
        with plain_errors():
            return coverage.count(self._db, self._engine, self.aggregation)

    def _describe_sql(self) -> None:
        if self.aggregation.query.sql is not None and not isinstance(self._engine, MongoEngine):
            self.shape = replace(self.shape, columns=self._engine.columns(self.aggregation))

    def _limited(self, limit: int) -> "Result":
        limited = copy.copy(self)
        limited.aggregation = replace(self.aggregation, limit=limit)
        return limited

    def _rows(self) -> Iterator[list[Json]]:
        is_short = (self.aggregation.limit or engines.FEW) < engines.FEW and self.aggregation.query.columns != COLUMNS
        if is_short and not isinstance(self._engine, MongoEngine):
            return (rows.rows(self.shape, batch) for batch in self._checked(self._engine.tuples(self.aggregation)))
        return (rows.rows(self.shape, batch) for batch in self._batches())

    def _batches(self) -> Iterator[Batch]:
        if self._spool:
            size = self._spool.seek(0, 2)
            self._spool.seek(0)
            while self._spool.tell() < size:
                yield pickle.load(self._spool)
            return
        yield from self._checked(self._engines_batches())

    def _engines_batches(self) -> Iterator[Batch]:
        by_ids = None
        if not isinstance(self._engine, MongoEngine) and not self._is_engine_given:
            by_ids = few_posts.by_their_ids(self._engine, self.aggregation)
        yield from MongoEngine(self._db).batches(by_ids) if by_ids else self._engine.batches(self.aggregation)

    def _checked(self, batches: Iterator[Converted]) -> Iterator[Converted]:
        with plain_errors():
            yield from batches
            self._check_whole(self._db.metadata())

    def _check_whole(self, metadata: Json) -> None:
        if metadata.get("erasing") or metadata.get("build") != self._metadata.get("build", metadata.get("build")):
            self._metadata = metadata
            raise ArchiveError("The database was rebuilt, or posts were erased, while this ran. Run it again.")
