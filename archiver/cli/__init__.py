"""The `archive` command: parse arguments, call the library, print.

Nothing heavier than click is imported until a command runs, so that --help is quick.
"""

import errno
import os
import signal
import sys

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
from archiver.cli.options import Invocation
from archiver.errors import ArchiveError


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_InOrder, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option(
    "--dir", "folder", metavar="DIR", help="The archive's folder. Default: ARCHIVE_DIR, else ./tweet-archive."
)
@click.option("--mongo", metavar="URI", help="A MongoDB to use. Default: ARCHIVE_MONGO_URI, else the embedded one.")
@click.version_option(package_name="tweet-archive")
@click.pass_context
def cli(context: click.Context, folder: str | None, mongo: str | None) -> None:
    """A lossless archive of posts: files are kept byte for byte, loaded into MongoDB, queried and exported.

    Start with: archive demo
    """
    context.obj = Invocation(folder, mongo)
    context.call_on_close(context.obj.close)


for _command in (
    demo.demo,
    loading.import_,
    *collecting.COMMANDS,
    fetching.fetch,
    querying.queries,
    querying.query,
    querying.sql,
    querying.export,
    querying.search,
    describing.describe,
    labelling.label,
    *dashboard.COMMANDS,
    holdings.show,
    holdings.status,
    holdings.sources,
    holdings.rejects,
    loading.load,
    loading.rebuild,
    maintenance.restore,
    maintenance.verify,
    maintenance.remove,
    maintenance.erase,
    *automation.COMMANDS,
    database.db,
):
    cli.add_command(_command)


def main() -> None:
    """The one place where an error becomes a sentence and an exit status."""
    if os.name != "posix":
        sys.exit("tweet-archive runs on Linux and macOS. On Windows, install it inside WSL.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        status = cli.main(prog_name="archive", standalone_mode=False) or 0
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        if isinstance(error, click.UsageError) and (advice := suggestions.advice(error, sys.argv)):
            click.echo(advice, err=True)
        status = error.exit_code
    except (click.Abort, KeyboardInterrupt):
        status = _fail("Stopped. Nothing is lost: run the command again to finish.", 130)
    except ArchiveError as error:
        status = _fail(str(error), error.exit_status)
    except BrokenPipeError:
        os._exit(1)
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        step = " Free some space and run the command again." if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
        status = _fail(f"{error.strerror or error}{place}.{step}", 1)
    sys.stderr.flush()
    os._exit(status)  # all is closed by now, and an orderly exit would wait half a second for PyMongo's idle threads


def _fail(message: str, status: int) -> int:
    from archiver.cli.terminal import say

    say(message)
    return status
