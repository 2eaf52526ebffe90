"""The `archive` command: parse arguments, call the library, print.

Nothing heavier than click is imported until a command runs, so that --help is quick.
"""

import errno
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from archiver.cli import (
    automation,
    collecting,
    dashboard,
    database,
    demo,
    describing,
    fetching,
    holdings,
    labelling,
    loading,
    maintenance,
    querying,
    suggestions,
)
from archiver.cli.parsing import Invocation, archive_options
from archiver.cli.terminal import say
from archiver.errors import ArchiveError

_SECTIONS: dict[str, list[click.Command]] = {
    "Add posts": [demo.demo, loading.import_, collecting.collect, fetching.fetch],
    "Read and count": [
        querying.search, holdings.show, querying.queries, querying.query, querying.sql, dashboard.serve,
        labelling.label,
    ],
    "Take results out": [querying.export, dashboard.report, describing.describe, dashboard.notify],
    "See what is held": [holdings.status, holdings.sources, holdings.rejects, maintenance.verify],
    "Look after the archive": [
        automation.backup, maintenance.restore, maintenance.remove, maintenance.erase, automation.run,
        automation.schedule, loading.load, loading.rebuild, database.db,
    ],
}  # fmt: skip

_INTERRUPTED = 130


class _InSections(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{each.name:<{width}}", each.get_short_help_str(100)) for each in commands])


@click.group(
    cls=_InSections,
    commands=[command for commands in _SECTIONS.values() for command in commands],
    params=archive_options(),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="tweet-archive")
def cli() -> None:
    """Keep files of posts byte for byte, and search, count and export the posts in them.

    `archive COMMAND --help` explains each command. --dir and --mongo can stand before or after any of them. To see how
    it all works, start with the demo.

    Example: archive demo
    """


def main() -> None:
    """Run the command line as a process of its own, which this then ends."""
    if os.name != "posix":
        sys.exit("tweet-archive runs on Linux and macOS. On Windows, install it inside WSL.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # the caller closed it, as some schedulers do
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    status = execute(sys.argv[1:], Invocation())
    sys.stderr.flush()
    os._exit(status)  # all is closed by now, and an orderly exit would wait half a second for PyMongo's idle threads


def execute(arguments: Sequence[str], invocation: Invocation) -> int:
    """Run a command and return its exit status. This is the one place where an error becomes a sentence."""
    try:
        status = cli.main(arguments, prog_name="archive", standalone_mode=False, obj=invocation) or 0
        sys.stdout.flush()
        return status
    except click.ClickException as error:
        error.show()
        if isinstance(error, click.UsageError) and (advice := suggestions.advice(error, arguments)):
            say(advice)
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        say("Stopped. Nothing is lost: run the command again to finish.")
        return _INTERRUPTED
    except ArchiveError as error:
        say(str(error))
        return error.exit_status
    except BrokenPipeError:
        return 1
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        step = " Free some space and run the command again." if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
        say(f"{error.strerror or error}{place}.{step}")
        return 1
