"""Post ids from a file as people keep them: a list of ids or links, or a column of a table."""

import csv
import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import Any

from archiver.errors import UsageError, unknown
from archiver.formats.dialects.x_text import status_link

_ID = re.compile(r"""(?:ID:|'|=)?"?([0-9]{1,19})"?""")  # with the marks that keep spreadsheets from rounding it
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?[eE]\+?\d\d|\d{16,}[.,]0+")
_NAMES = ("tweetid", "postid", "statusid", "tweetidstr", "idstr", "tweetids", "id", "ids")
_LONG = 15  # digits. A spreadsheet keeps no more, and a post's id has had more since 2010.
_HEAD = 50  # rows


def read_ids(name: str, column: str | None) -> Iterator[str]:
    """Each id in turn. Raises UsageError at the first row that holds something else."""
    try:
        with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).expanduser().open("rb") as file:
            data: Any = gzip.open(file) if name.endswith(".gz") else file  # noqa: SIM115
            if data.peek(4).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
                raise UsageError(f"{name} is a workbook or a zip file. Save its ids as CSV or as text, one a line.")
            # Ids are ASCII, so it does not matter if the other columns are misread.
            text = io.TextIOWrapper(data, json.detect_encoding(data.peek(4)[:4]), "replace")
            yield from _ids(name, _rows(text), column)
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise UsageError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def _rows(lines: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, with their line numbers."""
    head = list(islice(lines, _HEAD))
    delimiter = max("\t;,|", key=lambda mark: sum(mark in line for line in head))
    reader = csv.reader(chain(head, lines), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip().lstrip("\ufeff") for cell in row]
        if any(cells) and not (cells[0].startswith("#") and not any(cells[1:])):
            yield reader.line_num, cells


def _ids(name: str, rows: Iterator[tuple[int, list[str]]], column: str | None) -> Iterator[str]:
    head = list(islice(rows, _HEAD))
    first = next((n for n, (_, cells) in enumerate(head) if any(map(_is_like_id, cells))), None)
    if first is None:
        raise UsageError(f"{name} has no post ids. It should hold ids or links, one a line or in a CSV column.")
    header, body = head[first - 1][1] if first else [], [cells for _, cells in head[first:]]
    index = _column(name, header, body, column)
    sample = [found for cells in body for cell in cells[index : index + 1] if len(found := _id(cell)) > _LONG + 1]
    if len(sample) > 2 and not any(found[_LONG:].strip("0") for found in sample):
        raise _rounded(name, head[first][0], sample[0])
    for line, cells in chain(head[first:], rows):
        cell = cells[index] if index < len(cells) else ""
        if found := _id(cell):
            yield found
        elif _ROUNDED.fullmatch(cell):
            raise _rounded(name, line, cell)
        elif cell and cells != header:  # files that were joined repeat their header
            raise UsageError(
                f"{name}, line {line}: {cell[:60]!r} is not a post's id or link. Mend or remove that line."
            )


def _column(name: str, header: list[str], body: list[list[str]], column: str | None) -> int:
    names = list(map(_plain, header))
    width = max(map(len, body))
    if column and column.isdecimal() and 0 < int(column) <= width:
        return int(column) - 1
    if column:
        if _plain(column) not in names:
            raise unknown(f"column of {name} named", column, header or map(str, range(1, width + 1)))
        return names.index(_plain(column))
    columns = [[cells[index] for cells in body if index < len(cells) and cells[index]] for index in range(width)]
    filled = [index for index, cells in enumerate(columns) if cells]
    long = [index for index in filled if any(len(_id(c)) > _LONG or _ROUNDED.fullmatch(c) for c in columns[index])]
    named = [names.index(known) for known in _NAMES if known in names]
    # A column named "id" may hold only row numbers, which would fetch posts of 2006.
    if chosen := [index for index in named if index in long or not long]:
        return chosen[0]
    if len(candidates := long or filled) == 1:
        return candidates[0]
    raise UsageError(f"{name} has several columns that could hold the ids. Choose one with --column NAME or NUMBER.")


def _id(cell: str) -> str:
    match = _ID.fullmatch(cell)
    return str(int(match[1])) if match else status_link(cell if "://" in cell else f"https://{cell}")[1]


def _is_like_id(cell: str) -> bool:
    return bool(_id(cell) or _ROUNDED.fullmatch(cell))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _rounded(name: str, line: int, cell: str) -> UsageError:
    return UsageError(
        f"{name}, line {line}: the id {cell} was rounded by a spreadsheet or script, so it names another post or "
        "none. Export the ids again from the original, as text."
    )
