"""Each guide's commands run in order, on invented files, and show what the guide says that they show."""

import gzip
import os
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import openpyxl
import pytest

from archiver import Archive
from benchmarks.tweets import Stream
from tests.support.invented import lines, post_id, retweet, save, tweet
from tests.support.packed import TAKEOUT, own, ytd, zipped
from tests.support.x_server import XServer

GUIDES = Path(__file__).parents[1] / "docs" / "guides"
STREAM = list(Stream(200, varied=False, days=3))


@pytest.fixture
def follow(tmp_path):
    """Follows a guide, and returns all that its commands printed. `by_hand` is told of each block before it runs."""

    def run(name, by_hand=lambda block: None, **variables):
        path, printed = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", ""
        for language, block in re.findall(r"```(sh|toml|python)\n(.*?)```", (GUIDES / name).read_text(), re.S):
            by_hand(block)
            if language == "toml":
                with (tmp_path / "tweet-archive" / "archive.toml").open("a") as settings:
                    settings.write(block)
                continue
            environment = {**os.environ, "PATH": path, "COLUMNS": "200", **variables}
            program = ["python", "-c"] if language == "python" else ["bash", "-ec"]
            done = subprocess.run([*program, block], cwd=tmp_path, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, (block, done.stdout, done.stderr)
            printed += done.stdout + done.stderr
        return printed

    yield run
    for folder in tmp_path.glob("*/db"):
        Archive(folder.parent).server.stop()


def test_every_guide_is_followed_here():
    assert {path.name for path in GUIDES.iterdir()} == set(
        re.findall(r'follow\("(\w+\.md)"', Path(__file__).read_text())
    )


def test_keeping_a_takeout(follow, tmp_path):
    picture = {"media": [{"id_str": "5", "media_url_https": "https://pbs.example/media/quay.jpg", "type": "photo"}]}
    files = {
        "data/tweets.js": ytd("tweets", own(1, "The harbour at dawn", extended_entities=picture)),
        f"data/tweets_media/{post_id(1)}-quay.jpg": b"\xff\xd8\xff\xe0 a picture \xff\xd9",
    }
    (tmp_path / "twitter-2024.zip").write_bytes(zipped(TAKEOUT | files))
    assert "The harbour at dawn" in follow("takeout.md")
    assert [b"a picture" in path.read_bytes() for path in tmp_path.glob("my-pictures/**/*.jpg")] == [True]


def test_merging_old_files(follow, tmp_path):
    folder = tmp_path / "old-projects"
    save(folder / "2016" / "test-run.jsonl", *STREAM[:10], tweet(1, "only a test"))
    (folder / "2016" / "stream.gz").write_bytes(gzip.compress(lines(*STREAM[:50], b"{cut")))
    (folder / "2019").mkdir()
    (folder / "2019" / "scraped.csv").write_text(f"tweet_id,user_name,text\n{post_id(2)},ferryman,Late again\n")
    assert "{cut" in follow("merging.md")
    with Archive(tmp_path / "tweet-archive") as archive:
        assert (archive.status()["posts"], archive.show(post_id(2))["author"]) == (51, "ferryman")


def test_a_study(follow, tmp_path):
    def code_the_sample(block):
        for coder in ("first", "second") if "label import" in block else ():
            book = openpyxl.load_workbook(tmp_path / "sample.xlsx")
            column = book.active.max_column + 1
            for row, value in enumerate(["stance", *["for", "against"] * 20], 1):
                book.active.cell(row, column, value)
            book.save(tmp_path / f"{coder}.xlsx")

    save(tmp_path / "floods-2021" / "a.jsonl", *STREAM[:100])
    save(tmp_path / "fires-2022" / "a.jsonl", *STREAM[100:])
    assert re.search(r"group +fires +floods", follow("study.md", code_the_sample))
    assert "| Posts | 200 |" in (tmp_path / "methods.md").read_text()
    with Archive(tmp_path / "tweet-archive") as archive:
        assert {(row["label"], row["value"], row["posts"]) for row in archive.query("labels")} == {
            ("stance", "for", 20),
            ("stance", "against", 20),
        }


def test_checking_what_an_account_said(follow, tmp_path):
    record = retweet(2, tweet(1, "No new taxes", by="minister"))
    with Archive(tmp_path / "tweet-archive") as archive:
        archive.import_files(save(tmp_path / "retweets.jsonl", record))
    printed = follow("checking.md")
    assert "No new taxes" in printed and "retweets.jsonl, line 1" in printed
    assert (tmp_path / "record.json").read_bytes().strip() == lines(record).strip()


def test_looking_for_coordination(follow, tmp_path):
    def at(hours, seconds=0):
        return f"{datetime(2024, 3, 5, tzinfo=UTC) + timedelta(hours=hours, seconds=seconds):%a %b %d %H:%M:%S %z %Y}"

    originals = [tweet(hour, f"Notice number {hour}", by="office", created_at=at(hour)) for hour in range(12)]
    campaign = [
        retweet(100 + 10 * hour + member, original, by=f"puppet{member}", created_at=at(hour + 5, member))
        for hour, original in enumerate(originals)
        for member in range(6)
    ]
    with Archive(tmp_path / "tweet-archive") as archive:
        archive.import_files(save(tmp_path / "stream.jsonl", *STREAM, *campaign))
    assert "puppet" in follow("coordination.md")
    assert "puppet5" in (tmp_path / "coordination.gexf").read_text()


def test_collecting_every_night(follow, tmp_path):
    with XServer() as x:
        x.add(5)
        printed = follow("nightly.md", **x.env)
    recovered, original = re.findall(r"sha256:\w+", printed)[-2:]
    assert recovered == original
    with Archive(tmp_path / "recovered") as archive:
        assert len(list(archive.query("ids", where="in:rain"))) == 5
