"""The commands `import`, `load` and `rebuild`, and the ledger that they print."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from archiver.cli import options
from archiver.cli.parsing import Command
from archiver.cli.terminal import say, send_json, send_pairs
from archiver.errors import ArchiveError, plural

if TYPE_CHECKING:
    from archiver.archive import Archive
    from archiver.load.ledger import Ledger

_REASONS_SHOWN = 40
_FILES_SHOWN = 3  # for each reason
_MENDABLE_FILES_SHOWN = 25

_strict = click.option("--strict", is_flag=True, help="Fail if any record is set aside.")


@click.command("import", cls=Command)
@click.argument("paths", nargs=-1, required=True, type=click.Path(allow_dash=True, readable=False))
@click.option(
    "--as",
    "dataset",
    metavar="DATASET",
    help="Put the files in this dataset, even if they were imported before. Find them with in:DATASET.",
)
@click.option(
    "--map",
    "columns",
    metavar="FIELD=COLUMN",
    multiple=True,
    callback=options.pairs,
    help="Read this field from this column of a table, such as author=user_name. Repeatable.",
)
@click.option("--make-ids", is_flag=True, help="Give rows with no usable id one that is made from their content.")
@click.option("--encoding", metavar="NAME", help="The encoding of files that are not in Unicode, such as cp1252.")
@_strict
@options.as_json
@options.pass_archive
def import_(
    archive: "Archive", paths: tuple[str, ...], dataset: str | None, columns: dict[str, str], make_ids: bool,
    encoding: str | None, strict: bool, as_json: bool,
) -> None:  # fmt: skip
    """Add files of posts to the archive.

    PATHS are files, folders, gs:// or s3:// paths, or - for standard input. It recognises the format of each file,
    compressed or not, and stores its bytes in the archive's raw/ folder. Importing a file twice does no harm.

    Example: archive import dump.jsonl.gz twitter-2024.zip
    """
    columns = {field: column.strip() for field, column in columns.items()}
    with_ledger(
        lambda: archive.import_files(*paths, encoding=encoding, dataset=dataset, columns=columns, make_ids=make_ids),
        strict,
        as_json,
    )


@click.command(cls=Command)
@click.option("--follow", is_flag=True, help="Keep loading as raw/ grows, until Ctrl-C.")
@_strict
@options.as_json
@options.pass_archive
def load(archive: "Archive", follow: bool, strict: bool, as_json: bool) -> None:
    """Bring the database up to date with the stored files.

    `import` and `collect` do this themselves. You need it only after one was interrupted, or if another machine
    writes to the archive's raw/ folder.

    Example: archive load --follow
    """
    with_ledger((lambda: archive.follow(options.stop_on_signal())) if follow else archive.load, strict, as_json)


@click.command(cls=Command)
@_strict
@options.as_json
@options.pass_archive
def rebuild(archive: "Archive", strict: bool, as_json: bool) -> None:
    """Make the database afresh from the stored files.

    Queries keep working meanwhile.

    Example: archive rebuild
    """
    with_ledger(archive.rebuild, strict, as_json)


def with_ledger(work: Callable[[], "Ledger"], strict: bool = False, as_json: bool = False) -> None:
    """Do the work and show its ledger, even if part of it failed."""
    from archiver.load.ledger import IncompleteError

    try:
        ledger = work()
    except IncompleteError as error:
        ledger = error.ledger
    if as_json:
        send_json(ledger)
    elif ledger.files or ledger.records or not (ledger.problems or ledger.skipped):
        _show_counts(ledger)
    say(*_skipped(ledger.skipped), *ledger.notes)
    if ledger.garbled:
        say(
            f"{plural(ledger.garbled, 'record')} had bytes that are not valid UTF-8, which now read as \ufffd. If the "
            "file was saved in another encoding, import it again with that, such as --encoding cp1252."
        )
    failures = list(ledger.problems)
    if ledger.set_aside:
        message = (
            f"{plural(ledger.set_aside, 'record')} set aside and kept in raw/. `archive rejects` says where and why."
        )
        if strict:
            failures.append(message)
        else:
            say(message)
    if failures:
        raise ArchiveError("\n".join(failures))


def _show_counts(ledger: "Ledger") -> None:
    held = f" ({ledger.files_already_held:,} already held)" if ledger.files_already_held else ""
    files = {"files": f"{ledger.files:,}{held}"} if ledger.files else {}
    counts = ("records", "new_posts", "repeats", "notices", "set_aside")
    send_pairs(files | {name.replace("_", " "): getattr(ledger, name) for name in counts})
    if ledger.notices:
        say("Notices are records that are not posts: deletions, rate limits, profiles, long texts and the like.")


def _skipped(reasons: dict[str, str]) -> list[str]:
    """A line for each reason why files were skipped, so that a thousand pictures cannot hide one table of posts."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        by_reason.setdefault(reason, []).append(name)
    ordered = sorted(by_reason, key=_is_mendable, reverse=True)
    lines, named = [], 0
    for reason in ordered[:_REASONS_SHOWN]:
        names = by_reason[reason][: _MENDABLE_FILES_SHOWN if _is_mendable(reason) else _FILES_SHOWN]
        more = len(by_reason[reason]) - len(names)
        lines.append(f"Skipped {', '.join(names)}{f' and {more:,} more' if more else ''}: {reason}.")
        named += len(names)
    if named < len(reasons):
        lines.append(f"In all, {len(reasons):,} files were skipped. --json lists them all.")
    return lines


def _is_mendable(reason: str) -> bool:
    """Whether the user can do something about it, in which case the reason names an option."""
    return " --" in reason
