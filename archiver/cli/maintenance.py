"""restore, verify, remove and erase."""

import sys
from typing import TYPE_CHECKING

import click

from archiver.cli import options
from archiver.errors import ArchiveError, UsageError, plural

if TYPE_CHECKING:
    from archiver.archive import Archive
    from archiver.retract.remove import Removal
    from archiver.retract.survey import Erasure

_SHOWN = 20  # sources


@click.command()
@click.argument("out_dir", type=click.Path(file_okay=False))
@click.argument("names", metavar="[SOURCE]...", nargs=-1)
@options.as_json
@options.pass_archive
def restore(archive: "Archive", out_dir: str, names: tuple[str, ...], as_json: bool) -> None:
    """Write the stored files out again, byte for byte.

    Compressed files come back decompressed. Nothing is overwritten.

    Example: archive restore recovered/ dump.jsonl
    """
    from archiver.cli.terminal import say, send_json

    restored = archive.restore(out_dir, *names)
    if as_json:
        send_json(restored)
    say(f"Restored {plural(len(restored.files), 'file')} to {out_dir}.")
    for name in restored.redacted:
        say(f"{name} is redacted: erased posts were taken out of it.")
    if restored.problems:
        raise ArchiveError("\n".join(restored.problems))


@click.command()
@options.as_json
@options.pass_archive
def verify(archive: "Archive", as_json: bool) -> None:
    """Check every byte of raw/, and the database against it.

    Prints a fingerprint of the archive's content that a paper can cite.

    Example: archive verify
    """
    from archiver.cli.terminal import send_json, send_line, size

    verified = archive.verify()
    if as_json:
        send_json(verified)
    if verified.problems:
        raise ArchiveError("\n".join(verified.problems))
    if not as_json:
        checked = f"{size(verified.bytes)} in {plural(verified.segments, 'segment')}"
        send_line(f"All is well: {checked}, and the database has their {plural(verified.posts, 'post')}.")
        send_line(f"Fingerprint: sha256:{verified.fingerprint}")


@click.command()
@click.argument("names", metavar="[SOURCE]...", nargs=-1)
@click.option("--dataset", metavar="NAME", help="All that was imported or collected as this dataset.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@options.as_json
@options.pass_archive
def remove(archive: "Archive", names: tuple[str, ...], dataset: str | None, yes: bool, as_json: bool) -> None:
    """Take out sources or a dataset, as if never imported.

    Name each source exactly as `archive sources` does, or a whole folder with a / at its end. If a name has
    several versions, each is shown as NAME@HASH, which names that one alone. Posts that other sources have too stay,
    and the files can be imported again.

    Example: archive remove wrong-file.jsonl
    """
    from archiver.cli.terminal import say, send_json, size
    from archiver.raw.media import MediaStore

    def describe(removal: "Removal") -> str:
        counts = [plural(removal.posts, "post"), *([plural(removal.labels, "label")] if removal.labels else [])]
        kept = f" Other sources have {removal.posts_kept:,} more of their posts too, which stay."
        return (
            f"{plural(len(removal.sources), 'source')}, with {', '.join(counts)} and {size(removal.bytes)}."
            f"{kept if removal.posts_kept else ''}"
        )

    def confirm(removal: "Removal") -> bool:
        if yes:
            return True
        for name in removal.sources[:_SHOWN]:
            say(f"{name}, added at {removal.added_at[name]}")
        if len(removal.sources) > _SHOWN:
            say(f"and {len(removal.sources) - _SHOWN:,} more")
        say(f"This would remove {describe(removal)} The archive keeps no copy.")
        if MediaStore(archive.raw).list.exists():
            say("The pictures, videos and followed links that only these posts show would go too.")
        return _is_agreed("Remove", "removed")

    removal = archive.remove(*names, dataset=dataset, confirm=confirm)
    if as_json:
        send_json({key: getattr(removal, key) for key in ("sources", "posts", "posts_kept", "labels", "bytes")})
    say(f"Removed {describe(removal)}")


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--author", metavar="NAME", help="Every post of this account, by handle or id.")
@click.option("--deleted", is_flag=True, help="Every post that a notice has deleted.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@options.as_json
@options.pass_archive
def erase(
    archive: "Archive", ids: tuple[str, ...], author: str | None, deleted: bool, yes: bool, as_json: bool
) -> None:
    """Remove posts for good, from raw/ and from the database.

    Their retweets and embedded copies go too. Earlier exports are out of its reach; a backup is brought in line
    by the next `archive backup`.

    Example: archive erase --author someone
    """
    from archiver.cli.table import send_table
    from archiver.cli.terminal import say, send_json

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
    print(f"{verb}? [y/N] ", end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()):
        raise UsageError(
            f"\nNothing was {done}, because there was no answer. Give --yes to {verb.lower()} without asking."
        )
    return answer.strip().lower() in ("y", "yes")
