"""The mirror gives MongoDB's answer."""

import asyncio
import os
import random
import signal
import threading
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest

from archiver.errors import ArchiveError
from archiver.mirror import engine, ordering
from archiver.mirror.layers import Mirror
from archiver.query import columnar, execution
from benchmarks import dialects
from benchmarks.tweets import Stream
from tests.support.commands import run
from tests.support.engines import ONLY_MONGODB, agreed, every_query, only_mongodb, only_the_mirror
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
    for name, params in every_query(held):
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
    agreed(held, name, **options)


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
def test_limits_and_many_groups(held, monkeypatch, limit):
    monkeypatch.setattr(execution, "_HELD", 10)
    monkeypatch.setattr(execution, "_GROUPS_A_SHARE", 40)
    for name in ("authors", "top-posts", "network"):
        assert len(agreed(held, name, limit=limit)) == limit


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


def test_mongodb_decides_where_the_rules_of_a_zone_may_differ(archive, tmp_path, monkeypatch):
    """Zones whose rules changed lately, and a year that starts before the year 1."""
    times = ("Tue Jun 10 18:00:00 +0000 2025", "Thu Dec 10 18:00:00 +0000 2026", "Wed Jan 03 00:00:00 +0000 0001")
    archive.import_files(save(tmp_path / "a", *(tweet(number, created_at=time) for number, time in enumerate(times))))

    def answer(few, name, interval, **options):
        monkeypatch.setattr(columnar, "FEW", few)
        try:
            return [str(row) for row in archive.query(name, {"interval": interval}, **options)]
        except ArchiveError:
            return "refused"

    for tz in ("America/Vancouver", "America/Havana", "America/Asuncion", "Africa/Casablanca", "America/Coyhaique"):
        for interval in ("day", "month"):
            assert answer(1, "volume", interval, tz=tz, since="2025") == answer(
                9, "volume", interval, tz=tz, since="2025"
            )
    assert answer(1, "languages", "year", tz="Asia/Tokyo") == answer(9, "languages", "year", tz="Asia/Tokyo")


def test_ctrl_c_during_a_query_stays_an_interrupt(held):
    mirror = Mirror(held.folder / "mirror", held.database(), held.progress)
    with (
        pytest.raises(KeyboardInterrupt),
        mirror.current() as layers,
        engine.opened(mirror.folder, layers) as (duck, _),
    ):
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        duck.execute("SELECT sum(hash(range)) FROM range(1_000_000_000)").fetchall()


def test_every_way_to_take_a_result(held, tmp_path):
    async def collected(result):
        return [row async for row in result]

    def taken():
        files = {}
        for name, options in (("a.csv", {}), ("a.jsonl", {}), ("b.csv", {"pseudonymise": True})):
            held.export("posts", tmp_path / name, **options)
            files[name] = (tmp_path / name).read_bytes()
        daily = held.query("hashtags", {"interval": "day"}, tz="Asia/Jakarta")
        return files, daily.to_arrow(), asyncio.run(collected(daily))

    with only_mongodb():
        expected = taken()
    with only_the_mirror():
        assert taken() == expected


def test_mongodb_keeps_what_it_does_better_or_alone(held, tmp_path, monkeypatch):
    monkeypatch.setattr(columnar, "FEW", 100)
    (tmp_path / "mine.json").write_bytes(held.queries()["hashtags"].read_bytes())
    assert held.query("hashtags").explain()["mirror"]
    assert not held.query("hashtags", where="from:shared").explain()["mirror"]
    assert not held.query("posts", limit=5).explain()["mirror"]
    assert not held.query(tmp_path / "mine.json").explain()["mirror"]
    for name in ONLY_MONGODB:
        assert not held.query(name, {"id": "1"} if name == "thread" else {}).explain()["mirror"]


def test_a_large_archive_takes_the_mirror_unasked(archive, tmp_path):
    count = columnar.FEW + 5
    archive.import_files(save(tmp_path / "a", *(own(number, f"#t{number % 2}") for number in range(count))))
    assert "mirror" in run(archive, "query", "hashtags", "--explain").stdout
    done = run(archive, "query", "hashtags", "--format", "csv")
    assert done.stdout.splitlines()[1:] == [f'"t0",{count // 2 + 1},0', f'"t1",{count // 2},0']
    assert f"Covers {count:,} posts" in done.stderr
    assert list((archive.folder / "mirror").glob("*.parquet"))


@pytest.mark.parametrize("shuffled", [0, 50, 5000])
def test_sorting_on_disk(tmp_path, monkeypatch, shuffled):
    for name, size in (("_RUN_BYTES", 4000), ("_PAGE_BYTES", 300), ("_MERGE_BYTES", 1000)):
        monkeypatch.setattr(ordering, name, size)
    draw = random.Random(shuffled)
    keys = [((number + draw.randint(0, shuffled)) // 3).to_bytes(2) for number in range(5000)]
    batches = pa.table({"key": keys, "number": range(5000)}).to_batches(70)
    ordered = pa.concat_tables(ordering.in_order(batches, "key", tmp_path)).to_pydict()
    assert ordered["key"] == sorted(keys) == [keys[number] for number in ordered["number"]]
    assert len(set(ordered["number"])) == 5000
