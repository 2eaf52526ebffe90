"""CSV: each row becomes an object keyed by the header."""

import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from archiver.formats.containers.record import MAX_BYTES, Record, is_utf8
from archiver.formats.tables import layouts
from archiver.post import Json

PREAMBLE_LINES = 50

_JSON = re.compile(r"""\{(?:\s|\\+n)*\\*u?["']|[\[{]\s*$|^\s*\[\s*["\d]""")
_CAMEL_CASE = re.compile(r"[a-z_][a-z_.]*[A-Z][\w.]*")
_ID_OR_YEAR = re.compile(rb"\b\d{4,}\b")
_LONGEST_NAME = 200
_LAST_ROWS = 1 << 16  # bytes, which are all that is read of a sound table to find where to cut it
_RETURN_IN_LINE = re.compile(r"\r(?![\r\n]*\Z)")
_STANDS_FOR_RETURN = "\udc0d"  # while `csv` reads the line; decoded text never has a lone surrogate

csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))


def find_header(head: bytes, text_column: str = "") -> Json | None:
    """The delimiter, columns and line of the header, if the text is a table with a column of text."""
    if head.startswith(b'{"'):
        return None
    best: Json | None = None
    best_score = 0
    lines = head.splitlines(keepends=True)[: 2 * PREAMBLE_LINES]
    for number, line in enumerate(lines[:PREAMBLE_LINES]):
        text = line.decode("utf-8-sig", "replace").replace("\0", "").rstrip("\r\n")
        if _JSON.search(text) or best_score > 2:
            break
        for delimiter in ",;\t|":
            titles = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
            score = header_score(titles, text_column)
            # One word proves little, unless the file starts with it or the user named it.
            if score > best_score and (score > 1 or number == 0 or text_column or len(titles) > 2):
                titles = [""] * _has_row_names(lines[number + 1 :], titles, delimiter) + titles
                columns, best_score = column_names(titles), score
                best = {
                    "delimiter": delimiter,
                    "columns": columns,
                    "titles": {
                        name: title.strip() for name, title in zip(columns, titles, strict=True) if name != title
                    },
                    "skip": number + 1,
                    "spaced": len(columns) > 1 and text.count(f"{delimiter} ") == len(columns) - 1,
                    "only_line_feeds": line.endswith(b"\n") and not line.endswith(b"\r\n"),
                }
    return best


def later_header(data: bytes, table: Json) -> tuple[int, Json] | None:
    """Where files were joined: the start of the first header with other columns or another order, and its table."""
    present = list(map(layouts.plain, table["columns"]))
    texts = layouts.text_columns(tuple(table["columns"]), layouts.Choices())
    titles = {"text", *texts, *(table.get("titles", {}).get(name, name) for name in texts)}
    lowered, delimiter = data.lower(), re.escape(table["delimiter"].encode())
    ends = (re.escape(title.lower().encode()) + rb'"?[\r\n' + delimiter + b"]" for title in titles)
    lines = {data.rfind(b"\n", 0, found.start()) + 1 for end in ends for found in re.finditer(end, lowered)}
    headers = {}
    for start in lines:
        line = data[start : data.find(b"\n", start) + 1]
        header = None if _ID_OR_YEAR.search(line) else find_header(line)
        if header and header_score(header["columns"], "") > 1:
            names = list(map(layouts.plain, header["columns"]))
            if names not in (present, present[1:] if not present[0] else None):  # R's row names have no title
                headers[start] = header
    starts = (start for start, _, _ in rows(data, table)) if headers else ()  # a line of a quoted text is no header
    return next(((start, headers[start]) for start in starts if start in headers), None)


def _has_row_names(lines: list[bytes], titles: list[str], delimiter: str) -> bool:
    """R's `write.table` starts each row with its number, and gives that column no place in the header."""
    texts = (line.decode(errors="replace") for line in lines)
    first = next(csv.reader(texts, delimiter=delimiter), [])
    return len(first) == len(titles) + 1 and first[0] == "1" and bool(first[-1])


def header_score(titles: list[str], text_column: str) -> int:
    """How many of a line's cells are usual names of columns; 0 if none is that of the text."""
    names = {layouts.plain(title) for title in titles if len(title) <= _LONGEST_NAME}
    texts = layouts.usual_names("text") | {layouts.plain(text_column)} - {""}
    return len(names & (layouts.usual_names() | texts)) if names & texts else 0


def column_names(titles: list[str]) -> list[str]:
    """In lower case with underscores, unless they are a program's own in camel case. A repeated name is numbered."""
    names: dict[str, None] = {}
    for place, title in enumerate(titles, 1):
        title = title.strip("\ufeff").strip()
        name = title if _CAMEL_CASE.fullmatch(title) else "_".join(title.lower().split())
        names[f"{name or 'column'}_{place}" if name in names else name] = None
    return list(names)


def as_cell(value: Any) -> str:
    if value is None or type(value) is str:
        return value or ""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def records(data: bytes, table: Json) -> Iterator[Record]:
    """The rows of `data`, after any title and header. Empty rows and repeated headers are not records."""
    columns: list[str] = table["columns"]
    opening = list(map(layouts.plain, columns[:3]))
    is_clean = is_utf8(data)
    for start, end, cells in rows(data, table):
        if cells is None:
            yield Record(start, end, problem=f"not a row of {len(columns)} cells: it is cut, or a quote is misplaced")
        elif any(map(str.strip, cells)) and not _is_header(cells, opening):
            if data.find(b"\r\n", start, end - 1) >= 0:
                cells = [cell.replace("\r\n", "\n") for cell in cells]
            cells += [""] * (len(columns) - len(cells))
            garbled = not is_clean and not is_utf8(data[start:end])
            yield Record(start, end, dict(zip(columns, cells, strict=False)), garbled=garbled)


def _is_header(cells: list[str], opening: list[str]) -> bool:
    return all(
        not cell.isdigit() and layouts.plain(cell[:_LONGEST_NAME]) == name
        for cell, name in zip(cells, opening, strict=False)
    )


def end_of_whole_rows(data: bytes, table: Json) -> int:
    """For the start of a table that goes on: where the last row ends that no further bytes could change."""
    if start := _late_start_of_a_row(data):
        last_rows = _whole_rows(data[start:], table | {"skip": 0})
        if len(last_rows) > 1 and all(cells and len(cells) == len(table["columns"]) for _, cells in last_rows):
            return start + last_rows[-1][0]
    # A stray quote may have misled that count, so every row is read.
    every_row = _whole_rows(data, table)
    return every_row[-1][0] if every_row else _lines(data, table)[0]


def _late_start_of_a_row(data: bytes) -> int:
    """The start of a line near the end that has an even number of quotes before it, and so is in no cell; or 0."""
    if len(data) < 2 * _LAST_ROWS:
        return 0
    start = len(data) - _LAST_ROWS
    quotes = data.count(b'"', 0, start)
    for line in io.BytesIO(data[start:]):
        start, quotes = start + len(line), quotes + line.count(b'"')
        if quotes % 2 == 0:
            return start
    return 0


def _whole_rows(data: bytes, table: Json) -> list[tuple[int, list[str] | None]]:
    """The end and the cells of each row that has its line end."""
    return [(end, cells) for _, end, cells in rows(data, table, goes_on=True) if data[end - 1] in b"\r\n"]


def rows(data: bytes, table: Json, *, goes_on: bool = False) -> Iterator[tuple[int, int, list[str] | None]]:
    """Each row's start, end and cells.

    A bad row has None for its cells, and is one line long, so that a stray quote does not swallow the rows after it.
    With `goes_on`, a bad row that runs to the end of `data` is taken as unfinished, and ends the rows.
    """
    width = len(table["columns"])
    last_named = max(number for number, name in enumerate(table["columns"], 1) if name)
    start, lines, has_returns = _lines(data, table)
    first = 0
    while first < len(lines):
        texts = (lines[number].decode(errors="replace") for number in range(first, len(lines)))
        reader = csv.reader(
            (_RETURN_IN_LINE.sub(_STANDS_FOR_RETURN, text) for text in texts) if has_returns else texts,
            delimiter=table["delimiter"],
            skipinitialspace=table["spaced"],
            strict=True,
        )
        done = 0
        with suppress(csv.Error):
            for cells in reader:
                taken = lines[first + done : first + reader.line_num]
                # Spreadsheets drop empty cells from the end of a row, but only a cut drops its line end too.
                is_cut = len(cells) < last_named and (len(taken) > 1 or not taken[-1].endswith((b"\n", b"\r")))
                if is_cut or any(map(str.strip, cells[width:])):
                    break
                end = start + sum(map(len, taken))
                if has_returns and data.find(b"\r", start, end) >= 0:
                    cells = [cell.replace(_STANDS_FOR_RETURN, "\r") for cell in cells]
                yield start, end, cells
                start, done = end, reader.line_num
            else:
                return
        if goes_on and first + reader.line_num == len(lines):
            return
        first += done
        yield start, start + len(lines[first]), _unescaped_cells(lines[first].decode(errors="replace"), table)
        start, first = start + len(lines[first]), first + 1


def _lines(data: bytes, table: Json) -> tuple[int, list[bytes], bool]:
    """Where the rows start, their lines, and whether a line may have a carriage return inside it.

    Where lines end in a line feed alone, pandas and Python's `csv` do not quote a cell for its carriage return.
    """
    lines, skip = data.splitlines(keepends=True), table.get("skip", 0)
    start = sum(map(len, lines[:skip]))
    if not table.get("only_line_feeds") or b"\r" not in data:
        return start, lines[skip:], False
    return start, io.BytesIO(data[start:]).readlines(), True


def _unescaped_cells(line: str, table: Json) -> list[str] | None:
    """The cells of a line that a script joined without escaping them, if there is only one way to read it."""
    columns, delimiter = table["columns"], table["delimiter"]
    cells = line.rstrip("\r\n").split(delimiter)
    if delimiter == "\t" and len(cells) == len(columns):
        return cells
    if '\\"' in line:  # as R's `write.table`, Spark and MySQL escape a quote
        with suppress(csv.Error):
            (escaped,) = csv.reader([line], delimiter=delimiter, escapechar="\\", doublequote=False, strict=True)
            if len(escaped) == len(columns):
                return escaped
    match = layouts.match(tuple(columns), layouts.Choices())
    if not match or not match.layout.unescaped_quotes or len(cells) < len(columns):
        return None
    place = columns.index(match.columns["text"][0])
    if len(cells) == len(columns) and not any(cell.startswith('"') for cell in cells[:place] + cells[place + 1 :]):
        return cells  # the tool quotes nothing, so a quote is the author's
    # Only the text can hold the delimiter, so the other cells are counted off from both ends.
    end = len(cells) - (len(columns) - place - 1)
    cells[place:end] = [delimiter.join(cells[place:end])]
    is_quoted = len(cells[place]) > 1 and cells[place][0] == cells[place][-1] == '"'
    return [cell.removeprefix('"').removesuffix('"') for cell in cells] if is_quoted else None
