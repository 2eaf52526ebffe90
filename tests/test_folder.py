"""The archive's folder: by any path, read-only, on a disk that is nearly full, and safe from our own output."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from archiver import Archive
from archiver.mongo import install
from archiver.mongo.server import Server
from archiver.progress import LOGGED
from tests.support.commands import command, run
from tests.support.invented import ids, post_id, save, tweet

# Root may write whatever a file's mode says, unless it gives that up.
AS_ANY_USER = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def test_any_path_to_the_folder_reaches_the_same_running_server(embedded, tmp_path):
    embedded.import_files(save(tmp_path / "a", tweet(1)))
    started = embedded.database().lifetime()
    (tmp_path / "link").symlink_to(embedded.folder)
    (tmp_path / "beside").mkdir()
    for path in (tmp_path / "link", tmp_path / "beside/../embedded"):
        with Archive(path) as same:
            assert ids(same) == [post_id(1)]
    assert embedded.database().lifetime() == started


@pytest.mark.skipif(bool(AS_ANY_USER) and not shutil.which("setpriv"), reason="root can write to any folder")
def test_a_read_only_archive_can_be_queried_verified_and_backed_up(embedded, tmp_path):
    def attempt(*arguments):
        environment = {**os.environ, "ARCHIVE_CACHE_DIR": str(cache)}
        line = [*AS_ANY_USER, *command(embedded, *arguments)]
        done = subprocess.run(line, capture_output=True, text=True, env=environment)
        return done.returncode, done.stdout + done.stderr

    def contents():
        return {path: path.stat().st_mtime_ns for path in embedded.folder.rglob("*")}

    (cache := tmp_path / "cache").mkdir()
    (cache / "mongodb-8.0").symlink_to(install.mongod(LOGGED).parents[1])
    embedded.import_files(save(tmp_path / "a", tweet(1, "good news"), tweet(2)))
    embedded.server.stop()
    subprocess.run(["chmod", "-R", "a-w", embedded.folder], check=True)
    before = contents()
    try:
        for arguments, says in (
            (["query", "ids"], post_id(2)),
            (["query", "sentiment"], "positive"),
            (["verify"], "All is well"),
            (["backup", tmp_path / "copy"], "Copied 1 data file"),
        ):
            status, said = attempt(*arguments)
            assert (status, says in said) == (0, True), said
        status, said = attempt("erase", post_id(1), "--yes")
        assert (status, "read-only" in said, contents()) == (1, True, before)
    finally:
        for folder in cache.glob("read-only/*/db"):
            Server(folder).stop()
        subprocess.run(["chmod", "-R", "u+w", embedded.folder], check=True)


@pytest.mark.heavy
def test_a_small_archive_works_on_a_small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=80m", "tmpfs", disk]).returncode:
        pytest.skip("this user cannot mount a disk")
    try:
        with Archive(disk / "archive") as archive:
            archive.import_files(save(tmp_path / "a", *map(tweet, range(5))))
            archive.erase([post_id(1)])
            assert (len(ids(archive)), archive.verify().problems) == (4, [])
    finally:
        Server(disk / "archive/db").stop()
        subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("name", ["db/server.json", "state/imported.json", "queries/mine.json", "mirror/a.parquet"])
def test_an_export_cannot_take_the_place_of_the_archives_own_files(archive, tmp_path, name):
    archive.import_files(save(tmp_path / "a", tweet(1)))
    (tmp_path / "link").symlink_to(archive.folder)
    for folder in (archive.folder, tmp_path / "link"):
        assert "the archive's own" in run(archive, "export", "posts", Path(folder, name), status=2).stderr
    run(archive, "export", "posts", archive.folder / "exports/posts.json")
