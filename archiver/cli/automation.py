"""The commands `run`, `schedule` and `backup`."""

from typing import TYPE_CHECKING

import click

from archiver.cli import options
from archiver.cli.parsing import Command
from archiver.cli.terminal import say, send_json
from archiver.errors import ArchiveError

if TYPE_CHECKING:
    from archiver.archive import Archive


@click.command(cls=Command)
@click.argument("names", metavar="[JOB]...", nargs=-1)
@click.option("--at", metavar="DATE", help="Run as if it were this date or time. Default: now.")
@click.option("--force", is_flag=True, help="Write each export again, even if it is up to date.")
@click.option("--check", is_flag=True, help="Look for mistakes in the jobs, and run nothing.")
@click.option("-v", "--verbose", is_flag=True, help="Say what each step did.")
@options.pass_archive
def run(archive: "Archive", names: tuple[str, ...], at: str | None, force: bool, check: bool, verbose: bool) -> None:
    """Run the jobs in archive.toml once.

    It runs the jobs that you name, or else all of them. It prints nothing unless something needs attention, which
    suits cron.

    Example: archive run daily --verbose
    """
    archive.run(*names, at=at, force=force, check=check, tell=say if verbose else lambda _: None)
    if check:
        say("No mistake was found.")


@click.command(cls=Command)
@options.pass_archive
def schedule(archive: "Archive") -> None:
    """Run the jobs in archive.toml on their timetable, until Ctrl-C.

    A run that fails is tried again. A run that was missed, because this command was not running, is done late.

    Example: archive schedule
    """
    archive.schedule(options.stop_on_signal())


@click.command(cls=Command)
@click.argument("dest")
@click.option("--check", is_flag=True, help="Also read the whole backup, and replace any file that differs.")
@options.as_json
@options.pass_archive
def backup(archive: "Archive", dest: str, check: bool, as_json: bool) -> None:
    """Copy what is new in the archive to a folder or a bucket.

    DEST is a folder, or a path that starts with s3:// or gs://. To recover the archive from there, run
    `archive --dir NEW import DEST`.

    Example: archive backup s3://my-bucket/tweet-archive
    """
    done = archive.backup(dest, check=check)
    if as_json:
        send_json(done)
    say(done)
    if done.problems:
        raise ArchiveError("\n".join(done.problems))
