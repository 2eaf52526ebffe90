"""Invented tables, whose ids agree with their times as real ones do."""

import csv
import io
from datetime import UTC, datetime

from archiver.post import SNOWFLAKE_EPOCH

START = 1_600_000_020_000  # 2020-09-13 12:27:00 UTC


def time_of(number):
    return datetime.fromtimestamp(START // 1000 + 3601 * number, UTC).replace(tzinfo=None)


def id_of(number):
    return str((START + 3_601_000 * number + 345 - SNOWFLAKE_EPOCH << 22) + (371 << 12) + 2 * (number % 4) + 1)


def row(number, **cells):
    return {"id": id_of(number), "created_at": str(time_of(number)), "text": f"post number {number}", **cells}


def as_csv(rows, delimiter=","):
    out = io.StringIO()
    writer = csv.DictWriter(out, list({name: None for each in rows for name in each}), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue().encode()


def as_workbook(**sheets):
    """Each sheet is a list of rows of cells."""
    import openpyxl

    book, out = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for cells in rows:
            sheet.append(cells)
    book.save(out)
    return out.getvalue()


def with_header(rows):
    return [list(rows[0]), *(list(each.values()) for each in rows)]
