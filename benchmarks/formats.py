"""The same tweets in every dialect and container, against v1.1 JSON Lines."""

import bz2
import csv
import gzip
import io
import json
import lzma
import tarfile
import zipfile

import orjson
import psutil
from bson import CodecOptions
from bson.raw_bson import RawBSONDocument

from archiver.mongo.database import Database
from archiver.workers import CORES
from archiver.zstd import zstd
from benchmarks import dialects
from benchmarks.bench import table
from benchmarks.importing import ours
from benchmarks.tweets import Stream


def _lines(records):
    return b"".join(orjson.dumps(record) + b"\n" for record in records)


def _csv(rows):
    rows, out = list(rows), io.StringIO()
    writer = csv.DictWriter(out, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue().encode()


def _tar(tweets):
    out, each = io.BytesIO(), max(1, len(tweets) // 5000)
    with tarfile.open(fileobj=out, mode="w") as tar:
        for start in range(0, len(tweets), each):
            member, content = tarfile.TarInfo(f"{start}.json"), _lines(tweets[start : start + each])
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return out.getvalue()


def _zip(content):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("tweets.jsonl", content)
    return out.getvalue()


def _extended(tweet):
    return {"_id": {"$oid": f"{tweet['id']:024x}"}, **tweet, "id": {"$numberLong": tweet["id_str"]}}


FORMATS = {
    "v1.1 JSON Lines": _lines,
    "array on one line": orjson.dumps,
    "pretty-printed array": lambda tweets: orjson.dumps(tweets, option=orjson.OPT_INDENT_2),
    "glued objects": lambda tweets: b"".join(map(orjson.dumps, tweets)),
    "wrapper (CouchDB rows)": lambda tweets: orjson.dumps(
        {"rows": [{"id": each["id_str"], "doc": each} for each in tweets]}
    ),
    "JSON in strings": lambda tweets: _lines(json.dumps(each) for each in tweets),
    "Python reprs": lambda tweets: "\n".join(map(repr, tweets)).encode(),
    "Extended JSON": lambda tweets: _lines(map(_extended, tweets)),
    "UTF-16": lambda tweets: _lines(tweets).decode().encode("utf-16"),
    "tar of 5,000 files": _tar,
    "v2 pages": lambda tweets: _lines(dialects.v2_pages(tweets)),
    "takeout": lambda tweets: (
        b"window.YTD.tweets.part0 = " + orjson.dumps(list(map(dialects.takeout, tweets)), option=orjson.OPT_INDENT_2)
    ),
    "Zeeschuimer": lambda tweets: _lines(map(dialects.graphql, tweets)),
    "snscrape": lambda tweets: _lines(map(dialects.snscrape, tweets)),
    "Gnip": lambda tweets: _lines(map(dialects.gnip, tweets)),
    "Mastodon": lambda tweets: _lines(map(dialects.mastodon, tweets)),
    "twint JSON": lambda tweets: _lines(map(dialects.twint, tweets)),
    "Jetstream": lambda tweets: _lines(map(dialects.jetstream, tweets)),
    "twint CSV": lambda tweets: _csv(map(dialects.twint, tweets)),
    "Grailbird CSV": lambda tweets: _csv(map(dialects.grailbird_row, tweets)),
}
PACKINGS = {
    "gzip": lambda content: gzip.compress(content, 1),
    "zstd": zstd.compress,
    "zip": _zip,
    "xz": lambda content: lzma.compress(content, preset=0),
    "bz2": lambda content: bz2.compress(content, 1),
}


def _server_alone(bench):
    """Seconds of MongoDB's processor time, shared among the cores, to insert and index what an import gave it."""
    held, again = (Database(bench.uri(name)) for name in ("ours", "peer"))
    raw = CodecOptions(RawBSONDocument)
    documents = {name: list(held[name].with_options(raw).find()) for name in ("tweets", "all_posts", "sightings")}
    bench.clear("peer")
    server = psutil.Process(bench.client.admin.command("serverStatus")["pid"])
    before = sum(server.cpu_times()[:2])
    for name, each in documents.items():
        again[name].insert_many(each, ordered=False)
    again.index_all()
    seconds = (sum(server.cpu_times()[:2]) - before) / CORES
    held.client.close(), again.client.close(), bench.clear("peer")
    return seconds


def every_format(bench):
    tweets = [orjson.loads(orjson.dumps(tweet)) for tweet in Stream(bench.posts)]
    rates = []

    def row(name, content, size):
        (bench.folder / "input").write_bytes(content)
        run = bench.median(lambda: ours(bench, bench.folder / "input"))
        assert bench.client.ours.tweets.estimated_document_count() == len(tweets), name
        rates.append(size / 1e6 / run.seconds)
        return (
            name,
            f"{size // len(tweets):,}",
            len(tweets) / run.seconds,
            rates[-1],
            rates[-1] / rates[0],
            size / 1e6 / _server_alone(bench) / rates[0],
            run.megabytes,
        )

    def rows():
        for name, write in FORMATS.items():
            content = write(tweets)
            yield row(name, content, len(content))
        content = _lines(tweets)
        for name, pack in PACKINGS.items():
            yield row(f"{name}, decompression included", pack(content), len(content))

    header = (
        "",
        "Bytes a post",
        "Posts a second",
        "MB a second",
        "Share of v1.1's",
        "If only MongoDB worked",
        "Peak MB",
    )
    table(f"Every format, {len(tweets):,} posts", header, rows())
    bench.clear("ours")
