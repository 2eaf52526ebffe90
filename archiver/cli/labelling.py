"""The command `label`, with `add`, `remove` and `import`."""

from typing import TYPE_CHECKING, Any

import click

from archiver.cli import options
from archiver.cli.parsing import Group
from archiver.cli.terminal import say, send_json
from archiver.errors import ArchiveError, plural

if TYPE_CHECKING:
    from archiver.archive import Archive
    from archiver.labels.editing import Labelled

_PROBLEMS_SHOWN = 20

_coder = click.option("--coder", metavar="NAME", help="Whose label it is. Each coder's values are kept apart.")
_label_and_filter = options.together(
    click.argument("typed", metavar="NAME[=VALUE]"), _coder, options.filtered, options.as_json
)


@click.group(cls=Group)
def label() -> None:
    """Give labels to posts and accounts.

    Find them with --where label:NAME=VALUE, and count them with `archive query labels`.

    Example: archive label import coded.xlsx --coder ann
    """


@label.command()
@_label_and_filter
@options.pass_archive
def add(archive: "Archive", typed: str, as_json: bool, **arguments: Any) -> None:
    """Label the posts that the options choose, or else all.

    The value takes the place of any that the same coder gave before.

    Example: archive label add topic=floods --where '#flood OR #floods'
    """
    labelled = archive.add_label(typed, **arguments)
    _report(labelled, f"Gave {labelled.label} to {plural(labelled.posts, 'post')}.", as_json)


@label.command()
@_label_and_filter
@options.pass_archive
def remove(archive: "Archive", typed: str, as_json: bool, **arguments: Any) -> None:
    """Take one coder's label off the posts that the options choose.

    Example: archive label remove topic=floods --where from:someone
    """
    labelled = archive.remove_label(typed, **arguments)
    _report(labelled, f"Took {labelled.label} off {plural(labelled.posts, 'post')}.", as_json)


@label.command("import")
@click.argument("table")
@_coder
@options.as_json
@options.pass_archive
def import_(archive: "Archive", table: str, coder: str | None, as_json: bool) -> None:
    """Take labels from a CSV file or a workbook.

    One column is id, author or author_id. Each of the others is a label, and a label on an account is on all its
    posts. An export that was coded in a spreadsheet can be imported as it is.

    Example: archive label import coded.xlsx --coder ann
    """
    done = archive.import_labels(table, coder=coder)
    if as_json:
        send_json(done)
    subjects = plural(done.accounts, "account") if done.accounts else plural(done.posts, "post")
    columns = f"{'column' if len(done.columns) == 1 else 'columns'} {', '.join(done.columns)}"
    say(f"Gave {plural(done.labels, 'label')} to {subjects}, from the {columns}.", *done.notes)
    if problems := done.problems:
        more = (
            [f"And {len(problems) - _PROBLEMS_SHOWN:,} more, which --json lists."]
            if len(problems) > _PROBLEMS_SHOWN
            else []
        )
        raise ArchiveError("\n".join(["These were left out:", *problems[:_PROBLEMS_SHOWN], *more]))
    if not done.labels:
        raise ArchiveError("No label was stored.")


def _report(labelled: "Labelled", summary: str, as_json: bool) -> None:
    if as_json:
        send_json(labelled)
    say(summary, *labelled.notes)
