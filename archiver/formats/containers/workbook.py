"""XLSX, read with calamine. Every sheet that has a header with a column of text is a table."""

import io
import zipfile
from collections.abc import Iterator
from datetime import date, time, timedelta
from itertools import islice
from typing import IO, Any

from archiver.formats.containers import table
from archiver.formats.containers.converted import Changes
from archiver.formats.containers.streams import Damaged
from archiver.formats.tables.ids import EXACT_DIGITS
from archiver.formats.tables.nested import cell_of
from archiver.post import Json

LARGEST_UNPACKED = 512 << 20  # a sheet is read into memory whole

_EXACT = 10**EXACT_DIGITS
_SHORTEST_COPY = 16  # characters; a shorter cell that another sheet repeats may be a coincidence


def is_one(file: IO[bytes]) -> bool:
    try:
        return "xl/workbook.xml" in zipfile.ZipFile(file).namelist()
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        return False


def has_several_sheets(file: IO[bytes]) -> bool:
    return (
        sum(name.startswith("xl/worksheets/") and name.endswith(".xml") for name in zipfile.ZipFile(file).namelist())
        > 1
    )


def rows(file: IO[bytes], text_column: str = "") -> Iterator[Json | None]:
    """Yields None for a title, a header or an empty row, so that line numbers match the first sheet's row numbers."""
    for _, cells, columns in _sheet_rows(file, text_column):
        yield _as_row(cells, columns) if columns else None


def sheets_without_posts(file: IO[bytes], text_column: str) -> dict[str, list[str]]:
    """The names of the sheets that have no column of text, each with its first row."""
    return {
        name: [str(cell) for cell in next(filter(any, top), ()) if cell]
        for name, sheet in _sheets(file)
        if any(map(any, top := _top(sheet))) and not _header(top, text_column)
    }


def rewritten(data: bytes, changes: Changes, text_column: str) -> bytes:
    """A new workbook with only the sheets' values. A format, formula, comment or picture could hold an erased text."""
    import xlsxwriter

    every = list(_sheet_rows(io.BytesIO(data), text_column))
    gone: set[str] = set()
    for line, new in changes.items():
        name, cells, columns = every[line]
        old = _as_row(cells, columns) or {}
        now = [None if new is None else cell_of(new, column) for column in columns]
        kept = [
            cell if old[column] == value else value for cell, column, value in zip(cells, columns, now, strict=True)
        ]
        gone |= {cell for cell in cells if type(cell) is str and len(cell) >= _SHORTEST_COPY and cell not in kept}
        every[line] = name, [table.as_cell(cell) if type(cell) in (dict, list) else cell for cell in kept], columns
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"in_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}) as book:
        first_line: dict[str, int] = {}
        for line, (name, cells, columns) in enumerate(every):
            sheet = book.get_worksheet_by_name(name) or book.add_worksheet(name)
            number = line - first_line.setdefault(name, line)
            for place, cell in enumerate(cells):
                if type(cell) is not str:
                    sheet.write(number, place, cell)
                elif cell and (columns or not any(copy in cell for copy in gone)):
                    sheet.write_string(number, place, cell)
    return out.getvalue()


def _sheets(file: IO[bytes]) -> Iterator[tuple[str, Any]]:
    from python_calamine import CalamineError, CalamineWorkbook

    if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > LARGEST_UNPACKED:
        raise Damaged("is a workbook that unpacks to more than 512 MiB; save its sheet as CSV")
    file.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(file)
        for name in book.sheet_names:
            if (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).height:
                yield name, sheet
    except CalamineError as error:
        raise Damaged(f"is a damaged workbook ({str(error)[:100]})") from None


def _top(sheet: Any) -> list[list[Any]]:
    return list(islice(sheet.iter_rows(), table.PREAMBLE_LINES))


def _header(top: list[list[Any]], text_column: str) -> tuple[int, list[str]] | None:
    """The header's row and the columns' names."""
    scores = [table.header_score([str(cell) for cell in cells], text_column) for cells in top]
    if not any(scores):
        return None
    number = scores.index(max(scores))
    return number, table.column_names([str(_plain(cell)) for cell in top[number]])


def _sheet_rows(file: IO[bytes], text_column: str) -> Iterator[tuple[str, list[Any], list[str]]]:
    """Each row's sheet and cells and, if it lies under a header, the columns' names."""
    for name, sheet in _sheets(file):
        header, columns = _header(_top(sheet), text_column) or (0, [])
        for number, cells in enumerate(sheet.iter_rows()):
            yield name, cells, columns if number > header else []


def _as_row(cells: list[Any], columns: list[str]) -> Json | None:
    return dict(zip(columns, map(_plain, cells), strict=True)) if cells.count("") < len(cells) else None


def _plain(cell: Any) -> Any:
    """A cell as CSV would have it. Excel keeps 15 digits of a number, so a longer one stays in exponent form."""
    if type(cell) in (float, int):
        return str(int(cell)) if abs(cell) < _EXACT and cell == int(cell) else repr(float(cell))
    return str(cell) if isinstance(cell, date | time | timedelta) else cell
