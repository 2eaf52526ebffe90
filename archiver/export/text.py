"""Arrow columns as the text that formats without types hold."""

import pyarrow as pa
import pyarrow.compute as pc


def iso_times(column: pa.Array) -> pa.Array:
    """ISO 8601, with milliseconds only where there are any."""
    text = pc.replace_substring(pc.replace_substring(column.cast(pa.string()), " ", "T"), ".000", "")
    return text if column.type.tz == "UTC" else pc.replace_substring_regex(text, r"([+-]\d\d)(\d\d)$", r"\1:\2")


def flattened(batch: pa.RecordBatch, *, times: bool = True, lists: bool = True) -> pa.RecordBatch:
    """With times in ISO 8601, and each list's items separated by spaces."""
    columns = [
        iso_times(column)
        if times and pa.types.is_timestamp(column.type)
        else pc.binary_join(column, " ")
        if lists and pa.types.is_list(column.type)
        else column
        for column in batch.columns
    ]
    return pa.RecordBatch.from_arrays(columns, names=batch.schema.names)
