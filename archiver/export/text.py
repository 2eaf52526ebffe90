"""Arrow columns as text, for the formats that have no type for a time or a list."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from archiver.query.rows import to_json

# An item that could not be told from its neighbours between spaces, or that would make its list look like JSON.
_NOT_A_WORD = r"^$|^\[|[\s\pZ]"


def iso_times(column: pa.Array) -> pa.Array:
    """ISO 8601, with milliseconds only where there are any."""
    text = pc.replace_substring(pc.replace_substring(column.cast(pa.string()), " ", "T"), ".000", "")
    return text if column.type.tz == "UTC" else pc.replace_substring_regex(text, r"([+-]\d\d)(\d\d)$", r"\1:\2")


def joined(lists: pa.Array, items: pa.Array, separator: str) -> pa.Array:
    """Each list as one text. `items` takes the place of `lists.values`. A list with a null item gives null."""
    is_null = lists.is_null()
    offsets = pa.concat_arrays([lists.offsets])  # a copy, because Arrow takes no mask with a slice
    return pc.binary_join(pa.ListArray.from_arrays(offsets, items, mask=is_null), separator)


def json_lists(lists: pa.Array) -> pa.Array:
    """Each list as a JSON array."""
    items = lists.values.dictionary_encode(null_encoding="encode")
    quoted = pa.array(map(to_json, items.dictionary.to_pylist()), pa.string()).take(items.indices)
    return pc.binary_join_element_wise("[", joined(lists, quoted, ","), "]", "")


def spaced_lists(lists: pa.Array) -> pa.Array:
    """Each list's items between spaces. Where that would lose their bounds, as in a poll's choices, it is JSON."""
    words = pc.if_else(pc.match_substring_regex(lists.values, _NOT_A_WORD), None, lists.values)
    spaced = joined(lists, words, " ")
    needs_json = pc.and_(spaced.is_null(), lists.is_valid())
    if not needs_json.true_count:
        return spaced
    return pc.replace_with_mask(spaced, needs_json, json_lists(lists.filter(needs_json)))


def flattened(batch: pa.RecordBatch, lists: Callable[[pa.Array], pa.Array] | None = spaced_lists) -> pa.RecordBatch:
    """With times in ISO 8601, and lists as that function writes them. With None, lists stay lists."""

    def flat(column: pa.Array) -> pa.Array:
        if pa.types.is_timestamp(column.type):
            return iso_times(column)
        return lists(column) if lists and pa.types.is_list(column.type) else column

    return pa.RecordBatch.from_arrays([flat(column) for column in batch.columns], names=batch.schema.names)


def csv_lines(columns: list[pa.Array], delimiter: str) -> bytes:
    """The rows, with no header. Text is always quoted, and a null is an empty cell."""
    sink, options = pa.BufferOutputStream(), pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter)
    pyarrow.csv.write_csv(pa.RecordBatch.from_arrays(columns, names=[""] * len(columns)), sink, options)
    lines: bytes = sink.getvalue().to_pybytes()
    return lines
