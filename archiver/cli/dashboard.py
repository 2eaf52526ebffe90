"""The commands `report`, `serve` and `notify`."""

from typing import TYPE_CHECKING, Any

import click

from archiver.cli import options
from archiver.cli.parsing import Command
from archiver.cli.terminal import say, send_line

if TYPE_CHECKING:
    from archiver.archive import Archive

_title = click.option("--title", metavar="TEXT", help="The page's heading. Default: the name of the archive's folder.")


@click.command(cls=Command)
@click.argument("out", metavar="OUT.html")
@options.filtered
@click.option(
    "--interval",
    metavar="UNIT",
    help="Chart posts by minute, hour, day, week, month or year. Default: whichever suits the dates.",
)
@_title
@options.pass_archive
def report(archive: "Archive", out: str, **asked: Any) -> None:
    """Write a page of charts about the posts, as one HTML file.

    The file needs no server and no network. It quotes up to twenty posts.

    Example: archive report storm.html --where '#storm' --tz Europe/London
    """
    say(archive.report(out, **asked), f"Wrote {out}.")


@click.command(cls=Command)
@click.option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="The address to listen on. Any but the default, 127.0.0.1, needs a token.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    metavar="N",
    help="The port to listen on; 0 picks a free one. Default: 8000.",
)
@click.option("--token", envvar="ARCHIVE_TOKEN", help="A password that visitors must give. Default: ARCHIVE_TOKEN.")
@click.option(
    "--allow-host",
    "names",
    multiple=True,
    metavar="NAME",
    help="Another host name that visitors reach it by. Repeatable.",
)
@click.option("--tz", default="UTC", metavar="ZONE", help="The time zone that pages start in. Default: UTC.")
@click.option("--coder", metavar="NAME", help="Let visitors label posts, in this name. Without it, they only read.")
@click.option("--include-deleted", is_flag=True, help="Show deleted posts too, each marked as deleted.")
@_title
@options.pass_archive
def serve(archive: "Archive", **asked: Any) -> None:
    """Read the archive in a browser, until Ctrl-C.

    It has an overview, the posts with their threads and pictures, accounts, comparisons and networks. It needs the
    `web` extra: pip install ".[web]"

    Example: archive serve --port 8000
    """
    archive.serve(options.stop_on_signal(), **asked)


@click.command(cls=Command)
@click.argument("query", metavar="[QUERY]", default="most-positive", shell_complete=options.complete_query)
@options.parameters
@options.filtered
@click.option("--limit", type=click.IntRange(1), default=1, metavar="N", help="At most this many rows. Default: 1.")
@click.option("--dry-run", is_flag=True, help="Print the messages. Nothing is sent or recorded.")
@click.option("--catch-up", is_flag=True, help="Send nothing now, and from now on send only newer rows.")
@options.pass_archive
def notify(archive: "Archive", **asked: Any) -> None:
    """Post a query's new rows to Slack.

    QUERY is the name of a saved query or the path of a query's file. Without it, this sends the most positive post
    that has not been sent yet. SLACK_WEBHOOK_URL names the incoming webhook.

    Example: archive notify --where '#festival' --dry-run
    """
    notified = archive.notify(**asked)
    if asked["dry_run"]:
        for message in notified.messages:
            send_line(f"{message}\n")
    say(notified)
