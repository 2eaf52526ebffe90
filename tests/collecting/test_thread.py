import pytest

from archiver.collecting import CollectionError, check, collect
from archiver.errors import UsageError
from tests.support.collectors import gaps, stored
from tests.support.commands import run
from tests.support.invented import ids


def link_to(uri):
    return f"https://bsky.app/profile/alder.bsky.social/post/{uri.rpartition('/')[2]}?ref=share"


def chain(reply, first, length):
    """The first post and replies to it, each of which answers the one before."""
    made = [first]
    for _ in range(length):
        made.append(reply(made[-1]))
    return made


def conversation(archive, post_id):
    return {row["id"] for row in archive.query("thread", {"id": post_id})}


def test_a_bluesky_conversation_is_read_past_the_servers_depth_from_any_link(archive, bluesky_api):
    def reply(uri):
        return bluesky_api.post(reply_to=uri)

    deep = chain(reply, bluesky_api.post(), 20)
    wanted = {*deep, *chain(reply, deep[3], 9)}
    bluesky_api.post()
    assert collect(archive, "thread", link_to(deep[15]), max_posts=5).more
    assert not collect(archive, "thread", deep[2], link_to(deep[0])).more
    assert set(ids(archive)) == conversation(archive, deep[-1]) == wanted
    assert len(set(stored(archive))) == len(stored(archive))
    reply(deep[7])
    again = collect(archive, "thread", deep[0], dataset="study")
    assert (again.posts, again.new_posts, again.set_aside) == (31, 1, 0)


@pytest.mark.parametrize("gone", [0, 2])
def test_a_deleted_post_does_not_hide_the_part_that_the_link_is_in(archive, bluesky_api, gone):
    made = chain(lambda uri: bluesky_api.post(reply_to=uri), bluesky_api.post(), 5)
    bluesky_api.deleted = {made[gone]}
    collect(archive, "thread", link_to(made[4]))
    assert set(ids(archive)) == {*made} - bluesky_api.deleted
    with pytest.raises(CollectionError, match="Bluesky will not give at://"):
        collect(archive, "thread", link_to(made[gone]))


@pytest.mark.parametrize("path", ["@ash@far.example", "ap/users/1/statuses"])
def test_a_mastodon_conversation_is_read_past_the_limits_of_one_answer(archive, mastodon, path):
    deep = chain(mastodon.reply, *mastodon.add(1), 45)
    chain(mastodon.reply, deep[1], 3)
    wanted = mastodon.uris()
    mastodon.add(1)
    run(archive, "collect", "thread", f"{mastodon.url}/{path}/{deep[-1]['id']}")
    assert set(ids(archive)) == conversation(archive, deep[30]["uri"]) == wanted
    assert not gaps(archive)
    assert not any("Authorization" in request.headers for request in mastodon.requests)


def test_replies_that_mastodon_keeps_back_are_a_gap_but_the_links_own_post_is_read(archive, mastodon):
    (first,) = mastodon.add(1)
    *_, last = (mastodon.reply(first) for _ in range(70))
    assert collect(archive, "thread", f"{mastodon.url}/@ash/{last['id']}").posts == 62
    assert last["uri"] in ids(archive)
    assert ["up to 10 of the replies" in gap["detail"] for gap in gaps(archive)] == [True]


def test_an_erased_post_goes_from_a_mastodon_conversation_and_leaves_the_rest(archive, mastodon):
    made = [status["uri"] for status in chain(mastodon.reply, *mastodon.add(1), 3)]
    collect(archive, "thread", f"{mastodon.url}/@ash/990")
    for gone in (made.pop(2), made.pop(0)):
        archive.erase([gone])
    assert (sorted(ids(archive)), archive.verify().problems) == (made, [])


def test_a_link_that_leads_to_no_post_is_named(archive, mastodon):
    with pytest.raises(CollectionError, match="shows no post 5"):
        collect(archive, "thread", f"{mastodon.url}/@ash/5")
    for link in ("https://x.com/nasa/status/20", "https://twitter.com/statuses/20", "https://bsky.app/profile/a.b"):
        with pytest.raises(UsageError, match="not a link to a post"):
            check(archive, "thread", link)
