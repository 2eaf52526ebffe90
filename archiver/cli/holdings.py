"""The commands that say what the archive holds: `show`, `status`, `sources` and `rejects`."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from archiver.cli import options
from archiver.cli.parsing import Command
from archiver.cli.terminal import cell, say, send, send_json, send_json_array, send_line, send_pairs, size
from archiver.errors import ArchiveError, plural

if TYPE_CHECKING:
    from archiver.archive import Archive

_REJECTS_SHOWN = 100
_COPIES_SHOWN = 100
_SOURCE_COLUMNS = ("name", "datasets", "posts", "notices", "set_aside", "damage", "bytes", "added_at")
_ONE_A_LINE = ("urls", "media", "alt_texts", "videos", "poll", "datasets", "labels")


@click.command(cls=Command)
@click.argument("post_id", metavar="ID")
@click.option("--raw", is_flag=True, help="Print the exact bytes of the record that holds it.")
@click.option("--history", is_flag=True, help="List its likes and other counts each time that it was seen.")
@click.option("--sources", is_flag=True, help="List each copy's file, SHA-256, line and time of capture.")
@options.as_json
@options.pass_archive
def show(archive: "Archive", post_id: str, raw: bool, history: bool, sources: bool, as_json: bool) -> None:
    """Show one post, by id or link.

    Example: archive show 1700000000000000001 --sources
    """
    if raw + history + sources > 1:
        raise click.UsageError("Give only one of --raw, --history and --sources.")
    if raw:
        record = archive.record(post_id)
        is_wide = b"\0" in record[:4]  # in UTF-16 or UTF-32, a line break of one byte would spoil the text
        send(record if is_wide or record.endswith(b"\n") else record + b"\n")
    elif history:
        _show_history(archive, post_id, as_json)
    elif sources:
        _show_copies(archive, post_id, as_json)
    else:
        _show_fields(archive, post_id, as_json)


def _show_fields(archive: "Archive", post_id: str, as_json: bool) -> None:
    (post,) = archive.in_context([archive.show(post_id)])
    del post["quoted"], post["expanded_text"]
    if as_json:
        send_json(post)
    else:
        known = {name: value for name, value in post.items() if value not in (None, [])}
        send_pairs(known | {name: "\n".join(known[name]) for name in _ONE_A_LINE if name in known})


def _show_history(archive: "Archive", post_id: str, as_json: bool) -> None:
    from archiver.cli.table import send_table

    rows, post = archive.history(post_id), archive.show(post_id)
    if as_json:
        send_json(rows)
    elif rows:
        send_table(rows)
    if post["kind"] == "retweet":
        original = f" For its original's, give the id {post['retweet_of_id']}." if post["retweet_of_id"] else ""
        say(f"A retweet has no counts of its own.{original}")
    elif not rows:
        say("No copy of this post has counts.")


def _show_copies(archive: "Archive", post_id: str, as_json: bool) -> None:
    """Print a block for each copy, and not a table, which would cut the hashes short."""
    copies = archive.copies(post_id)
    if as_json:
        send_json_array(copies)
        return
    for copy in islice(copies, _COPIES_SHOWN):
        send_pairs({
            "source": f"{copy['source']}, line {copy['line']}",
            "SHA-256": copy["sha256"] or f"none: it was collected live, into {copy['segment']}",
            "copy": "inside another post" if copy["embedded"] else "collected",
            "captured": f"{cell(copy['captured_at'])} UTC" if copy["captured_at"] else "the file does not say",
            "imported": f"{cell(copy['imported_at'])} UTC",
        })  # fmt: skip
        send_line("")
    if next(copies, None):
        say(f"These are the first {_COPIES_SHOWN} copies. --json lists them all.")


@click.command(cls=Command)
@options.as_json
@options.pass_archive
def status(archive: "Archive", as_json: bool) -> None:
    """Say what the archive holds, and whether it needs attention.

    It counts the posts, sources and datasets, gives the size on disk, and says when each job last succeeded.

    Example: archive status
    """

    def describe(job: dict[str, Any]) -> str:
        return f"last succeeded {cell(job['last_success'])} UTC" if job["last_success"] else "has not succeeded yet"

    def contents(dataset: dict[str, Any]) -> str:
        return f"{plural(dataset['posts'], 'post')} from {plural(dataset['sources'], 'source')}"

    found = archive.status()
    parts = (f"{size(taken)} in {part}" for part, taken in found["disk_bytes"].items() if taken)
    if as_json:
        send_json(found)
    else:
        send_pairs({
            "folder": found["folder"],
            "database": found["database"],
            "posts": found["posts"],
            "period": f"{cell(found['first'])} to {cell(found['last'])} UTC" if found["first"] else None,
            "deleted": found["deleted"],
            "only inside others": found["embedded"],
            "notices": found["notices"],
            "set aside": found["set_aside"],
            "sources": found["sources"],
            **{f"dataset {each['name']}": contents(each) for each in found["datasets"]},
            "on disk": f"{size(sum(found['disk_bytes'].values()))}: {', '.join(parts)}",
            **{f"job {job['name']}": describe(job) for job in found["jobs"]},
        })  # fmt: skip
    say(*found["warnings"])
    if found["frames_to_load"]:
        say("Some stored records are not in the database yet, so these counts may be too low. Run `archive load`.")
    if found["problems"]:
        raise ArchiveError("\n".join(found["problems"]))


@click.command(cls=Command)
@options.as_json
@options.pass_archive
def sources(archive: "Archive", as_json: bool) -> None:
    """List the files and collections that the posts came from.

    These are the names that `remove`, `restore` and `rejects` take. Times are in UTC.

    Example: archive sources
    """
    from archiver.cli.table import send_table

    found = archive.sources()
    if as_json:
        send_json_array(found)
    else:
        unused = {name for name in ("datasets", "damage") if not any(source[name] for source in found)}
        rows = [source | {"added_at": datetime.fromisoformat(source["added_at"])} for source in found]
        if send_table(rows, [name for name in _SOURCE_COLUMNS if name not in unused], whole=["name"]):
            say("The table shows some of the columns. --json gives everything.")


@click.command(cls=Command)
@click.argument("names", metavar="[SOURCE]...", nargs=-1)
@options.as_json
@options.pass_archive
def rejects(archive: "Archive", names: tuple[str, ...], as_json: bool) -> None:
    """List the records that were set aside, and why.

    A record is set aside when it cannot be read as a post, such as a line that is cut short. It is still stored.
    Name sources to list only their records.

    Example: archive rejects dump.jsonl
    """
    found = archive.rejects(*names)
    if as_json:
        send_json_array(found)
        return
    shown = list(islice(found, _REJECTS_SHOWN))
    for reject in shown:
        send_line(f"{reject['source']}, line {reject['line']}: {reject['reason']}")
        send_line(f"    {' '.join(reject['excerpt'].split())[:100]}")
    if not shown:
        say("No record was set aside.")
    else:
        _sum_up_rejects(found)


def _sum_up_rejects(rest: Iterator[dict[str, Any]]) -> None:
    """A line for each source. Its reasons can all differ, since they quote the value at fault."""
    counts: Counter[str] = Counter()
    first_reasons: dict[str, str] = {}
    has_several_reasons = set()
    for reject in rest:
        source = reject["source"]
        counts[source] += 1
        if first_reasons.setdefault(source, reject["reason"]) != reject["reason"]:
            has_several_reasons.add(source)
    if counts:
        say(f"These are the first {_REJECTS_SHOWN}. --json lists them all. The other {counts.total():,}:")
    for source, count in counts.most_common(_REJECTS_SHOWN):
        say(f"  {count:,} in {source}{', such as' if source in has_several_reasons else ''}: {first_reasons[source]}")
    if len(counts) > _REJECTS_SHOWN:
        say(f"  and the rest in {plural(len(counts) - _REJECTS_SHOWN, 'more source')}")
