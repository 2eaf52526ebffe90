"""The mirror's Parquet files. None is changed once it is written."""

import secrets
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bson

from archiver.durable import replacing, sync
from archiver.mirror import checksum
from archiver.mirror.sql import literal
from archiver.mongo.database import chunks
from archiver.post import FIELDS, SCORES, WORKING, Json

if TYPE_CHECKING:
    import pyarrow as pa
    import pyarrow.parquet as pq
    from duckdb import DuckDBPyConnection

COLUMNS = {field.stored_as: field.type for field in (*FIELDS, *SCORES)} | WORKING
STAGED, KEPT = ".staged", ".parquet"  # as a loader leaves a file, and once the manifest may list it
WORDS = ".words"  # a file of its posts' words, row for row beside it
WORD_INDEX = ".index"  # a file beside it that finds its posts by their words

_ROW_GROUP_BYTES = 32 << 20
_POSTS_A_ROW_GROUP = 125_000  # where DuckDB writes the file
# About this many. To forget a post, its file is written and indexed again, so that must not take long.
_POSTS_A_FILE = 1_000_000


def arrow_type(kind: str, tz: str | None = None) -> "pa.DataType":
    import pyarrow as pa

    types = {
        "integer": pa.int64(),
        "float": pa.float64(),
        "boolean": pa.bool_(),
        "timestamp": pa.timestamp("ms", tz),
        "list": pa.list_(pa.string()),
    }
    return types.get(kind, pa.string())


@cache
def post_schema(*names: str) -> "pa.Schema":
    """Of these columns or, if none is named, of all."""
    import pyarrow as pa

    return pa.schema([(name, arrow_type(COLUMNS[name])) for name in names or COLUMNS])


def rows_of(documents: list[Json], schema: "pa.Schema | None" = None) -> "pa.RecordBatch":
    """Without a schema, the documents are whole posts."""
    import pyarrow as pa

    return pa.RecordBatch.from_struct_array(pa.array(documents, pa.struct(schema or post_schema())))


def table_of(documents: Iterable[Json], schema: "pa.Schema") -> "pa.Table":
    """What a cursor of MongoDB's gives, for DuckDB to join with."""
    import pyarrow as pa

    return pa.Table.from_batches((rows_of(some, schema) for some in chunks(documents)), schema)


def decoded(batch: bytes) -> "pa.RecordBatch":
    """Posts in BSON as rows. Taking a few at a time halves the work, as they stay in the processor's cache."""
    import pyarrow as pa

    return pa.concat_batches([rows_of(some) for some in chunks(bson.decode_iter(batch), 200)] or [rows_of([])])


def write(folder: Path, batches: Iterable["pa.RecordBatch"], suffix: str = KEPT) -> dict[str, int]:
    """Returns each new file's name, without the suffix, with its number of rows."""
    import pyarrow as pa

    folder.mkdir(mode=0o700, exist_ok=True)
    groups, written = map(pa.Table.from_batches, gathered(batches, _ROW_GROUP_BYTES)), {}
    for first in groups:
        name, count = secrets.token_hex(8), 0
        with _writing(folder / (name + suffix), post_schema(), write_statistics=["created_at", "author_id"]) as writer:
            for rows in chain([first], groups):
                writer.write_table(rows, len(rows) // max(1, rows.get_total_buffer_size() // _ROW_GROUP_BYTES) + 1)
                if (count := count + len(rows)) >= _POSTS_A_FILE:
                    break
        written[name] = count
    return written


def write_query(
    folder: Path, connection: "DuckDBPyConnection", query: str, *, in_one_file: bool = False
) -> dict[str, int]:
    """Returns each new file's name, with its number of rows. If the query has no rows, there is no file."""
    row_groups = sys.maxsize if in_one_file else _POSTS_A_FILE // _POSTS_A_ROW_GROUP
    options = f"ROW_GROUP_SIZE {_POSTS_A_ROW_GROUP}, ROW_GROUPS_PER_FILE {row_groups}, PRESERVE_ORDER false"
    written = {}
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        statement = f"COPY ({query}) TO {literal(scratch)} (FORMAT parquet, RETURN_STATS, {options})"
        for draft, count, *_ in connection.execute(statement).fetchall():
            if count:
                path = folder / (secrets.token_hex(8) + KEPT)
                checksum.insert(Path(draft), _label(path))
                sync(draft)
                Path(draft).rename(path)
                written[path.stem] = count
    return written


def words_of(path: Path) -> Path:
    return path.with_suffix(WORDS)


def write_words(path: Path, parts: Iterable["pa.Array"]) -> None:
    import pyarrow as pa

    schema = pa.schema([("_words", pa.string())])
    with _writing(words_of(path), schema, use_dictionary=False, write_statistics=False) as writer:
        for part in parts:
            writer.write_table(pa.table([part], schema=schema))


def word_index_of(path: Path) -> Path:
    return path.with_suffix(WORD_INDEX)


@contextmanager
def writing_word_index(path: Path) -> Iterator[Path]:
    """The draft to write. SQLite ignores what follows its last page, so the checksum goes there."""
    with replacing(word_index_of(path)) as draft:
        yield draft
        checksum.append(draft, _label(word_index_of(path)))


def is_sound(path: Path, *, afresh: bool = False) -> bool:
    """Whether the file is there, as this version wrote it."""
    return checksum.holds(path, _label(path), afresh=afresh)


@contextmanager
def _writing(path: Path, schema: "pa.Schema", **options: Any) -> Iterator["pq.ParquetWriter"]:
    import pyarrow.parquet as pq

    with replacing(path) as draft:
        with pq.ParquetWriter(draft, schema, **options) as writer:
            yield writer
        checksum.insert(draft, _label(path))


def _label(path: Path) -> str:
    return path.name.replace(STAGED, KEPT)


def gathered(batches: Iterable["pa.RecordBatch"], size: int) -> Iterator[list["pa.RecordBatch"]]:
    """Groups of at least `size` bytes, but for the last."""
    group, total = [], 0
    for batch in batches:
        group.append(batch)
        if (total := total + batch.get_total_buffer_size()) >= size:
            yield group
            group, total = [], 0
    if group:
        yield group
