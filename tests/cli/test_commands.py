import csv
import io
import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from benchmarks.tweets import Stream
from tests.support.commands import command, run, wait_until
from tests.support.invented import ids, lines, post_id, save, tweet

HOSTILE = "[bold]x[/bold] \x1b]0;title\x07 \x9b31m \u202e"


def on_terminal(archive, *arguments):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        command(archive, *arguments), stdout=theirs, stderr=theirs, env={**os.environ, "TERM": "xterm"}
    )
    os.close(theirs)
    shown = b""
    with pytest.raises(OSError):  # how a terminal ends
        while True:
            shown += os.read(ours, 65536) or os.read(-1, 1)
    assert process.wait() == 0, shown
    os.close(ours)
    return shown.decode()


def test_the_demo_runs_and_never_mixes_with_real_posts(new_archive, tmp_path):
    empty, mine = new_archive(), new_archive()
    shown = run(empty, "demo").stdout
    assert all(part in shown for part in ("new posts  1,500", "portalder", "Try next"))
    mine.import_files(save(tmp_path / "a", tweet(1)))
    assert "posts of your own" in run(mine, "demo", status=2).stderr


@pytest.mark.parametrize(
    "arguments",
    [["query", "posts"], ["status"], ["load"], ["verify"], ["restore", "out"], ["show", "1"], ["db", "uri"]],
)
def test_commands_that_read_say_that_there_is_no_archive(archive, arguments):
    assert "There is no archive" in run(archive, *arguments, status=1).stderr
    assert not archive.folder.exists()


def test_reports_as_json(archive, tmp_path):
    path = save(tmp_path / "a.jsonl", tweet(1, favorite_count=2), tweet(1), {"limit": {"track": 1}}, b"junk")
    ledger = json.loads(run(archive, "import", path, "--json").stdout)
    assert [ledger[key] for key in ("files", "records", "new_posts", "repeats", "notices", "set_aside")] == [
        1,
        4,
        1,
        1,
        1,
        1,
    ]
    status = json.loads(run(archive, "status", "--json").stdout)
    assert (status["posts"], status["first"], status["set_aside"]) == (1, "2023-09-08T04:16:00Z", 1)
    assert [(each["name"], each["posts"]) for each in json.loads(run(archive, "sources", "--json").stdout)] == [
        ("a.jsonl", 2)
    ]
    assert (
        json.loads(run(archive, "show", f"https://x.com/example/status/{post_id(1)}?s=1", "--json").stdout)["likes"]
        == 2
    )
    assert run(archive, "show", post_id(1), "--raw", text=False).stdout == lines(tweet(1, favorite_count=2))
    assert "no post 5" in run(archive, "show", "5", status=1).stderr


def test_only_the_table_is_shortened(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", *map(tweet, range(60))))
    table = run(archive, "query", "posts")
    assert (len(table.stdout.splitlines()), "first 40 rows" in table.stderr, "Covers 60 posts" in table.stderr) == (
        42,
        True,
        True,
    )
    assert len(run(archive, "query", "posts", "--format", "jsonl").stdout.splitlines()) == 60
    assert len(list(csv.DictReader(io.StringIO(run(archive, "query", "posts", "--format", "csv").stdout)))) == 60
    assert run(archive, "search", "hello", "-is:retweet", "--limit", "3").stdout.count("@example") == 3


@pytest.mark.parametrize(
    "arguments",
    [
        ["query", "posts"],
        ["query", "posts", "--format", "csv"],
        ["query", "tweets", "--format", "jsonl"],
        ["search", "x"],
        ["show", post_id(1)],
        ["rejects"],
    ],
)
def test_a_posts_text_cannot_drive_the_terminal(archive, tmp_path, arguments):
    archive.import_files(save(tmp_path / "a", tweet(1, HOSTILE), f"x{HOSTILE}".encode()))
    shown = on_terminal(archive, *arguments)
    assert "[bold]x[/bold]" in shown
    assert not {"\x07", "\x9b", "\u202e"} & {*shown}


def test_long_work_shows_a_bar_and_ctrl_c_stops_it_cleanly(archive, tmp_path):
    path = save(tmp_path / "a", *Stream(12_000, varied=False))
    process = subprocess.Popen(
        command(archive, "import", path), stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    wait_until(archive.raw.sources)
    os.killpg(process.pid, signal.SIGINT)
    said = process.communicate()[1]
    assert (process.returncode, said.strip()) == (130, "Stopped. Nothing is lost: run the command again to finish.")
    shown = on_terminal(archive, "rebuild")
    assert "Loading" in shown
    assert "left" in shown
    assert len(ids(archive)) == 12_000


def test_a_closed_pipe_is_no_error_worth_a_message(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", *map(tweet, range(500))))
    process = subprocess.Popen(
        command(archive, "query", "posts", "--format", "jsonl"), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    process.stdout.close()
    assert process.stderr.read() == b""


def test_query_names_complete_in_the_shell():
    environment = {
        **os.environ,
        "_ARCHIVE_COMPLETE": "bash_complete",
        "COMP_WORDS": "archive query hash",
        "COMP_CWORD": "2",
    }
    assert (
        subprocess.run([sys.executable, "-m", "archiver"], env=environment, capture_output=True).stdout
        == b"plain,hashtags\n"
    )


def test_help_imports_nothing_heavy():
    code = "import sys, archiver.cli; print(sorted({'pymongo', 'rich', 'pyarrow', 'msgspec'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"[]\n"
