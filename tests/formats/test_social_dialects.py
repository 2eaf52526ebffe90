"""What is particular to Bluesky's and Mastodon's records, and to X's problems."""

from datetime import datetime

import pytest

from archiver.formats.dialects.values import Context
from archiver.post import Notice
from tests.support.invented import lines
from tests.support.reading import assert_has, items, posts_in

ASH, BIRCH = "did:plc:ash", "did:plc:birch"
POST, REPOST = f"at://{ASH}/app.bsky.feed.post/3k", f"at://{BIRCH}/app.bsky.feed.repost/3r"
SEEN, SEEN_MS = datetime(2026, 3, 4), 1_772_582_400_000


def event(did=ASH, **fields):
    return {"did": did, "time_us": SEEN_MS * 1000, "kind": next(iter(fields)), **fields}


def created(**record):
    commit = {"operation": "create", "collection": "app.bsky.feed.post", "rkey": "3k"}
    return event(commit={**commit, "record": {"text": "rain", **record}})


def view(record=(), **fields):
    author = {"did": ASH, "handle": "ash.example"}
    return {"uri": POST, "author": author, "record": {"text": "rain", **dict(record)}, **fields}


@pytest.mark.parametrize(
    ("claimed", "taken"),
    [
        ("2019-05-06T00:00:00Z", datetime(2019, 5, 6)),
        ("2099-01-01T00:00:00Z", SEEN),
        ("0026-03-04T00:00:00Z", SEEN),
        ("1969-12-31T23:59:59Z", SEEN),
        (None, SEEN),
    ],
)
def test_a_posts_time_is_from_1970_on_and_no_later_than_it_was_first_seen(claimed, taken):
    for record in (created(createdAt=claimed), view({"createdAt": claimed}, indexedAt="2026-03-04T00:00:00Z")):
        assert posts_in(record)[0]["created_at"] == taken


def test_a_post_with_no_sound_time_has_none():
    year_26 = "0026-03-04T00:00:00Z"
    assert posts_in(view({"createdAt": year_26}, indexedAt=year_26))[0]["created_at"] is None


@pytest.mark.parametrize("key", ["images", "items"])
@pytest.mark.parametrize("with_quote", [False, True])
def test_pictures_and_galleries_give_addresses_and_descriptions(key, with_quote):
    def embed(*pictures):
        return {"media": {key: pictures}, "record": {}} if with_quote else {key: pictures}

    record = {"embed": embed({"image": {"ref": {"$link": "a"}}, "alt": "A weir"}, {"image": {"cid": "b"}, "alt": ""})}
    addresses = [f"https://cdn.bsky.app/img/feed_fullsize/plain/{ASH}/{name}@jpeg" for name in "ab"]
    assert_has(posts_in(created(**record))[0], media=addresses, alt_texts=["A weir"], videos=[])
    shown = embed({"fullsize": "https://cdn.example/a", "thumbnail": "https://cdn.example/small"})
    assert posts_in(view(record, embed=shown))[0]["media"] == ["https://cdn.example/a"]


def test_a_bluesky_video_card_and_profile():
    folder = "https://video.bsky.app/watch/did%3Aplc%3Aash/v"
    (post,) = posts_in(created(embed={"video": {"ref": {"$link": "v"}}, "alt": "Waves"}))
    assert_has(post, videos=[f"{folder}/playlist.m3u8"], media=[f"{folder}/thumbnail.jpg"], alt_texts=["Waves"])
    author = {"handle": "handle.invalid", "avatar": "https://cdn.example/me", "createdAt": "2026-03-04T00:00:00Z"}
    (post,) = posts_in(view({"embed": {"external": {"uri": "https://n.example", "title": "Floods"}}}, author=author))
    assert_has(post, card_title="Floods", author=None, author_picture="https://cdn.example/me", author_created_at=SEEN)


def test_a_gif_is_a_picture_and_no_link():
    gif = {"uri": "https://media.tenor.com/a/cat.gif?hh=2&ww=3", "title": "A cat", "description": "ALT: A cat dances"}
    (post,) = posts_in(created(embed={"external": gif}))
    assert_has(post, media=[gif["uri"]], alt_texts=["A cat dances"], card_title=None, urls=[])


def test_a_repost_is_a_retweet_and_can_be_undone():
    commit = {"collection": "app.bsky.feed.repost", "rkey": "3r"}
    made = event(BIRCH, commit={**commit, "operation": "create", "record": {"subject": {"uri": POST}}})
    (repost,) = posts_in(made, context=Context(SEEN_MS))
    assert_has(repost, _id=REPOST, kind="retweet", retweet_of_id=POST, _retweet_of_author_id=ASH, collected=True)
    assert items(lines(event(BIRCH, commit={**commit, "operation": "delete"}))) == [Notice("delete", REPOST, SEEN_MS)]


def test_a_feed_gives_the_repost_if_it_has_a_uri_and_else_the_original():
    reason = {"by": {"did": BIRCH, "handle": "birch.example"}, "indexedAt": "2026-03-04T00:00:00Z"}
    repost, original = posts_in({"feed": [{"post": view(likeCount=3), "reason": {**reason, "uri": REPOST}}]})
    assert_has(repost, _id=REPOST, author="birch.example", retweet_of_author="ash.example", text="rain", collected=True)
    assert (repost["created_at"], repost["retweet_of_likes"], original["collected"]) == (SEEN, 3, False)
    (original,) = posts_in({"feed": [{"post": view(), "reason": reason}]})
    assert_has(original, _id=POST, collected=True)


def test_only_a_deleted_account_is_a_deletion():
    def notices(**account):
        newer = {"$type": "jetstream#account", "seq": 1, "did": ASH, "time": "2026-03-04T00:00:00Z", "account": account}
        return items(lines(event(account=account), {"$type": "message", "payload": newer}))

    assert notices(active=False, status="deleted") == [Notice("delete", f"at://{ASH}", SEEN_MS)] * 2
    assert notices(active=False, status="deactivated") == notices(active=True) == [Notice("event")] * 2


def status(number, **fields):
    account = {"id": "1", "acct": "ann", "url": "https://a.example/@ann"}
    uri = f"https://a.example/users/ann/statuses/{number}"
    return {
        "id": str(number),
        "uri": uri,
        "created_at": "2026-03-04",
        "account": account,
        "content": "<p>hi</p>",
    } | fields


def test_a_parents_uri_is_built_only_where_it_is_certain():
    def parent(account_id, **fields):
        mention = {"id": account_id, "acct": "bob", "url": "https://a.example/@bob"}
        reply = status(11, in_reply_to_id="10", in_reply_to_account_id=account_id, mentions=[mention], **fields)
        return posts_in(reply)[0]["reply_to_id"]

    assert parent("1", uri="https://a.example/ap/users/1/statuses/11") == "https://a.example/ap/users/1/statuses/10"
    assert parent("109303988606874604") == "https://a.example/users/bob/statuses/10"
    assert parent(str(SEEN_MS << 16)) == "10"


def test_a_context_gives_the_uris_of_parents_on_other_servers():
    far = {"id": "2", "acct": "bob@b.example", "url": "https://b.example/@bob"}
    root, reply = status(1, uri="https://b.example/notes/x", account=far), status(2, in_reply_to_id="1")
    for record in (
        {"ancestors": [root], "descendants": [reply]},
        {"status": root, "context": {"ancestors": [], "descendants": [reply]}},
    ):
        _, read = posts_in(record)
        assert_has(read, reply_to_id=root["uri"], conversation_id=root["uri"], reply_to_author="bob@b.example")


@pytest.mark.parametrize(
    "markup",
    [
        '<p class="quote-inline">RE: {link}</p><p>So true</p>',
        '<p>So true<span class="quote-inline"><br><br>RE: {link}</span></p>',
    ],
)
def test_the_link_that_stands_in_for_a_quote_is_not_the_authors_text(markup):
    content = markup.format(link='<a href="https://a.example/@ann/1"><span>a.example/@ann/1</span></a>')
    quote, _ = posts_in(status(2, content=content, quote={"state": "accepted", "quoted_status": status(1)}))
    assert_has(quote, text="So true", urls=[], kind="quote")
    (pending,) = posts_in(status(2, content=content, quote={"state": "pending", "quoted_status": None}))
    assert_has(pending, text="So true", urls=["https://a.example/@ann/1"])


def test_all_that_a_status_shows_is_read():
    account = status(1)["account"] | {
        "note": "<p>Rain &amp; rivers</p>", "created_at": "2026-03-04T00:00:00.000Z", "following_count": 4,
        "statuses_count": 5, "avatar": "https://a.example/me.png",
        "fields": [{"value": "she/her"}, {"value": '<a href="https://ann.example">ann.example</a>'}],
    }  # fmt: skip
    attachments = [
        {"type": "image", "url": "https://a.example/1.jpg", "preview_url": "https://a.example/s.jpg"},
        {
            "type": "gifv",
            "url": "https://a.example/2.mp4",
            "preview_url": "https://a.example/2.png",
            "description": "Hail",
        },
    ]
    poll = {"options": [{"title": "Yes", "votes_count": 0}, {"title": "No", "votes_count": None}]}
    (post,) = posts_in(status(1, account=account, media_attachments=attachments, poll=poll, card={"title": "Floods"}))
    assert_has(
        post, author_bio="Rain & rivers", author_url="https://ann.example", author_created_at=SEEN, author_following=4,
        author_posts=5, author_picture="https://a.example/me.png", videos=["https://a.example/2.mp4"],
        media=["https://a.example/1.jpg", "https://a.example/2.png"], alt_texts=["Hail"], poll=["Yes: 0", "No"],
        card_title="Floods",
    )  # fmt: skip


def test_a_missing_post_is_known_from_each_shape_of_problem():
    problem = {"title": "Not Found Error", "type": "https://api.x.com/2/problems/resource-not-found"}
    said = {**problem, "detail": "Could not find post with ids: [20]."}
    for record in ({"errors": [{**problem, "resource_type": "post", "resource_id": "20"}]}, {"errors": [said]}, said):
        assert items(lines(record)) == [Notice("missing", "20", detail="Not Found Error")]
    of_user = {**problem, "resource_type": "user", "resource_id": "20"}
    assert items(lines({"errors": [of_user]})) == [Notice("event")]
