import json

import pytest

from archiver.collecting import bluesky, collect
from archiver.errors import ArchiveError, UsageError
from tests.support.collectors import collecting, gaps, stored
from tests.support.commands import run
from tests.support.invented import ids, posts
from tests.support.servers import until
from tests.support.social_servers import XRPC, Jetstream

HOUR = 3_600_000_000


@pytest.fixture
def jetstream(serving, monkeypatch):
    server = serving(Jetstream())
    monkeypatch.setenv("BLUESKY_JETSTREAM_URL", server.url)
    return server


def test_keywords_match_whole_words_in_the_wanted_languages(archive, jetstream):
    for text, langs in (("train", ["en"]), ("rainy", ["en"]), ("rain", ["de"]), ("rain", []), ("high", ["en"])):
        jetstream.post(text, langs)
    texts = {"RAIN!": "en-GB", "#rain": "en", "High\ntide": "en", "今日は雨です": "ja", "今日はrainです": "ja"}
    wanted = [jetstream.post(text, [lang]) for text, lang in texts.items()]
    run(archive, "collect", "bluesky", "rain", "high tide", "雨", "--lang", "en,JA", "--max-posts", 5)
    assert sorted(ids(archive)) == wanted
    assert stored(archive) == [json.dumps(event).encode() for event in jetstream.events[5:]]


def test_an_accent_matches_whether_or_not_it_is_joined_to_its_letter(archive, jetstream):
    jetstream.post("cafe")
    wanted = [jetstream.post(text) for text in ("Cafe\u0301", "caf\u00e9", "\u00e9t\u00e9")]
    collect(archive, "bluesky", "caf\u00e9", "e\u0301te\u0301", max_posts=3)
    assert sorted(ids(archive)) == wanted


@pytest.mark.parametrize("path", ["/subscribe", XRPC])
def test_it_resumes_at_its_cursor_and_follows_deletions(archive, jetstream, path):
    uris = [jetstream.post("rain") for _ in range(6)]
    jetstream.drops = [2]
    collect(archive, "bluesky", "rain", url=jetstream.url + path, max_posts=4)
    jetstream.delete(uris[0])
    uris.append(jetstream.post("rain"))
    collect(archive, "bluesky", "rain", url=jetstream.url + path, max_posts=3)
    assert len(stored(archive)) == 8
    assert {uri: post["deleted"] for uri, post in posts(archive, include_deleted=True).items()} == {
        uri: uri == uris[0] for uri in uris
    }
    assert not gaps(archive)


@pytest.mark.parametrize("path", ["/subscribe", XRPC])
def test_what_a_server_replays_from_before_the_cursor_is_not_kept_again(archive, jetstream, path):
    jetstream.open_segment, jetstream.drops = jetstream.time_us, [-1, 2]
    uris = [jetstream.post("rain") for _ in range(6)]
    for _ in range(2):
        collect(archive, "bluesky", url=jetstream.url + path, max_posts=3)
    assert (len(stored(archive)), sorted(ids(archive)), gaps(archive)) == (6, uris, [])


@pytest.mark.parametrize("path", ["/subscribe", XRPC])
def test_the_reposts_of_kept_posts_are_kept_also_by_a_later_run(archive, jetstream, path):
    rain, sun = jetstream.post("rain"), jetstream.post("sun")
    jetstream.repost(sun)
    undone = jetstream.repost(rain)
    collect(archive, "bluesky", "rain", url=jetstream.url + path, max_posts=2)
    jetstream.delete(undone)
    jetstream.repost(sun)
    later = jetstream.repost(rain, "did:plc:cedar")
    collect(archive, "bluesky", "rain", url=jetstream.url + path, max_posts=1)
    assert {uri: post["retweet_of_id"] for uri, post in posts(archive).items()} == {rain: None, later: rain}
    assert [row["id"] for row in archive.query("deleted")] == [undone]


def test_a_cursor_that_the_server_silently_moves_up_is_a_gap(archive, jetstream):
    jetstream.post("rain")
    collect(archive, "bluesky", max_posts=1)
    jetstream.floor = jetstream.time_us = jetstream.time_us + 5 * HOUR
    jetstream.post("rain")
    collect(archive, "bluesky", max_posts=1)
    (gap,) = gaps(archive)
    assert round((gap["until"] - gap["since"]).total_seconds()) == 5 * 3600


def test_accounts_are_resolved_and_their_silence_is_no_gap(archive, jetstream, bluesky_api):
    wanted = []
    for account in ("@birch.bsky.social", "did:plc:birch"):
        jetstream.time_us += HOUR
        jetstream.post("by another")
        wanted.append(jetstream.post("hello", did="did:plc:birch"))
        collect(archive, "bluesky", account=[account], max_posts=1)
    assert (sorted(ids(archive)), gaps(archive)) == (wanted, [])
    with pytest.raises(ArchiveError, match=r"no account nobody\.bsky\.social"):
        collect(archive, "bluesky", account="nobody.bsky.social")


def test_a_silent_connection_is_replaced(archive, jetstream, monkeypatch, caplog):
    monkeypatch.setattr(bluesky, "STALL_SECONDS", 0.2)
    with collecting(archive, "bluesky"):
        until(lambda: len(jetstream.queries) > 1)
    assert "it went silent" in caplog.text


def test_wrong_settings_are_named(archive, jetstream):
    for options, said in (({"lang": "english"}, "language"), ({"account": "birch"}, "whole"), ({"url": "a b"}, "URL")):
        with pytest.raises(UsageError, match=said):
            collect(archive, "bluesky", **options)
    with pytest.raises(ArchiveError, match="HTTP 404"):
        collect(archive, "bluesky", url=f"{jetstream.url}/nowhere")
