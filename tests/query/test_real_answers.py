"""Searches, accounts and evidence on real files, beside answers worked out in plain Python."""

import bz2
import gzip
import hashlib
import json
import random
import re
import unicodedata
from collections import Counter, defaultdict

import pytest

from archiver.query.lookup import expanded_text

pytestmark = pytest.mark.heavy

SEARCHED = ("text", "alt_texts", "card_title", "poll", "community_note", "article")
FOLDERS = ("v1_stream", "v1_rest", "v2_pages", "v2_flat", "snscrape", "twint_csv", "takeout", "mastodon", "x_graphql")


@pytest.fixture(scope="module")
def held(corpus, new_module_archive):
    archive = new_module_archive()
    archive.import_files(*(corpus / name for name in FOLDERS))
    return archive


@pytest.fixture(scope="module")
def posts(held):
    """Every post as MongoDB has it, by id."""
    return {post["_id"]: post for post in held.database()["all_posts"].find({}, {"_state": 0})}


def counted(posts, lang=None):
    return [
        post for post in posts.values() if post["collected"] and not post["deleted"] and lang in (None, post["lang"])
    ]


@pytest.mark.parametrize("word", ["tambien", "nao", "politica", "icin", "cafe", "the"])
def test_a_word_is_found_wherever_taking_the_accents_off_finds_it(held, posts, word):
    def plain(post):
        parts = [post.get(field) or "" for field in SEARCHED]
        text = "\n".join(part if isinstance(part, str) else "\n".join(part) for part in parts)
        return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text)).lower().replace("ı", "i")

    letter = r"[^\W\u0e00-\u0eff\u2e80-\ud7ff\uff66-\uffdc]"
    whole = re.compile(f"(?<!{letter}){word}(?!{letter})")
    expected = {key for key, post in posts.items() if not post["deleted"] and whole.search(plain(post))}
    assert expected
    for engine in ("mongo", "duckdb"):
        assert {row["id"] for row in held.query("ids", where=word, include_embedded=True, engine=engine)} == expected


@pytest.mark.parametrize("engine", ["mongo", "duckdb"])
def test_top_posts_of_one_language(held, posts, engine):
    matching = [post for post in posts.values() if post["lang"] == "es" and not post["deleted"]]
    here = Counter(post["retweet_of_id"] for post in matching if post["retweet_of_id"] and post["collected"])
    named = {post[key] for post in matching for key in ("_id", "retweet_of_id", "quote_of_id")} & posts.keys()
    listed = {key for key in named if posts[key]["kind"] != "retweet" and not posts[key]["deleted"]} | here.keys()
    rows = held.query("top-posts", {"by": "retweets_here"}, where="lang:es", engine=engine)
    assert [(row["id"], row["retweets_here"]) for row in rows] == sorted(
        ((key, here[key]) for key in listed), key=lambda pair: (-pair[1], pair[0])
    )


@pytest.mark.parametrize("lang", [None, "ja"])
def test_accounts(held, posts, lang):
    handles, owners = defaultdict(set), defaultdict(set)
    for post in posts.values():
        for key, handle in (
            (post["author_id"], post["author"]),
            (post["_retweet_of_author_id"], post["retweet_of_author"]),
        ):
            if key and handle:
                handles[key].add(handle.lower()), owners[handle.lower()].add(key)

    def account(key, handle):
        handle = (handle or "").lower()
        return key or (min(owners[handle]) if len(owners[handle]) == 1 else handle)

    wrote, retweeted, shown_with = Counter(), Counter(), defaultdict(list)
    for post in counted(posts, lang):
        wrote[key := account(post["author_id"], post["author"])] += 1
        shown_with[key].append(post)
        if post["kind"] == "retweet":
            original = posts.get(post["retweet_of_id"], {})
            key = account(
                original.get("author_id") or post["_retweet_of_author_id"],
                original.get("author") or post["retweet_of_author"],
            )
            retweeted[key] += 1
            shown_with[key].append(original)
    rows = {
        row["author_id"] or row["author"].lower(): row for row in held.query("accounts", where=lang and f"lang:{lang}")
    }
    assert rows.keys() == (wrote.keys() | retweeted.keys()) - {""}
    for key, row in rows.items():
        assert (row["posts"], row["retweeted"]) == (wrote[key], retweeted[key])
        assert set(row["handles"]) == (handles[key] if row["author_id"] else {key})
        known = [post for post in shown_with[key] if post.get("author_followers") is not None]
        if known and all(post["_author_seen_at"] for post in known):
            last = max(post["_author_seen_at"] for post in known)
            assert row["followers"] in {post["author_followers"] for post in known if post["_author_seen_at"] == last}
    assert sum(bool(row["bio"]) for row in rows.values()) > len(rows) / 2


def test_the_history_and_the_posts_of_the_busiest_accounts(held, posts):
    live = [post for post in posts.values() if post["author_id"] and post["author"] and not post["deleted"]]
    for key, _ in Counter(post["author_id"] for post in live if post["_author_seen_at"]).most_common(5):
        own = [post for post in live if post["author_id"] == key]
        assert {post["id"] for post in held.search(f"from:{own[0]['author']}")} >= {post["_id"] for post in own}
        own.sort(key=lambda post: (post["_author_seen_at"] or post["created_at"], len(post["_id"]), post["_id"]))
        profile, changes = {}, []
        for post in own:
            shown = {name: post[name] for name in ("author", "author_name", "author_bio", "author_followers")}
            if (latest := profile | {name: value for name, value in shown.items() if value is not None}) != profile:
                changes.append(post["_id"])
            profile = latest
        assert [
            row["post_id"] for row in held.query("account-history", {"account": key}, match={"author_id": key})
        ] == changes


def content_of(corpus, name):
    (path,) = (path for ending in ("", ".gz", ".bz2") if (path := corpus / (name + ending)).exists())
    return {".gz": gzip.decompress, ".bz2": bz2.decompress}.get(path.suffix, bytes)(path.read_bytes())


def test_each_copy_is_on_its_line_of_the_original_file(corpus, held, posts):
    one_a_line = sorted(key for key, post in posts.items() if post["dialect"] in ("v1", "v2", "twint"))
    for key in random.Random(1).sample(one_a_line, 25):
        copies = list(held.copies(key))
        assert any(not copy["embedded"] for copy in copies) == posts[key]["collected"]
        for copy in copies[:2]:
            content = content_of(corpus, copy["source"])
            line = content.split(b"\n")[copy["line"] - 1]
            assert hashlib.sha256(content).hexdigest() == copy["sha256"]
            assert key.encode() in line or line.strip() == b"{", copy


def test_short_links_are_replaced_by_what_the_raw_json_pairs_them_with(held, posts):
    replaced = 0
    for raw in held.database()["tweets"].find({"entities.urls.0": {"$exists": True}}):
        post = posts[raw["_id"]]
        pairs = re.findall(r'"url": "(https?://t\.co/\w+)", "expanded_url": ("[^"]+")', json.dumps(raw, default=str))
        shown = expanded_text(post)
        for short, target in pairs:
            if short in post["text"] and short not in shown:
                assert shown.count(json.loads(target)) > 0, post["_id"]
                before = post["text"].partition(short)[0]
                assert "t.co/" in before or shown.startswith(before + json.loads(target)), post["_id"]
                replaced += 1
    assert replaced > 1000
