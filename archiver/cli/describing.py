"""The command `describe`."""

from typing import TYPE_CHECKING, Any

import click

from archiver.cli import options
from archiver.cli.parsing import Command
from archiver.cli.terminal import send_json, send_line

if TYPE_CHECKING:
    from archiver.archive import Archive


@click.command(cls=Command)
@options.filtered
@options.as_json
@options.pass_archive
def describe(archive: "Archive", as_json: bool, **chosen: Any) -> None:
    """Describe the posts for a paper's methods section.

    It prints Markdown, with the posts' sources and how each was collected, their dates and counts, what is known to
    be missing, the software's version and the archive's fingerprint.

    Example: archive describe --where 'lang:en -is:retweet' > methods.md
    """
    description = archive.describe(**chosen)
    if as_json:
        send_json(description.facts)
    else:
        send_line(str(description).rstrip())
