"""Printing a query's result, as a table, as CSV or as JSON lines."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from archiver.cli.terminal import say, send

if TYPE_CHECKING:
    from archiver.query.result import Result

_TABLE_ROWS = 40
_MAIN_COLUMNS = ("id", "created_at", "author", "kind", "likes", "retweets", "text")


def print_result(run: Callable[..., "Result"], form: str = "table", exact: bool = False, **asked: Any) -> None:
    """Call `run` with the options in `asked`, and print its rows and then what it says about them."""
    is_shortened = form == "table" and not asked.get("limit")
    if is_shortened:
        asked["limit"] = _TABLE_ROWS + 1
    result = run(**asked)
    result.start_counting()
    notes = _print_table(result, is_shortened) if form == "table" else _print_all(result, form, exact)
    say(*notes, result.coverage, *result.remarks)


def _print_table(result: "Result", is_shortened: bool) -> list[str]:
    from archiver.cli.table import send_table
    from archiver.post import COLUMNS

    rows = list(result)
    has_more = is_shortened and len(rows) > _TABLE_ROWS
    is_whole_posts = result.shape.columns == COLUMNS
    names = _MAIN_COLUMNS if is_whole_posts else list(result.shape.columns or ())
    dropped = send_table(rows[:_TABLE_ROWS] if has_more else rows, names) if rows or names else []
    shown = []
    if has_more:
        shown.append(f"the first {_TABLE_ROWS} rows")
    if dropped or is_whole_posts:
        shown.append("some of the columns")
    return [f"The table shows {' and '.join(shown)}. --format csv or jsonl gives everything."] if shown else []


def _print_all(result: "Result", form: str, exact: bool) -> list[str]:
    from archiver.export.destination import Exported
    from archiver.progress import Progress

    exported = Exported("-", Progress())
    if form == "jsonl":
        from archiver.export import jsonl

        jsonl.stream(result, send, exported)
    else:
        from archiver.export import delimited

        delimited.stream(result, send, exported, ",", exact)
    return exported.notes
