"""The rows of a list or a small table as people save it: text, CSV with any usual delimiter, or a workbook."""

import csv
import gzip
import io
import json
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from archiver.errors import UsageError

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

Cells = list[str]
Rows = Iterator[tuple[int, Cells]]  # each with its line's number

HEAD = 50  # rows, from which a table's delimiter and columns are worked out

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits of a number


def rows_of(name: str, is_wanted: Callable[[Cells], bool]) -> Rows:
    """The rows that hold anything. Of a workbook, the sheets are read that have a wanted row near their top.

    A byte that is not UTF-8 becomes U+FFFD, which does no harm in a column that is not used.
    """
    try:
        with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).expanduser().open("rb") as file:
            data: Any = gzip.open(file) if name.endswith(".gz") else file  # noqa: SIM115
            start = data.peek(4)[:4]
            if start.startswith(_WORKBOOKS):
                yield from _workbook_rows(name, data.read(), is_wanted)
            else:
                yield from _text_rows(io.TextIOWrapper(data, json.detect_encoding(start), "replace"))
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise UsageError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def _text_rows(lines: Iterator[str]) -> Rows:
    head = list(islice(lines, HEAD))
    reader = csv.reader(chain(head, lines), delimiter=_delimiter(head), skipinitialspace=True)
    for row in reader:
        cells = [cell.strip().lstrip("\ufeff") for cell in row]
        if any(cells) and not (cells[0].startswith("#") and not any(cells[1:])):
            yield reader.line_num, cells


def _delimiter(head: list[str]) -> str:
    """The mark that splits the greatest share of the rows into the same number of cells."""

    def even_rows(mark: str) -> float:
        widths = list(map(len, csv.reader(head, delimiter=mark, skipinitialspace=True)))
        return max((widths.count(width) / len(widths) for width in widths if width > 1), default=0)

    return max("\t;,|", key=even_rows)


def _workbook_rows(name: str, data: bytes, is_wanted: Callable[[Cells], bool]) -> Rows:
    from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        values = {title: _values(book.get_sheet_by_name(title, load_merged_cells=True)) for title in book.sheet_names}
    except MergedCellsNotSupported:
        raise UsageError(f"{name} is an OpenDocument file. Save it as XLSX or CSV.") from None
    except CalamineError as error:
        raise UsageError(f"{name} is a zip file, or a workbook that cannot be opened: {error}.") from None
    heads = {title: [cells for _, cells in islice(_sheet_rows(rows), HEAD)] for title, rows in values.items()}
    filled = [title for title, head in heads.items() if head]
    wanted = [title for title in filled if any(map(is_wanted, heads[title]))] or filled
    if any(heads[title][0] != heads[wanted[0]][0] for title in wanted):
        raise UsageError(
            f"{name} has several sheets that could be meant: {', '.join(wanted)}. Save the right one on its own."
        )
    for title in wanted:
        yield from _sheet_rows(values[title])


def _values(sheet: "CalamineSheet") -> list[list[Any]]:
    """A value that is merged down a column is in each of those rows, as its reader sees it."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    return rows


def _sheet_rows(rows: Iterable[list[Any]]) -> Rows:
    for line, values in enumerate(rows, 1):
        if any(cells := list(map(_as_text, values))):
            yield line, cells


def _as_text(value: Any) -> str:
    """A number too long to be exact is written with an exponent, which is how a rounded id is known."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and value == int(value):
        return str(int(value)) if abs(value) < _EXACT_BELOW else f"{value:.14E}"
    return str(value).strip()
