"""The same tweets in every dialect and container, against v1.1 JSON Lines."""

import bz2
import csv
import gzip
import hashlib
import io
import json
import lzma
import tarfile
import zipfile

import bson
import libipld
import orjson
import pandas as pd
import psutil
import xlsxwriter
from bson import CodecOptions
from bson.raw_bson import RawBSONDocument
from warcio.warcwriter import WARCWriter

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


def _table(tweets):
    """As a script would write them, with no layout of its own."""
    return [
        {
            "tweet_id": tweet["id_str"], "created_at": tweet["created_at"], "text": tweet["text"], "lang": tweet["lang"],
            "screen_name": tweet["user"]["screen_name"], "user_id": tweet["user"]["id_str"],
            "in_reply_to_status_id": tweet.get("in_reply_to_status_id_str"), "source": tweet["source"],
            "favorite_count": tweet["favorite_count"], "retweet_count": tweet["retweet_count"],
        }
        for tweet in tweets
    ]  # fmt: skip


def _workbook(tweets):
    rows, out = _table(tweets), io.BytesIO()
    with xlsxwriter.Workbook(out, {"strings_to_urls": False, "strings_to_formulas": False}) as book:
        sheet = book.add_worksheet()
        for number, cells in enumerate([rows[0].keys(), *(row.values() for row in rows)]):
            sheet.write_row(number, 0, cells)
    return out.getvalue()


def _searches(tweets):
    """The bodies of a capture's responses."""
    return (orjson.dumps({"statuses": tweets[start : start + 100]}) for start in range(0, len(tweets), 100))


def _har(tweets):
    entries = [{"response": {"content": {"text": body.decode()}}} for body in _searches(tweets)]
    return orjson.dumps({"log": {"version": "1.2", "entries": entries}})


def _warc(tweets):
    writer = WARCWriter(out := io.BytesIO(), gzip=False)
    for body in _searches(tweets):
        writer.write_record(writer.create_warc_record("https://example.org/", "resource", io.BytesIO(body)))
    return out.getvalue()


def _car(tweets):
    """A repository whose tree is one node."""
    blocks = {}

    def block(value):
        data = libipld.encode_dag_cbor(value)
        blocks[cid := b"\x01\x71\x12\x20" + hashlib.sha256(data).digest()] = data
        return cid

    def with_length(data):
        length, digits = len(data), []
        while length >= 128:
            length, digits = length >> 7, [*digits, length & 127 | 128]
        return bytes([*digits, length]) + data

    commits = (dialects.jetstream(tweet)["commit"] for tweet in tweets)
    entries = [
        {"k": f"{each['collection']}/{each['rkey']}".encode(), "p": 0, "v": block(each["record"])} for each in commits
    ]
    root = block({"did": "did:plc:invented", "data": block({"e": entries}), "version": 3})
    header = libipld.encode_dag_cbor({"roots": [root], "version": 1})
    return b"".join(map(with_length, [header, *(cid + data for cid, data in blocks.items())]))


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
    "a script's CSV": lambda tweets: _csv(_table(tweets)),
    "v1.1 through pandas' CSV": lambda tweets: pd.DataFrame(tweets, dtype=object).to_csv().encode(),
    "XLSX": _workbook,
    "Parquet": lambda tweets: pd.DataFrame(_table(tweets)).to_parquet(),
    "pandas' JSON by columns": lambda tweets: pd.DataFrame(_table(tweets)).to_json().encode(),
    "BSON": lambda tweets: b"".join(map(bson.encode, tweets)),
    "HAR": _har,
    "WARC": _warc,
    "Bluesky's CAR": _car,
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
