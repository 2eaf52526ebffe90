"""Lists of posts or accounts as people keep them: ids, handles or links, one a line or in a table's column.

`--ids`, `--authors`, `hydrate` and `label import` all read their files here.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from archiver.errors import UsageError, unknown
from archiver.formats.tables.ids import EXACT_DIGITS, MADE, digits_in
from archiver.formats.tables.rounding import Damage, damage_in, is_rounded
from archiver.query.lookup import handle_in, id_in
from archiver.query.sheets import HEAD, Cells, Rows, rows_of

_NUMBER = re.compile(r"""(?:ID:|'|=)?"?([0-9]{1,20})"?""")  # with the marks that keep spreadsheets from rounding it
_OTHER_POST = re.compile(
    r"at://\S+/app\.bsky\.feed\.(?:re)?post/\w+"
    r"|https?://\S+/(?:statuses|objects|notes|notice|(?:@|users/)[\w@.-]+)/[\w-]+(?:/activity)?"
    r"|tag:\S+objectType=Status"  # Mastodon's, until 2017
)
_HANDLE = re.compile(r"[\w.-]+(?:@[\w.:-]+)?|did:\w+:[\w.:%-]+|https?://\S+/users/[\w.-]+")
_MASTODON_PROFILE = re.compile(r"https?://([\w.:-]+)/@([\w.-]+)(?:@([\w.-]+))?/?")

# Columns' names, in lower case and without punctuation, the likeliest first.
_POST_COLUMNS = ("tweetid", "postid", "statusid", "tweetidstr", "idstr", "tweetids", "id", "ids")
_LINK_COLUMNS = ("url", "link", "tweeturl", "posturl", "statusurl", "permalink")
_ACCOUNT_ID_COLUMNS = ("authorid", "userid", "accountid", "useridstr", "authorids", "userids")
_HANDLE_COLUMNS = (
    "author", "handle", "screenname", "userscreenname", "username", "twitterhandle", "account", "user", "twitter",
    "authors", "handles", "screennames", "usernames", "accounts", "users",
)  # fmt: skip
_ACCOUNT_COLUMNS = (*_ACCOUNT_ID_COLUMNS, *_HANDLE_COLUMNS)


class Entry(NamedTuple):
    line: int
    key: str  # a post's id or link; an account's id, or its handle in lower case. Empty if there is a problem.
    problem: str
    cells: Cells  # the whole row, which may be shorter than the header

    def cell(self, index: int) -> str:
        return _cell(self.cells, index)


@dataclass
class Table:
    of_accounts: bool
    header: list[str]  # empty if there is none
    key_column: int
    entries: Iterator[Entry]


def read_ids(name: str, column: str | None = None) -> Iterator[str]:
    """Each post's id in turn. Raises UsageError at the first row that holds something else."""
    return _keys(name, _posts(name, rows_of(name, _names_posts), column))


def read_accounts(name: str) -> Iterator[str]:
    """Each account's id or handle in turn. Raises UsageError at the first row that holds something else."""
    return _keys(name, _accounts(name, rows_of(name, _names_accounts)))


def ids_among(values: Iterable[object]) -> Iterator[str]:
    """The same for ids or links that a program gives."""
    return _keys_among(values, _post, "a post's id or link")


def accounts_among(values: Iterable[object]) -> Iterator[str]:
    """The same for handles, ids or links that a program gives."""
    return _keys_among(values, _account, "a handle, an id or a link")


def read_table(name: str) -> Table:
    """A table whose rows are about posts or, if it has no column of posts, about accounts."""
    rows = rows_of(name, lambda cells: _names_posts(cells) or _names_accounts(cells))
    head = list(islice(rows, HEAD))
    header = next((cells for _, cells in head if _names_accounts(cells)), None)
    links = _columns_named(header or [], _LINK_COLUMNS)
    has_links = any(_post(_cell(cells, index)) for _, cells in head for index in links)
    if header and not has_links and not _columns_named(header, _POST_COLUMNS):
        return _accounts(name, chain(head, rows))
    return _posts(name, chain(head, rows), None)


def _keys(name: str, table: Table) -> Iterator[str]:
    for entry in table.entries:
        if entry.problem and entry.cell(table.key_column):
            raise UsageError(f"{name}, line {entry.line}: {entry.problem}")
        if entry.key:
            yield entry.key


def _keys_among(values: Iterable[object], key_of: Callable[[str], str], what: str) -> Iterator[str]:
    for value in values:
        if isinstance(value, float) or value is None or not (key := key_of(str(value).strip())):
            hint = " A float has lost an id's last digits: keep ids as text." if isinstance(value, float) else ""
            raise UsageError(f"{value!r} is not {what}.{hint}")
        yield key


def _posts(name: str, rows: Rows, column: str | None) -> Table:
    head = _one_a_row(list(islice(rows, HEAD)), _post)
    first = next((number for number, (_, cells) in enumerate(head) if any(map(_is_like_post, cells))), None)
    if first is None:
        raise UsageError(f"{name} has no post ids. It should hold ids or links, one a line or in a table's column.")
    above = [cells for _, cells in head[:first]]
    header = next((cells for cells in above if _columns_named(cells, _POST_COLUMNS)), above[-1] if above else [])
    body = head[above.index(header) + 1 :] if header else head
    index = _post_column(name, header, [cells for _, cells in body], column)
    return Table(False, header, index, _entries(body, rows, header, [index], _post, "a post's id or link"))


def _accounts(name: str, rows: Rows) -> Table:
    head = list(islice(rows, HEAD))
    if not head:
        raise UsageError(f"{name} is empty. It should hold handles, ids or links, one a line or in a table's column.")
    # In a plain list, only the first line can be a header: a later one is an account of that name.
    headers = (n for n, (_, cells) in enumerate(head) if _names_accounts(cells) and (n == 0 or len(cells) > 1))
    if (above := next(headers, None)) is not None:
        header, body = head[above][1], head[above + 1 :]
        columns = _columns_named(header, _ACCOUNT_COLUMNS)
    else:
        header, body = [], _one_a_row(head, _account)
        columns = sorted({index for _, cells in body for index, cell in enumerate(cells) if cell})
        if len(columns) > 1:
            raise UsageError(f"{name} has several columns. Name the one with the accounts author or author_id.")
    return Table(True, header, columns[0], _entries(body, rows, header, columns, _account, "a handle, an id or a link"))


def _entries(
    body: list[tuple[int, Cells]],
    rest: Rows,
    header: Cells,
    columns: list[int],
    key_of: Callable[[str], str],
    what: str,
) -> Iterator[Entry]:
    """A row's key comes from the first of the columns that has a sound one."""
    damages = [(index, damage_in(_cell(cells, index) for _, cells in body)) for index in columns]
    for line, cells in chain(body, rest):
        if cells == header:  # files that were joined repeat their header
            continue
        key, problem = "", ""
        for index, damage in damages:
            if not (cell := _cell(cells, index)):
                continue
            # Most cells are plain ids or handles in an undamaged column. Only zeros at its end put one in doubt.
            is_plain = damage is Damage.NONE and cell[-1] != "0" and (cell.isdigit() or cell.isidentifier())
            if not is_plain and is_rounded(cell, damage):
                problem = (
                    f"the id {cell} was rounded by a spreadsheet or script, so it names something else or nothing. "
                    "Export the ids again from the original, as text."
                )
            elif key := key_of(cell):
                break
            elif "\ufffd" in cell:
                problem = f"{cell[:60]!r} has a character that is not in UTF-8. Save the file as CSV UTF-8."
            else:
                problem = f"{cell[:60]!r} is not {what}. Mend or remove that line."
        yield Entry(line, key, "" if key else problem or f"it lacks {what}.", cells)


def _one_a_row(head: list[tuple[int, Cells]], key_of: Callable[[str], str]) -> list[tuple[int, Cells]]:
    """If the whole list is typed on one line, give each entry a row of its own."""
    if len(head) == 1 and all(map(key_of, entries := " ".join(head[0][1]).split())):
        return [(head[0][0], [entry]) for entry in entries]
    return head


def _post_column(name: str, header: Cells, body: list[Cells], column: str | None) -> int:
    width = max(map(len, body))
    if column and column.isdecimal() and 0 < int(column) <= width:
        return int(column) - 1
    if column:
        if not (chosen := _columns_named(header, (_plain(column),))):
            raise unknown(f"column of {name} named", column, header or map(str, range(1, width + 1)))
        return chosen[0]
    columns = [[cell for cells in body if (cell := _cell(cells, index))] for index in range(width)]
    of_accounts = _columns_named(header, _ACCOUNT_COLUMNS)
    filled = [index for index, cells in enumerate(columns) if cells and index not in of_accounts]
    long = [index for index in filled if any(map(_is_like_long_id, columns[index]))]
    # A column named "id" may hold only row numbers, which would name posts of 2006.
    named = [index for index in _columns_named(header, _POST_COLUMNS) if index in long or not long]
    if chosen := named or [index for index in _columns_named(header, _LINK_COLUMNS) if index in long]:
        return chosen[0]
    if len(candidates := long or filled) == 1:
        return candidates[0]
    if not candidates:
        raise UsageError(f"{name} names accounts, and no posts.")
    raise UsageError(
        f"{name} has several columns that could hold the ids. Name the right one tweet_id or, for hydrate, choose it "
        "with --column NAME or NUMBER."
    )


def _post(cell: str) -> str:
    if number := _number(cell):
        return number
    if len(digits := digits_in(cell)) > EXACT_DIGITS:  # A shorter one, such as X1, is more likely a column's name.
        return digits
    name = id_in(cell)
    return name if _NUMBER.fullmatch(name) or _OTHER_POST.fullmatch(name) or MADE.fullmatch(name) else ""


def _account(cell: str) -> str:
    if number := _number(cell):
        return cell if cell.isdigit() else number  # a handle may begin with 0
    if cell.isidentifier() and cell.isascii():  # a bare handle, as most entries are
        return cell.lower()
    name = cell.removeprefix("'")  # which a CSV for spreadsheets has before an @
    name = handle_in(f"https://{name}" if "/" in name and "://" not in name else name)
    if profile := _MASTODON_PROFILE.fullmatch(name):
        name = f"{profile[2]}@{profile[3] or profile[1]}"
    if not _HANDLE.fullmatch(name):
        return ""
    return name if name.startswith(("did:", "http:", "https:")) else name.lower()


def _number(cell: str) -> str:
    match = _NUMBER.fullmatch(cell)
    return (match[1].lstrip("0") or "0") if match else ""


def _is_like_post(cell: str) -> bool:
    return bool(_post(cell)) or is_rounded(cell, Damage.NONE)


def _is_like_long_id(cell: str) -> bool:
    """Whether it is a link, or an id too long to be a row's number or a count, even if it was rounded."""
    return len(_post(cell)) > EXACT_DIGITS or is_rounded(cell, Damage.NONE)


def _names_posts(cells: Cells) -> bool:
    return bool(_columns_named(cells, _POST_COLUMNS)) or any(len(_post(cell)) > EXACT_DIGITS for cell in cells)


def _names_accounts(cells: Cells) -> bool:
    return bool(_columns_named([cell for cell in cells if not cell.startswith("@")], _ACCOUNT_COLUMNS))


def _columns_named(header: Cells, known: tuple[str, ...]) -> list[int]:
    names = list(map(_plain, header))
    return [names.index(name) for name in known if name in names]


def _cell(cells: Cells, index: int) -> str:
    return cells[index] if index < len(cells) else ""


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
