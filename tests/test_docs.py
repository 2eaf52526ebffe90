"""The references are generated, and the examples run. `python -m tests.test_docs` rewrites the generated parts."""

import gzip
import os
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

from archiver.cli import cli
from archiver.post import FIELDS, SCORES
from archiver.query import saved
from archiver.shipped import shipped
from benchmarks.tweets import Stream
from tests.support.invented import lines, save
from tests.support.packed import TAKEOUT, zipped

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def fields():
    return [
        "| Field | Type | Meaning |",
        "|---|---|---|",
        *(f"| `{field.name}` | {field.type} | {field.meaning} |" for field in (*FIELDS, *SCORES)),
    ]


def queries():
    rows = ["| Query | Gives | Parameters |", "|---|---|---|"]
    for query in map(saved.read, saved.files(shipped("queries")).values()):
        usage = "; ".join(re.sub(r"-p (\S+)", r"`\1`", line.strip()).replace("|", "\\|") for line in query.usage())
        rows.append(f"| `{query.name}` | {query.description} | {usage} |")
    return rows


def contexts(context):
    yield context
    for name, command in getattr(context.command, "commands", {}).items():
        yield from contexts(click.Context(command, context, name, terminal_width=110, help_option_names=[]))


def commands():
    every = contexts(click.Context(cli, info_name="archive", terminal_width=110, help_option_names=[]))
    return [f"## {context.command_path}\n\n```text\n{context.get_help()}\n```\n" for context in every]


def regenerated(text):
    parts = {"fields": fields, "queries": queries, "commands": commands}
    return re.sub(
        r"(<!-- generated: (\w+) -->).*?(<!-- end -->)",
        lambda m: "\n".join([m[1], *parts[m[2]](), m[3]]),
        text,
        flags=re.S,
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_generated_parts_are_current_and_links_lead_somewhere(page):
    text = page.read_text()
    assert text == regenerated(text), "run: python -m tests.test_docs"
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            assert anchor in {
                re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
                for title in re.findall(r"^#+ (.*)", path.read_text(), re.M)
            }


def test_every_command_has_an_example():
    assert [
        context.command_path
        for context in contexts(click.Context(cli))
        if context.parent and "Example" not in context.command.help
    ] == []


@pytest.mark.parametrize(
    "name", ["README.md", "docs/importing.md", "docs/querying.md", "docs/searching.md", "docs/exporting.md"]
)
def test_the_examples_run(name, archive, tmp_path):
    (tmp_path / "dump.jsonl.gz").write_bytes(gzip.compress(lines(*Stream(200, varied=False))))
    (tmp_path / "twitter-2024.zip").write_bytes(zipped(TAKEOUT))
    save(tmp_path / "old-projects" / "a.json", *Stream(20, seed=2, varied=False))
    archive.import_files(tmp_path / "dump.jsonl.gz")
    archive.folder.rename(tmp_path / "tweet-archive")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {
        "cwd": tmp_path,
        "env": {**os.environ, "PATH": path, "ARCHIVE_MONGO_URI": archive.external_uri},
        "capture_output": True,
    }
    blocks = re.findall(r"```(sh|python|json)\n(.*?)```", (ROOT / name).read_text(), re.S)
    assert blocks
    for language, code in blocks:
        (tmp_path / "example.json").write_text(code)
        command = {
            "sh": ["bash", "-ec", code],
            "python": [sys.executable, "-c", code],
            "json": ["archive", "query", "example.json"],
        }
        done = subprocess.run(command[language], **options)
        assert done.returncode == 0, (code, done.stderr)


if __name__ == "__main__":
    for each in PAGES:
        each.write_text(regenerated(each.read_text()))
