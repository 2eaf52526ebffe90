import json
from datetime import UTC, datetime, timedelta

import pytest

from archiver.collecting import collect
from archiver.errors import ArchiveError
from tests.support.collectors import gaps, stored
from tests.support.commands import run
from tests.support.invented import ids, posts, stored_bytes
from tests.support.servers import Answer, Streamed
from tests.support.social_servers import MASTODON_TOKEN, MastodonServer, event


def test_the_timeline_is_read_once_over_several_runs(archive, mastodon):
    mastodon.add(100)
    assert "more to read" in run(archive, "collect", "mastodon", "#Rain", "--max-posts", 50).stderr
    mastodon.add(45)
    assert [collect(archive, "mastodon", "rain").posts for _ in range(2)] == [95, 0]
    assert set(ids(archive)) == mastodon.uris()
    assert stored(archive) == [page for page in mastodon.sent if page.startswith(b"[{")]


def test_a_rate_limit_waits_until_the_time_that_the_server_gives(archive, mastodon, waits):
    mastodon.add(1)
    reset = (datetime.now(UTC) + timedelta(minutes=5)).isoformat()
    mastodon.script = [Answer({"error": "Too many requests"}, 429, {"X-RateLimit-Reset": reset})]
    assert collect(archive, "mastodon", "rain").posts == 1
    assert 200 < waits[0] < 302


def test_streams_keep_exact_bytes_and_resolve_deletions_also_of_earlier_runs(archive, mastodon):
    (old,) = mastodon.add(1)
    collect(archive, "mastodon", "rain")
    mastodon.is_private = True
    gone, edited, snow = *mastodon.add(2, text="Nässe \u2028 雨 à"), *mastodon.add(1, "snow")
    later = {**edited, "content": "<p>Dry</p>", "edited_at": "2026-03-05T00:00:00.000Z"}
    rain = [event("update", gone), b":thump\n", event("update", edited)]
    rain += [event("delete", key) for key in (gone["id"], "5", old["id"])] + [event("status.update", later)]
    mastodon.connections = {"rain": [Streamed(rain)], "snow": [Streamed([event("update", snow)])]}
    collect(archive, "mastodon", "rain", "snow", stream=True, max_posts=4)
    assert {uri: post["text"] for uri, post in posts(archive).items()} == {edited["uri"]: "Dry", snow["uri"]: "Wet 3"}
    assert json.dumps(gone, ensure_ascii=False).encode() in stored(archive)
    assert MASTODON_TOKEN.encode() not in stored_bytes(archive)


@pytest.mark.parametrize("is_private", [False, True])
def test_an_outage_is_filled_from_the_timeline_or_else_is_a_gap(archive, mastodon, is_private):
    first, missed = mastodon.add(2)
    mastodon.is_private = is_private
    last = {**missed, "id": "2000", "uri": "https://far.example/last"}
    mastodon.connections["rain"] = [Streamed([event("update", first)], "drop"), Streamed([event("update", last)])]
    collect(archive, "mastodon", "rain", stream=True, max_posts=2 if is_private else 3)
    assert (missed["uri"] in ids(archive), len(gaps(archive))) == (not is_private, is_private)


def test_a_closed_feed_is_not_taken_for_an_empty_one(archive, mastodon, monkeypatch, caplog):
    mastodon.add(2)
    mastodon.access = {"local": "disabled", "remote": "disabled"}
    with pytest.raises(ArchiveError, match=r"closed its hashtag feeds\. Choose another"):
        collect(archive, "mastodon", "rain")
    mastodon.access = {"local": "disabled", "remote": "authenticated"}
    assert collect(archive, "mastodon", "rain").posts == 2
    assert "leaves its own posts out" in caplog.text
    monkeypatch.delenv("MASTODON_ACCESS_TOKEN")
    with pytest.raises(ArchiveError, match=r"closed its hashtag feeds\. Set MASTODON_URL"):
        collect(archive, "mastodon", "rain")


def test_a_token_goes_only_to_its_own_server(archive, mastodon, serving, monkeypatch):
    other = serving(MastodonServer())
    monkeypatch.setenv("MASTODON_URL", mastodon.url)
    with pytest.raises(ArchiveError, match=r"HTTP 401: Missing access token.*Without --stream"):
        collect(archive, "mastodon", "rain", server=other.url, stream=True)
    assert not any("Authorization" in request.headers for request in other.requests)
