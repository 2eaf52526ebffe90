"""run, schedule and backup."""

from typing import TYPE_CHECKING

import click

from archiver.cli import options
from archiver.errors import ArchiveError

if TYPE_CHECKING:
    from archiver.archive import Archive


@click.command()
@click.argument("names", metavar="[JOB]...", nargs=-1)
@click.option("--at", metavar="DATE", help="Run for this date or time, which sets {date} and the period. Default: now.")
@click.option("--force", is_flag=True, help="Also make the exports that are up to date.")
@click.option("--check", is_flag=True, help="Only look for mistakes.")
@click.option("-v", "--verbose", is_flag=True, help="Say what each step did.")
@options.pass_archive
def run(archive: "Archive", names: tuple[str, ...], at: str | None, force: bool, check: bool, verbose: bool) -> None:
    """Run jobs from archive.toml once: those named, or all.

    It prints nothing unless something needs attention, which suits cron.

    Example: archive run daily --verbose
    """
    from archiver.cli.terminal import say

    archive.run(*names, at=at, force=force, check=check, tell=say if verbose else lambda _: None)
    if check:
        say("No mistake was found.")


@click.command()
@options.pass_archive
def schedule(archive: "Archive") -> None:
    """Run the jobs in archive.toml on their timetable, until Ctrl-C.

    A run that fails is tried again, and one that was missed is made up.

    Example: archive schedule
    """
    archive.schedule(options.stop_on_signal())


@click.command()
@click.argument("dest")
@click.option("--check", is_flag=True, help="Also read back what is there, and replace any copy that differs.")
@options.as_json
@options.pass_archive
def backup(archive: "Archive", dest: str, check: bool, as_json: bool) -> None:
    """Copy what is new in the archive to a folder or a bucket.

    `archive --dir NEW import DEST` recovers the archive from there.

    Example: archive backup s3://my-bucket/tweet-archive
    """
    from archiver.cli.terminal import say, send_json

    done = archive.backup(dest, check=check)
    if as_json:
        send_json(done)
    say(str(done))
    if done.problems:
        raise ArchiveError("\n".join(done.problems))


COMMANDS: tuple[click.Command, ...] = (run, schedule, backup)
