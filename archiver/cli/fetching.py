"""The command `fetch`."""

from typing import TYPE_CHECKING, Any

import click

from archiver.cli import options
from archiver.cli.parsing import Command
from archiver.cli.terminal import say, send_json
from archiver.errors import ArchiveError, plural

if TYPE_CHECKING:
    from archiver.archive import Archive


@click.command(cls=Command)
@click.argument("what", type=click.Choice(["media", "links"]))
@options.filtered
@click.option(
    "--allow-host", multiple=True, metavar="HOST", help="Ask this host even if it is on a private network. Repeatable."
)
@click.option(
    "--retry", is_flag=True, help="Ask again for what was not found before, and for stored files that are damaged."
)
@click.option(
    "--originals", is_flag=True, help="Also fetch files that came with a takeout, whose copies can be smaller."
)
@click.option(
    "--delay", type=float, metavar="SECONDS", help="How long to wait between two requests to one host. Default: 0.25."
)
@click.option("--max-mb", type=float, metavar="N", help="Keep no file of more megabytes than this. Default: 2000.")
@options.as_json
@options.pass_archive
def fetch(archive: "Archive", what: str, as_json: bool, **asked: Any) -> None:
    """Keep the posts' pictures and videos, or where their links lead.

    This contacts the hosts that the posts name. Stop it at any time: the next run carries on.

    Example: archive fetch media --where '#flood'
    """
    done = archive.fetch(what, **{name: value for name, value in asked.items() if value is not None})
    if as_json:
        send_json(done)
    say(done.coverage, done, *done.examples)
    if done.failed:
        raise ArchiveError(f"{plural(done.failed, 'request')} failed. Run the command again to ask for those alone.")
