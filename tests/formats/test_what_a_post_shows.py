"""The author's profile, and all that stands beside the text, in each of X's dialects."""

import json
from datetime import datetime

import pytest

from tests.support.invented import WHEN, post_id, retweet, save, tweet, v2
from tests.support.reading import assert_has, posts_in

ISO, JOINED, JOINED_ISO = "2023-09-08T04:16:00.000Z", "Sat Dec 14 04:35:55 +0000 2013", "2013-12-14T04:35:55.000Z"
BIO, TOWN, SITE, FACE = "Maps and tides", "Bergen", "https://maps.example/", "https://pbs.example/face.jpg"
STILL, BEST, ALT, TITLE = "https://pbs.example/s.jpg", "https://video.example/big.mp4", "A ferry", "Ferry times"
LINK = "https://news.example/a"
PROFILE = {
    "author_bio": BIO, "author_location": TOWN, "author_url": SITE, "author_picture": FACE, "author_following": 3,
    "author_posts": 40, "author_created_at": datetime(2013, 12, 14, 4, 35, 55), "author_followers": 12,
}  # fmt: skip
SHOWN = {"media": [STILL], "videos": [BEST], "alt_texts": [ALT], "card_title": TITLE}

WEBSITE = {"url": {"urls": [{"url": "https://t.co/s", "expanded_url": SITE}]}}
USER = {
    "id_str": "7", "screen_name": "ann", "description": BIO, "location": TOWN, "url": "https://t.co/s",
    "entities": WEBSITE, "profile_image_url_https": FACE, "friends_count": 3, "statuses_count": 40,
    "followers_count": 12, "created_at": JOINED,
}  # fmt: skip


def variants(key="bitrate"):
    small, playlist = {key: 256_000, "url": "https://video.example/small.mp4"}, {"url": "https://video.example/a.m3u8"}
    return [playlist, {key: 2_176_000, "url": BEST}, small]


def card(**values):
    return {"binding_values": [{"key": key, "value": {"string_value": value}} for key, value in values.items()]}


VIDEO = {"media": [{"media_url_https": STILL, "ext_alt_text": ALT, "video_info": {"variants": variants()}}]}
LEGACY = {"id_str": post_id(1), "created_at": WHEN, "full_text": "hi", "entities": {}, "extended_entities": VIDEO}
CARD_AS_MAP = {"binding_values": {"title": {"string_value": TITLE}}}


def graphql(user=None, **fields):
    result = {"rest_id": "7", **(user or {"legacy": USER})}
    return {"rest_id": post_id(1), "core": {"user_results": {"result": result}}, "legacy": LEGACY, **fields}


RECORDS = {
    "v1": LEGACY | {"user": USER, "entities": {"urls": [{"expanded_url": LINK, "unwound": {"title": TITLE}}]}},
    "v2": {
        "data": [v2(1, attachments={"media_keys": ["7_1"]}, entities={"urls": [{"expanded_url": LINK, "title": TITLE}]})],
        "includes": {
            "media": [{"media_key": "7_1", "preview_image_url": STILL, "alt_text": ALT, "variants": variants("bit_rate")}],
            "users": [{
                "id": "7", "username": "ann", "description": BIO, "location": TOWN, "entities": WEBSITE,
                "profile_image_url": FACE, "created_at": JOINED_ISO,
                "public_metrics": {"followers_count": 12, "following_count": 3, "tweet_count": 40},
            }],
        },
    },
    "graphql 2023": graphql(card={"legacy": card(title=TITLE)}),
    "graphql 2026": graphql(
        {
            "core": {"screen_name": "ann", "created_at": JOINED}, "avatar": {"image_url": FACE},
            "location": {"location": TOWN}, "profile_bio": {"description": BIO, "entities": WEBSITE},
            "relationship_counts": {"followers": 12, "following": 3}, "tweet_counts": {"tweets": 40},
        },
        card={"legacy": card(unified_card=json.dumps({"component_objects": {"a": {"data": {"title": {"content": TITLE}}}}}))},
    ),
    "global_objects": {
        "globalObjects": {"tweets": {post_id(1): LEGACY | {"user_id_str": "7", "card": CARD_AS_MAP}}, "users": {"7": USER}},
    },
    "syndication": {
        "__typename": "Tweet", "id_str": post_id(1), "created_at": ISO, "text": "hi", "user": USER, "card": CARD_AS_MAP,
        "mediaDetails": VIDEO["media"],
    },
    "snscrape": {
        "id": int(post_id(1)), "date": ISO, "rawContent": "hi", "retweetCount": 0, "card": {"url": LINK, "title": TITLE},
        "media": [{"thumbnailUrl": STILL, "altText": ALT, "variants": variants()}],
        "user": {
            "username": "ann", "rawDescription": BIO, "location": TOWN, "link": {"url": SITE}, "profileImageUrl": FACE,
            "friendsCount": 3, "statusesCount": 40, "followersCount": 12, "created": JOINED_ISO,
        },
    },
    "gnip": {
        "id": f"tag:search.twitter.com,2005:{post_id(1)}", "body": "hi", "twitter_extended_entities": VIDEO,
        "twitter_entities": {"urls": [{"url": "https://t.co/a"}]},
        "gnip": {"urls": [{"url": "https://t.co/a", "expanded_url": LINK, "expanded_url_title": TITLE}]},
        "actor": {
            "summary": BIO, "location": {"displayName": TOWN}, "links": [{"href": SITE}], "image": FACE,
            "friendsCount": 3, "statusesCount": 40, "followersCount": 12, "postedTime": JOINED_ISO,
        },
    },
    "twitterapi": {
        "id": post_id(1), "text": "hi", "createdAt": WHEN, "extendedEntities": VIDEO, "card": card(title=TITLE),
        "author": {
            "userName": "ann", "url": "https://x.com/ann", "description": "", "location": TOWN, "profilePicture": FACE,
            "profile_bio": {"description": BIO, "entities": WEBSITE}, "following": 3, "statusesCount": 40,
            "followers": 12, "createdAt": JOINED,
        },
    },
    "fxtwitter": {
        "id": post_id(1), "text": "hi", "likes": 0, "created_timestamp": 1_694_146_560, "card": {"title": TITLE},
        "media": {"videos": [{"url": BEST, "thumbnail_url": STILL, "altText": ALT}]},
        "author": {
            "screen_name": "ann", "description": BIO, "location": TOWN, "website": {"url": SITE}, "avatar_url": FACE,
            "following": 3, "tweets": 40, "followers": 12, "joined": JOINED,
        },
    },
}  # fmt: skip


@pytest.mark.parametrize("name", RECORDS)
def test_the_profile_and_the_attachments_read_the_same_in_every_dialect(name):
    assert_has(posts_in(RECORDS[name])[0], **PROFILE, **SHOWN, dialect=name.split()[0])


def test_a_retweet_shows_the_originals_attachments_and_its_own_authors_profile():
    original = RECORDS["v1"] | {"text": "hi"}
    assert_has(posts_in(retweet(2, original))[0], **SHOWN, author_bio=None, author_followers=10)


OPTIONS = [{"label": "Yes", "votes": 12, "count": 12}, {"label": "No", "votes": 0, "count": 0}]
POLLS = [
    {"data": [v2(1, attachments={"poll_ids": ["5"]})], "includes": {"polls": [{"id": "5", "options": OPTIONS}]}},
    v2(1, attachments={"poll_ids": ["5"], "poll": {"options": OPTIONS}}),
    graphql(card={"legacy": card(choice1_label="Yes", choice1_count="12", choice2_label="No", choice2_count="0")}),
    RECORDS["snscrape"] | {"card": {"options": OPTIONS}},
    RECORDS["fxtwitter"] | {"poll": {"choices": OPTIONS}},
]


@pytest.mark.parametrize("record", POLLS)
def test_a_poll_has_its_votes(record):
    assert posts_in(record)[0]["poll"] == ["Yes: 12", "No: 0"]


def test_a_streamed_poll_has_its_choices_alone():
    polls = [{"options": [{"text": "Yes"}, {"text": "No"}]}]
    assert posts_in(tweet(1, entities={"polls": polls}))[0]["poll"] == ["Yes", "No"]


def test_a_community_note_is_kept():
    records = [
        graphql(birdwatch_pivot={"title": "Readers added context", "subtitle": {"text": "It is from 2019."}}),
        RECORDS["fxtwitter"] | {"community_note": {"text": "It is from 2019."}},
    ]
    assert [posts_in(record)[0]["community_note"] for record in records] == ["It is from 2019."] * 2


def test_an_articles_whole_text_beats_its_preview():
    preview = {"title": "Tides", "preview_text": "One."}
    whole = preview | {"content_state": {"blocks": [{"text": "One."}, {"text": " "}, {"text": "Two."}]}}
    records = [graphql(article={"article_results": {"result": each}}) for each in (preview, whole)]
    assert posts_in(records[0])[0]["article"] == "Tides\n\nOne."
    assert posts_in(*records)[0]["article"] == posts_in(*reversed(records))[0]["article"] == "Tides\n\nOne.\nTwo."


def test_a_page_that_did_not_ask_for_a_videos_files_leaves_them_unknown():
    media = [{"media_key": "7_1", "type": "video", "preview_image_url": STILL}]
    (post,) = posts_in({"data": [v2(1, attachments={"media_keys": ["7_1"]})], "includes": {"media": media}})
    assert_has(post, media=[STILL], videos=None)


def test_a_pseudonymised_export_has_no_profile_and_no_attachments(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", RECORDS["v1"]))
    archive.export("posts", to=tmp_path / "plain.jsonl")
    archive.export("posts", to=tmp_path / "safe.jsonl", pseudonymise=True)
    plain, safe = (json.loads((tmp_path / name).read_text()) for name in ("plain.jsonl", "safe.jsonl"))
    assert all(plain[name] for name in (*PROFILE, *SHOWN))
    assert [name for name in (*PROFILE, *SHOWN) if safe.get(name)] == []
