"""What the commands share: the archive, and the options that several take."""

import os
import signal
import threading
from collections.abc import Callable
from functools import cached_property, reduce, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.shell_completion import CompletionItem

if TYPE_CHECKING:
    from archiver.archive import Archive
    from archiver.cli.terminal import Bar

Command = TypeVar("Command", bound=Callable[..., Any])


class Invocation:
    def __init__(self, folder: str | None, mongo: str | None) -> None:
        self.folder, self.mongo = folder, mongo

    @cached_property
    def bar(self) -> "Bar":
        from archiver.cli.terminal import Bar

        return Bar()

    @cached_property
    def archive(self) -> "Archive":
        from archiver.archive import Archive
        from archiver.workers import tune_process

        tune_process()
        return Archive(self.folder, self.mongo, self.bar)

    def close(self) -> None:
        if "bar" in vars(self):
            self.bar.close()


def pass_archive(command: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(command)
    def with_archive(**arguments: Any) -> Any:
        return command(click.get_current_context().obj.archive, **arguments)

    return with_archive


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


def _pairs(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if bad := [pair for pair in given if "=" not in pair]:
        raise click.BadParameter(f"{bad[0]!r} is not KEY=VALUE.")
    return dict(pair.split("=", 1) for pair in given)


def complete_query(context: click.Context, parameter: click.Parameter, start: str) -> list[CompletionItem]:
    from archiver.shipped import shipped

    own = Path(context.find_root().params.get("folder") or os.environ.get("ARCHIVE_DIR") or "tweet-archive") / "queries"
    names = {
        path.stem
        for folder in (shipped("queries"), own)
        for path in folder.glob("*")
        if path.suffix in (".json", ".sql")
    }
    return [CompletionItem(name) for name in sorted(names) if name.startswith(start)]


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
limit = click.option("--limit", type=click.IntRange(1), metavar="N", help="At most this many rows.")
parameters = click.option(
    "-p", "--param", "params", multiple=True, metavar="KEY=VALUE", callback=_pairs, help="A parameter."
)
where = click.option("--where", metavar="SEARCH", help="X's search syntax, such as '#rain lang:en -is:retweet'.")
scope = together(
    click.option("--match", metavar="JSON", help="A MongoDB filter."),
    click.option("--ids", metavar="FILE", help="Only these posts: ids or links, in a list or a table's column."),
    click.option("--authors", metavar="FILE", help="Only these authors: handles, ids or links, in the same way."),
    click.option("--since", metavar="DATE", help="From this date or time on."),
    click.option("--until", metavar="DATE", help="Before this date or time."),
    click.option("--tz", default="UTC", metavar="ZONE", help="The time zone of dates and periods. Default: UTC."),
    click.option("--include-deleted", is_flag=True, help="Also deleted posts."),
    click.option("--include-embedded", is_flag=True, help="Also posts seen only inside other posts."),
)
filtered = together(where, scope)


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
