"""Files that need more than a dialect: pages in two parts, Mastodon's export, a takeout's likes."""

import io
import json

import pytest

from archiver.formats.containers import frames, json_text
from archiver.formats.containers.streams import Stream
from archiver.formats.dialects.values import Unreadable
from archiver.importing import outboxes
from archiver.post import Sighting
from tests.support.invented import ids, lines, page, post_id, posts, save, stored_bytes, v2
from tests.support.outboxes import ACTOR, EVERYONE, FOLLOWERS, activity, outbox, uri
from tests.support.packed import own, ytd
from tests.support.reading import assert_has, items, posts_in

SECRET = "zqxsecretjvw"
USERS = [
    {"id": "7", "username": "example", "name": "Example"},
    {"id": "8123456789", "username": "other", "name": f"Other {SECRET}", "description": f"I am {SECRET}"},
]
ORIGINAL = v2(0, f"the whole of what was {SECRET} said", "8123456789")
MENTION = {"mentions": [{"username": "other", "id": "8123456789"}]}
DATA = [
    v2(1, "RT @other: the whole…", referenced_tweets=[{"type": "retweeted", "id": post_id(0)}]),
    v2(2, "@other no", entities=MENTION, in_reply_to_user_id="8123456789",
       referenced_tweets=[{"type": "replied_to", "id": post_id(0)}]),
    v2(3, referenced_tweets={}, geo={}),
]  # fmt: skip
INCLUDES = {"users": USERS, "tweets": [ORIGINAL]}


def as_pair(folder, includes=INCLUDES):
    save(folder / "users_5.json", includes)
    return save(folder / "data_5.json", DATA)


WAYS = {
    "pair": as_pair,
    "pair with tweets first": lambda folder: as_pair(folder, dict(reversed(INCLUDES.items()))),
    "lines": lambda folder: save(folder / "a.jsonl", *DATA, INCLUDES, {"result_count": 3, "newest_id": post_id(3)}),
    "page": lambda folder: save(folder / "a.jsonl", {"data": DATA, "includes": INCLUDES}),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_page_in_parts_reads_as_a_whole_one_and_loses_an_erased_authors_profile(archive, tmp_path, way):
    archive.import_files(WAYS[way](tmp_path / "in"))
    found = posts(archive)
    assert (sorted(found), list(archive.rejects())) == ([post_id(n) for n in (1, 2, 3)], [])
    assert_has(found[post_id(1)], author="example", text=ORIGINAL["text"], retweet_of_author="other")
    archive.erase(author="other")
    assert SECRET.encode() not in stored_bytes(archive)
    assert posts(archive) == {key: found[key] for key in (post_id(2), post_id(3))}
    assert archive.verify().problems == []


def test_the_profile_of_an_account_that_is_only_mentioned_is_erased(archive, tmp_path):
    flattened = v2(4, "@other hi", entities={"mentions": [{"start": 0, "end": 6, **USERS[1]}]}, author=USERS[0])
    archive.import_files(save(tmp_path / "a", {"data": [DATA[1]], "includes": {"users": USERS}}, flattened))
    before = posts(archive)
    archive.erase(author="other")
    assert (SECRET.encode() in stored_bytes(archive), posts(archive)) == (False, before)


def test_no_frame_parts_a_pages_lines(monkeypatch):
    monkeypatch.setattr(frames, "FRAME_BYTES", 8192)
    pages = [(*(v2(10 * n + m) for m in range(9)), page()["includes"]) for n in range(40)]
    found = [item for item in items(lines(*(line for each in pages for line in each))) if type(item) is Sighting]
    assert [s.author for s in found] == ["example"] * 360


def test_a_line_without_its_text_costs_the_rest_of_its_page_nothing():
    first, last, unread = sorted(
        items(lines(v2(1), {"id": post_id(2), "author_id": "7"}, v2(3), page()["includes"])),
        key=lambda item: type(item) is not Sighting,
    )
    assert (first.author, last.author, type(unread)) == ("example", "example", Unreadable)


def test_an_activity_that_is_no_post_is_reported():
    assert items(outbox(activity(1, "hi"), activity(2, "", content=None)))[1:] == [
        Unreadable("an activity that is no post or boost")
    ]


PRIVATE = [activity(2, SECRET, to=[FOLLOWERS], cc=[]), activity(3, SECRET, to=["https://far.example/users/a"], cc=[])]
UNLISTED = activity(4, "quiet", to=[FOLLOWERS], cc=[EVERYONE])


def test_an_outboxs_private_posts_are_never_stored(archive, tmp_path):
    content = outbox(activity(1, "hi"), *PRIVATE, UNLISTED)
    archive.import_files(save(tmp_path / "outbox.json", content))
    assert (sorted(ids(archive)), SECRET.encode() in stored_bytes(archive)) == ([uri(1), uri(4)], False)


def public_part(content):
    said = []
    stream = Stream(io.BytesIO(content).read)
    assert outboxes.is_outbox(stream)
    return b"".join(outboxes.public_part("outbox.json", stream, said.append)), said


def test_a_wholly_public_outbox_keeps_its_bytes():
    content = outbox(activity(1, "hi"), UNLISTED)
    assert public_part(content) == (content, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_large_outbox_loses_its_private_posts_and_stays_json(monkeypatch, encoding):
    monkeypatch.setattr(frames, "FRAME_BYTES", 8192)
    monkeypatch.setattr(json_text, "LARGEST_WRAPPER", 4096)
    monkeypatch.setattr(json_text, "_LONG_HEAD_START", 1024)
    public = [activity(n, "hi") for n in range(10, 50)]
    kept, said = public_part(outbox(*(each for one in public for each in (*PRIVATE, one))).decode().encode(encoding))
    assert json.loads(kept)["orderedItems"] == public
    assert said == ["outbox.json is stored without its 80 direct or followers-only posts."]


def test_the_end_of_a_cut_outbox_is_not_stored_as_it_may_be_private():
    kept, said = public_part(outbox(activity(1, "hi"), PRIVATE[0])[:-30])
    assert (SECRET.encode() in kept, [s.id for s in items(kept)]) == (False, [uri(1)])
    assert said == ["outbox.json is stored without 1 unreadable record, which may be private."]


def test_an_exported_post_and_a_boost_name_accounts_as_statuses_do():
    parent = "https://far.example/users/sedge/statuses/1"
    tags = [{"type": "Hashtag", "name": "#Plums"}, {"type": "Mention", "href": "https://far.example/users/sedge"}]
    reply = activity(
        1, "a &amp; b", summary="CW", inReplyTo=parent, tag=tags, oneOf=[{"name": "Yes", "replies": {"totalItems": 2}}],
        attachment=[{"mediaType": "image/png", "url": "/media_attachments/a.png", "name": "A plum"}],
    )  # fmt: skip
    boost = {"id": f"{uri(2)}/activity", "type": "Announce", "actor": ACTOR, "to": [EVERYONE], "object": parent}
    first, second = posts_in(reply, boost)
    assert_has(
        first, text="CW\n\na & b", author="wren@social.example", author_id="https://social.example/@wren", lang="en",
        hashtags=["plums"], mentions=["sedge@far.example"], reply_to_id=parent, poll=["Yes: 2"], alt_texts=["A plum"],
    )  # fmt: skip
    assert_has(second, kind="retweet", retweet_of_id=parent, retweet_of_author="sedge@far.example")


def test_a_takeouts_likes_are_searchable_but_not_the_owners(archive, tmp_path):
    save(tmp_path / "data/account.js", b'window.YTD.account.part0 = [{"account": {"username": "me"}}]')
    save(tmp_path / "data/tweets.js", ytd("tweets", own(1)))
    save(tmp_path / "data/like.js", ytd("like", {"like": {"tweetId": post_id(2), "fullText": "plums"}}))
    archive.import_files(tmp_path / "data")
    assert ids(archive) == [post_id(1)]
    assert_has(posts(archive, where="plums", include_embedded=True)[post_id(2)], author=None, collected=False)
