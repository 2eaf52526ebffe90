"""`archive import`, whole process and indexes included, beside its peers and on awkward inputs."""

import shutil
import sys
from functools import partial
from itertools import islice

from benchmarks.bench import measure, table
from benchmarks.tweets import Stream

BULK_UPSERT = """
import gc, sys, orjson, pymongo
from itertools import islice
gc.disable()
tweets = pymongo.MongoClient(sys.argv[1]).get_default_database().tweets
with open(sys.argv[2], "rb") as file:
    while lines := list(islice(file, 1000)):
        batch = [orjson.loads(line) for line in lines if line.strip()]
        tweets.bulk_write([pymongo.ReplaceOne({"_id": t["id_str"]}, t, upsert=True) for t in batch if "id_str" in t], ordered=False)
"""


def ours(bench, path, name="ours"):
    bench.clear(name)
    return measure(bench.command(name, "import", path))


def mongoimport(bench, path):
    bench.clear("peer")
    bench.client.peer.tweets.create_index("id_str")  # without it, each upsert scans the collection
    upsert = ["--mode=upsert", "--upsertFields=id_str"]
    return measure(
        [bench.tool("mongoimport"), "--quiet", "--uri", bench.uri("peer"), "-c", "tweets", *upsert, "--file", path]
    )


def script(bench, path):
    bench.clear("peer")
    return measure([sys.executable, "-c", BULK_UPSERT, bench.uri("peer"), path])


def against_peers(bench):
    path = bench.input()
    runs = {"`mongoimport --mode upsert`": bench.median(lambda: mongoimport(bench, path))}
    runs["pymongo bulk-upsert script"] = bench.median(lambda: script(bench, path))
    bench.clear("peer")
    runs["`archive import`"] = first = bench.median(lambda: ours(bench, path))
    bench.settle()
    runs["the same file again"] = bench.median(lambda: measure(bench.command("ours", "import", path)))
    runs["`archive verify`"] = bench.median(lambda: measure(bench.command("ours", "verify")))
    runs["`archive rebuild`"] = measure(bench.command("ours", "rebuild"))
    runs["`archive restore`"] = measure(bench.command("ours", "restore", bench.folder / "ours" / "restored"))
    runs["`archive backup`"] = measure(bench.command("ours", "backup", bench.folder / "ours" / "backup"))
    bench.settle()
    status = bench.archive("ours").status()
    last = next(iter(bench.archive("ours").query("newest", limit=1)))["id"]
    stored = bench.client.ours.command("dbStats")
    mirror = sum(path.stat().st_size for path in (bench.folder / "ours" / "mirror").glob("*")) / status["posts"]
    runs["`archive erase` of one post"] = measure(bench.command("ours", "erase", last, "--yes"))
    size = path.stat().st_size
    rows = ((name, run.seconds, run.seconds / first.seconds, run.megabytes) for name, run in runs.items())
    table(
        f"Import of {status['posts']:,} tweets, {size / 1e6:,.0f} MB",
        ("", "Seconds", "Times our import's", "Peak MB"),
        rows,
    )
    database = (stored["storageSize"] + stored["indexSize"]) / status["posts"]
    print(
        f"\nraw/ is {size / status['raw_bytes']:.1f} times smaller than the input: {status['raw_bytes'] / status['posts']:,.0f} bytes a post. The database takes {database:,.0f}, and the mirror {mirror:,.0f}."
    )
    bench.clear("ours")


def _viral(count):
    stream = iter(Stream(count, seed=2, retweets=0))
    original = next(stream)
    for number, tweet in enumerate(stream):
        yield tweet | {"retweeted_status": original | {"retweet_count": number, "favorite_count": 3 * number}}


def _deletions(count):
    for number, tweet in enumerate(Stream(count // 10, seed=3)):
        yield tweet
        for other in range(9):
            status = {"id_str": str(tweet["id"] - (other + number % 50) * 7919**3), "user_id_str": "7"}
            yield {"delete": {"status": status, "timestamp_ms": tweet["timestamp_ms"]}}


def shapes(bench):
    count = bench.posts
    inputs = {
        "long posts": lambda: Stream(count // 2, seed=4, words=300),
        "each tweet ten times": lambda: (
            tweet for _ in range(10) for tweet in islice(Stream(count, seed=5), count // 10)
        ),
        "one post retweeted by all": lambda: _viral(count),
        "nine delete notices in ten": lambda: _deletions(count),
    }

    def rows():
        for name, records in inputs.items():
            path = bench.generated(f"{name.replace(' ', '-')}-{count}", records)
            run, peer = ours(bench, path), mongoimport(bench, path)
            yield name, path.stat().st_size / 1e6, run.seconds, peer.seconds, peer.seconds / run.seconds, run.megabytes

    table(
        f"Awkward inputs of up to {count:,} records",
        ("", "MB", "Seconds", "mongoimport", "Times as fast", "Peak MB"),
        rows(),
    )
    bench.clear("ours"), bench.clear("peer")


def small_files(bench):
    whole, folder = bench.input(), bench.folder / f"files-{bench.posts}"
    with whole.open("rb") as lines:
        for number, line in enumerate(lines):
            path = folder / str(number // 1000) / f"{number}.json"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(line)
    runs = {"one file": ours(bench, whole), "a file for each tweet": ours(bench, folder)}
    runs["those files again"] = measure(bench.command("ours", "import", folder))
    runs["`archive status` after that"] = measure(bench.command("ours", "status"))
    table(f"{number + 1:,} tweets", ("", "Seconds", "Peak MB"), ((name, *run) for name, run in runs.items()))
    bench.clear("ours"), shutil.rmtree(folder)


def scale(bench):
    def rows():
        for posts in sorted({100, bench.posts // 10, bench.posts}):
            run = bench.median(partial(ours, bench, bench.input(posts), "ours"))
            yield f"{posts:,} tweets", run.seconds, posts / run.seconds, run.megabytes

    table("Import at each size", ("", "Seconds", "Tweets a second", "Peak MB"), rows())


def into_large(bench):
    count = bench.posts // 10
    name, more = bench.loaded, bench.generated(f"more-{count}", lambda: Stream(count, seed=6))
    run = measure(bench.command(name, "import", more))
    query = measure(bench.command(name, "query", "hashtags"))
    table(
        f"{count:,} more tweets into an archive of {bench.posts:,}",
        ("Seconds", "Tweets a second", "Peak MB", "Then `archive query hashtags`, seconds"),
        [(run.seconds, count / run.seconds, run.megabytes, query.seconds)],
    )
    bench.clear(name)
    del bench.loaded


def growth(bench, days=10):
    """One file is appended to and imported each day."""
    path, rows = bench.folder / "growing.jsonl", []
    lines = bench.input().read_bytes().splitlines(keepends=True)
    path.unlink(missing_ok=True)
    for name in ("daily", "once"):
        bench.clear(name)
    for day in range(days):
        with path.open("ab") as file:
            file.writelines(lines[day * len(lines) // days : (day + 1) * len(lines) // days])
        rows.append(
            (f"Day {day + 1}", measure(bench.command("daily", "import", path)).seconds, _megabytes(bench, "daily"))
        )
    rows.append(
        ("The whole file, once", measure(bench.command("once", "import", path)).seconds, _megabytes(bench, "once"))
    )
    table(f"A file that grows to {len(lines):,} tweets", ("", "Seconds", "MB in raw/"), [*rows[:2], *rows[-2:]])
    for name in ("daily", "once"):
        bench.clear(name)


def _megabytes(bench, name):
    return sum(path.stat().st_size for path in (bench.folder / name / "raw").rglob("*") if path.is_file()) / 1e6
