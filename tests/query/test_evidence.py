"""Where each copy of a post came from, and what the archive takes on disk."""

import gzip
import hashlib
import json
import subprocess
from datetime import UTC, datetime

import pytest

from archiver.formats.containers import frames
from tests.support.in_process import call
from tests.support.invented import WHEN_MS, lines, post_id, retweet, save, tweet

POST = tweet(1, "evidence", favorite_count=40)


def places(archive, number=1):
    return [(copy["source"], copy["line"], copy["embedded"]) for copy in archive.copies(post_id(number))]


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_each_copy_has_its_file_hash_line_and_times(archive, tmp_path):
    streamed = save(tmp_path / "stream.jsonl", tweet(5), b"", retweet(2, POST, timestamp_ms=str(WHEN_MS)))
    (tmp_path / "rest.json.gz").write_bytes(gzip.compress(content := json.dumps([tweet(6), POST], indent=1).encode()))
    before = datetime.now(UTC).replace(microsecond=0)
    archive.import_files(streamed, tmp_path / "rest.json.gz")
    collected, embedded = archive.copies(post_id(1))
    line = content.splitlines().index(b" },") + 2
    assert places(archive) == [("rest.json", line, False), ("stream.jsonl", 3, True)]
    assert (collected["sha256"], embedded["sha256"]) == (hashlib.sha256(content).hexdigest(), sha256(streamed))
    assert (collected["captured_at"], embedded["captured_at"].timestamp()) == (None, WHEN_MS / 1000)
    assert before <= collected["imported_at"] <= datetime.now(UTC)
    said = call(archive, "show", post_id(1), "--sources").stdout
    assert "stream.jsonl, line 3" in said
    assert sha256(streamed) in said
    assert archive.history(post_id(1))[0]["likes"] == 40
    assert archive.history(post_id(2)) == []


def test_small_files_that_share_a_segment_have_their_own_lines_and_hashes(archive, tmp_path):
    files = [
        save(tmp_path / "in" / f"{n:03}.jsonl", *(tweet(1000 + n * 3 + k) for k in range(3)), *[POST] * (n in (7, 250)))
        for n in range(300)
    ]
    archive.import_files(tmp_path / "in")
    copies = sorted(archive.copies(post_id(1)), key=lambda copy: copy["source"])
    assert len({source["segment"] for source in archive.sources()}) < len(files)
    assert [(copy["line"], copy["sha256"]) for copy in copies] == [(4, sha256(files[7])), (4, sha256(files[250]))]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_lines_are_counted_through_frames_and_a_file_that_grew(archive, tmp_path, monkeypatch, line_end):
    monkeypatch.setattr(frames, "FRAME_BYTES", 1 << 16)
    path = tmp_path / "growing.jsonl"
    for count in (2000, 3000):
        path.write_bytes(lines(*(tweet(number) for number in range(1, count + 1))).replace(b"\n", line_end))
        archive.import_files(path)
    assert places(archive, 1900) == [("growing.jsonl", 1900, False)] * 2
    (copy,) = archive.copies(post_id(2900))
    assert (copy["line"], copy["sha256"]) == (2900, sha256(path))


def test_status_says_what_each_part_of_the_folder_takes(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", POST))
    (archive.folder / "notes.txt").write_bytes(b"x" * 300_000)
    taken = archive.status()["disk_bytes"]
    counted = subprocess.run(["du", "-sk", archive.folder / "raw"], capture_output=True, check=True).stdout
    assert taken["raw/"] == int(counted.split()[0]) * 1024
    assert taken["other files"] >= 300_000
    assert " in raw/" in call(archive, "status").stdout


@pytest.mark.parametrize("indent", [None, 1])
def test_a_line_is_still_that_of_the_original_file_after_an_erasure(archive, tmp_path, indent):
    records = [json.dumps(post, indent=indent).encode() for post in (tweet(5), tweet(6), POST)]
    archive.import_files(path := save(tmp_path / "a.json", *records))
    before = places(archive)
    archive.erase([post_id(5)])
    assert places(archive) == before
    assert next(archive.copies(post_id(1)))["sha256"] == sha256(path)
