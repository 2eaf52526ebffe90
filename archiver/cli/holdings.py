"""show, status, sources and rejects."""

from collections import Counter
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from archiver.cli import options
from archiver.errors import ArchiveError, plural

if TYPE_CHECKING:
    from archiver.archive import Archive

_REJECTS_SHOWN = _COPIES_SHOWN = 100
_ONE_A_LINE = ("urls", "media", "alt_texts", "videos", "poll", "datasets", "labels")


@click.command()
@click.argument("post_id", metavar="ID")
@click.option("--raw", is_flag=True, help="The exact bytes of the record that holds it.")
@click.option("--history", is_flag=True, help="Its counts each time that it was seen, also inside retweets.")
@click.option("--sources", is_flag=True, help="Each copy's file, SHA-256 and line, and when it was captured.")
@options.as_json
@options.pass_archive
def show(archive: "Archive", post_id: str, raw: bool, history: bool, sources: bool, as_json: bool) -> None:
    """Show one post, by id or link.

    Example: archive show 1700000000000000001 --sources
    """
    from archiver.cli import terminal

    if raw + history + sources > 1:
        raise click.UsageError("Give only one of --raw, --history and --sources.")
    if raw:
        record = archive.record(post_id)
        terminal.send(record if b"\0" in record[:4] or record.endswith(b"\n") else record + b"\n")
    elif history:
        _show_history(archive, post_id, as_json)
    elif sources:
        _show_copies(archive, post_id, as_json)
    else:
        _show_fields(archive, post_id, as_json)


def _show_fields(archive: "Archive", post_id: str, as_json: bool) -> None:
    from archiver.cli.terminal import send_json, send_pairs

    (post,) = archive.in_context([archive.show(post_id)])
    del post["quoted"]
    if as_json:
        send_json(post)
    else:
        known = {name: value for name, value in post.items() if value not in (None, [])}
        send_pairs(known | {name: "\n".join(known[name]) for name in _ONE_A_LINE if name in known})


def _show_history(archive: "Archive", post_id: str, as_json: bool) -> None:
    from archiver.cli.table import send_table
    from archiver.cli.terminal import say, send_json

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
    """As blocks and not a table, which would cut the hashes short."""
    from archiver.cli.terminal import cell, say, send_json_array, send_line, send_pairs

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


@click.command()
@options.as_json
@options.pass_archive
def status(archive: "Archive", as_json: bool) -> None:
    """Say what the archive holds, and whether it needs attention.

    Example: archive status --json
    """
    from archiver.cli.terminal import cell, say, send_json, send_pairs, size
    from archiver.jobs import health

    def describe(job: dict[str, Any]) -> str:
        return f"last succeeded {cell(job['last_success'])} UTC" if job["last_success"] else "has not succeeded yet"

    def contents(dataset: dict[str, Any]) -> str:
        return f"{plural(dataset['posts'], 'post')} from {plural(dataset['sources'], 'source')}"

    found = archive.status() | health(archive)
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
            "embedded only": found["embedded"],
            "notices": found["notices"],
            "set aside": found["set_aside"],
            "sources": found["sources"],
            **{f"dataset {each['name']}": contents(each) for each in found["datasets"]},
            "on disk": f"{size(sum(found['disk_bytes'].values()))}: {', '.join(parts)}",
            **{f"job {job['name']}": describe(job) for job in found["jobs"]},
        })  # fmt: skip
    for warning in found["warnings"]:
        say(warning)
    if found["frames_to_load"]:
        say(f"The database is behind raw/ by {plural(found['frames_to_load'], 'frame')}. Run `archive load`.")
    if found["problems"]:
        raise ArchiveError("\n".join(found["problems"]))


@click.command()
@options.as_json
@options.pass_archive
def sources(archive: "Archive", as_json: bool) -> None:
    """List the files and collections that the posts came from.

    Example: archive sources
    """
    from archiver.cli.table import send_table
    from archiver.cli.terminal import send_json_array

    found = archive.sources()
    if as_json:
        send_json_array(found)
    else:
        datasets, damage = ([name] * any(source[name] for source in found) for name in ("datasets", "damage"))
        send_table(found, ["name", *datasets, "posts", "notices", "set_aside", *damage, "bytes", "added_at"])


@click.command()
@click.argument("names", metavar="[SOURCE]...", nargs=-1)
@options.as_json
@options.pass_archive
def rejects(archive: "Archive", names: tuple[str, ...], as_json: bool) -> None:
    """List the records that were set aside, and why.

    Their bytes are in raw/ like all others.

    Example: archive rejects dump.jsonl
    """
    from archiver.cli.terminal import say, send_json_array, send_line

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
    elif rest := Counter((reject["source"], reject["reason"]) for reject in found):
        say(f"These are the first {_REJECTS_SHOWN}. --json lists them all. The others:")
        for (source, reason), count in rest.most_common(_REJECTS_SHOWN):
            say(f"  {count:,} in {source}: {reason}")
