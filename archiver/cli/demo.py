"""The command `demo`."""

import os
import shlex
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from archiver.cli.loading import with_ledger
from archiver.cli.parsing import Command, Invocation
from archiver.cli.results import print_result
from archiver.cli.terminal import send_line
from archiver.errors import UsageError

if TYPE_CHECKING:
    from archiver.archive import Archive

SAMPLE = Path(__file__).with_name("port-alder.jsonl.zst")
STORIES = Path(__file__).with_name("port-alder-stories.jsonl.zst")
PICTURES = Path(__file__).with_name("port-alder-pictures")
FOLDER = "tweet-archive-demo"

_TOUR = (("hashtags", 6), ("top-posts", 4), ("volume", None))
_NEXT = (
    "search '\"sea wall\" -is:retweet'",
    "export posts posts.xlsx",
    "export network retweets.gexf",
    "query coordination-clusters",
    "queries",
)
_LABELS = {"topic=storm": "#StormOrla", "topic=festival": "#LanternFest -#StormOrla"}


@click.command(cls=Command)
@click.pass_obj
def demo(invocation: Invocation) -> None:
    """Try it all on a sample of invented posts.

    It makes an archive of its own, ./tweet-archive-demo, unless --dir or ARCHIVE_DIR names another.

    Example: archive demo
    """
    invocation.folder = invocation.folder or os.environ.get("ARCHIVE_DIR") or FOLDER
    archive = invocation.archive
    held = {source.name for source in archive.raw.sources() if not source.holds_labels}
    if held - {SAMPLE.stem, STORIES.stem}:
        raise UsageError(f"{archive.folder} holds posts of your own, and the demo's are invented. Give a new --dir.")
    send_line(f"A storm and a festival in Port Alder, an invented town.\n\n$ archive import {SAMPLE.name} --as stream")
    with_ledger(lambda: archive.import_files(SAMPLE, dataset="stream"))
    send_line(f"\n$ archive import {STORIES.name} --as stories")
    with_ledger(lambda: archive.import_files(STORIES, dataset="stories"))
    _keep_pictures(archive)
    for label, where in _LABELS.items():
        archive.add_label(label, coder="demo", where=where)
    for name, limit in _TOUR:
        send_line(f"\n$ archive query {name}{f' --limit {limit}' if limit else ''}")
        print_result(partial(archive.query, name), limit=limit)
    _suggest_next_steps(invocation.folder)


def _suggest_next_steps(folder: str) -> None:
    program = f"archive --dir {shlex.quote(folder)}"
    send_line("\nTry next:")
    activation = Path(sys.prefix, "bin", "activate")
    if activation.exists() and not shutil.which("archive"):
        send_line(f"  source {shlex.quote(os.path.relpath(activation))}")
    for command in _NEXT:
        send_line(f"  {program} {command}")
    send_line('To read it in a browser, with threads, pictures and networks:\n  pip install ".[web]"')
    send_line(f"  {program} serve --coder me")
    send_line("Then start your own archive:\n  archive import YOUR_FILES")


def picture_address(name: str) -> str:
    return f"https://photos.example/port-alder/{name}"


def _keep_pictures(archive: "Archive") -> None:
    """Store the sample's pictures as `fetch media` would have, since their addresses are invented too."""
    from archiver import fetched
    from archiver.raw.media import Draft

    for path in sorted(PICTURES.glob("*.png")):
        address = picture_address(path.name)
        if not any(fetched.find(archive.database(), {"address": address})):
            for post in archive.query("ids", match={"media": address}, limit=1):
                draft = Draft.write(archive.folder / path.name, [path.read_bytes()])
                fetched.keep(archive.stores, [(draft.record(address, post["id"], "demo"), draft)])
    archive.load()
