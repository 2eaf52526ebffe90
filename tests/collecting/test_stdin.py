import gzip
import json
import resource
import signal
import socket
from pathlib import Path

from archiver import Archive
from archiver.collecting import collect
from archiver.mongo import database
from tests.support.collectors import started, stored
from tests.support.commands import run
from tests.support.invented import ids, lines, post_id, stored_bytes, tweet
from tests.support.servers import until


def send(process, *records):
    process.stdin.write(lines(*records))
    process.stdin.flush()


def test_every_line_comes_back_and_a_bad_one_costs_no_other(archive, tmp_path):
    text = b"\xef\xbb\xbf" + lines(tweet(1), b'{"cut": ', b"", b"\xff").replace(b"\n", b"\r\n") + lines(tweet(2))
    report = json.loads(run(archive, "collect", "stdin", "--json", input=text[:-1], text=False).stdout)
    assert (report["posts"], report["new_posts"], report["cost"]) == (4, 2, None)
    assert report["set_aside"] > 0
    (restored,) = archive.restore(tmp_path / "out").files
    assert (tmp_path / restored).read_bytes() == text


def test_compressed_input_is_sent_to_import(archive):
    done = run(archive, "collect", "stdin", input=gzip.compress(lines(tweet(1))), text=False, status=2)
    assert b"archive import -" in done.stderr


def test_posts_can_be_queried_and_erased_while_it_runs(archive):
    with started(archive, "stdin") as process:
        send(process, tweet(1, "regrettable words"), tweet(2))
        until(lambda: archive.raw.sources() and len(ids(archive)) == 2)
        archive.erase([post_id(1)])
        send(process, tweet(3))
        until(lambda: len(ids(archive)) == 2)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
    assert b"regrettable" not in stored_bytes(archive)
    assert not list(archive.raw.folder.rglob("*.open"))


def test_it_collects_while_mongodb_is_down_and_load_catches_up(archive, x, monkeypatch, caplog):
    monkeypatch.setitem(database.CLIENT_OPTIONS, "serverSelectionTimeoutMS", 100)
    Path("ids.txt").write_text(x.add(1)[0]["id"])
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        down = Archive(archive.folder, f"mongodb://127.0.0.1:{unused.getsockname()[1]}/down")
        with down:
            assert [collect(down, "hydrate", "ids.txt").posts for _ in range(2)] == [1, 0]
    assert "MongoDB is not answering" in caplog.text
    assert archive.load().new_posts == 1


def test_it_collects_though_the_database_is_another_archives(archive, tmp_path):
    run(archive, "collect", "stdin", input=lines(tweet(1)).decode())
    with Archive(tmp_path / "second", archive.external_uri) as second:
        assert "kept in raw/ but not loaded" in run(second, "collect", "stdin", input=lines(tweet(2)).decode()).stderr
        assert stored(second) == [json.dumps(tweet(2)).encode()]


def test_a_full_disk_ends_the_run_and_the_next_pays_only_for_the_lost_page(archive, x, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # under the limit, Python would leave its cache cut short
    x.add(1000)

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))

    done = run(archive, "collect", "search", "rain", "--max-posts", 1000, preexec_fn=limit_files, status=1)
    assert "The archive cannot be written" in done.stderr
    assert 100 < x.billed < 1000
    run(archive, "collect", "search", "rain")
    assert (x.billed, set(ids(archive))) == (1100, x.ids())
    assert not archive.verify().problems
