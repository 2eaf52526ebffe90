"""CSV: each row becomes an object keyed by the header."""

import csv
from collections.abc import Iterator

from archiver.formats.containers.record import MAX_BYTES, Record
from archiver.post import Json

_IDS = {"id", "id_str", "tweet_id"}
_TEXTS = {"text", "full_text", "tweet", "content", "rawcontent"}
_PREAMBLE_LINES = 50

csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))


def find_header(head: bytes) -> Json | None:
    """The delimiter, columns and line of the header, if the text is a table with ids and text."""
    if head.startswith(b'{"'):
        return None
    for number, line in enumerate(head[: 1 << 16].splitlines()[:_PREAMBLE_LINES]):
        text = line.decode("utf-8-sig", "replace").replace("\0", "")
        if '{"' in text or "{'" in text:
            break
        for delimiter in ",;\t|":
            columns = _names(next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), []))
            if len(columns) > 2 and _IDS & {*columns} and _TEXTS & {*columns} and not text.startswith("["):
                spaced = text.count(f"{delimiter} ") == len(columns) - 1
                return {"delimiter": delimiter, "columns": columns, "skip": number + 1, "spaced": spaced}
    return None


def records(data: bytes, table: Json) -> Iterator[Record]:
    """The rows of `data`, after any title and header. Empty rows and repeated headers are not records."""
    columns: list[str] = table["columns"]
    for start, end, cells in rows(data, table):
        if cells is None:
            yield Record(start, end, problem=f"not a row of {len(columns)} cells: it is cut, or a quote is misplaced")
        elif any(map(str.strip, cells)) and _names(cells[:3]) != columns[:3]:
            text = data[start:end]
            if b"\r\n" in text.rstrip():
                cells = [cell.replace("\r\n", "\n") for cell in cells]
            garbled = not text.isascii() and text.decode(errors="replace").encode() != text
            yield Record(start, end, dict(zip(columns, cells, strict=False)), garbled=garbled)


def rows(data: bytes, table: Json) -> Iterator[tuple[int, int, list[str] | None]]:
    """Each row's place and cells. A bad row has None and is one line long, so a stray quote swallows no neighbour."""
    lines = data.splitlines(keepends=True)
    width = len(table["columns"])
    used = max(number for number, name in enumerate(table["columns"], 1) if name)
    first = table.get("skip", 0)
    start = sum(map(len, lines[:first]))
    while first < len(lines):
        texts = (lines[number].decode(errors="replace") for number in range(first, len(lines)))
        reader = csv.reader(texts, delimiter=table["delimiter"], skipinitialspace=table["spaced"], strict=True)
        done = 0
        try:
            for cells in reader:
                taken = lines[first + done : first + reader.line_num]
                # Spreadsheets drop empty cells from the end of a row, but only a cut drops its line end too.
                is_cut = len(cells) < used and (len(taken) > 1 or not taken[-1].endswith((b"\n", b"\r")))
                if is_cut or any(map(str.strip, cells[width:])):
                    break
                end = start + sum(map(len, taken))
                yield start, end, cells
                start, done = end, reader.line_num
            else:
                return
        except csv.Error:
            pass
        first += done
        unquoted = lines[first].decode(errors="replace").rstrip("\r\n").split("\t")  # as many scripts write tabs
        yield (
            start,
            start + len(lines[first]),
            unquoted if table["delimiter"] == "\t" and len(unquoted) == width else None,
        )
        start, first = start + len(lines[first]), first + 1


def _names(cells: list[str]) -> list[str]:
    return ["_".join(cell.strip("\ufeff").lower().split()) for cell in cells]
