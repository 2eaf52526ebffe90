"""Which columns of a coded table are labels. Coders work beside the posts' own columns, which are not."""

import re
from typing import NamedTuple

from archiver.errors import UsageError
from archiver.post import COLUMNS
from archiver.query.lists import Entry, Table

_CODER = ("coder", "annotator", "rater")
_TEXT = ("text", "full_text", "tweet", "tweet_text", "post", "content")
# These say which post or account a row is about.
_NAMING = (
    "id", "id_str", "tweet_id", "post_id", "status_id", "url", "link", "tweet_url", "post_url", "permalink",
    "created_at", "date", "author", "author_id", "author_name", "user", "user_id", "account", "account_id", "handle",
    "twitter_handle", "username", "user_name", "screen_name", "user_screen_name",
)  # fmt: skip
_UNNAMED = re.compile(r"|Unnamed: \d+")  # the row numbers that R and pandas write
_AN_EXPORT = 8  # A table with this many of the post's columns is taken for an export.


class Columns(NamedTuple):
    labels: list[int]
    coder: int | None
    left_out: list[str]
    empty: list[str]  # those that would be labels if they held anything


def choose(name: str, table: Table, entries: list[Entry]) -> Columns:
    if not table.header:
        raise UsageError(f"{name} has no header. Its first row should be id or author, then each label's name.")
    width = max((len(entry.cells) for entry in entries), default=0)
    filled = [index for index in range(width) if any(entry.cell(index) for entry in entries)]
    names = [re.sub(r"\W+", "_", title.lower()).strip("_") for title in table.header]
    not_labels = {*_NAMING, *_TEXT, *_CODER}
    if not set(names).isdisjoint(_TEXT) or len(COLUMNS.keys() & names) >= _AN_EXPORT:
        not_labels |= {*COLUMNS, "group"}
        if "vader" not in names or names.index("vader") not in filled:  # then no program scored the sentiment
            not_labels.remove("sentiment")
    coder = next((index for index, each in enumerate(names) if each in _CODER), None)
    labels, left_out = [], []
    for index in filled:
        if index in (table.key_column, coder):
            continue
        if index >= len(names) or _UNNAMED.fullmatch(table.header[index]):
            left_out.append(f"column {index + 1}, which has no name")
        elif names[index] in not_labels and names.index(names[index]) == index:  # A coder added any later namesake.
            left_out.append(table.header[index])
        else:
            labels.append(index)
    if not labels:
        raise UsageError(
            f"{name} has no column with labels in it. Add one, with the label's name at its top, under a name that no "
            "field of a post has. To give every row the same label, use `archive label add` with --ids or --authors. "
            "A formula counts only once a spreadsheet has saved its value."
        )
    # An export has our own column `sentiment`, which is empty until the posts are scored.
    not_labels |= {"sentiment"} if "vader" in names else set()
    named = (index for index, each in enumerate(names) if each and each not in not_labels)
    return Columns(labels, coder, left_out, [table.header[index] for index in named if index not in filled])
