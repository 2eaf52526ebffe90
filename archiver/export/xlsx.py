"""An Excel workbook. Text is always a text cell, so ids keep their digits and nothing is a formula."""

import re
import tempfile
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from archiver.durable import replacing
from archiver.export.destination import Destination, Exported, python_rows
from archiver.export.text import flattened
from archiver.query.result import Result

SHEET_ROWS = 1_048_576
CELL_CHARACTERS = 32_767

_DAYS_TO_1970 = 25_569
_TIMES = {"timestamp": 'yyyy-mm-dd hh:mm:ss "UTC"', "period": "yyyy-mm-dd hh:mm:ss"}
_WIDTHS = {"string": 22, "list": 22, "timestamp": 23, "period": 19}


def write(result: Result, destination: Destination, exported: Exported) -> None:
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
        exported.notes.append(f"{sheets.shortened:,} cells were cut to Excel's {CELL_CHARACTERS:,} characters.")


def _as_cells(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Excel's times are days since 1900 on the wall clock, with no zone."""
    for number, column in enumerate(batch.columns):
        if pa.types.is_timestamp(column.type):
            days = pc.divide(pc.local_timestamp(column).cast(pa.int64()).cast(pa.float64()), 86_400_000)
            batch = batch.set_column(number, batch.schema.names[number], pc.add(days, _DAYS_TO_1970))
    return flattened(batch)


class _Sheets:
    """Rows go on to a new sheet at Excel's limit."""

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
            if type(value) is str:
                self.shortened += len(value) > CELL_CHARACTERS
                value = value[:CELL_CHARACTERS]
                if value.startswith("<r>") and value.endswith("</r>"):  # XlsxWriter would take it for its own XML
                    sheet.write_rich_string(row, column, value[0], value[1], value[2:])
                elif value:
                    sheet.write_string(row, column, value)
            elif type(value) is bool:
                sheet.write_boolean(row, column, value)
            elif value is not None:
                sheet.write_number(row, column, value, self._formats[column])
        self._row += 1
