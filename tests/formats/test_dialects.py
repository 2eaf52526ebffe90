import copy
import json
from datetime import datetime

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from archiver.formats.dialects import dialects
from archiver.formats.dialects.takeout import index_notes
from archiver.formats.dialects.values import Context, as_time
from archiver.load.state import document, merge, state_of
from archiver.post import Notice, Sighting
from tests.support.invented import WHEN, WHEN_MS, lines, page, post_id, quote, retweet, tweet, v2
from tests.support.reading import assert_has, items, outcome, posts_in

AT = datetime(2023, 9, 8, 4, 16)
LINK, PHOTO = "https://news.example/a", "https://pbs.example/p.jpg"
ENTITIES = {
    "hashtags": [{"text": "Rain"}, {"text": "rain"}],
    "symbols": [{"text": "ABC"}],
    "user_mentions": [{"screen_name": "Other", "id_str": "8"}],
    "urls": [{"url": "https://t.co/a", "expanded_url": LINK}],
}
MEDIA = {"media": [{"media_url_https": PHOTO}]}
TEXT = "@Other #Rain $ABC &amp; more"
COMMON = {
    "_id": post_id(1), "platform": "x", "url": f"https://x.com/Example/status/{post_id(1)}", "created_at": AT,
    "kind": "reply", "text": "@Other #Rain $ABC & more", "text_cut": False, "lang": "id", "author": "Example",
    "author_id": "7", "author_name": "Ex Ample", "likes": 5, "retweets": 2, "hashtags": ["rain"], "cashtags": ["abc"],
    "mentions": ["other"], "urls": [LINK], "media": [PHOTO], "reply_to_author": "Other", "collected": True,
}  # fmt: skip
LEGACY = {
    "id_str": post_id(1), "created_at": WHEN, "full_text": TEXT, "lang": "in", "favorite_count": 5, "retweet_count": 2,
    "entities": ENTITIES, "extended_entities": MEDIA, "in_reply_to_status_id_str": post_id(0),
    "in_reply_to_screen_name": "Other", "source": '<a href="x">A &amp; B</a>',
}  # fmt: skip
NAMES = {"screen_name": "Example", "name": "Ex Ample"}
SNSCRAPE = {
    "id": int(post_id(1)), "date": "2023-09-08T04:16:00+00:00", "content": TEXT, "lang": "in", "likeCount": 5,
    "retweetCount": 2, "user": {"id": 7, "username": "Example", "displayname": "Ex Ample"}, "hashtags": ["Rain"],
    "cashtags": ["ABC"], "mentionedUsers": [{"username": "Other", "id": 8}], "outlinks": [LINK],
    "media": [{"fullUrl": PHOTO}], "inReplyToTweetId": int(post_id(0)), "inReplyToUser": {"username": "Other"},
}  # fmt: skip
TWINT = {
    "id": int(post_id(1)), "conversation_id": post_id(0), "date": "2023-09-08", "time": "06:16:00", "timezone": "+0100",
    "user_id": 7, "username": "example", "name": "Ex Ample", "tweet": TEXT, "language": "in", "mentions": [],
    "urls": [LINK], "photos": [PHOTO], "likes_count": 5, "retweets_count": 2, "hashtags": ["rain"], "cashtags": ["abc"],
    "link": f"https://twitter.com/Example/status/{post_id(1)}", "retweet": False,
    "reply_to": [{"screen_name": "Other", "id": "8"}],
}  # fmt: skip


def graphql(user, legacy=LEGACY, **fields):
    return {
        "rest_id": legacy["id_str"],
        "core": {"user_results": {"result": {"rest_id": "7", **user}}},
        "legacy": legacy,
        **fields,
    }


def v2_page(metric, references):
    post = v2(
        1, TEXT, lang="in", public_metrics={"like_count": 5, metric: 2}, in_reply_to_user_id="8",
        attachments={"media_keys": ["3_1"]}, **{references: [{"type": "replied_to", "id": post_id(0)}]},
        entities={
            "hashtags": [{"tag": "Rain"}], "cashtags": [{"tag": "ABC"}], "mentions": [{"username": "Other"}],
            "urls": [{"expanded_url": LINK}, {"expanded_url": "https://x.com/e/status/1/photo/1", "media_key": "3_1"}],
        },
    )  # fmt: skip
    users = [{"id": "7", "username": "Example", "name": "Ex Ample"}, {"id": "8", "username": "Other"}]
    return {"data": [post], "includes": {"users": users, "media": [{"media_key": "3_1", "url": PHOTO}]}}


def global_objects(*tweets, shown=(1,), **profile):
    entries = [{"content": {"item": {"content": {"tweet": {"id": post_id(number)}}}}} for number in shown]
    users = {"7": {"id_str": "7", **NAMES, **profile}}
    return {
        "globalObjects": {"tweets": {each["id_str"]: each for each in tweets}, "users": users},
        "timeline": {"instructions": [{"addEntries": {"entries": entries}}]},
    }


FXTWITTER = {
    "id": post_id(1), "text": f"@Other #Rain $ABC & more {LINK}", "author": {"id": "7", **NAMES}, "likes": 5,
    "retweets": 2, "created_timestamp": WHEN_MS // 1000, "lang": "in", "media": {"photos": [{"url": PHOTO}]},
    "replying_to": "Other", "replying_to_status": post_id(0),
}  # fmt: skip
SAME_POST = {
    "v1": {**LEGACY, "user": {"id_str": "7", **NAMES}},
    "v2": v2_page("retweet_count", "referenced_tweets"),
    "v2 renamed": v2_page("repost_count", "referenced_posts"),
    "takeout": {"tweet": {**LEGACY, "favorite_count": "5", "retweet_count": "2"}},
    "graphql 2023": graphql({"legacy": NAMES}),
    "graphql with core": graphql({"core": NAMES, "legacy": {"followers_count": 3}}),
    "graphql limited": {"__typename": "TweetWithVisibilityResults", "tweet": graphql({"core": NAMES})},
    "graphql zeeschuimer": {"id": 1, "source_platform": "twitter.com", "data": graphql({"core": NAMES})},
    "snscrape": SNSCRAPE,
    "twscrape": {
        **SNSCRAPE, "id_str": post_id(1), "date": "2023-09-08 04:16:00+00:00", "rawContent": TEXT, "outlinks": None,
        "links": [{"url": LINK}], "media": {"photos": [{"url": PHOTO}], "videos": [], "animated": []},
    },
    "twint": TWINT,
    "twint csv": {key: str(value) for key, value in TWINT.items()},
    "twint after a spreadsheet": {**{key: str(value) for key, value in TWINT.items()}, "id": "1.7E+18", "conversation_id": "1.7E+18"},
    "twitterapi": {
        "type": "tweet", "id": post_id(1), "text": TEXT, "createdAt": WHEN, "lang": "in", "likeCount": 5, "retweetCount": 2,
        "author": {"id": "7", "userName": "Example", "name": "Ex Ample"}, "entities": ENTITIES, "extendedEntities": MEDIA,
        "inReplyToId": post_id(0), "inReplyToUsername": "Other", "quoted_tweet": None, "place": {},
    },
    "syndication": {
        **LEGACY, "__typename": "Tweet", "text": TEXT, "created_at": "2023-09-08T04:16:00.000Z", "conversation_count": 1,
        "user": {"id_str": "7", **NAMES}, "extended_entities": None, "mediaDetails": MEDIA["media"],
    },
    "global_objects": global_objects(LEGACY | {"user_id_str": "7"}),
    "gnip": {
        "id": f"tag:search.twitter.com,2005:{post_id(1)}", "verb": "post", "postedTime": "2023-09-08T04:16:00.000Z",
        "body": "cut…", "twitter_lang": "in", "favoritesCount": 5, "retweetCount": 2,
        "actor": {"id": "id:twitter.com:7", "preferredUsername": "Example", "displayName": "Ex Ample"},
        "long_object": {"body": TEXT, "twitter_entities": ENTITIES, "twitter_extended_entities": MEDIA},
        "inReplyTo": {"link": f"http://twitter.com/Other/statuses/{post_id(0)}"},
    },
}  # fmt: skip
OWNER = Context(owner={"id": "7", "handle": "Example", "name": "Ex Ample"})


@pytest.mark.parametrize("name", SAME_POST)
def test_one_post_reads_the_same_in_every_x_dialect(name):
    (post,) = posts_in(SAME_POST[name], context=OWNER)
    assert_has(post, **COMMON, dialect=name.split()[0])
    assert post["reply_to_id"] == (None if "twint" in name else post_id(0))


def test_every_schema_is_valid():
    for dialect in dialects():
        jsonschema.Draft202012Validator.check_schema(dialect.schema)  # raises if it is not


def test_what_a_source_does_not_say_is_null():
    (post,) = posts_in({"data": {"id": "20", "text": "see https://t.co/x"}})
    unknown = ("created_at", "author", "author_id", "lang", "likes", "urls", "media", "sensitive", "author_verified")
    assert_has(post, **dict.fromkeys(unknown))


def test_a_cut_tweet_says_so_and_lacks_the_link_to_itself():
    entities = {"urls": [{"expanded_url": f"https://twitter.com/i/web/status/{post_id(1)}"}]}
    assert_has(
        posts_in(tweet(1, "start… https://t.co/a", truncated=True, entities=entities))[0], text_cut=True, urls=[]
    )


def test_a_retweet_of_a_quote_is_a_retweet_and_no_quote():
    original = quote(2, tweet(1), favorite_count=4)
    outer, inner, quoted = posts_in(retweet(3, original, quoted_status=tweet(1), quoted_status_id_str=post_id(1)))
    assert_has(outer, kind="retweet", quote_of_id=None, text="look", retweet_of_likes=4, retweet_of_author="critic")
    assert_has(inner, kind="quote", quote_of_id=post_id(1), quote_of_author="example", collected=False, likes=4)
    assert not quoted["collected"]


def test_a_typed_rt_is_no_retweet_where_the_source_would_say():
    assert_has(posts_in(tweet(1, "RT @other: hi", retweeted=False))[0], kind="original", text="RT @other: hi")


@pytest.mark.parametrize("name", ["v1", "takeout", "snscrape", "twint csv", "twitterapi", "syndication", "fxtwitter"])
def test_elsewhere_the_text_alone_shows_a_retweet(name):
    record = json.loads(json.dumps(SAME_POST.get(name, FXTWITTER)).replace("@Other #Rain", "RT @bob: #Rain"))
    assert_has(posts_in(record)[0], kind="retweet", retweet_of_author="bob", likes=None, reply_to_author=None)


@pytest.mark.parametrize("null", ["NA", "None", "nan", "null", "#N/A"])
def test_a_cell_that_says_it_is_empty_is_unknown(null):
    cells = dict.fromkeys(("name", "language", "hashtags", "photos", "thumbnail", "urls", "quote_url"), null)
    assert_has(posts_in(SAME_POST["twint csv"] | cells)[0], author_name=None, lang=None, hashtags=[], media=[], urls=[])


def test_a_takeouts_quote_is_known_by_its_link():
    def linking(number, link):
        entities = {"urls": [{"expanded_url": link}]}
        return SAME_POST["takeout"]["tweet"] | {"id_str": post_id(number), "entities": entities}

    link = f"https://twitter.com/Other/status/{post_id(9)}"
    quoting, picture, page_link = posts_in(linking(1, link + "?s=20"), linking(2, link + "/photo/1"), linking(3, LINK))
    assert_has(quoting, kind="quote", quote_of_id=post_id(9), quote_of_author="Other")
    assert (picture["quote_of_id"], page_link["quote_of_id"]) == (None, None)


def test_a_link_to_itself_after_a_short_whole_text_does_not_make_it_cut():
    entities = {"urls": [{"expanded_url": f"https://twitter.com/i/web/status/{post_id(1)}"}]}
    texts = ["whole https://t.co/e", "cut… https://t.co/e", "word " * 55 + "https://t.co/e"]
    assert [posts_in(page(v2(1, text, entities=entities)))[0]["text_cut"] for text in texts] == [False, True, True]


def test_fxtwitter_has_its_links_in_the_text():
    quoting = FXTWITTER | {
        "id": post_id(2),
        "replying_to": {"screen_name": "Ann", "post": post_id(0)},
        "quote": FXTWITTER,
    }
    outer, quoted = posts_in({"code": 200, "message": "OK", "tweet": quoting})
    assert_has(quoted, **COMMON | {"text": FXTWITTER["text"], "collected": False}, reply_to_id=post_id(0))
    assert_has(outer, kind="quote", quote_of_author="Example", reply_to_author="Ann", reply_to_id=post_id(0))


def test_a_post_with_no_text_is_reported_and_its_quote_is_not_taken_for_collected():
    assert outcome(lines({"tweet": FXTWITTER | {"text": None, "quote": FXTWITTER}})) == ([], ["a post with no text"])


def test_only_the_timeline_of_global_objects_is_collected():
    tweets = [
        LEGACY | {"user_id_str": "7"},
        {"id_str": post_id(2), "full_text": "RT @Example: cut…", "retweeted_status_id_str": post_id(1)},
        {"id_str": post_id(3), "full_text": "look", "quoted_status_id_str": post_id(1)},
    ]
    response = global_objects(*tweets, shown=(2, 3))
    for record in (response, {"globalObjects": response["globalObjects"]}):
        original, shared, quoting = posts_in(record)
        assert [post["collected"] for post in (original, shared, quoting)] == [False, True, True]
        assert_has(shared, text=COMMON["text"], retweet_of_author="Example", retweet_of_likes=5)
        assert_has(quoting, kind="quote", quote_of_author="Example")


def test_the_search_apis_early_account_numbers_are_not_taken_for_ids():
    early = {
        "id": 1400042616, "text": "@bob &quot;hi&quot;", "from_user": "Ann", "from_user_id": 5, "to_user": "bob",
        "created_at": "Mon, 27 Jul 2009 22:05:50 +0000", "source": "&lt;a href=&quot;x&quot;&gt;web&lt;/a&gt;",
    }  # fmt: skip
    first, second = posts_in({"results": [early, early | {"id": 2, "id_str": "2", "from_user_name": "Ann B"}]})
    assert_has(first, author="Ann", author_id=None, client="web", text='@bob "hi"', reply_to_author="bob")
    assert_has(second, author_id="5", created_at=datetime(2009, 7, 27, 22, 5, 50))


def test_a_like_is_held_but_not_collected_and_a_message_in_its_place_is_no_text():
    texts = ["a &amp; #b", "This Tweet is from a suspended account. {learnmore}"]
    liked, gone = posts_in(*({"like": {"tweetId": post_id(n), "fullText": text}} for n, text in enumerate(texts)))
    assert_has(liked, collected=False, text="a & #b", hashtags=["b"], author=None)
    assert_has(gone, collected=False, text=None)


def test_the_embed_services_parent_is_embedded_and_its_long_post_is_cut():
    parent = SAME_POST["syndication"] | {"id_str": post_id(0)}
    reply, embedded = posts_in(SAME_POST["syndication"] | {"parent": parent, "note_tweet": {"id": "Tm90ZQ"}})
    assert (reply["text_cut"], reply["replies"], embedded["collected"]) == (True, 1, False)


def test_includes_on_their_own_are_embedded_but_a_scripts_tweets_are_collected():
    users = page()["includes"]["users"]
    assert_has(posts_in({"users": users, "tweets": [v2(1)]})[0], collected=False, author="example")
    assert_has(posts_in({"tweets": [v2(1)], "users": users})[0], collected=True, author="example")


def test_a_retweet_with_no_original_is_read_from_its_text():
    cut = v2(
        1,
        "RT @other: #one two…",
        referenced_tweets=[{"type": "retweeted", "id": post_id(0)}],
        public_metrics={"retweet_count": 9, "like_count": 0},
    )
    assert_has(
        posts_in(page(cut))[0], text="#one two…", text_cut=True, retweet_of_author="other", mentions=[],
        hashtags=["one"], retweet_of_retweets=9, retweet_of_likes=None,
    )  # fmt: skip


def test_points_are_longitude_first_whichever_way_the_source_has_them():
    for fields in ({"coordinates": {"coordinates": [106.8, -6.2]}}, {"geo": {"coordinates": [-6.2, 106.8]}}):
        assert_has(posts_in(tweet(1, **fields))[0], longitude=106.8, latitude=-6.2)


def test_an_edit_names_its_first_version():
    history = [post_id(1), post_id(2)]
    first, second = posts_in(page(v2(1, edit_history_tweet_ids=history), v2(2, edit_history_post_ids=history)))
    assert (first["edit_of_id"], second["edit_of_id"]) == (None, post_id(1))


def test_references_in_a_circle_end():
    a, b = (v2(n, referenced_tweets=[{"type": "quoted", "id": post_id(3 - n)}]) for n in (1, 2))
    assert [post["quote_of_id"] for post in posts_in(page(a, tweets=[a, b]))] == [post_id(2), post_id(1)]


def test_a_bad_item_of_a_page_costs_no_neighbour():
    numbers, reasons = outcome(lines(page(v2(1), {"text": "no id"}, v2(3))))
    assert (numbers, len(reasons)) == ([1, 3], 1)


def test_a_long_graphql_post_has_its_whole_text_and_its_notes_entities():
    note = {"note_tweet_results": {"result": {"text": "all of it #End", "entity_set": {"hashtags": [{"text": "End"}]}}}}
    (post,) = posts_in(
        graphql({"core": NAMES, "relationship_counts": {"followers": 3}}, note_tweet=note, views={"count": "12"})
    )
    assert_has(post, text="all of it #End", hashtags=["end"], views=12, author_followers=3, client="A & B")


def test_a_takeouts_long_text_is_matched_by_time_and_start():
    texts = ["The first long post goes " + "on " * 100, "The second long post goes " + "on " * 100]
    notes = [
        {"noteTweet": {"noteTweetId": "9", "createdAt": "2023-09-08T04:16:01.000Z", "core": {"text": text}}}
        for text in texts
    ]
    cut = [
        {**SAME_POST["takeout"]["tweet"], "id_str": post_id(n), "full_text": f"@a {text[:270]}…"}
        for n, text in enumerate(texts)
    ]
    assert [post["text"] for post in posts_in(*cut, context=Context(notes=index_notes(notes)))] == [
        f"@a {text}" for text in texts
    ]
    assert [post["text_cut"] for post in posts_in(*cut)] == [True, True]


DID = "did:plc:abc"
URI = f"at://{DID}/app.bsky.feed.post/3k"
RECORD = {
    "text": "é @bob.example #Rain &amp;", "createdAt": "2023-09-08T06:16:00.00000001+02:00", "langs": ["pt-BR", "en"],
    "reply": {"parent": {"uri": URI + "p"}, "root": {"uri": URI + "r"}},
    "embed": {"record": {"uri": f"at://{DID}/app.bsky.graph.list/1"}},
    "facets": [{"index": {"byteStart": 3, "byteEnd": 15}, "features": [{"did": "did:plc:bob"}]}, {"features": [{"tag": "Rain"}]}],
}  # fmt: skip
COMMIT = {"collection": "app.bsky.feed.post", "rkey": "3k", "record": RECORD}
BLUESKY = [
    {"did": DID, "time_us": WHEN_MS * 1000, "kind": "commit", "commit": {"operation": "create", **COMMIT}},
    {"$type": "message", "payload": {"did": DID, "seq": 1, "operation": "create", **COMMIT}},
    {"id": 1, "type": "record", "record": {"did": DID, "action": "create", **COMMIT}},
    {"feed": [{"post": {"uri": URI, "author": {"did": DID, "handle": "a.example"}, "record": RECORD}}]},
]


@pytest.mark.parametrize("record", BLUESKY)
def test_bluesky_reads_the_same_in_every_envelope(record):
    assert_has(
        posts_in(record)[0], _id=URI, platform="bluesky", text=RECORD["text"], created_at=AT, lang="pt", kind="reply",
        mentions=["bob.example"], hashtags=["rain"], reply_to_id=URI + "p", conversation_id=URI + "r", quote_of_id=None,
    )  # fmt: skip


def test_bluesky_deletions_are_notices_and_likes_are_no_posts():
    event = {"did": DID, "time_us": WHEN_MS * 1000, "kind": "commit"}
    deletion = {"operation": "delete", "collection": "app.bsky.feed.post", "rkey": "3k"}
    like = {"operation": "create", "collection": "app.bsky.feed.like", "rkey": "3l", "record": {}}
    assert items(lines({**event, "commit": deletion}, {**event, "commit": like})) == [
        Notice("delete", URI, WHEN_MS),
        Notice("event"),
    ]


STATUS = {
    "id": "11", "uri": "https://a.example/users/ann/statuses/11", "created_at": "2023-09-08T04:16:00.000Z",
    "account": {"id": "1", "acct": "ann", "url": "https://a.example/@ann"}, "favourites_count": 2,
    "in_reply_to_id": "10", "in_reply_to_account_id": "1", "tags": [{"name": "Rain"}],
    "content": '<p>a &lt;b&gt;<br>c</p><p><a href="https://n.example/a?b&amp;c"><span class="invisible">https://</span>'
    '<span>n.example/a?b&amp;c</span></a> <a href="https://a.example/tags/rain">#<span>Rain</span></a></p>',
}  # fmt: skip


def test_mastodon_html_becomes_text():
    boost, status = posts_in({**STATUS, "uri": STATUS["uri"] + "/activity", "content": "", "reblog": STATUS})
    assert_has(
        status, _id=STATUS["uri"], text="a <b>\nc\n\nhttps://n.example/a?b&c #Rain", urls=["https://n.example/a?b&c"],
        author="ann@a.example", reply_to_id="https://a.example/users/ann/statuses/10", hashtags=["rain"],
    )  # fmt: skip
    assert_has(boost, kind="retweet", text=status["text"], retweet_of_likes=2)


def test_a_mastodon_edit_replaces_the_text():
    assert posts_in(STATUS, {**STATUS, "content": "<p>x</p>", "edited_at": "2023-09-09T00:00:00Z"})[0]["text"] == "x"
    assert posts_in(STATUS, {**STATUS, "content": "<p>x</p>", "edited_at": "2023-09-09T00:00:00Z"})[0]["urls"] == []


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        ({"data": [{"id": "7", "username": "a", "name": "A"}], "includes": {"tweets": [v2(1)]}}, "users, not posts"),
        ({"id_str": "7", "screen_name": "a", "followers_count": 1, "status": tweet(1)}, "users, not posts"),
        ({"data": [{"id": "7", "name": "A", "member_count": 1}], "meta": {"result_count": 1}}, "lists, not posts"),
        ({"data": [{"start": "a", "end": "b", "tweet_count": 1}]}, "post counts, not posts"),
        ({"source_platform": "tiktok.com", "item_id": "1", "data": {}}, "a capture of tiktok.com with no X post"),
        (tweet(1, sender={"id_str": "7"}, user=None), "no post or notice in any known dialect"),
        (
            {"messageCreate": {"id": post_id(1), "text": "private", "senderId": "7"}},
            "no post or notice in any known dialect",
        ),
    ],
)
def test_other_things_are_named_and_give_no_post(record, reason):
    assert outcome(lines(record)) == ([], [reason])


@pytest.mark.parametrize(
    "text",
    [
        WHEN,
        "Fri Sep 08 06:16:00 +0200 2023",
        "2023-09-08 04:16:00 +0000",
        "2023-09-08T04:16:00Z",
        str(WHEN_MS),
        WHEN_MS / 1000,
    ],
)
def test_times_are_read_in_every_form(text):
    assert as_time(text) == WHEN_MS


FLAT = {"id": post_id(1), "text": "hi", "created_at": WHEN, "lang": "en"}


@pytest.mark.parametrize(
    "record",
    [
        FLAT | {"user": "Ann B", "username": "ann"},
        FLAT | {"id_str": post_id(1), "is_retweet": False, "source": "web"},
        FLAT | {"id_str": post_id(1), "user": "{'screen_name': 'ann'}", "entities": "{}"},
        FLAT | {"id_str": post_id(1), "user": {"id": 7, "username": "ann"}},
        FLAT | {"id_str": post_id(1), "entities": {}, "screen_name": "ann"},
        FLAT | {"id_str": post_id(1), "full_text": "hi", "favorite_count": "1", "username": "ann"},
        FLAT | {"public_metrics": "{'like_count': 1}"},
        v2(1, **{"author.username": "ann"}),
        v2(1, likes=3),
        {"data": [FLAT | {"username": "ann"}]},
        {"id": post_id(1), "tweet": "hi", "username": "ann", "date": "2023-09-08", "likes": 3},
        {"tweet_id": post_id(1), "timestamp": "2023-09-08", "text": "hi", "user": "ann"},
        {"id": "12", "text": "a comment", "author_id": "3"},
    ],
)
def test_no_dialect_accepts_a_scripts_own_record(record):
    assert [dialect.name for dialect in dialects() if dialect.accepts(record)] == []


def test_an_impossible_time_is_unknown():
    assert [as_time(text) for text in ("0000-01-01T00:00:00Z", "Fri Feb 31 04:16:00 +0000 2023", "", 1e300)] == [
        None
    ] * 4


def places(node, path=()):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield (*path, key)
        yield from places(child, (*path, key))


@given(st.data())
def test_a_field_of_the_wrong_type_never_breaks_a_merge(data):
    record = data.draw(st.sampled_from([*SAME_POST.values(), FXTWITTER, *BLUESKY, STATUS]))
    changed = node = copy.deepcopy(record)
    *path, last = data.draw(st.sampled_from(list(places(record))))
    for key in path:
        node = node[key]
    node[last] = data.draw(st.sampled_from([None, 0, -1, 1.5, "", "x", [], [None], {}, {"a": 1}, True, 2**70]))
    found = items(lines(record, changed))
    assert len(found) >= 2
    states = [state_of(s, "segment", "rank") for s in found if type(s) is Sighting]
    assert document(post_id(1), merge(states[0], states[-1]))["text"] is not None


@pytest.mark.parametrize(
    ("cell", "count"),
    [
        ("1234", 1234),
        ("1,234", 1234),
        ("1.234", 1234),
        ("1234.0", 1234),
        ("1.234E+03", 1234),
        ("1.5", None),
        ("n/a", None),
    ],
)
def test_cells_are_read_as_spreadsheets_and_pandas_write_them(cell, count):
    (post,) = posts_in({**SAME_POST["twint csv"], "likes_count": cell, "user_id": "7.0", "language": " EN"})
    assert_has(post, likes=count, author_id="7", lang="en")


def test_v2_with_fields_of_the_users_own_or_whole_number_ids():
    assert outcome(lines({"id": post_id(1), "text": "a", "lang": "en", "query": "x"})) == ([1], [])
    (post,) = posts_in(
        {"data": [v2(1, author_id=7) | {"id": int(post_id(1))}], "includes": {"users": [{"id": 7, "username": "a"}]}}
    )
    assert_has(post, _id=post_id(1), author="a", author_id="7")


def test_a_retweet_whose_original_is_unavailable_is_still_a_retweet():
    legacy = LEGACY | {
        "full_text": "RT @bob: hi",
        "retweeted_status_result": {"result": {"__typename": "TweetUnavailable"}},
    }
    for record in (graphql({}, legacy), tweet(1, "RT @bob: hi", retweeted_status={"id": 5})):
        assert_has(posts_in(record)[0], kind="retweet", text="hi", likes=None, retweet_of_author="bob")


def test_a_long_post_without_its_note_is_cut_in_any_script():
    texts = ["word " * 55 + "…", "長" * 139 + "… https://t.co/a", "そうですね…"]
    assert [post["text_cut"] for post in posts_in(page(*(v2(n, text) for n, text in enumerate(texts))))] == [
        True,
        True,
        False,
    ]


def test_a_bluesky_update_replaces_the_text_and_the_sdks_names_are_read():
    update = {**BLUESKY[0], "commit": {**COMMIT, "operation": "update", "record": {"text": "x"}}}
    dumped = {"uri": URI, "like_count": 3, "record": {"text": "long " * 9, "created_at": "2023-09-08T04:16:00Z"}}
    assert_has(posts_in(dumped, update)[0], text="x", likes=3, created_at=AT)
