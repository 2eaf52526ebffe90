"""The commands `restore`, `verify`, `remove` and `erase`."""

import sys
from typing import TYPE_CHECKING

import click

from archiver.cli import options
from archiver.cli.parsing import Command
from archiver.cli.terminal import say, send_json, send_line, size
from archiver.errors import ArchiveError, UsageError, plural

if TYPE_CHECKING:
    from archiver.archive import Archive
    from archiver.retract.remove import Removal
    from archiver.retract.survey import Erasure

_SOURCES_SHOWN = 20


@click.command(cls=Command)
@click.argument("out_dir", type=click.Path(file_okay=False))
@click.argument("names", metavar="[SOURCE]...", nargs=-1)
@options.as_json
@options.pass_archive
def restore(archive: "Archive", out_dir: str, names: tuple[str, ...], as_json: bool) -> None:
    """Write the stored files out again, byte for byte.

    It writes the sources that you name, or else all of them, to the folder OUT_DIR. Compressed files come back
    decompressed. Nothing is overwritten.

    Example: archive restore recovered/ dump.jsonl
    """
    restored = archive.restore(out_dir, *names)
    if as_json:
        send_json(restored)
    say(f"Restored {plural(len(restored.files), 'file')} to {out_dir}.")
    for name in restored.redacted:
        say(f"{name} is redacted: erased posts were taken out of it.")
    if restored.problems:
        raise ArchiveError("\n".join(restored.problems))


@click.command(cls=Command)
@options.as_json
@options.pass_archive
def verify(archive: "Archive", as_json: bool) -> None:
    """Check that every stored byte is intact, and that the database agrees.

    It prints a fingerprint of the archive's content, which a paper can cite.

    Example: archive verify
    """
    verified = archive.verify()
    if as_json:
        send_json(verified)
    if verified.problems:
        raise ArchiveError("\n".join(verified.problems))
    if not as_json:
        posts = plural(verified.posts, "post")
        send_line(
            f"All is well: the stored records ({size(verified.bytes)}) are intact, and the database has their {posts}."
        )
        send_line(f"Fingerprint: sha256:{verified.fingerprint}")


@click.command(cls=Command)
@click.argument("names", metavar="[SOURCE]...", nargs=-1)
@click.option("--dataset", metavar="NAME", help="Remove all that was imported or collected as this dataset.")
@options.yes
@options.as_json
@options.pass_archive
def remove(archive: "Archive", names: tuple[str, ...], dataset: str | None, yes: bool, as_json: bool) -> None:
    """Take out sources or a dataset, as if never imported.

    Name each source exactly as `archive sources` does, or a whole folder with a / at its end. If a name has
    several versions, each is shown as NAME@HASH, which names that one alone. A post stays if another source has it
    too, and the files can be imported again.

    Example: archive remove wrong-file.jsonl
    """
    from archiver.raw.media import MediaStore

    def describe(removal: "Removal") -> str:
        counts = [plural(removal.posts, "post"), *([plural(removal.labels, "label")] if removal.labels else [])]
        text = f"{plural(len(removal.sources), 'source')}, with {', '.join(counts)} and {size(removal.bytes)}."
        if removal.posts_kept:
            text += f" Other sources have {removal.posts_kept:,} more of their posts too, which stay."
        return text

    def confirm(removal: "Removal") -> bool:
        if yes:
            return True
        for name in removal.sources[:_SOURCES_SHOWN]:
            say(f"{name}, added at {removal.added_at[name]}")
        if len(removal.sources) > _SOURCES_SHOWN:
            say(f"and {len(removal.sources) - _SOURCES_SHOWN:,} more")
        say(f"This would remove {describe(removal)} The archive keeps no copy.")
        if MediaStore(archive.raw).list.exists():
            say("The pictures, videos and followed links that only these posts show would go too.")
        return _is_agreed("Remove", "removed")

    removal = archive.remove(*names, dataset=dataset, confirm=confirm)
    if as_json:
        send_json({key: getattr(removal, key) for key in ("sources", "posts", "posts_kept", "labels", "bytes")})
    say(f"Removed {describe(removal)}")


@click.command(cls=Command)
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--author", metavar="NAME", help="Erase every post of this account, by handle or id.")
@click.option("--deleted", is_flag=True, help="Erase every post that is known to have been deleted.")
@options.yes
@options.as_json
@options.pass_archive
def erase(
    archive: "Archive", ids: tuple[str, ...], author: str | None, deleted: bool, yes: bool, as_json: bool
) -> None:
    """Destroy posts for good, in the stored files and in the database.

    Their retweets go too, and so do their copies inside other posts. It cannot reach files that you exported earlier.
    The next `archive backup` erases them from the backup.

    Example: archive erase --author someone
    """
    from archiver.cli.table import send_table

    def describe(erasure: "Erasure") -> str:
        counts = (erasure.posts, "post"), (erasure.retweets, "retweet"), (erasure.set_aside, "set-aside record")
        return f"{', '.join(plural(*count) for count in counts)}, in {plural(len(erasure.sources), 'file')}"

    def confirm(erasure: "Erasure") -> bool:
        if erasure.examples and not as_json and not yes:
            send_table(erasure.examples)
        if erasure.not_held:
            say(f"Not in the archive, and to be kept out of it: {', '.join(erasure.not_held[:10])}.")
        if workbooks := [name for name in erasure.sources if name.lower().endswith((".xlsx", ".xlsm"))]:
            say(
                f"The archive's copy of {', '.join(workbooks[:10])} will keep its other rows' values, but no format, "
                "formula, comment or picture, since any of those could hold a copy."
            )
        if yes:
            return True
        say(f"This would erase {describe(erasure)}. It cannot be undone.")
        return _is_agreed("Erase", "erased")

    erasure = archive.erase(ids, author=author, deleted=deleted, confirm=confirm)
    if as_json:
        send_json({key: getattr(erasure, key) for key in ("posts", "retweets", "set_aside", "not_held", "sources")})
    say(f"Erased {describe(erasure)}." if erasure else "The archive holds nothing of that, so nothing was erased.")


def _is_agreed(verb: str, done: str) -> bool:
    """Ask the user. With no one there to answer, as under cron, this raises."""
    print(f"{verb}? [y/N] ", end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()):
        raise UsageError(
            f"\nNothing was {done}, because there was no answer. Give --yes to {verb.lower()} without asking."
        )
    return answer.strip().lower() in ("y", "yes")
