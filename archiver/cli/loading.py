"""import, load and rebuild."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from archiver.cli import options
from archiver.errors import ArchiveError, UsageError, plural

if TYPE_CHECKING:
    from archiver.archive import Archive
    from archiver.load.ledger import Ledger

_SKIPPED_SHOWN = 8

strict = click.option("--strict", is_flag=True, help="Fail if any record is set aside.")


@click.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(allow_dash=True, readable=False))
@click.option("--as", "dataset", metavar="DATASET", help="Put the files in this dataset, even if they are held.")
@click.option(
    "--map", "mapped", metavar="FIELD=COLUMN", multiple=True, help="Read this field from this column of a table."
)
@click.option("--make-ids", is_flag=True, help="Give rows with no usable id one that is made from their content.")
@click.option("--encoding", metavar="NAME", help="For files that are not Unicode, such as cp1252.")
@strict
@options.as_json
@options.pass_archive
def import_(
    archive: "Archive", paths: tuple[str, ...], dataset: str | None, mapped: tuple[str, ...], make_ids: bool,
    encoding: str | None, strict: bool, as_json: bool,
) -> None:  # fmt: skip
    """Store files of posts and load them.

    PATHS are files, folders, gs:// or s3:// paths, or - for standard input, in any known dialect, compressed or not.

    Example: archive import dump.jsonl.gz twitter-2024.zip
    """
    columns = _columns(mapped)
    account(
        lambda: archive.import_files(*paths, encoding=encoding, dataset=dataset, columns=columns, make_ids=make_ids),
        strict,
        as_json,
    )


def _columns(mapped: tuple[str, ...]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for pair in mapped:
        name, equals, column = (part.strip() for part in pair.partition("="))
        if not equals or columns.setdefault(name, column) != column:
            raise UsageError(f"--map takes FIELD=COLUMN, once for each field, such as author=user_name; not {pair!r}.")
    return columns


@click.command()
@click.option("--follow", is_flag=True, help="Keep loading as raw/ grows, until Ctrl-C.")
@strict
@options.as_json
@options.pass_archive
def load(archive: "Archive", follow: bool, strict: bool, as_json: bool) -> None:
    """Load what is new in raw/ into MongoDB.

    Example: archive load --follow
    """
    account((lambda: archive.follow(options.stop_on_signal())) if follow else archive.load, strict, as_json)


@click.command()
@strict
@options.as_json
@options.pass_archive
def rebuild(archive: "Archive", strict: bool, as_json: bool) -> None:
    """Load all of raw/ afresh. Queries keep working meanwhile.

    Example: archive rebuild
    """
    account(archive.rebuild, strict, as_json)


def account(work: Callable[[], "Ledger"], strict: bool = False, as_json: bool = False) -> None:
    """Do the work and show its ledger, even if part of it failed."""
    from archiver.cli.terminal import say, send_json, send_pairs
    from archiver.load.ledger import IncompleteError

    try:
        ledger = work()
    except IncompleteError as error:
        ledger = error.ledger
    if as_json:
        send_json(ledger)
    elif ledger.files or not (ledger.problems or ledger.skipped) or ledger.records:
        held = f" ({ledger.files_already_held:,} already held)" if ledger.files_already_held else ""
        counts = ("records", "new_posts", "repeats", "notices", "set_aside")
        files = {"files": f"{ledger.files:,}{held}"} if ledger.files else {}
        send_pairs(files | {name.replace("_", " "): getattr(ledger, name) for name in counts})
        if ledger.notices:
            say("Notices are messages that are not posts: deletions, rate limits and the like.")
    for name, reason in list(ledger.skipped.items())[:_SKIPPED_SHOWN]:
        say(f"Skipped {name}: {reason}.")
    if len(ledger.skipped) > _SKIPPED_SHOWN:
        say(f"Skipped {len(ledger.skipped) - _SKIPPED_SHOWN:,} more files with no post. --json lists them all.")
    for note in ledger.notes:
        say(note)
    if ledger.garbled:
        say(
            f"{plural(ledger.garbled, 'record')} had bytes that are not valid UTF-8, which now read as \ufffd. If the "
            "file was saved in another encoding, import it again with that, such as --encoding cp1252."
        )
    set_aside = (
        f"{plural(ledger.set_aside, 'record')} set aside and kept in raw/. `archive rejects` says where and why."
    )
    if ledger.set_aside and not strict:
        say(set_aside)
    if failures := ledger.problems + [set_aside] * (strict and ledger.set_aside > 0):
        raise ArchiveError("\n".join(failures))
