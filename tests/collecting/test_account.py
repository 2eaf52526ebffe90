import json
import time

import pytest

from archiver.collecting import CollectionError, check, collect
from archiver.errors import UsageError
from tests.support.collectors import loopback_only, started, stored
from tests.support.commands import run
from tests.support.invented import ids, posts
from tests.support.servers import Answer, Streamed, until


@pytest.fixture(params=["bluesky", "mastodon"])
def account(request, bluesky_api, mastodon):
    """The service's stand-in, the account's handle, and a function that adds posts and returns their ids."""
    if request.param == "bluesky":
        return bluesky_api, "@Alder.bsky.social", lambda count: [bluesky_api.post() for _ in range(count)]
    handle = f"@Ash@{mastodon.url.removeprefix('http://')}"
    return mastodon, handle, lambda count: [status["uri"] for status in mastodon.add(count)]


def test_the_whole_history_is_read_over_several_runs_and_then_only_what_is_new(archive, account):
    _, handle, add = account
    wanted = add(230)
    first = json.loads(run(archive, "collect", "account", handle, "--max-posts", 120, "--json").stdout)
    assert (first["posts"], first["more"]) == (120, True)
    wanted += add(5)
    assert collect(archive, "account", handle).posts == 115
    wanted += add(130)
    assert [collect(archive, "account", handle, max_posts=limit).posts for limit in (100, 0)] == [100, 30]
    messages = stored(archive)
    last = collect(archive, "account", handle)
    assert (last.posts, last.more, stored(archive)) == (0, False, messages)
    assert sorted(ids(archive)) == wanted


def test_a_killed_run_resumes_at_its_page(archive, account):
    server, handle, add = account
    wanted = add(130)
    server.script = [None, None, Streamed()]
    with started(archive, "account", handle):
        until(lambda: len(server.requests) == 3)
    assert collect(archive, "account", handle).posts < 130
    assert sorted(ids(archive)) == wanted


def test_limits_and_failures_are_waited_out(archive, account, waits):
    server, handle, add = account
    add(3)
    limited = Answer({"error": "RateLimitExceeded"}, 429, {"RateLimit-Reset": int(time.time()) + 100})
    server.script = [None, limited, Answer(b"<html>", 502), Answer([], cut=True)]
    assert collect(archive, "account", handle).posts == 3
    assert 90 < waits[0] < 102


def test_a_repost_is_a_retweet_and_an_empty_page_is_not_the_end(archive, bluesky_api):
    first, theirs = bluesky_api.post(), bluesky_api.post("birch")
    bluesky_api.deleted = {bluesky_api.post() for _ in range(200)}
    repost = bluesky_api.repost(theirs)
    collect(archive, "account", "https://bsky.app/profile/did:plc:alder")
    found = {uri: (post["author"], post["retweet_of_id"]) for uri, post in posts(archive).items()}
    assert found == {first: ("alder.bsky.social", None), repost: ("alder.bsky.social", theirs)}
    assert not archive.verify().problems


def test_an_account_and_a_thread_are_job_steps_with_datasets(archive, bluesky_api, mastodon):
    uri, (status,) = bluesky_api.post(), mastodon.add(1)
    archive.folder.mkdir()
    (archive.folder / "archive.toml").write_text(f"""[jobs.daily]
        steps = [{{ collect = "account", args = "alder.bsky.social", as = "people" }},
                 {{ collect = "thread", args = "{mastodon.url}/@ash/{status["id"]}", as = "talk" }}]""")
    archive.run("daily")
    assert (ids(archive, where="in:people"), ids(archive, where="in:talk")) == ([uri], [status["uri"]])


def test_an_unknown_account_is_named_and_costs_no_other(archive, bluesky_api, mastodon):
    wanted = {bluesky_api.post(), *(status["uri"] for status in mastodon.add(1))}
    handles = ("nobody.bsky.social", f"{mastodon.url}/@nobody", "alder.bsky.social,", f"{mastodon.url}/users/ash")
    with pytest.raises(CollectionError, match=r"no account nobody\.bsky\.social.*\n.*has no account nobody\."):
        collect(archive, "account", *handles)
    assert set(ids(archive)) == wanted


def test_a_server_that_is_down_is_tried_for_one_account_and_costs_no_other(archive, bluesky_api, mastodon, waits):
    uri, mastodon.script = bluesky_api.post(), [Answer({}, 503)] * 12
    with pytest.raises(CollectionError, match="did not answer in 6 tries"):
        collect(archive, "account", f"{mastodon.url}/@ash", f"{mastodon.url}/@elm", "alder.bsky.social")
    assert (ids(archive), len(mastodon.requests)) == ([uri], 6)


def test_posts_are_read_without_the_token_that_would_bring_private_ones(archive, mastodon):
    mastodon.add(1)
    assert collect(archive, "account", "ash@far.example", server=mastodon.url).posts == 1
    assert [request.path for request in mastodon.requests if "Authorization" in request.headers] == [
        "/api/v1/accounts/lookup"
    ]


@pytest.mark.parametrize("given", ["nasa", "@nasa", "https://x.com/nasa", "https://x.com/@nasa", "bsky.app/", "a@b/c"])
def test_what_names_no_account_is_refused(archive, given):
    with pytest.raises(UsageError, match="not an account on Bluesky or Mastodon"):
        check(archive, "account", given)


def test_the_guard_of_these_tests_lets_only_loopback_through():
    asked = []
    guarded = loopback_only(lambda host, _: asked.append(host))
    guarded("127.0.0.1", 80)
    with pytest.raises(AssertionError, match="tried to reach"):
        guarded("service.example", 443)
    assert asked == ["127.0.0.1"]


def test_erasing_a_post_takes_its_repost_and_erasing_a_repost_leaves_the_rest(archive, bluesky_api):
    own, theirs = bluesky_api.post(), [bluesky_api.post("birch") for _ in range(2)]
    _, second = map(bluesky_api.repost, theirs)
    collect(archive, "account", "alder.bsky.social")
    archive.erase([theirs[0], second])
    assert (ids(archive, include_embedded=True), archive.verify().problems) == ([own], [])
    assert b"birch.bsky.social" not in b"".join(stored(archive))
