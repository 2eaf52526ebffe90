import csv
import io
import json
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from archiver.cli import cli
from benchmarks.tweets import Stream
from tests.support.commands import command, run, wait_until
from tests.support.in_process import call
from tests.support.invented import ids, lines, post_id, save, tweet

HOSTILE = "[bold]x[/bold] \x1b]0;title\x07 \x9b31m \u202e"


@pytest.fixture(scope="module")
def hostile(new_module_archive, tmp_path_factory):
    archive = new_module_archive()
    archive.import_files(save(tmp_path_factory.mktemp("in") / "a", tweet(1, HOSTILE), f"x{HOSTILE}".encode()))
    return archive


def on_terminal(archive, *arguments):
    """What the command shows on a terminal. Its bar is drawn at once, however quick the machine is."""
    program = "from archiver.cli import bar, main; bar._DRAW_AFTER_SECONDS = 0; main()"
    line = [sys.executable, "-c", program, *command(archive, *arguments)[3:]]
    ours, theirs = pty.openpty()
    process = subprocess.Popen(line, stdout=theirs, stderr=theirs, env={**os.environ, "TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # how a terminal ends on Linux
        while chunk := os.read(ours, 65536):
            shown += chunk
    assert process.wait() == 0, shown
    os.close(ours)
    return shown.decode()


def test_the_demo_runs_and_never_mixes_with_real_posts(new_archive, tmp_path):
    empty, mine = new_archive(), new_archive()
    shown = call(empty, "demo").stdout
    assert all(part in shown for part in ("new posts  1,500", "portalder", "Try next"))
    mine.import_files(save(tmp_path / "a", tweet(1)))
    assert "posts of your own" in call(mine, "demo", status=2).stderr


@pytest.mark.parametrize(
    "arguments",
    [["query", "posts"], ["status"], ["load"], ["verify"], ["restore", "out"], ["show", "1"], ["db", "uri"]],
)
def test_commands_that_read_say_that_there_is_no_archive(archive, arguments):
    assert "There is no archive" in call(archive, *arguments, status=1).stderr
    assert not archive.folder.exists()


def test_reports_as_json(archive, tmp_path):
    path = save(tmp_path / "a.jsonl", tweet(1, favorite_count=2), tweet(1), {"limit": {"track": 1}}, b"junk")
    ledger = json.loads(call(archive, "import", path, "--json").stdout)
    counts = {"files": 1, "records": 4, "new_posts": 1, "repeats": 1, "notices": 1, "set_aside": 1}
    assert counts.items() <= ledger.items()
    status = json.loads(call(archive, "status", "--json").stdout)
    assert (status["posts"], status["first"], status["set_aside"]) == (1, "2023-09-08T04:16:00Z", 1)
    assert [(each["name"], each["posts"]) for each in json.loads(call(archive, "sources", "--json").stdout)] == [
        ("a.jsonl", 2)
    ]
    assert (
        json.loads(call(archive, "show", f"https://x.com/example/status/{post_id(1)}?s=1", "--json").stdout)["likes"]
        == 2
    )
    assert call(archive, "show", post_id(1), "--raw").stdout.encode() == lines(tweet(1, favorite_count=2))
    assert "no post 5" in call(archive, "show", "5", status=1).stderr


def test_only_the_table_is_shortened(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", *map(tweet, range(60))))
    table = call(archive, "query", "posts")
    assert len(table.stdout.splitlines()) == 42
    assert "first 40 rows" in table.stderr
    assert "60 posts" in table.stderr
    assert len(call(archive, "query", "posts", "--format", "jsonl").stdout.splitlines()) == 60
    assert len(list(csv.DictReader(io.StringIO(call(archive, "query", "posts", "--format", "csv").stdout)))) == 60
    assert call(archive, "search", "hello", "-is:retweet", "--limit", "3").stdout.count("@example") == 3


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
def test_a_posts_text_cannot_drive_the_terminal(hostile, arguments):
    shown = on_terminal(hostile, *arguments)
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


def test_the_archive_can_be_named_after_the_command(hostile):
    named = ("--dir", hostile.folder, "--mongo", hostile.external_uri)
    assert post_id(1) in call(None, "query", "ids", *named).stdout
    assert post_id(1) in call(None, "search", "-is:retweet", *named).stdout
    assert "mongodb://" in call(None, "db", *named, "uri").stdout


def test_many_skipped_files_do_not_hide_a_table_that_could_be_imported(archive, tmp_path):
    folder = tmp_path / "in"
    save(folder / "posts.jsonl", tweet(1))
    for number in range(60):
        (folder / f"{number}.txt").write_text(f"Note {number}")
    for name in "wxyz":
        (folder / f"{name}.csv").write_text(f"text,date\nNo id in {name},2024-03-01\n")
    first, second, third = call(archive, "import", folder).stderr.splitlines()
    assert first.count(".csv") == 4 and "--make-ids" in first
    assert "and 57 more" in second
    assert "64 files were skipped" in third


def test_a_closed_pipe_is_no_error_worth_a_message(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", *map(tweet, range(500))))
    process = subprocess.Popen(
        command(archive, "query", "posts", "--format", "jsonl"), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    process.stdout.close()
    assert process.stderr.read() == b""


def test_streams_that_the_caller_closed_count_as_empty(hostile):
    def with_closed(stream, *arguments):
        line = f"{shlex.join(command(hostile, *arguments))} {stream}"
        return subprocess.run(line, shell=True, capture_output=True, text=True)

    assert "there was no answer" in with_closed("<&-", "erase", post_id(1)).stderr
    assert with_closed("2>&-", "query", "ids").stdout.split()[-1] == post_id(1)


def test_a_statement_can_be_piped_from_a_file_that_windows_saved(hostile):
    done = run(hostile, "sql", "-", input="SELECT 'é' AS letter".encode("utf-16"), text=False)
    assert done.stdout.decode().split()[-1] == "é"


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


def test_the_example_in_each_help_is_a_valid_command_line():
    def leaves(group):
        for each in group.commands.values():
            yield from leaves(each) if hasattr(each, "commands") else [each]

    for leaf in leaves(cli):
        words = shlex.split(re.search(r'Example: .*?\barchive (.*?)(\)"| > .*)?$', leaf.help, re.M)[1])
        named = cli
        while hasattr(named, "commands"):
            named = named.commands[words.pop(0)]
        assert named is leaf
        leaf.make_context(leaf.name, words)  # this parses, and runs nothing


def test_the_list_of_commands_cuts_no_summary_short():
    for group in (cli, *(each for each in cli.commands.values() if hasattr(each, "commands"))):
        listed = call(None, *([] if group is cli else [group.name]), "--help").stdout
        assert all(f"\n  {name} " in listed for name in group.commands)
        assert "...\n" not in listed.partition("\n")[2]


def test_a_file_name_that_json_cannot_hold_is_named_as_the_cause(hostile, tmp_path):
    done = run(hostile, "export", "ids", tmp_path / "caf\udce9.txt", "--json", status=1)
    assert "cannot be written as JSON" in done.stderr
    assert (tmp_path / "caf\udce9.txt").read_text() == f"{post_id(1)}\n"
