import json

import pytest

from archiver.collecting import bluesky, collect
from archiver.errors import ArchiveError, UsageError
from tests.support.collectors import collecting, gaps, stored
from tests.support.commands import run
from tests.support.invented import ids, posts
from tests.support.servers import until
from tests.support.social_servers import XRPC, Handles, Jetstream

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


def test_a_cursor_that_the_server_silently_moves_up_is_a_gap(archive, jetstream):
    jetstream.post("rain")
    collect(archive, "bluesky", max_posts=1)
    jetstream.floor = jetstream.time_us = jetstream.time_us + 5 * HOUR
    jetstream.post("rain")
    collect(archive, "bluesky", max_posts=1)
    (gap,) = gaps(archive)
    assert round((gap["until"] - gap["since"]).total_seconds()) == 5 * 3600


def test_accounts_are_resolved_and_their_silence_is_no_gap(archive, jetstream, serving, monkeypatch):
    monkeypatch.setenv("BLUESKY_API_URL", serving(Handles()).url)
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
