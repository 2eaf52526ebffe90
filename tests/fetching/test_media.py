"""`fetch media`, against sites on loopback."""

import csv
import json
import signal

import pytest

from archiver.errors import ArchiveError, UsageError
from archiver.fetching import media
from tests.support.commands import start
from tests.support.in_process import call
from tests.support.invented import post_id, retweet, save
from tests.support.media import files_in, held, picture, redirect, sha256, showing, video
from tests.support.servers import Answer, Streamed, until


def fetch(archive, *sites, **options):
    return archive.fetch("media", allow_host=[site.host for site in sites], **{"delay": 0, **options})


def test_each_file_is_stored_once_and_serves_posts_that_come_later(archive, site, tmp_path, each_way):
    one, same = site.serve("/1.jpg", picture("a")), site.serve("/2.jpg", redirect("/1.jpg"))
    still, film = site.serve("/still.jpg", picture("still")), site.serve("/film.mp4", video("film"))
    unasked = site.serve("/3.jpg", picture("unasked"))
    first = showing(1, one, same)
    archive.import_files(
        save(tmp_path / "a", first, showing(2, videos=[(still, film)]), showing(3, unasked, lang="fr"))
    )
    assert set(held(archive).values()) == {None} and not site.requests
    version = archive.version()

    done = fetch(archive, site, where="lang:en")
    assert (done.fetched, done.failed) == (4, 0) and archive.version() != version
    hashes = {one: sha256(picture("a")), same: sha256(picture("a")), still: sha256(picture("still")), film: sha256(video("film"))}  # fmt: skip
    assert held(archive) == hashes | {unasked: None}
    assert files_in(archive.folder) == set(hashes.values())

    archive.import_files(save(tmp_path / "b", retweet(4, first)))
    assert held(archive, where="is:retweet") == {one: hashes[one], same: hashes[same]}
    asked = len(site.requests)
    assert fetch(archive, site, where="lang:en").already_held == 4 and len(site.requests) == asked
    assert archive.verify().problems == []
    archive.rebuild()
    assert held(archive) == hashes | {unasked: None}


def test_only_a_whole_picture_is_kept_and_only_what_is_gone_is_not_asked_for_again(archive, site, tmp_path):
    pages = {
        "/error": Answer(b"<html>Sorry</html>" * 10, headers={"Content-Type": "image/jpeg"}),
        "/drawing": Answer(b"<svg xmlns='http://www.w3.org/2000/svg'/>", headers={"Content-Type": "image/svg+xml"}),
        "/empty": b"",
        "/cut": Answer(picture("cut"), cut=True),
        "/dropped": Streamed([picture("dropped")], then="drop"),
        "/part": Answer(picture("part"), 206),
        "/down": Answer(picture("down"), 503),
        "/large": picture("large") * 10,
        "/endless": Streamed([picture("endless")] * 10, then="close"),
        "/gone": Answer(picture("placeholder"), 404),
        "/loop": redirect("/loop"),
        "/flaky": [Answer(b"", 500), Answer(picture("flaky"), cut=True), picture("flaky")],
    }
    archive.import_files(save(tmp_path / "a", showing(1, *(site.serve(*page) for page in pages.items()))))
    done = fetch(archive, site, max_mb=0.002)
    assert (done.fetched, done.gone, done.refused, done.failed) == (1, 2, 2, 7)
    assert files_in(archive.folder) == {sha256(picture("flaky"))}
    assert not (archive.raw.folder / "staging").exists()

    site.requests.clear()
    site.pages = {path: picture(path) for path in pages}
    done = fetch(archive, site)
    assert (done.fetched, done.gone_before, done.already_held) == (9, 2, 1) and "/gone" not in site.paths
    assert fetch(archive, site, retry=True).fetched == 2
    assert None not in held(archive).values()


def test_originals_are_asked_for_first(archive, site, other_site, tmp_path, monkeypatch):
    for name in ("X_PICTURES", "BLUESKY_PICTURES", "BLUESKY_VIDEOS", "DID_DIRECTORY"):
        monkeypatch.setattr(media, name, site.url)
    did, left = "did:plc:abc", "did:plc:left"
    site.serve("/media/A", lambda request: picture(f"A {request.query['format']} {request.query['name']}"))
    site.serve("/media/B", lambda request: picture("B") if request.query["name"] == "large" else Answer(b"", 404))
    site.serve(f"/{did}", Answer({"service": [{"id": "#atproto_pds", "serviceEndpoint": other_site.url}]}))
    other_site.serve("/xrpc/com.atproto.sync.getBlob", lambda request: picture(f"{request.query['did']} {request.query['cid']}"))  # fmt: skip
    wanted = {
        f"{site.url}/media/A.png": "A png orig",
        f"{site.url}/media/B?format=jpg&name=small": "B",
        f"{site.url}/img/feed_fullsize/plain/{did}/bafk1@jpeg": f"{did} bafk1",
        f"{site.url}/watch/did%3Aplc%3Aabc/bafk2/playlist.m3u8": f"{did} bafk2",
        site.serve(f"/img/feed_fullsize/plain/{left}/bafk3@jpeg", picture("copy")): "copy",
    }
    archive.import_files(save(tmp_path / "a", showing(1, *wanted)))
    fetch(archive, site, other_site)
    assert held(archive) == {address: sha256(picture(name)) for address, name in wanted.items()}


def test_the_addresses_of_originals_are_known_on_the_platforms_own_hosts_only():
    original = "https://pbs.twimg.com/media/A-b_1?format=jpg&name=orig"
    for ending in (".jpg", ".jpg:large", ".jpg?name=small", "?format=jpg&name=360x360", "?name=small&format=jpg"):
        assert media.places_on_x(f"http://pbs.twimg.com/media/A-b_1{ending}")[0] == original
    assert media.places_on_x("https://pbs.twimg.com.example/media/A.jpg") == []
    assert media.places_on_x("https://pbs.twimg.com/tweet_video_thumb/A.jpg") == []
    assert media.blob_of("https://cdn.bsky.app/img/feed_thumbnail/plain/did:web:a.example/bafk") == ("did:web:a.example", "bafk")  # fmt: skip
    assert media.blob_of("https://video.bsky.app/watch/did%3Aplc%3Aa/bafk/thumbnail.jpg") is None


def test_a_killed_fetch_keeps_what_it_had_and_carries_on(archive, site, tmp_path):
    first, second = site.serve("/1.jpg", picture(1)), site.serve("/2.jpg", Streamed([picture(2)[:100]]))
    archive.import_files(save(tmp_path / "a", showing(1, first, second)))
    with start(archive, "fetch", "media", "--allow-host", site.host) as process:
        listed = archive.raw.folder / "fetched.jsonl"
        until(lambda: listed.exists() and listed.stat().st_size)
        process.send_signal(signal.SIGKILL)
    assert archive.verify().problems == [] and files_in(archive.folder) == {sha256(picture(1))}

    site.serve("/2.jpg", Answer(b"", 503))
    said = call(archive, "fetch", "media", "--allow-host", site.host, "--json", status=1)
    assert json.loads(said.stdout)["already_held"] == 1 and "HTTP 503" in said.stderr
    assert site.paths.count("/1.jpg") == 1 and not (archive.raw.folder / "staging").exists()


def test_a_job_fetches_and_exports_the_files_with_a_table_of_their_posts(archive, site, tmp_path):
    shared, lost = site.serve("/1.jpg", picture(1)), f"{site.url}/lost.jpg"
    other = site.serve("/2.jpg", picture(2))
    posts = showing(1, shared, lost) | {"text": "=1+1"}, showing(2, shared), showing(3, other, lang="fr")
    archive.import_files(save(tmp_path / "a", *posts))
    (archive.folder / "archive.toml").write_text(
        f'[jobs.keep]\nsteps = [{{fetch = "media", allow_host = "{site.host}", delay = 0}}, '
        '{export = "media", to = "pictures", where = "lang:en"}]'
    )
    archive.run()
    folder, name = archive.folder / "pictures", f"{sha256(picture(1))}.jpg"
    assert {path.name: path.read_bytes() for path in folder.glob("*.jpg")} == {name: picture(1)}
    with (folder / "media.csv").open(encoding="utf-8-sig") as table:
        rows = [(row["file"], row["id"], row["media"], row["text"]) for row in csv.DictReader(table)]
    assert rows == [(name, post_id(1), shared, "'=1+1"), (name, post_id(2), shared, "post number 2")]

    assert "does not hold 1 file that" in archive.export("media", folder).notes[1]
    assert archive.export("media", tmp_path / "counts.csv").rows == 3
    with pytest.raises(ArchiveError, match="left alone"):
        archive.export("media", tmp_path / "a/")
    with pytest.raises(UsageError, match="pseudonymise"):
        archive.export("media", folder, pseudonymise=True)
