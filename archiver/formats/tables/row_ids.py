"""Judging the ids in a row: which is the post's own, and which were rounded or were never X's."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from archiver.formats.dialects import x_text
from archiver.formats.dialects.values import Unreadable
from archiver.formats.tables import cells, ids, rounding
from archiver.formats.tables.layouts import plain
from archiver.formats.tables.neighbours import Neighbours, is_id_column
from archiver.formats.tables.row import Row
from archiver.post import Json, time_in_id

NO_ID = "it has text but no id; --make-ids imports such rows under ids made from their content"
_NO_POST = "it has no text, and lacks an id or a time: a title, a note or totals, not posts"

POST_IDS = ("conversation_id", "reply_to_id", "quote_of_id", "retweet_of_id", "edit_of_id")
ACCOUNT_IDS = ("author_id", "reply_to_author_id", "quote_of_author_id", "retweet_of_author_id")
LINK_TO_MEDIA = re.compile(r"/status/\d+/(?:photo|video)/\d")

_LARGEST_ROUNDING = 10**5  # how far an id moves when a spreadsheet keeps 15 of its digits
_DIGITS_IN_2010 = (9, 10, 11)  # of an id from the last years before ids held a time


class OwnId(NamedTuple):
    id: str
    handle: str = ""  # the author's, if the id came from the post's own link


def own_id(row: Row) -> OwnId | Unreadable:
    """The post's id, from its column or else from a link in the row; or why the row has none."""
    given = row.cells.get("id")
    if type(given) is str and (row.platform != "x" or ids.MADE.fullmatch(given)):
        return OwnId(given)
    link = _link(row)
    if not link and "text" not in row.cells and "created_at" in row.columns and "created_at" not in row.cells:
        return Unreadable(_NO_POST)  # Its id may be the sum of the column.
    refusal, rounded = Unreadable(NO_ID if "text" in row.cells else _NO_POST), None
    for column in row.columns.get("id", ()):
        value = row.flat[column]
        digits = ids.digits_in(value)
        if link and link.id == digits:
            return link
        if digits and not row.neighbours.is_rounded(digits, column) and not _is_rounded_from_link(row, digits, link):
            if _is_of_a_post(row, digits, column):
                return OwnId(digits)
            if not rounded:
                refusal = _not_of_a_post(row, digits, column)
        elif not rounded and (rounded := rounding.approximate_id(value)):
            refusal = Unreadable(
                f"its id was rounded to {str(value)[:30]} by a spreadsheet or script; import the original file, "
                "or give --make-ids"
            )
    if link and _is_own_link(row, link.id, rounded):
        return link
    # A link to the post's own picture has its id. Only the time tells it from a link to another post's picture.
    if rounded and not x_text.retweeted_handle(row.text("text")):
        for linked in _ids_in_media_links(row):
            if ids.is_made_at(linked, row.times):
                return OwnId(linked)
    return refusal


def made_id(row: Row) -> str:
    """For `--make-ids`. A time that cannot be read still tells two posts apart."""
    marks = [row.flat[column] for column in row.match.naming_author]
    if not row.times and "created_at" in row.cells:
        marks.append(row.cells["created_at"])
    return ids.made_from(row.cells["text"], row.times, marks)


def other_id(row: Row, field: str) -> str:
    """The id of another post or of an account. It is empty if the cell is, or if the id was rounded."""
    value = row.cells.get(field)
    if row.platform != "x":
        return cells.as_foreign_id(value)
    if digits := ids.digits_in(value):
        return "" if row.neighbours.is_rounded(digits, row.column[field]) else digits
    is_hash = row.layout.hashed_accounts and field in ACCOUNT_IDS and not rounding.approximate_id(value)
    return cells.as_text(value) if is_hash else ""


def holds_an_id(row: Row, field: str) -> bool:
    """True even if the id was rounded, since it still shows that the post is a reply, a quote or a retweet."""
    return field in row.cells and bool(ids.digits_in(row.cells[field]) or rounding.approximate_id(row.cells[field]))


def without_rounded_ids(row: Json, neighbours: Neighbours) -> Json:
    """The row with its rounded ids in exponent form. A dialect would take any run of digits for an id."""
    marked = {
        column: f"{float(digits):e}"
        for column in _id_columns(tuple(row))
        if _is_long(cell := row[column]) and neighbours.is_rounded(digits := ids.digits_in(cell), column)
    }
    return row | marked if marked else row


def _is_long(cell: Any) -> bool:
    return len(cell) > ids.EXACT_DIGITS if type(cell) is str else cell is not None


@lru_cache(maxsize=1 << 8)
def _id_columns(columns: tuple[str, ...]) -> list[str]:
    return list(filter(is_id_column, columns))


def _link(row: Row) -> OwnId | None:
    """What the row's link names, unless a script built the link from a rounded id."""
    for field in ("url", "id"):
        handle, linked = ids.in_link(row.cells.get(field))
        if linked and not row.neighbours.is_rounded(linked, row.column[field]):
            return OwnId(linked, handle)
    return None


def _ids_in_media_links(row: Row) -> list[str]:
    if "/status/" not in str(row.cells.get("urls")):
        return []
    return [x_text.status_link(link)[1] for link in cells.as_links(row.cells["urls"]) if LINK_TO_MEDIA.search(link)]


def _is_rounded_from_link(row: Row, digits: str, link: OwnId | None) -> bool:
    """Whether a link in the row has nearly the same id, which shows the rounding even in a table of one row."""
    linked = _ids_in_media_links(row) + ([link.id] if link else [])
    is_near = any(0 < abs(int(digits) - int(other)) < _LARGEST_ROUNDING for other in linked if other)
    return is_near and rounding.may_be_rounded(digits)


def _is_of_a_post(row: Row, digits: str, column: str) -> bool:
    """In a script's table, `id` may be a row's number, an account's id, or another site's id."""
    is_trusted = row.has_known_layout and not (row.is_excerpt and row.times)
    if is_trusted or "id" in row.match.mapped or ids.fits_date(digits, row.times):
        return True
    if plain(column) == "id":
        return ids.has_usual_form(digits) and not row.times
    return ids.has_usual_form(digits) or (len(digits) in _DIGITS_IN_2010 and not row.times)


def _not_of_a_post(row: Row, digits: str, column: str) -> Unreadable:
    post = "a post of its date" if row.times else "a post"
    return Unreadable(
        f"its {column}, {digits}, is not an id that X gave {post}; name the right column with --map id=COLUMN, "
        "or give --make-ids"
    )


def _is_own_link(row: Row, linked: str, rounded: float | None) -> bool:
    """Some tools give a retweet the link of its original, and `url` may be a link from the text."""
    if row.times and time_in_id(linked):
        return ids.is_made_at(linked, row.times)
    return not rounded or abs(int(linked) - rounded) < rounded * 1e-5
