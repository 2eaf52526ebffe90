"""An Excel workbook. Text is always a text cell, so ids keep their digits and nothing is a formula."""

import math
import re
import tempfile
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from archiver.durable import replacing
from archiver.errors import UsageError, plural
from archiver.export.destination import Destination, Exported, python_rows
from archiver.export.text import flattened
from archiver.query.result import Result

SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
CELL_CHARACTERS = 32_767  # in UTF-16, where an emoji counts twice
EXACT_INTEGERS = 10**15  # Excel keeps 15 digits of a number

_DAYS_TO_1970 = 25_569
_TIMES = {"timestamp": 'yyyy-mm-dd hh:mm:ss "UTC"', "period": "yyyy-mm-dd hh:mm:ss"}
_WIDTHS = {"string": 22, "list": 22, "timestamp": 23, "period": 19}


def write(result: Result, destination: Destination, exported: Exported) -> None:
    if len(result.columns) > SHEET_COLUMNS:
        raise UsageError(f"Excel takes {SHEET_COLUMNS:,} columns, and this has {len(result.columns):,}. Use .csv.")
    with replacing(destination.path) as draft, tempfile.TemporaryDirectory() as scratch:
        book = xlsxwriter.Workbook(draft, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        sheets = _Sheets(book, result)
        for batch in exported.batches(result):
            for row in python_rows(_as_cells(batch)):
                sheets.add(row)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
    if sheets.shortened:
        exported.notes.append(
            f"Excel's limit of {CELL_CHARACTERS:,} characters cut {plural(sheets.shortened, 'cell')}."
        )


def _as_cells(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Excel's times are days since 1900 on the wall clock, with no zone."""
    for number, column in enumerate(batch.columns):
        if pa.types.is_timestamp(column.type):
            days = pc.divide(pc.local_timestamp(column).cast(pa.int64()).cast(pa.float64()), 86_400_000)
            batch = batch.set_column(number, batch.schema.names[number], pc.add(days, _DAYS_TO_1970))
    return flattened(batch)


class _Sheets:
    """Writes rows to a workbook, and starts a new sheet when one is full."""

    def __init__(self, book: Any, result: Result) -> None:
        self._book, self._columns = book, result.columns
        self._name = re.sub(r"[\[\]:*?/\\']", "-", result.name)[:26]
        self._bold = book.add_format({"bold": True})
        times = {kind: book.add_format({"num_format": form}) for kind, form in _TIMES.items()}
        self._formats = [times.get(kind) for kind in self._columns.values()]
        self.shortened = 0
        self._next_sheet()

    def _next_sheet(self) -> None:
        number = len(self._book.worksheets()) + 1
        self._sheet = self._book.add_worksheet(self._name if number == 1 else f"{self._name} {number}")
        self._sheet.freeze_panes(1, 0)
        for column, (name, kind) in enumerate(self._columns.items()):
            self._sheet.set_column(column, column, 80 if name == "text" else max(len(name) + 2, _WIDTHS.get(kind, 0)))
            self._sheet.write_string(0, column, name, self._bold)
        self._row = 1

    def add(self, values: tuple[Any, ...]) -> None:
        if self._row == SHEET_ROWS:
            self._next_sheet()
        sheet, row = self._sheet, self._row
        for column, value in enumerate(values):
            if value is None or value == "":
                continue
            if type(value) is str:
                self._write_text(column, value)
            elif type(value) is bool:
                sheet.write_boolean(row, column, value)
            elif abs(value) < EXACT_INTEGERS or (type(value) is float and math.isfinite(value)):
                sheet.write_number(row, column, value, self._formats[column])
            else:  # Excel would round it, or has no such number
                self._write_text(column, str(value))
        self._row += 1

    def _write_text(self, column: int, text: str) -> None:
        if len(text) > CELL_CHARACTERS // 2:
            fitting = text.encode("utf-16-le")[: 2 * CELL_CHARACTERS].decode("utf-16-le", "ignore")
            self.shortened += fitting != text
            text = fitting
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own XML
            self._sheet.write_rich_string(self._row, column, text[0], text[1], text[2:])
        else:
            self._sheet.write_string(self._row, column, text)
