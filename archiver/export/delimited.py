"""CSV and TSV, safe to open in a spreadsheet; and .txt, one value a line."""

import codecs
from collections.abc import Callable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from archiver.errors import UsageError, plural
from archiver.export.destination import Destination, Exported, new_file
from archiver.export.text import csv_lines, flattened
from archiver.query.result import Result
from archiver.query.rows import Batch, Shape, arrow

# Spreadsheets skip leading space, and some take the full-width signs for the plain ones.
_FORMULA = r"^(?:[\t\r]|[\s\x00]*[=+\-@＝＋－＠])"


def write(result: Result, destination: Destination, exported: Exported) -> None:
    with new_file(destination) as file:
        if destination.extension.startswith(".txt"):
            _one_a_line(result, file.write, exported)
            return
        if not destination.exact:
            file.write(codecs.BOM_UTF8)  # without it, Excel reads UTF-8 as the local code page
        delimiter = "\t" if destination.extension.startswith(".tsv") else ","
        stream(result, file.write, exported, delimiter, destination.exact)


def stream(result: Result, send: Callable[[bytes], object], exported: Exported, delimiter: str, exact: bool) -> None:
    send(header(list(result.columns), delimiter, exact))
    guarded = 0
    for lines, count, cells in result.map(partial(encode, delimiter, exact), in_arrow=True):
        send(lines)
        exported.count(count)
        guarded += cells
    if guarded:
        exported.notes.append(
            f"{plural(guarded, 'cell')} began like a formula and got a leading apostrophe. "
            "--exact writes text untouched."
        )


def header(names: list[str], delimiter: str, exact: bool) -> bytes:
    shown = names if exact else _guard(pa.array(names))[0].to_pylist()
    return delimiter.join(_quoted(name, delimiter) for name in shown).encode() + b"\n"


def encode(delimiter: str, exact: bool, shape: Shape, given: Batch) -> tuple[bytes, int, int]:
    """The rows' lines, their number, and how many cells were kept from being read as formulas."""
    batch = flattened(arrow(shape, given))
    columns, guarded = batch.columns, 0
    for number, kind in enumerate(shape.typed.values()):
        if not exact and kind in ("string", "list", "json"):
            columns[number], cells = _guard(columns[number])
            guarded += cells
    return csv_lines(columns, delimiter), batch.num_rows, guarded


def _guard(column: pa.Array) -> tuple[pa.Array, int]:
    """The column with an apostrophe before each cell that begins like a formula, and the number of those."""
    is_formula = pc.match_substring_regex(column, _FORMULA)
    count = is_formula.true_count
    return (pc.if_else(is_formula, pc.binary_join_element_wise("'", column, ""), column) if count else column), count


def _quoted(name: str, delimiter: str) -> str:
    return '"' + name.replace('"', '""') + '"' if {delimiter, '"', "\n", "\r"} & {*name} else name


def _one_a_line(result: Result, send: Callable[[bytes], object], exported: Exported) -> None:
    if len(result.columns) != 1:
        raise UsageError("A .txt file holds one column, as the query `ids` gives. For more, use .csv.")
    for batch in result.arrow_batches():
        values = flattened(batch).column(0).drop_null().to_pylist()
        send("".join(f"{' '.join(str(value).splitlines())}\n" for value in values).encode())
        exported.count(len(values))
