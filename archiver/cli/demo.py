"""demo."""

import os
import shlex
import shutil
import sys
from functools import partial
from pathlib import Path

import click

from archiver.cli.loading import account
from archiver.cli.options import Invocation
from archiver.cli.querying import print_result
from archiver.errors import UsageError

SAMPLE = Path(__file__).with_name("port-alder.jsonl.zst")
FOLDER = "tweet-archive-demo"

_TOUR = (("hashtags", 6), ("top-posts", 4), ("volume", None))
_NEXT = (
    "search '\"sea wall\" -is:retweet'",
    "export posts posts.xlsx",
    "export network retweets.gexf",
    "queries",
)


@click.command()
@click.pass_obj
def demo(invocation: Invocation) -> None:
    """See the whole flow on a bundled, invented sample.

    It makes an archive of its own, ./tweet-archive-demo, unless --dir names another.

    Example: archive demo
    """
    from archiver.cli.terminal import send_line

    invocation.folder = invocation.folder or os.environ.get("ARCHIVE_DIR") or FOLDER
    archive = invocation.archive
    if any(source.name != SAMPLE.stem for source in archive.raw.sources()):
        raise UsageError(f"{archive.folder} holds posts of your own, and the demo's are invented. Give a new --dir.")
    send_line(f"A storm and a festival in Port Alder, an invented town.\n\n$ archive import {SAMPLE.name}")
    account(lambda: archive.import_files(SAMPLE))
    for name, limit in _TOUR:
        send_line(f"\n$ archive query {name}{f' --limit {limit}' if limit else ''}")
        print_result(partial(archive.query, name), limit=limit)
    activation = Path(sys.prefix, "bin", "activate")
    needs_activating = activation.exists() and not shutil.which("archive")
    send_line("\nTry next:" + f"\n  source {shlex.quote(os.path.relpath(activation))}" * needs_activating)
    for command in _NEXT:
        send_line(f"  archive --dir {shlex.quote(invocation.folder)} {command}")
    send_line("Then start your own archive:\n  archive import YOUR_FILES")
