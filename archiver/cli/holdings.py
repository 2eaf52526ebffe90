"""show, status, sources and rejects."""

from collections import Counter
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from archiver.cli import options
from archiver.errors import ArchiveError, plural

if TYPE_CHECKING:
    from archiver.archive import Archive

_REJECTS_SHOWN = 100


@click.command()
@click.argument("post_id", metavar="ID")
@click.option("--raw", is_flag=True, help="The exact bytes of the record that holds it.")
@click.option("--history", is_flag=True, help="Its counts each time that it was seen, also inside retweets.")
@options.as_json
@options.pass_archive
def show(archive: "Archive", post_id: str, raw: bool, history: bool, as_json: bool) -> None:
    """Show one post, by id or link.

    Example: archive show 1700000000000000001 --history
    """
    from archiver.cli import terminal
    from archiver.cli.table import send_table

    if raw and history:
        raise click.UsageError("Give --raw or --history, not both.")
    if raw:
        record = archive.record(post_id)
        terminal.send(record if b"\0" in record[:4] or record.endswith(b"\n") else record + b"\n")
    elif as_json:
        terminal.send_json(archive.history(post_id) if history else archive.show(post_id))
    elif not history:
        terminal.send_pairs({name: value for name, value in archive.show(post_id).items() if value not in (None, [])})
    elif rows := archive.history(post_id):
        send_table(rows)
    else:
        terminal.say("No copy of this post has counts.")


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

    found = archive.status() | health(archive)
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
            "sources": f"{found['sources']:,}, taking {size(found['raw_bytes'])} in raw/",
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
        damage = ["damage"] * any(source["damage"] for source in found)
        send_table(found, ["name", "posts", "notices", "set_aside", *damage, "bytes", "added_at"])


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
