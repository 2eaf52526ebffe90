"""The word index's files. Each is a SQLite full-text index of one of the mirror's files, and is never changed."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from archiver.errors import ArchiveError
from archiver.mirror import files
from archiver.mirror.sql import literal, quoted
from archiver.progress import Progress
from archiver.query.filter.tree import SEARCHED
from archiver.query.word_index.tokens import folded
from archiver.workers import Workers

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyConnection

_BATCH = 20_000  # texts
_WORTH_WORKERS = 200_000  # posts
# Each distinct text has a row of the same number in both tables. Its tokens are indexed, and not kept.
_SCHEMA = """
    PRAGMA journal_mode = OFF;
    PRAGMA synchronous = OFF;
    CREATE TABLE posts (ids TEXT);
    CREATE VIRTUAL TABLE texts USING fts5(tokens, content='', detail=none, columnsize=0, tokenize=ascii);
    INSERT INTO texts (texts, rank) VALUES ('hashsize', 50000000);
"""
_BETWEEN_IDS = "\n"


def builder(progress: Progress) -> Callable[["DuckDBPyConnection", list[Path]], None]:
    """A function that gives each of the mirror's files its index."""

    def build(connection: "DuckDBPyConnection", paths: list[Path]) -> None:
        import pyarrow.parquet as pq

        posts = sum(pq.read_metadata(path).num_rows for path in paths)
        if is_large := posts > _WORTH_WORKERS:
            progress.start("Indexing words", posts, "posts")
        with Workers() as workers:
            for path in paths:
                batches = (workers.map if is_large else map)(_tokenised, _texts(connection, path))
                with files.writing_word_index(path) as draft:
                    _write(draft, batches, progress if is_large else Progress())

    return build


def candidates(indexes: list[Path], expression: str, *, fewer_than: int) -> set[str] | None:
    """The ids of the posts that have the tokens. None if there are too many for the index to be of use."""
    found: set[str] = set()
    for path in indexes:
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as index:
            query = "SELECT ids FROM texts JOIN posts ON posts.rowid = texts.rowid WHERE texts MATCH ?"
            for (ids,) in index.execute(query, [expression]):
                found.update(ids.split(_BETWEEN_IDS))
                if len(found) >= fewer_than:
                    return None
    return found


def _texts(connection: "DuckDBPyConnection", path: Path) -> Iterator["pa.RecordBatch"]:
    """All that a search reads of a post as one text, with the ids of the posts that have it."""
    from archiver.mirror.connection import scan

    parts = (
        f"array_to_string({quoted(name)}, ' ')" if files.COLUMNS[name] == "list" else quoted(name) for name in SEARCHED
    )
    text, ids = f"concat_ws(' ', {', '.join(parts)})", f"string_agg(_id, {literal(_BETWEEN_IDS)})"
    query = f"SELECT {text}, {ids} FROM {scan([path])} GROUP BY 1"
    yield from connection.sql(query).to_arrow_reader(_BATCH)


def _tokenised(batch: "pa.RecordBatch") -> tuple[list[str], list[str]]:
    return list(map(folded, batch[0].to_pylist())), batch[1].to_pylist()


def _write(path: Path, batches: Iterator[tuple[list[str], list[str]]], progress: Progress) -> None:
    try:
        with closing(sqlite3.connect(path)) as index:
            index.executescript(_SCHEMA)
            rows = 0
            for texts, ids in batches:
                index.executemany("INSERT INTO texts (rowid, tokens) VALUES (?, ?)", enumerate(texts, rows))
                index.executemany("INSERT INTO posts (rowid, ids) VALUES (?, ?)", enumerate(ids, rows))
                rows += len(ids)
                progress.advance(sum(each.count(_BETWEEN_IDS) + 1 for each in ids))
            index.commit()
    except sqlite3.OperationalError as error:
        raise ArchiveError(f"The word index cannot be written in {path.parent}: {error}.") from None
