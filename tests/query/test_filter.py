import pandas as pd
import pytest

from archiver.errors import UsageError
from tests.support.engines import agreed
from tests.support.invented import delete, ids, post_id, quote, retweet, save, tweet

LINK = {"urls": [{"expanded_url": "https://News.example/a?b=1"}], "media": [{"media_url_https": "https://p.example/1"}]}
POSTS = [
    tweet(1, "The CAT sat, #Rain @Bob $TSLA", favorite_count=10, retweet_count=3),
    tweet(2, "concatenate cats don’t #İzmir", by="Bob", lang="in", created_at="Thu Sep 07 18:00:00 +0000 2023"),
    tweet(3, "東京タワーでiPhoneを買った", lang="ja", entities=LINK, coordinates={"coordinates": [1, 2]}),
    tweet(
        4, "Cafe\u0301 ÉCOLE the\ncat ❤️love", in_reply_to_status_id_str="5", in_reply_to_screen_name="Bob", lang="und"
    ),
    retweet(5, tweet(50, "a .* b '); drop $name x\0y")),
    quote(6, tweet(60, "embedded only"), "भारतीय ภาษาไทยง่าย", conversation_id_str="9"),
    tweet(7, "the cat is deleted"),
]
SEARCHES = {
    "cat": [1, 4], "CAT sat": [1], '"the cat"': [1, 4], "“cat sat”": [1], '"sat cat"': [], "cat -sat": [4],
    "„cat sat“": [1], "« cat sat »": [1], "»sat cat«": [], '"«cat»"': [], "cat –sat": [4], "cat —is:reply": [1],
    "cats OR sat": [2, 1], "cat AND sat": [1], "cats OR cat sat": [2, 1], "(cats OR cat) -(sat OR love)": [2], "or": [],
    "cat NOT sat": [4], "NOT(cat OR cats) lang:ja": [3], "NOT": [], "NOTHING": [],
    "café": [4], "cafe": [4], "cafè": [], "école": [4], "love": [4], "東京": [3], "iphone": [3], "ไทย": [6], "भारत": [], "भारतीय": [6],
    "#RAIN": [1], "#rain, @bob:": [1], "#izmir": [2], "izmir": [2], "don't": [2], "#rai": [], "@bob": [1], "$tsla": [1], "from:@BOB": [2], "from:275": [2], "to:bob": [4],
    "lang:id": [2], "lang:in": [2], "lang:und": [4], "url:news.example": [3], 'url:"a?b="': [3], "url:n.ws": [],
    "https://news.example/a": [3], "conversation_id:9": [6], "is:retweet": [5], "is:reply": [4], "is:quote": [6],
    "has:media": [3], "has:links": [3], "has:geo": [3], "until:2023-09-08": [2], "since:2023-09-08 from:bob": [],
    "min_faves:10": [1], "min_faves:11": [], "min_retweets:1": [1], "retweets_of:example": [5], "source:b.jsonl": [2],
    "source:in cats": [2], "source:*.jsonl cats": [2], ".*": [5], '"\'); drop"': [5], '"$name"': [5], "x\0y": [5], "embedded": [],
}  # fmt: skip


@pytest.fixture(scope="module")
def held(new_module_archive, tmp_path_factory):
    archive, folder = new_module_archive(), tmp_path_factory.mktemp("filter") / "in"
    save(folder / "a.jsonl", *POSTS, delete(7)), save(folder / "b.jsonl", POSTS[1])
    archive.import_files(folder)
    return archive


def numbers(archive, **options):
    return [int(key) % 1000 for key in ids(archive, **options)]


@pytest.mark.parametrize("where", SEARCHES)
def test_search(held, where):
    assert numbers(held, where=where) == SEARCHES[where]


def test_the_mirror_finds_the_same(held):
    for where, expected in SEARCHES.items():
        found = agreed(held, "ids", where=f"({where}) OR id:{post_id(60)}", include_embedded=True)
        assert {int(row["id"]) % 1000 for row in found} - {50, 60} == set(expected), where


@pytest.mark.parametrize(
    ("where", "says"), [("'the cat'", "double"), ("cat or dog", "capitals"), ("cat*", "wildcards")]
)
def test_another_search_engines_syntax_gets_a_remark(held, where, says):
    assert says in held.query("overview", where=where).remarks[0]
    assert held.query("overview", where="don't cats'").remarks == []


def test_deleted_and_embedded_posts_are_left_out_unless_asked_for(held):
    assert numbers(held, where="deleted OR embedded", include_deleted=True) == [7]
    assert numbers(held, where="deleted OR embedded", include_embedded=True) == [60]


def test_dates_are_read_in_the_time_zone(held):
    assert numbers(held, until="2023-09-08") == [2]
    assert numbers(held, until="2023-09-08", tz="Asia/Jakarta") == []
    assert numbers(held, where="until:2023-09-08", tz="America/New_York") == [2]
    assert numbers(held, until="2023-09-07T18:00") == []


@pytest.mark.parametrize(
    "match",
    [
        '{"likes": {"$gt": 5}}',
        "{likes: {$gt: 5}, author: 'example'}",
        {"id": int(post_id(1))},
        '{"text": {"$regex": "CAT"}, "created_at": {"$gte": "2023-09-08"}}',
    ],
)
def test_match(held, match):
    assert numbers(held, match=match) == [1]


@pytest.mark.parametrize(
    ("where", "says", "place"),
    [
        ("cat (dog", "closing parenthesis", 8), ("cat ) dog", "out of place", 4), ('cat "dog', "never closed", 4),
        ("from: bob", "straight after", 0), ("cat OR", "term is missing", 6), ("a form:bob", "Did you mean from", 2), ("is:retweets", "Did you mean retweet", 0),
        ("a since:03/04/2023", "not a date", 2), ("min_faves:many", "whole number", 0), ("source:c.jsonl", "no source", 0),
        ("cat from:a,b", r"Write \(from:a OR from:b\)", 4), ("lang:en|ja", "lang:en OR lang:ja", 0), ("#a,#b", "#a OR #b", 0),
        ("cat -filter:retweets", "Write is:retweet", 5),
    ],
)  # fmt: skip
def test_a_mistake_points_at_its_place(held, where, says, place):
    with pytest.raises(UsageError, match=says) as raised:
        held.query("posts", where=where)
    assert str(raised.value).splitlines()[-2:] == [f"  {where}", f"  {' ' * place}^"]


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"tz": "Jakarta"}, "Did you mean Asia/Jakarta"),
        ({"tz": "new york"}, "Did you mean America/New_York"),
        ({"tz": "Europe/Berlinn"}, "Did you mean Europe/Berlin"),
        ({"tz": "UTC+7"}, "Name a city's zone"),
        ({"tz": "Asia/Bali"}, "Name a city's zone"),
        ({"tz": "utc"}, "Did you mean UTC"),
        ({"since": pd.NaT}, "not a date"),
        ({"limit": "3"}, "whole number"),
        ({"where": ["lang:en"]}, "takes one string"),
        ({"include_deleted": "false"}, "True or False"),
        ({"match": "{hashtags: '#Rain'}"}, "Write 'rain'"),
        ({"where": "lang:english"}, "takes a code"),
        ({"match": "[1]"}, "takes an object"),
        ({"match": "{a:"}, "not valid JSON"),
        ({"match": "{a: {$binary: {}}}"}, "not valid JSON"),
        ({"match": "{like: {$gt: 1}}"}, "Did you mean likes"),
        ({"match": "{$or: [{likes: 1}, {'user.screen_name': 'a'}]}"}, "no field of a post named 'user.screen_name'"),
        ({"match": "{'author.name': 'a'}"}, "no field of a post"),
        ({"match": "{$expr: {$gt: ['$likes', '$shares']}}"}, "no field of a post named 'shares'"),
        ({"match": "{likes: {$gt: '10'}}"}, "takes a number"),
        ({"match": "{kind: {$in: ['reply', 'retweets']}}"}, "Did you mean retweet"),
        ({"where": "since:2024-03-01 until:2024-03-01"}, "exclusive"),
        ({"where": "cat OR (since:2024 until:2023)"}, "exclusive"),
        ({"where": "cat until:2023", "since": "2024"}, "exclusive"),
        ({"where": "from:a cat from:b"}, r"write \(from:a OR from:b\)"),
        ({"where": "is:retweet min_faves:5"}, "no counts of its own"),
        ({"where": "from:@"}, "needs a value"),
        ({"where": "lang:en lang:ja"}, "No post is both"),
        ({"where": "in:floods"}, "no dataset 'floods': the archive has none"),
        ({"where": "label:stance"}, "no label 'stance': the archive has none"),
        ({"since": "2024", "until": "2024"}, "exclusive"),
    ],
)
def test_a_bad_option_is_explained(held, options, says):
    with pytest.raises(UsageError, match=says):
        held.query("posts", **options)


def test_a_thread_or_a_notice_that_cannot_be_meant_is_explained(held):
    with pytest.raises(UsageError, match="no post 404"):
        held.query("thread", {"id": "https://x.com/a/status/404"})
    with pytest.raises(UsageError, match="no field of a notice"):
        held.query("gaps", match={"likes": 1})
