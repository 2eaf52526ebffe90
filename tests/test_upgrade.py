"""An archive that the released version made, database and all, is used with no step between."""

import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from pymongo import MongoClient
from pymongo.errors import OperationFailure

from archiver import Archive
from benchmarks import dialects
from benchmarks.tweets import Stream
from tests.support.commands import run
from tests.support.invented import lines, post_id, posts, save, tweet, v2
from tests.support.packed import TAKEOUT, zipped

RELEASE = "99e1e92"
STREAM = list(Stream(600, varied=False, days=3))
JOB = '[jobs.nightly]\nsteps = [{ import = "inbox" }, { export = "ids", to = "ids.txt" }, { backup = "../copy" }]\n'

# What the released version is asked, in a process of its own.
RECORDING = """
import json, sys
from archiver import Archive
from archiver.query.rows import to_json
archive = Archive(sys.argv[1])
list(archive.query("sentiment"))
rows = {name: json.loads(to_json(list(archive.query(name)))) for name in archive.queries() if name != "thread"}
archive.restore(sys.argv[2])
print(json.dumps({"rows": rows, "fingerprint": archive.verify().fingerprint, "uri": archive.uri()}))
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """Runs Python with the released code in the place of ours."""
    folder = tmp_path_factory.mktemp("released")
    code = subprocess.run(["git", "archive", RELEASE], capture_output=True, cwd=Path(__file__).parent.parent)
    if code.returncode:
        pytest.skip("this copy lacks the project's history")
    with tarfile.open(fileobj=io.BytesIO(code.stdout)) as tar:
        tar.extractall(folder, filter="data")

    def python(*arguments, **options):
        line = [sys.executable, *map(str, arguments)]
        done = subprocess.run(
            line, capture_output=True, cwd=folder, env={**os.environ, "PYTHONPATH": folder}, **options
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return python


@pytest.fixture(scope="module")
def upgraded(released, tmp_path_factory):
    """Its server is still running from the released version when the nightly job, the first command, starts."""
    folder = tmp_path_factory.mktemp("upgrade")
    archive, old = Archive(folder / "archive"), ["-m", "archiver", "--dir", folder / "archive"]
    # The changelog says that a scraper's "RT @name:" is now a retweet, so these files have none.
    scraped = [post for post in STREAM[400:] if "retweeted_status" not in post]
    others = (dialects.twint, dialects.jetstream, dialects.mastodon, dialects.takeout, dialects.snscrape)
    save(archive.folder / "inbox/stream.jsonl", *STREAM[:400], b"junk")
    save(archive.folder / "inbox/others.jsonl", *(others[n % 5](each) for n, each in enumerate(scraped)))
    (archive.folder / "inbox/takeout.zip").write_bytes(zipped(TAKEOUT))
    (archive.folder / "archive.toml").write_text(JOB)
    released(*old, "run", "nightly")
    released(*old, "collect", "stdin", input=lines(tweet(70), tweet(71)))
    released(*old, "erase", STREAM[7]["id_str"], "--yes")
    before = json.loads(released("-c", RECORDING, archive.folder, folder / "restored"))
    run(archive, "run", "nightly")
    with archive:
        yield archive, before
    archive.server.stop()


def hashes(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def test_every_query_gives_the_rows_that_it_gave(upgraded):
    archive, before = upgraded
    for name in before["rows"]:
        now = map(json.loads, run(archive, "query", name, "--format", "jsonl").stdout.splitlines())
        in_order = (lambda rows: sorted(rows, key=json.dumps)) if name == "tweets" else list  # which has no order
        if name == "top-posts":  # which has gained the originals that only retweets name
            listed = {row["id"] for row in before["rows"][name]}
            now = (row for row in now if row["id"] in listed)
        pairs = list(zip(in_order(before["rows"][name]), in_order(now), strict=True))
        assert [old for old, _ in pairs] == [{column: new[column] for column in old} for old, new in pairs], name
    assert len(before["rows"]["sample"]) == 100


def test_the_bytes_and_the_fingerprint_are_the_same(upgraded, tmp_path):
    archive, before = upgraded
    verified = archive.verify()
    assert (verified.problems, verified.fingerprint) == ([], before["fingerprint"])
    archive.restore(tmp_path)
    assert hashes(tmp_path) == hashes(archive.folder.parent / "restored")


def test_a_saved_connection_still_reads_and_can_no_longer_alter(upgraded):
    archive, before = upgraded
    assert archive.uri() == before["uri"]
    with MongoClient(before["uri"]) as client, pytest.raises(OperationFailure):
        assert client.tweet_archive.posts.count_documents({"vader": {"$ne": None}}) > 100
        client.tweet_archive.all_posts.delete_many({})


def test_posts_that_a_named_encoding_garbled_are_mended(released, archive, tmp_path):
    content = json.dumps(tweet(1, "café"), ensure_ascii=False).encode() + b"\n"
    (tmp_path / "a").write_bytes(content + json.dumps(tweet(2, "thé"), ensure_ascii=False).encode("cp1252"))
    old = ["-m", "archiver", "--dir", archive.folder, "--mongo", archive.external_uri]
    released(*old, "import", tmp_path / "a", "--encoding", "cp1252")
    assert "cafÃ©" in released(*old, "show", post_id(1)).decode()
    assert [post["text"] for post in posts(archive).values()] == ["café", "thé"]
    save(tmp_path / "a", (tmp_path / "a").read_bytes(), tweet(3))
    assert (archive.import_files(tmp_path / "a").new_posts, archive.verify().problems) == (1, [])


def test_tables_and_paired_files_that_were_misread_are_read_rightly(released, archive, tmp_path):
    save(tmp_path / "in/data_5.json", [v2(1, "paired", referenced_tweets=[{"type": "quoted", "id": post_id(2)}])])
    save(tmp_path / "in/users_5.json", {"users": [{"id": "7", "username": "paired", "name": "P"}], "tweets": [v2(2)]})
    (tmp_path / "in/table.csv").write_text(
        f"id,created_at,text,screen_name\n{post_id(3)},2023-09-08,RT @ann: hi,tabled\n"
    )
    released("-m", "archiver", "--dir", archive.folder, "--mongo", archive.external_uri, "import", tmp_path / "in")
    expected = {post_id(1): ("paired", "quote"), post_id(3): ("tabled", "retweet")}
    for step in (archive.status, lambda: archive.import_files(tmp_path / "in")):
        step()
        assert {key: (post["author"], post["kind"]) for key, post in posts(archive).items()} == expected
        assert archive.verify().problems == []
