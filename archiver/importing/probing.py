"""A first look at a file: whether it holds posts and, if it is a table of no known layout, what was understood."""

import csv
from dataclasses import dataclass, field
from itertools import islice

from archiver.formats import reading
from archiver.formats.containers import frames, json_text
from archiver.formats.containers.decoding import decode
from archiver.formats.dialects.values import Context, Item, Unreadable
from archiver.formats.tables import cells, layouts
from archiver.formats.tables.ids import MADE_PREFIX
from archiver.formats.tables.nested import flattened
from archiver.post import Json, Sighting

_SAMPLE = 100  # rows
_NAMES_SHOWN = 12
_OTHER_FILES = {
    b"\xd0\xcf\x11\xe0": "an Office file of the old kind; save it as .xlsx or CSV",
    b"SQLite format": "an SQLite database; export its table as CSV",
    b"RDX": "R's own format; write the table with write.csv",
    b"X\n\x00\x00\x00": "R's own format; write the table with write.csv",
    b"\x80\x04\x95": "a Python pickle, which is not safe to open; write the table with to_parquet or to_csv",
    b"\x80\x05\x95": "a Python pickle, which is not safe to open; write the table with to_parquet or to_csv",
}


@dataclass(slots=True)
class Probe:
    refusal: str | None = None  # why the file is not to be stored; None if it holds a post or a notice
    columns: list[str] = field(default_factory=list)  # if its posts are rows
    understood: str | None = None  # what to tell the user, after the file's name

    @property
    def is_plain(self) -> bool:
        """Whether it holds posts, and no `--map` could ever be needed to read them."""
        return not self.refusal and not self.understood


def probe(data: bytes, layout: Json, context: Json) -> Probe:
    """Look at one frame of a file. `context` is that of the file's source."""
    layout = frames.with_choices(layout, context)
    text = decode(data, layout, context.get("encoding")).text
    first = None if "table" in layout else next(frames.records(text, layout), None)
    if first and _is_of_a_dialect(reading.read_record(first, Context())):  # the usual case, in one record's time
        return Probe()
    records, reasons = reading.read(text, layout, Context()), dict[str, None]()
    for _, items in records:
        if _is_of_a_dialect(items):
            return Probe()
        if rows := _rows_in(items):
            return _of_rows(rows + [row for _, more in islice(records, _SAMPLE) for row in _rows_in(more)], layout)
        reasons.update({item.reason: None for item in items if type(item) is Unreadable})
    if telling := [reason for reason in reasons if reason not in reading.VAGUE_REASONS]:
        return Probe(telling[0])
    return Probe((json_text.NOT_JSON in reasons and _what_else(text)) or next(iter(reasons), "empty"))


def no_column_of_text(columns: list[str]) -> str:
    return f"a table with no known column of text among {_listed(columns)}; name it with --map text=COLUMN"


def _is_of_a_dialect(items: list[Item]) -> bool:
    return any(type(item) is not Unreadable for item in items) and not _rows_in(items)


def _rows_in(items: list[Item]) -> list[Sighting]:
    return [item for item in items if type(item) is Sighting and reading.is_of_a_row(item)]


def _of_rows(rows: list[Sighting], layout: Json) -> Probe:
    columns = tuple(flattened(rows[0].json))
    match = layouts.match(columns, reading.choices_in(layout))
    if not match or (match.name != layouts.GENERAL and not match.mapped):
        return Probe(columns=list(columns))
    titles = layout.get("table", {}).get("titles", {})
    used = {field: names for field, names in match.columns.items() if _is_understood(field, names, rows)}
    read = ", ".join(
        f"{field} from {' or '.join(titles.get(name, name) for name in names)}" for field, names in used.items()
    )
    known = "has no known layout" if match.name == layouts.GENERAL else f"has the layout {match.name}"
    sentences = [f"{known}. Read: {read}."]
    if any(row.id.startswith(MADE_PREFIX) for row in rows):
        sentences.append("Ids that start with made- were made from the text, time and author.")
    taken = {*match.ambiguous, *(name for names in used.values() for name in names)}
    holders = {name.partition(".")[0] for name in columns if "." in name}
    if unused := [titles.get(name, name) for name in columns if name and name not in taken | holders]:
        sentences.append(f"Kept but not used: {', '.join(unused)}.")
    for name, could_be in match.ambiguous.items():
        if open_fields := [each for each in could_be if each not in used]:
            sentences.append(
                f"{titles.get(name, name)} could be {' or '.join(could_be)}, so it is not used. "
                f"If it is {open_fields[0]}, import again with --map {open_fields[0]}={name}."
            )
        else:
            sentences.append(f"{titles.get(name, name)} is not used either.")
    return Probe(None, list(columns), " ".join(sentences))


def _is_understood(field: str, columns: list[str], rows: list[Sighting]) -> bool:
    """False if the column has values, but none of them is of the field's kind, such as names under `user_id`."""
    if field == "created_at":
        return any(row.created_at or row.id.isdigit() for row in rows)
    if field == "id":
        return not all(row.id.startswith(MADE_PREFIX) for row in rows)
    if field not in ("author", "author_id", "lang", "author_created_at") or any(
        getattr(row, field) not in ("", -1) for row in rows
    ):
        return True
    return all(cells.is_null(flattened(row.json).get(column)) for row in rows for column in columns)


def _what_else(text: bytes) -> str | None:
    """What a file is that is not JSON, as far as its start shows."""
    if other := next((what for magic, what in _OTHER_FILES.items() if text.startswith(magic)), None):
        return other
    lines = text[: 1 << 16].decode("utf-8-sig", "replace").splitlines(keepends=True)[:200]
    if not lines or b"\0" in text[: 1 << 16] or lines[0].lstrip().startswith(("{", "[", "<")):
        return None
    if len(lines) > 1 and all(line.strip().strip('"').isdigit() for line in lines[1:-1] or lines[1:]):
        return "a list of ids with no text; `archive collect hydrate` fetches the posts"
    for delimiter in ",;\t|":
        rows = [row for row in csv.reader(lines, delimiter=delimiter) if any(row)]
        width = len(rows[len(rows) // 2]) if rows else 0
        alike = [row for row in rows if len(row) == width]
        if width > 1 and len(alike) > max(1, len(rows) * 0.6):
            if any(cell.isdigit() and len(cell) > 8 for cell in alike[0]):
                return "a table with no header; add a first line that names its columns, such as id,created_at,text"
            return no_column_of_text(alike[0])
    return None


def _listed(names: list[str]) -> str:
    shown = ", ".join(name.strip()[:40] for name in names[:_NAMES_SHOWN] if name.strip())
    return shown + (f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else "")
