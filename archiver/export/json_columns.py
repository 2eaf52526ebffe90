"""JSON Lines from Arrow, a column at a time. Most of a column's values repeat, and each is encoded only once."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from archiver.export.text import joined, json_lists
from archiver.query import rows


def json_lines(shape: rows.Shape, batch: pa.RecordBatch) -> tuple[bytes, int]:
    """The same as `rows.json_lines`."""
    batch = batch.select(list(shape.typed))
    if shape.pseudonyms:
        batch = shape.pseudonyms.in_arrow(batch)
    parts: list[str | pa.Array] = []
    for name in shape.typed:
        parts += [f"{',' if parts else '{'}{rows.to_json(name)}:", _encoded(shape, name, batch[name])]
    lines = pc.binary_join_element_wise(*parts, "}\n", "", null_handling="replace", null_replacement="null")
    whole = joined(pa.ListArray.from_arrays([0, len(lines)], lines), lines, "")
    return whole[0].as_buffer().to_pybytes(), len(batch)


def _encoded(shape: rows.Shape, name: str, column: pa.Array) -> pa.Array:
    """Each value as JSON. Nulls stay null."""
    kind = shape.typed[name]
    if pa.types.is_list(column.type):
        return json_lists(column)
    distinct = column.dictionary_encode()
    if kind == "string":
        values = distinct.dictionary.to_pylist()
    else:  # a period gets its zone, and JSON is parsed, as in any row
        alone = replace(shape, columns={name: kind}, pseudonyms=None)
        values = [row[name] for row in rows.rows(alone, pa.record_batch({name: distinct.dictionary}), aware=False)]
    return pa.array(map(rows.to_json, values), pa.string()).take(distinct.indices)
