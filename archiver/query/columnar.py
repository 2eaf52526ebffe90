"""Whether the mirror should answer a query, and having it do so."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import bson
from pymongo.errors import ExecutionTimeout

from archiver.mirror import files, own
from archiver.mirror.layers import Mirror
from archiver.mongo.database import Database
from archiver.post import Json
from archiver.query import sql
from archiver.query.aggregation import Aggregation
from archiver.query.filter import all_of
from archiver.query.rows import Batch
from archiver.workers import Workers

FEW = 20_000  # posts, which MongoDB gets through in about the time that it takes to import DuckDB and Arrow

_GLANCE_MILLISECONDS = 60
_MOST_PATTERNS = 16
_ANY_WITH_OWN = "SELECT 1 FROM posts WHERE _own = ? LIMIT 1"
_one_at_a_time = threading.Lock()  # each takes every core and its full share of memory


def suits(db: Database, aggregation: Aggregation) -> bool:
    """Whether the query reads many posts, and has a translation at least as far as a stage that leaves few rows."""
    query = aggregation.query
    if not query.is_shipped or (query.collection != "all_posts" and _beside(aggregation) != "own"):
        return False
    stages = aggregation.stages_for([])
    left = sql.Translation().leading(stages)[1]
    done = {name for stage in stages[: -len(left)] for name in stage}
    if left and "$group" not in done and not ({"$sort", "$limit"} <= done and can_filter(aggregation)):
        return False
    if needs_words(aggregation):  # MongoDB would first have to store those of every post, however few pass
        return db["all_posts"].estimated_document_count() >= FEW
    if next(iter(stages[1].get("$sort", ())), None) == "created_at" and stages[-1].get("$limit", FEW) < FEW:
        # An index gives the first few at once, unless matches are far between.
        return can_filter(aggregation) and _glance(db, aggregation, stages[-1]["$limit"]) is None
    return covers_many(db, aggregation)


def needs_words(aggregation: Aggregation) -> bool:
    return "words" in aggregation.query.needs


def _beside(aggregation: Aggregation) -> str | None:
    """The column that the query needs of those that the mirror keeps apart. `match` can name any raw field."""
    if aggregation.query.collection == "tweets" and aggregation.query.pipeline and not aggregation.filter.match:
        return "own"
    return "words" if needs_words(aggregation) else None


def covers_many(db: Database, aggregation: Aggregation) -> bool:
    """Whether many posts pass the filter, or must be read to find those that do."""
    return _glance(db, aggregation, FEW) in (FEW, None)


def can_filter(aggregation: Aggregation) -> bool:
    """If not, MongoDB finds the posts: only it knows what `match` may mean, and it compiles patterns faster."""
    return not aggregation.filter.match and str(aggregation.scope).count("$regex") <= _MOST_PATTERNS


def _glance(db: Database, aggregation: Aggregation, enough: int) -> int | None:
    """How many posts pass, as far as that matters. None if finding out would take a while."""
    posts = db["all_posts"]
    if posts.estimated_document_count() < FEW:
        return 0
    try:
        return posts.count_documents(all_of(aggregation.scope), limit=enough, maxTimeMS=_GLANCE_MILLISECONDS)
    except ExecutionTimeout:
        return None


def batches(
    mirror: Mirror,
    aggregation: Aggregation,
    stages_for: Callable[[list[Json]], list[Json]],
    columns: Iterable[str] = (),
) -> Iterator[Batch] | None:
    """What the stages give for the aggregation's posts. None if the mirror cannot say this time."""
    from archiver.mirror import engine
    from archiver.query import execution

    stages = stages_for(aggregation.scope if can_filter(aggregation) else [sql.PASSING])
    beside = _beside(aggregation) if columns else None  # a census has none
    with (
        _unless_it_fails(mirror),
        _current(mirror, beside) as layers,
        engine.opened(mirror.folder, layers, beside) as (connection, scratch),
    ):
        if beside == "own" and connection.execute(_ANY_WITH_OWN, [own.ODD.decode()]).fetchall():
            return None
        if not can_filter(aggregation):
            engine.view_of(connection, "passing", [_passing(mirror.db, aggregation.scope, scratch)])
        with _one_at_a_time:
            if not execution.agree_on_periods(connection, mirror.db, stages):
                return None
            if not columns or sql.Translation().leading(stages)[1]:
                return execution.in_part(connection, mirror.db, stages)
            return execution.in_full(connection, mirror.folder, stages, columns)
    return None


def has_words(mirror: Mirror) -> bool:
    """Whether the mirror has every post's words, once it has looked for those that it lacks."""
    with _unless_it_fails(mirror), _current(mirror, "words"):
        return True
    return False


def _current(mirror: Mirror, beside: str | None) -> AbstractContextManager[list[list[Path]]]:
    def complete(paths: list[Path], workers: Workers) -> None:
        lacking = [path for path in paths if beside and not files.is_sound(files.beside(path, beside))]
        if lacking and beside == "own":
            own.read_back(mirror.db, lacking, mirror.progress)
        elif lacking:
            from archiver.enrich.mirrored import find_words

            find_words(lacking, workers, mirror.progress)

    return mirror.current(complete=complete)


@contextmanager
def _unless_it_fails(mirror: Mirror) -> Iterator[None]:
    """A failure that is not the system's may come from a damaged file."""
    import pyarrow as pa

    try:
        yield
    except (OSError, pa.ArrowInvalid) as error:
        if not getattr(error, "errno", None):
            mirror.check()


def _passing(db: Database, scope: list[Json], scratch: Path) -> Path:
    import pyarrow as pa

    found: Any = db["all_posts"].find_raw_batches(all_of(scope), {"_id": 1}, batch_size=50_000)
    schema = pa.schema([("_id", pa.string())])
    ids = (pa.record_batch([[post["_id"] for post in bson.decode_all(batch)]], schema) for batch in found)
    return scratch / (files.write(scratch, ids, schema=schema) + files.KEPT)
