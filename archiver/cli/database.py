"""The command `db`, with `start`, `stop`, `uri` and `shell`."""

import os
import shutil
from typing import TYPE_CHECKING

import click

from archiver.cli import options
from archiver.cli.parsing import Group
from archiver.cli.terminal import say, send_line
from archiver.errors import ArchiveError, UsageError

if TYPE_CHECKING:
    from archiver.archive import Archive


@click.group(cls=Group)
def db() -> None:
    """Reach the database from Compass or mongosh.

    Unless you give --mongo, the archive runs a MongoDB of its own, the embedded server. That starts when a command
    needs it, and stops after two idle minutes.

    Example: archive db start
    """


@db.command()
@options.pass_archive
def start(archive: "Archive") -> None:
    """Keep the embedded server running, and print its URI.

    Example: archive db start
    """
    _require_embedded(archive)
    if not archive.raw.exists():
        archive.create()
    archive.server.start(archive.progress, keep=True)
    send_line(archive.uri())
    archive.publish_views()
    say("MongoDB runs until `archive db stop`. Paste the URI into Compass, and start with the view `posts`.")


@db.command()
@options.pass_archive
def stop(archive: "Archive") -> None:
    """Stop the embedded server.

    Example: archive db stop
    """
    _require_embedded(archive)
    say("MongoDB has stopped." if archive.server.stop() else "MongoDB was not running.")


@db.command()
@options.pass_archive
def uri(archive: "Archive") -> None:
    """Print the URI, with the password and the database's name.

    Example: mongosh "$(archive db uri)"
    """
    send_line(archive.uri())
    archive.publish_views()


@db.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@options.pass_archive
def shell(archive: "Archive", arguments: tuple[str, ...]) -> None:
    """Open mongosh on the archive's database. ARGUMENTS go to mongosh.

    Example: archive db shell --eval 'db.posts.countDocuments()'
    """
    if not (mongosh := shutil.which("mongosh")):
        raise ArchiveError(
            "mongosh is not on your PATH. Install it (npm install -g mongosh, or from mongodb.com), "
            "or paste `archive db uri` into Compass."
        )
    # Through the environment, because other users can read a command line.
    environment = {**os.environ, "ARCHIVE_MONGO_URI": archive.uri()}
    archive.publish_views()
    is_scripted = any(each.startswith(("--eval", "--file", "-f")) for each in arguments)
    connect = "db = connect(process.env.ARCHIVE_MONGO_URI); undefined"
    stay_open = [] if is_scripted else ["--shell"]
    command = [mongosh, "--nodb", "--quiet", *stay_open, "--eval", connect, *arguments]
    os.execve(mongosh, command, environment)


def _require_embedded(archive: "Archive") -> None:
    if archive.external_uri:
        raise UsageError("This archive uses a MongoDB of your own, which this command does not start or stop.")
