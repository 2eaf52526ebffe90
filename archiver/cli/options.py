"""The options and decorators that several commands share."""

import signal
import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import click
from click.shell_completion import CompletionItem

from archiver.cli.parsing import Invocation

Function = TypeVar("Function", bound=Callable[..., Any])


def pass_archive(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give the command its archive as the first argument."""

    @wraps(command)
    def with_archive(**arguments: Any) -> Any:
        return command(click.get_current_context().obj.archive, **arguments)

    return with_archive


def together(*options: Callable[[Any], Any]) -> Callable[[Function], Function]:
    """Several options as one decorator."""

    def decorate(command: Function) -> Function:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    """The values of an option that is repeated, each as NAME=VALUE."""
    values: dict[str, str] = {}
    for pair in given:
        name, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} is not {option.metavar}.")
        if values.setdefault(name.strip(), value) != value:
            raise click.BadParameter(f"{name.strip()} is given two values. Give it one.")
    return values


def complete_query(context: click.Context, parameter: click.Parameter, start: str) -> list[CompletionItem]:
    """The saved queries that start like this, for the shell's Tab key."""
    from archiver.archive import Archive

    folder = context.find_root().ensure_object(Invocation).folder
    return [CompletionItem(name) for name in Archive(folder).queries() if name.startswith(start)]


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
yes = click.option("--yes", is_flag=True, help="Go ahead without asking.")
limit = click.option("--limit", type=click.IntRange(1), metavar="N", help="At most this many rows.")
parameters = click.option(
    "-p", "--param", "params", multiple=True, metavar="KEY=VALUE", callback=pairs,
    help="A parameter of the query, such as interval=week. Repeatable.",
)  # fmt: skip
_where = click.option(
    "--where", metavar="SEARCH", help="Only posts that match this search, such as '#rain lang:en -is:retweet'."
)
filtered_without_where = together(
    click.option("--match", metavar="JSON", help="Only posts that match this MongoDB filter."),
    click.option("--ids", metavar="FILE", help="Only the posts whose ids or links are in this list or table."),
    click.option("--authors", metavar="FILE", help="Only posts by the handles, ids or links in this list or table."),
    click.option("--since", metavar="DATE", help="Only posts from this date or time on, such as 2024-03-01."),
    click.option("--until", metavar="DATE", help="Only posts from before this date or time."),
    click.option(
        "--tz", default="UTC", metavar="ZONE", help="The time zone of dates, such as Asia/Jakarta. Default: UTC."
    ),
    click.option("--include-deleted", is_flag=True, help="Include posts that are known to have been deleted."),
    click.option("--include-embedded", is_flag=True, help="Include posts seen only inside others, as in a quote."),
)
filtered = together(_where, filtered_without_where)


def stop_on_signal() -> threading.Event:
    """An event that the first Ctrl-C or SIGTERM sets, so that the work can end in order. A second one interrupts."""
    stop = threading.Event()

    def ask_to_stop(*_: object) -> None:
        stop.set()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, ask_to_stop)
    return stop
