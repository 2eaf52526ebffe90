"""Both engines give the same answer, and one rule says which is asked."""

import asyncio
import os
import random
import signal
import threading
from datetime import UTC, datetime, timedelta

import pytest

from archiver.errors import UsageError
from archiver.query import engines
from archiver.query.engines.translate import translate
from archiver.query.filter.from_mongo import Untranslatable
from benchmarks import dialects
from benchmarks.tweets import Stream
from tests.support.engines import agreed, every_translated_query
from tests.support.in_process import call
from tests.support.invented import delete, page, post_id, retweet, save, tweet, v2
from tests.support.packed import own

STREAM = list(Stream(600, varied=False, days=3))


def linking(*urls):
    return {"urls": [{"expanded_url": url} for url in urls]}


@pytest.fixture(scope="module")
def held(new_module_archive, tmp_path_factory):
    """With posts that lack an author, an id for one, a date or counts, and text that could break out of SQL."""
    archive, folder = new_module_archive(), tmp_path_factory.mktemp("in")
    odd = [
        tweet(1, "'); DROP TABLE posts; -- \0 $1 #Ünï", created_at=STREAM[0]["created_at"], entities=linking("HTTP://WWW.ÉCOLE.Example/a", "httpſ://K.example", "no link")),
        *(tweet(number, "same", user={"screen_name": "Shared", "id_str": key}, created_at=STREAM[5]["created_at"]) for number, key in ((2, "9"), (3, "8"))),
        tweet(4, "same #a #b @Shared", user={"screen_name": "SHARED"}, created_at=STREAM[5]["created_at"]),
        retweet(5, tweet(6, "$text", created_at=STREAM[0]["created_at"]), created_at=STREAM[9]["created_at"]),
        page(v2(7, "RT @shared: same $ABC", "404", created_at="2024-03-05T00:00:00.123Z")),
        {"id": "29", "text": "from before ids held a time", "edit_history_tweet_ids": ["29"]},
        delete(6),
    ]  # fmt: skip
    others = (dialects.twint, dialects.jetstream, dialects.mastodon, dialects.takeout, dialects.snscrape)
    converted = [others[number % 5](each) for number, each in enumerate(STREAM[400:])]
    archive.import_files(save(folder / "stream", *STREAM[:400]), save(folder / "others", *odd, *converted))
    return archive


def test_every_query_with_every_choice(held):
    for name, params in every_translated_query(held):
        assert agreed(held, name, params), (name, params)


@pytest.mark.parametrize(
    "options",
    [
        {"where": "lang:en -is:retweet has:hashtags"},
        {"where": "is:reply OR has:geo OR min_faves:1 OR $abc OR @shared"},
        {"where": "-(#a OR from:shared OR from:8) -lang:und platform:x"},
        {"where": "source:others"},
        {"where": "same OR to:shared OR url:example"},
        {"where": '"\'); DROP"'},
        {"where": '-id:"\'); DROP TABLE posts; --" -#$1'},
        {"match": {"likes": {"$not": {"$gt": 0}}}},
        {"since": "2024-03-05T00:00:00.123456", "until": "2024-03-06", "tz": "Asia/Kathmandu"},
        {"include_deleted": True, "include_embedded": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("name", ["posts", "overview", "volume", "authors", "network"])
def test_filters(held, name, options):
    where = f"({options['where']}) OR id:{post_id(7)}" if name == "network" and "where" in options else None
    agreed(held, name, **options | ({"where": where} if where else {}))


@pytest.mark.parametrize(
    "match",
    [
        {"likes": None}, {"likes": {"$ne": 0}}, {"likes": {"$lt": 0.5}}, {"lang": {"$in": ["en", None]}},
        {"lang": {"$nin": ["en"]}}, {"hashtags": "a"}, {"hashtags": {"$ne": "a"}}, {"hashtags": {"$in": ["a", "ünï"]}},
        {"hashtags.1": {"$exists": True}}, {"urls": {"$ne": "no link"}}, {"author": {"$gt": "m"}}, {"author_verified": False},
        {"$nor": [{"kind": "retweet"}, {"likes": {"$gte": 1}}]}, {"created_at": {"$lt": "2024-03-05"}},
        {"text": {"$regex": "^SAME|drop", "$options": "i"}}, {"mentions": {"$regex": "^sh.+d"}},
    ],
    ids=str,
)  # fmt: skip
def test_match_means_the_same_in_sql(held, match):
    assert len(agreed(held, "ids", match=match)) < len(agreed(held, "ids"))


@pytest.mark.parametrize(
    "match",
    [
        {"author": 3}, {"likes": True}, {"hashtags": ["a", "b"]}, {"hashtags": {"$size": 2}}, {"likes": {"$gte": None}},
        {"text": {"$regex": "same$"}}, {"text": {"$regex": r"\w"}}, {"$expr": {"$gt": ["$likes", "$retweets"]}},
        {"vader": {"$exists": False}}, {"likes": {"$lt": float("nan")}},
    ],
    ids=str,
)  # fmt: skip
def test_any_other_match_runs_in_mongodb_and_says_so(held, match, monkeypatch):
    monkeypatch.setattr(engines, "FEW", 1)
    assert "ran in MongoDB" in held.query("overview", match=match).remarks[-1]
    with pytest.raises(UsageError, match="only in MongoDB, because in --match"):
        held.query("overview", match=match, engine="duckdb")


def test_the_translator_sums_fractions_and_refuses_what_it_does_not_know(held, tmp_path):
    def translated(accumulator):
        query = {"pipeline": [{"$limit": 2}, {"$group": {"_id": None, "x": accumulator}}], "columns": {"x": "float"}}
        query["pipeline"].insert(0, {"$sort": {"_id": 1}})
        return translate(held.aggregation(save(tmp_path / "mine.json", query)))

    with held.stores.mirror().opened() as connection:
        connection.execute("CREATE VIEW _posts AS FROM _all_posts")
        assert connection.sql(translated({"$sum": 0.35})).fetchall() == [(0.7,)]
    for accumulator in ({"$avg": "$likes"}, {"$sum": {"$add": [1, 2]}}, {"$sum": "$nothing"}):
        with pytest.raises(Untranslatable):
            translated(accumulator)
    with pytest.raises(UsageError, match="pipeline of your own"):
        held.query(tmp_path / "mine.json", engine="duckdb")


def test_words_in_every_script(archive, tmp_path):
    draw, alphabet = (
        random.Random(1),
        "aAsSſkKiIİıσςΣßẞéÉe\u0301_1٣ \t\v\n\xa0\u3000'’.\\^$-東ー〆ｱ\uff9eไ\u0e48한कि❤\ufe0f\u20e3𠮷\0",
    )
    texts = ["".join(draw.choices(alphabet, k=draw.randint(1, 6))) for _ in range(3000)]
    archive.import_files(save(tmp_path / "a", *(tweet(number, text) for number, text in enumerate(texts))))
    for text in draw.sample(texts, 60):
        if phrase := text[:2].strip():
            agreed(archive, "ids", where=f'"{phrase}" OR id:{post_id(0)}')


@pytest.mark.parametrize("seed", [0, -7, 1 << 62])
def test_a_sample_of_posts_with_long_ids(archive, tmp_path, seed):
    uris = [f"https://école.example/{'é' * 9 * number}/{number}" for number in range(40)]
    archive.import_files(save(tmp_path / "a", *(dialects.mastodon(STREAM[0]) | {"uri": uri} for uri in uris)))
    drawn = [row["id"] for row in agreed(archive, "sample", {"seed": seed})]
    assert drawn != sorted(drawn) == sorted(uris)
    assert [row["id"] for row in agreed(archive, "sample", {"seed": seed, "size": 9}, limit=5)] == drawn[:5]


def test_a_search_at_the_limits(held):
    many = [f"i{number}" for number in range(1000)]
    for where in (" OR ".join([*many, "same"]), " -".join(["same", *many[:30]]), "-(" * 28 + "same" + ")" * 28):
        assert len(agreed(held, "ids", where=where)) == 4


@pytest.mark.parametrize("limit", [1, 7, 50])
def test_limits(held, limit):
    for name in ("authors", "top-posts", "network"):
        assert len(agreed(held, name, limit=limit)) == limit
        counted = {held.query(name, limit=limit, engine=engine).count_rows() for engine in ("mongo", "duckdb")}
        assert counted == {len(list(held.query(name)))}


@pytest.mark.parametrize(
    ("tz", "change"),
    [
        ("America/New_York", "2023-11-05"),
        ("America/Sao_Paulo", "2018-11-04"),  # a day with no midnight
        ("America/Sao_Paulo", "2019-02-17"),
        ("America/Havana", "2023-11-05"),  # a day with two
        ("America/Havana", "2020-11-01"),
        ("Australia/Lord_Howe", "2023-04-01"),  # by half an hour
        ("America/Caracas", "2016-05-01"),
        ("Pacific/Apia", "2011-12-30"),  # a day left out
        ("Asia/Tehran", "2021-03-21"),
        ("Etc/GMT+7", "2021-01-01"),
    ],
)
def test_periods_where_the_clocks_change(archive, tmp_path, tz, change):
    start = datetime.fromisoformat(change).replace(tzinfo=UTC) - timedelta(days=1)
    times = (f"{start + timedelta(minutes=23 * number):%a %b %d %H:%M:%S +0000 %Y}" for number in range(200))
    archive.import_files(save(tmp_path / "a", *(tweet(number, created_at=time) for number, time in enumerate(times))))
    for interval in ("minute", "hour", "day", "week", "month", "year"):
        for name in ("languages", "volume"):
            assert sum(row["posts"] for row in agreed(archive, name, {"interval": interval}, tz=tz)) == 200


@pytest.mark.parametrize("engine", ["mongo", "duckdb"])
def test_too_many_empty_periods_are_refused(held, engine):
    with pytest.raises(UsageError, match="over 500,000 empty periods"):
        list(held.query("volume", {"interval": "minute"}, since="2020", engine=engine))


@pytest.mark.parametrize("engine", ["mongo", "duckdb"])
def test_a_result_with_only_some_columns(held, engine):
    result = held.query("top-posts", limit=9, engine=engine)
    assert list(result.only("likes", "id")) == [{"likes": row["likes"], "id": row["id"]} for row in result]
    assert result.only("id").to_arrow().column_names == ["id"]
    with pytest.raises(UsageError, match="Did you mean likes"):
        result.only("like")


def test_ctrl_c_during_a_query_stays_an_interrupt(held):
    with pytest.raises(KeyboardInterrupt), held.stores.mirror().opened() as duck:
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        duck.execute("SELECT sum(hash(range)) FROM range(1_000_000_000)").fetchall()


def test_every_way_to_take_a_result(held, tmp_path):
    async def collected(result):
        return [row async for row in result]

    def taken(engine):
        files = {}
        for name, options in (("a.csv", {}), ("a.jsonl", {}), ("b.csv", {"pseudonymise": True})):
            held.export("posts", tmp_path / name, engine=engine, **options)
            files[name] = (tmp_path / name).read_bytes()
        daily = held.query("hashtags", {"interval": "day"}, tz="Asia/Jakarta", engine=engine)
        return files, daily.to_arrow(), asyncio.run(collected(daily))

    assert taken("duckdb") == taken("mongo")


@pytest.mark.parametrize(
    ("name", "options", "engine"),
    [
        ("hashtags", {}, "duckdb"), ("hashtags", {"where": "-same"}, "duckdb"), ("hashtags", {"since": "2020"}, "duckdb"),
        ("hashtags", {"where": "same from:shared"}, "mongo"), ("hashtags", {"where": "#a OR #b"}, "mongo"),
        ("hashtags", {"where": "-from:shared"}, "duckdb"), ("hashtags", {"until": "2020"}, "mongo"),
        ("hashtags", {"match": {"likes": 1}}, "duckdb"), ("posts", {"limit": 5}, "mongo"),
        ("posts", {"limit": 5, "where": "-same"}, "duckdb"), ("words", {"where": "from:shared"}, "duckdb"),
        ("scored-posts", {"limit": 5}, "duckdb"),
        ("deleted", {}, "mongo"), ("gaps", {}, "mongo"), ("favorited-retweets-v1", {}, "mongo"),
    ],
    ids=str,
)  # fmt: skip
def test_the_rule_for_where_a_query_runs(held, monkeypatch, name, options, engine):
    assert held.query(name, **options).explain()["engine"] == ("duckdb" if name == "words" else "mongo")
    monkeypatch.setattr(engines, "FEW", 100)
    assert held.query(name, **options).explain()["engine"] == engine


def test_deleted_posts_are_found_without_reading_the_others(held):
    result = held.query("deleted")
    assert 0 < len(list(result)) <= result.explain()["documents_examined"] < 20


def test_a_large_archive_takes_the_mirror_unasked(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(engines, "FEW", 2000)
    count = engines.FEW + 5
    archive.import_files(save(tmp_path / "a", *(own(number, f"#t{number % 2}") for number in range(count))))
    assert "mirror" in call(archive, "query", "hashtags", "--explain").stdout
    done = call(archive, "query", "hashtags", "--format", "csv")
    assert done.stdout.splitlines()[1:] == [f'"t0",{count // 2 + 1},0', f'"t1",{count // 2},0']
    assert f"Covers {count:,} posts" in done.stderr
    assert list((archive.folder / "mirror").glob("*.parquet"))
