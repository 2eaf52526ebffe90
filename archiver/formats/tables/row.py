"""One row's cells, by the field that each holds."""

import re
from typing import Any

from archiver.formats.tables import cells, ids
from archiver.formats.tables.layouts import GENERAL, Columns, Match
from archiver.formats.tables.neighbours import Neighbours
from archiver.post import Json

# Our CSV export writes an apostrophe before any text that a spreadsheet would run as a formula.
_FORMULA_GUARD = re.compile(r"'(?=[\t\r]|[\s\x00]*[=+\-@＝＋－＠])")
_ON_BLUESKY = re.compile(r"at://[^/]+/app\.bsky\.feed\.(?:re)?post/")
_ON_MASTODON = re.compile(r"tag:|https?://")


class Row:
    """The cells that describe one post: the row's own post, or one that is embedded in it."""

    def __init__(self, flat: Json, match: Match, columns: Columns, neighbours: Neighbours) -> None:
        """`flat` is the record, with the members of its objects as columns too."""
        self.flat, self.match, self.layout, self.columns = flat, match, match.layout, columns
        self.neighbours = neighbours
        self.has_known_layout = match.name != GENERAL
        self.is_excerpt = self.layout.is_ours and "text_cut" not in columns  # our export of only some fields
        self.cells: Json = {}  # by field; a cell that stands for nothing, such as NA, is left out
        self.column: dict[str, str] = {}  # for each of those fields, the column that gave it
        self._take_first_known()
        if self.layout.is_ours:
            self._take_as_written()
        self.platform = self._platform()
        if "created_at" in self.cells and (len(columns["created_at"]) > 1 or "timezone" in self.cells):
            others = [flat[name] for name in columns["created_at"]]
            self.cells["created_at"] = cells.joined_time(self.cells["created_at"], others, self.cells.get("timezone"))
        self.times = cells.as_times(self.cells.get("created_at"))  # two, if day and month could be either way round

    def text(self, field: str) -> str:
        return cells.as_text(self.cells[field]) if field in self.cells else ""

    def is_set(self, flag: str) -> bool:
        return flag in self.cells and cells.as_flag(self.cells[flag]) == 1

    def _take_first_known(self) -> None:
        for field, names in self.columns.items():
            for name in names:
                value = self.flat[name]
                if value is not None and (type(value) is not str or value.strip() not in cells.NULLS):
                    self.cells[field], self.column[field] = value, name
                    break

    def _take_as_written(self) -> None:
        """In our own exports only an empty cell is unknown, so NA is text."""
        if self.is_excerpt:
            is_csv = all(type(value) is str for value in self.flat.values())
        else:
            is_csv = type(self.cells.get("text_cut")) is str
        for field, (name, *_) in self.columns.items():
            if (value := self.flat[name]) and type(value) is str:
                self.cells[field] = value[1:] if is_csv and _FORMULA_GUARD.match(value) else value
                self.column[field] = name

    def _platform(self) -> str:
        given: Any = self.cells.get("id")
        if type(given) is str and not given.isdigit():
            if _ON_BLUESKY.match(given):
                return "bluesky"
            if self.layout.is_ours and _ON_MASTODON.match(given) and not ids.in_link(given)[1]:
                return "mastodon"
        return self.text("platform") or self.layout.platform
