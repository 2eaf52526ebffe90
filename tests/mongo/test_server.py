import shutil
import subprocess
import time
from unittest.mock import Mock

import pytest
from pymongo import MongoClient
from pymongo.errors import OperationFailure, ServerSelectionTimeoutError

from archiver import Archive
from archiver.mongo import watchdog
from tests.support.commands import command, wait_until
from tests.support.in_process import call
from tests.support.invented import ids, post_id, save, tweet


def test_commands_started_at_once_share_one_private_server(embedded, tmp_path):
    paths = [save(tmp_path / f"{number}", tweet(number)) for number in range(3)]
    running = [subprocess.Popen(command(embedded, "import", path), stdout=subprocess.DEVNULL) for path in paths]
    assert [process.wait() for process in running] == [0, 0, 0]
    assert len(ids(embedded)) == 3
    assert len(list(embedded.server.folder.glob("data-*"))) == 1
    assert embedded.folder.stat().st_mode & 0o077 == 0
    with MongoClient("127.0.0.1", embedded.server.settings()["port"]) as stranger, pytest.raises(OperationFailure):
        stranger.tweet_archive.posts.find_one()
    assert embedded.database().client.admin.command("getCmdLineOpts")["parsed"]["net"]["bindIp"] == "127.0.0.1"


def test_it_stops_when_idle_unless_kept_or_in_use(embedded, tmp_path, monkeypatch):
    monkeypatch.setenv("ARCHIVE_IDLE_SECONDS", "0.3")
    embedded.import_files(save(tmp_path / "a", tweet(1)))
    first_use = embedded.server.last_used.stat().st_mtime
    wait_until(lambda: embedded.server.last_used.stat().st_mtime > first_use)  # the watchdog looked, and saw us
    embedded.close()
    wait_until(lambda: not embedded.server.is_running())
    uri = call(embedded, "db", "start").stdout.strip()
    time.sleep(1)
    with MongoClient(uri) as client:
        assert client.get_default_database().posts.count_documents({}) == 1
    call(embedded, "db", "stop")
    assert not embedded.server.is_running()
    assert call(embedded, "db", "uri").stdout.strip() == uri


def test_the_folder_can_be_moved_or_lose_its_db_while_the_server_runs(embedded, tmp_path):
    embedded.import_files(save(tmp_path / "a", tweet(1)))
    shutil.rmtree(embedded.server.folder)
    embedded.load()
    with Archive(embedded.folder.rename(tmp_path / "moved")) as moved:
        assert ids(moved) == [post_id(1)]
        moved.server.stop()


def test_an_open_archive_carries_on_at_once_after_its_server_was_stopped(embedded, tmp_path):
    embedded.import_files(save(tmp_path / "a", tweet(1)))
    embedded.server.stop()
    wait_until(lambda: not embedded.stores._db.client.topology_description.has_readable_server())
    started = time.monotonic()
    embedded.close()
    assert time.monotonic() - started < 5
    assert ids(embedded) == [post_id(1)]


def test_a_server_that_will_not_start_gives_the_way_out(embedded, tmp_path):
    embedded.import_files(save(tmp_path / "a", tweet(1)))
    embedded.server.stop()
    next(embedded.server.folder.glob("data-*/WiredTiger.turtle")).write_text("nonsense")
    said = call(embedded, "status", status=1).stderr
    assert all(part in said for part in ("did not start", "archive load", "--mongo"))


def test_a_server_whose_settings_are_lost_is_stopped_and_not_left_behind(embedded, tmp_path):
    embedded.import_files(save(tmp_path / "a", tweet(1)))
    (embedded.server.folder / "server.json").unlink()
    assert "passwords are lost" in call(embedded, "status", status=1).stderr
    assert not embedded.server.is_running()
    assert len(list(embedded.server.folder.glob("data-*"))) == 1


def test_a_server_that_is_too_busy_to_answer_is_not_taken_for_idle(monkeypatch):
    monkeypatch.setattr("pymongo.MongoClient", Mock(side_effect=ServerSelectionTimeoutError("no answer")))
    assert watchdog._has_clients({"owner_password": "dummy", "port": 0})


def test_an_idle_time_that_is_no_number_is_refused(embedded, monkeypatch):
    monkeypatch.setenv("ARCHIVE_IDLE_SECONDS", "2m")
    assert "ARCHIVE_IDLE_SECONDS must be a number" in call(embedded, "db", "start", status=2).stderr
    assert not embedded.server.is_running()


@pytest.mark.parametrize(("has_index", "says"), [(False, "could not be downloaded"), (True, "has no MongoDB 8.0 for")])
def test_no_download_keeps_the_file_and_gives_the_way_out(embedded, tmp_path, monkeypatch, has_index, says):
    if has_index:
        save(tmp_path / "channel" / "noarch" / "repodata.json", {"packages": {}})
    monkeypatch.setenv("ARCHIVE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("ARCHIVE_CONDA_CHANNEL", (tmp_path / "channel").as_uri())
    said = call(embedded, "import", save(tmp_path / "a", tweet(1)), status=1).stderr
    assert all(part in said for part in ("SSPL", says, "--mongo"))
    assert len(embedded.raw.sources()) == 1


def test_a_wrong_password_or_uri_is_never_shown(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", tweet(1)))
    address = archive.external_uri.partition("@")[2]
    for uri, status in (
        (f"mongodb://archive:hunter2@{address}", 1),
        (f"mongodb://archive:hun/ter2@{address}", 2),
        ("hunter2", 2),
    ):
        said = call(Archive(archive.folder), "--mongo", uri, "status", status=status).stderr
        assert "URI" in said
        assert "hun" not in said
