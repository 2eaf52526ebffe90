"""Parquet, through Arrow."""

import io
from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from archiver.formats.containers.converted import Changes, changed
from archiver.formats.containers.streams import STEP, Damaged
from archiver.post import Json

_BATCH_ROWS = 2048


def rows(file: IO[bytes], text_column: str = "") -> Iterator[Json]:
    try:
        table = pq.ParquetFile(file, buffer_size=STEP, pre_buffer=False)
        nested = [field.name for field in table.schema_arrow if pa.types.is_nested(field.type)]
        for batch in table.iter_batches(_BATCH_ROWS, use_threads=False):
            for row in batch.to_pylist():
                yield row | {name: _without_nulls(row[name]) for name in nested}
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise Damaged(f"is a Parquet file that is cut or damaged ({str(error)[:100].strip()})") from None


def _without_nulls(value: Any) -> Any:
    """Parquet gives each object in a column the members of all the others, as nulls. This takes them out again."""
    if type(value) is dict:
        return {key: _without_nulls(member) for key, member in value.items() if member is not None}
    return list(map(_without_nulls, value)) if type(value) is list else value


def rewritten(data: bytes, changes: Changes, text_column: str) -> bytes:
    """Dictionary columns become plain ones, since Arrow would write a dictionary whole, with the erased texts."""
    table = pq.read_table(io.BytesIO(data))
    schema = pa.schema(
        [
            field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field
            for field in table.schema
        ],
        table.schema.metadata,
    )
    table, parts, start = table.cast(schema), [], 0
    for line, new in sorted(changes.items()):
        parts.append(table.slice(start, line - start))
        if new is not None:
            parts.append(pa.Table.from_pylist([changed(table.slice(line, 1).to_pylist()[0], new)], schema))
        start = line + 1
    out = io.BytesIO()
    pq.write_table(pa.concat_tables([*parts, table.slice(start)]), out)
    return out.getvalue()
