"""`search` finds all that is held, says what each post is, and shows what its reader saw."""

import json

import pytest

from archiver.query import engines
from archiver.query.lookup import expanded_text
from benchmarks import dialects
from benchmarks.tweets import Stream
from tests.support.engines import agreed
from tests.support.in_process import call
from tests.support.invented import delete, page, post_id, quote, retweet, save, tweet, v2

PROMISE = tweet(1, "I will never raise taxes", by="minister", retweet_count=2, favorite_count=9)
LINK = {"urls": [{"url": "https://t.co/a1", "expanded_url": "https://news.example/budget"}]}
SHARED = {"urls": [{"url": "https://t.co/b2", "expanded_url": f"https://x.com/minister/status/{post_id(1)}"}]}
PICTURE = {"media": [{"media_url_https": "https://p.example/1.jpg", "type": "photo", "ext_alt_text": "A flooded quay"}]}
POLL = {"id": "5", "options": [{"position": 1, "label": "Dredge", "votes": 12}, {"position": 2, "label": "Wait", "votes": 3}]}  # fmt: skip
VERSIONS = [post_id(number) for number in (20, 21, 22)]
ELSEWHERE, SHOWN = Stream(2, varied=False)
ACCENTS = [
    "También", "tambie\u0301n", "tambien", "İSTANBUL", "Işık", "Łódź", "Việt Nam", "καλημέρα", "ёлка", "мой", "مُحَمَّد", "أحمد",
    "שָׁלוֹם", "Søren",
]  # fmt: skip


@pytest.fixture(scope="module")
def held(new_module_archive, tmp_path_factory):
    archive = new_module_archive()
    records = [
        retweet(2, PROMISE), retweet(3, PROMISE, by="other"),
        quote(4, PROMISE, "read https://t.co/a1 first", entities=LINK, favorite_count=20),
        tweet(5, "see https://t.co/b2", entities=SHARED),
        tweet(6, "regretted"), quote(7, tweet(6, "regretted"), "caught"), delete(6),
        tweet(8, "look https://t.co/p", entities=PICTURE, extended_entities=PICTURE),
        page(v2(9, "vote", attachments={"poll_ids": ["5"]}), polls=[POLL]),
        page(*(v2(20 + n, f"draft {n}", edit_history_tweet_ids=VERSIONS[: n + 1]) for n in range(3))),
        page(v2(31, "mended", edit_history_tweet_ids=[post_id(30), post_id(31)])),
        {"data": dialects.graphql(SHOWN)["data"] | {
            "card": {"legacy": {"binding_values": [{"key": "title", "value": {"string_value": "Harbour budget"}}]}},
            "birdwatch_pivot": {"subtitle": {"text": "The photograph is older."}},
            "article": {"article_results": {"result": {"title": "Tides", "preview_text": "Spring and neap."}}},
        }, "source_platform": "twitter.com", "item_id": SHOWN["id_str"]},
        *(tweet(100 + number, text) for number, text in enumerate(ACCENTS)),
        dialects.mastodon(ELSEWHERE), dialects.jetstream(ELSEWHERE),
    ]  # fmt: skip
    archive.import_files(save(tmp_path_factory.mktemp("search") / "a.jsonl", *records))
    return archive


def found(archive, words, sort="oldest"):
    return [int(post["id"]) % 1000 for post in agreed(archive, "search", {"sort": sort}, where=words)]


def test_a_post_that_was_seen_only_inside_retweets_is_found_and_marked(held):
    assert found(held, "from:minister taxes") == [1]
    assert found(held, "taxes -is:embedded") == [2, 3]
    said = call(held, "search", "from:minister taxes").stdout
    assert "[seen only inside other posts]" in said
    assert "I will never raise taxes" in said


def test_a_count_keeps_to_collected_posts_and_says_how_many_more_would_match(held):
    for engine in ("mongo", "duckdb"):
        coverage = held.query("overview", where="taxes", engine=engine).coverage
        assert (coverage.posts, coverage.embedded_left_out) == (2, 1)
        assert "1 more, seen only inside other posts" in str(coverage)
    assert held.query("overview", where="taxes", include_embedded=True).coverage.embedded_left_out == 0


def test_a_match_on_raw_json_is_counted(held):
    def counted(**options):
        result = held.query("tweets", **options)
        return len(list(result)), result.coverage.posts, result.coverage.deleted_left_out

    assert counted(match={"user.screen_name": "critic"}) == (2, 2, 0)
    assert counted(match={"user.screen_name": "critic"}, where="caught") == (1, 1, 0)
    assert counted(match={"text": "regretted"}) == (0, 0, 1)
    assert counted(match={"text": "regretted"}, include_deleted=True) == (1, 1, 0)
    assert held.query("tweets", match={"usr.name": "a"}).remarks == ["No post's raw JSON has the field usr.name."]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (post_id(4), [4]),
        (f"https://twitter.com/someone/status/{post_id(4)}?s=20", [4]),
        (f"x.com/i/web/status/{post_id(4)}", [4]),
        (f"id:https://x.com/critic/status/{post_id(4)}/photo/1", [4]),
        (f"https://x.com/minister/status/{post_id(1)}", [1, 5]),
        ("from:https://x.com/Minister", [1]),
    ],
)
def test_a_link_or_an_id_finds_its_post(held, words, expected):
    assert found(held, words) == expected


@pytest.mark.parametrize("platform", ["bluesky", "mastodon"])
def test_a_link_finds_its_post_on_every_platform(held, platform):
    (post,) = held.search(f"platform:{platform}")
    for name in (post["url"], post["id"]):
        assert [each["id"] for each in held.search(name)] == [post["id"]]
        assert [each["id"] for each in held.query("thread", {"id": name})] == [post["id"]]


def test_sort(held):
    assert found(held, "taxes OR read", "newest") == [4, 3, 2, 1]
    assert found(held, "taxes OR read", "likes") == [4, 1, 2, 3]
    assert [post["id"] for post in held.search("taxes OR read", sort="retweets", limit=1)] == [post_id(1)]


@pytest.mark.parametrize(
    ("word", "texts"),
    [
        ("tambien", ACCENTS[:3]), ("TAMBIÉN", ACCENTS[:2]), ("istanbul", ["İSTANBUL"]), ("İstanbul".lower(), ["İSTANBUL"]),
        ("isik", ["Işık"]), ("ışık", ["Işık"]), ("lodz", ["Łódź"]), ('"viet nam"', ["Việt Nam"]), ("καλημερα", ["καλημέρα"]),
        ("елка", ["ёлка"]), ("мои OR soren", ["Søren"]), ("محمد", ["مُحَمَّد"]), ("احمد", ["أحمد"]), ("שלום", ["שָׁלוֹם"]),
    ],
)  # fmt: skip
def test_a_word_without_accents_finds_it_with_them(held, word, texts):
    assert [post["text"] for post in agreed(held, "search", where=f"({word}) platform:x")] == texts


@pytest.mark.parametrize("length", [300, 301, 5000])
def test_a_long_phrase_fits_a_pattern(held, length):
    for letter in "oα":
        assert found(held, f"{letter * length} OR caught") == [7]


def test_alt_text_and_polls_are_searched_and_printed(held):
    assert (found(held, "flooded quay"), found(held, "dredge has:poll")) == ([8], [9])
    assert found(held, '(12 OR "dredge wait" OR quay) platform:x') == [8]
    assert found(held, "(look OR vote) -flooded platform:x") == [9]
    said = call(held, "search", "flooded OR dredge").stdout
    assert "Alt text: A flooded quay" in said
    assert "Poll: Dredge: 12\n  Poll: Wait: 3" in said
    assert ["Wait:", "3"] in [line.split() for line in call(held, "show", post_id(9)).stdout.splitlines()]


@pytest.mark.parametrize(
    ("words", "printed"),
    [('"harbour budget"', "Harbour budget"), ("photograph", "The photograph is older."), ("neap", "Spring and neap.")],
)
def test_a_card_title_a_community_note_and_an_article_are_searched_and_printed(held, monkeypatch, words, printed):
    scanned = agreed(held, "search", where=words)
    assert [post["id"] for post in scanned] == [SHOWN["id_str"]]
    assert printed in call(held, "search", words).stdout
    monkeypatch.setattr(engines, "FEW", 10)  # so that the word index answers
    assert list(held.search(words)) == scanned


def test_links_are_expanded_and_the_quoted_post_is_shown_unless_it_is_deleted(held):
    said = call(held, "search", "from:critic").stdout
    assert "read https://news.example/budget first" in said
    assert "> I will never raise taxes" in said
    assert "regretted" not in said
    assert f"{post_id(6)} · [deleted]\n  > regretted" in call(held, "search", "caught", "--include-deleted").stdout
    assert "Only deleted posts match" in call(held, "search", "regretted").stderr


@pytest.mark.parametrize(
    ("text", "media", "is_cut", "expected"),
    [
        ("a https://t.co/1, https://t.co/1", [], False, "a https://a.example, https://a.example"),
        ("a https://t.co/1 https://t.co/2", ["m"], False, None),
        ("a https://t.co/1 https://t.co/2", [], False, None),
        ("a https://t.co/1", ["m"], False, None),
        ("a… https://t.co/1", [], True, None),
    ],
)
def test_a_short_link_is_replaced_only_if_its_target_is_certain(text, media, is_cut, expected):
    post = {"text": text, "urls": ["https://a.example"], "media": media, "text_cut": is_cut}
    assert expanded_text(post) == (expected or text)


def test_an_edited_post_leads_to_its_later_version(held):
    drafts = held.in_context(held.search("draft platform:x"))
    assert [post["later_version"] for post in drafts] == [VERSIONS[2], VERSIONS[2], None]
    assert held.versions(VERSIONS[1]) == VERSIONS
    assert json.loads(call(held, "show", VERSIONS[0], "--json").stdout)["later_version"] == VERSIONS[2]
    assert f"[an edit of {VERSIONS[0]}] · [edited later: {VERSIONS[2]}]" in call(held, "search", VERSIONS[1]).stdout
    assert f"It has a later version, {post_id(31)}." in call(held, "show", post_id(30), status=1).stderr
