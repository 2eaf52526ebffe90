"""report, serve and notify."""

from typing import TYPE_CHECKING, Any

import click

from archiver.cli import options

if TYPE_CHECKING:
    from archiver.archive import Archive

title = click.option("--title", metavar="TEXT", help="The page's heading. Default: the name of the archive's folder.")


@click.command()
@click.argument("out", metavar="OUT.html")
@options.filtered
@click.option("--interval", metavar="UNIT", help="minute, hour, day, week, month or year. Default: to suit the dates.")
@title
@options.pass_archive
def report(archive: "Archive", out: str, **asked: Any) -> None:
    """Write the dashboard's overview as one HTML file.

    The file needs no server and no network. It quotes up to twenty posts.

    Example: archive report storm.html --where '#storm' --tz Europe/London
    """
    from archiver.cli.terminal import say

    say(f"{archive.report(out, **asked)}\nWrote {out}.")


@click.command()
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Default: 127.0.0.1. Others need a token.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, metavar="N", help="Default: 8000. 0 picks one.")
@click.option("--token", envvar="ARCHIVE_TOKEN", help="What visitors must give. Default: ARCHIVE_TOKEN.")
@click.option("--allow-host", "names", multiple=True, metavar="NAME", help="Another name that visitors reach it by.")
@click.option("--tz", default="UTC", metavar="ZONE", help="The time zone that pages start in. Default: UTC.")
@click.option("--coder", metavar="NAME", help="Let visitors label posts, in this name. Without it, they only read.")
@click.option("--include-deleted", is_flag=True, help="Show deleted posts too, each marked as deleted.")
@title
@options.pass_archive
def serve(archive: "Archive", **asked: Any) -> None:
    """Read the archive in a browser, until Ctrl-C.

    It has an overview, the posts with their threads and pictures, accounts, comparisons and networks.

    Example: archive serve --port 8000
    """
    archive.serve(options.stop_on_signal(), **asked)


@click.command()
@click.argument("query", metavar="[NAME|FILE]", default="most-positive", shell_complete=options.complete_query)
@options.parameters
@options.filtered
@click.option("--limit", type=click.IntRange(1), default=1, metavar="N", help="At most this many rows. Default: 1.")
@click.option("--dry-run", is_flag=True, help="Print the messages. Nothing is sent or recorded.")
@click.option("--catch-up", is_flag=True, help="Mark every present row as sent, so that only later ones are.")
@options.pass_archive
def notify(archive: "Archive", **asked: Any) -> None:
    """Post a query's new rows to Slack.

    By default, the most positive post that has not been sent. SLACK_WEBHOOK_URL names the incoming webhook.

    Example: archive notify --where '#festival' --dry-run
    """
    from archiver.cli.terminal import say, send_line

    notified = archive.notify(**asked)
    for message in notified.messages if asked["dry_run"] else ():
        send_line(f"{message}\n")
    say(str(notified))


COMMANDS: tuple[click.Command, ...] = (report, serve, notify)
