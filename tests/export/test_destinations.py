import csv
import gzip
import json
import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import networkx as nx
import openpyxl
import pyarrow.parquet as pq
import pytest

from archiver import ArchiveError
from archiver.errors import UsageError
from archiver.export import xlsx
from archiver.post import COLUMNS
from archiver.query import result
from archiver.query.engines import mongo
from archiver.zstd import zstd
from tests.support.commands import run
from tests.support.invented import WHEN_MS, post_id, quote, retweet, save, tweet

pytestmark = pytest.mark.usefixtures("each_way")

TEXTS = [
    "=1+1",
    "@ann hi #a #b",
    ' \t-2, "quoted"\r\nline',
    "nul\0 esc\x1b é 😀 \\",
    "<r>rich</r>",
    "plain",
    "+ https://t.co/abc",
]
ODD_TAG = {"hashtags": [{"text": 'q"u\\o,te<\x01'}, {"text": "b"}]}
TWEETS = [tweet(number, text, favorite_count=number) for number, text in enumerate(TEXTS)]
TWEETS[5] |= {"coordinates": {"coordinates": [-4.5, 50.25]}, "entities": ODD_TAG, "timestamp_ms": str(WHEN_MS + 5)}
TWEETS[6] |= {"created_at": "Fri Sep 08 18:00:00 +0000 2023"}
IDS = [post_id(number) for number in range(len(TEXTS))]


@pytest.fixture(scope="module")
def held(new_module_archive, tmp_path_factory):
    archive = new_module_archive()
    archive.import_files(save(tmp_path_factory.mktemp("in") / "a", *TWEETS))
    return archive


@pytest.fixture(autouse=True)
def several_batches(monkeypatch):
    monkeypatch.setitem(mongo._OPTIONS, "batchSize", 3)


def table(path, **options):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, **options))


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.tsv", "\t")])
def test_csv_has_no_formula_unless_exact(held, tmp_path, name, delimiter):
    exported = held.export("posts", tmp_path / name)
    rows = table(tmp_path / name, delimiter=delimiter)
    assert (tmp_path / name).read_bytes().startswith(b"\xef\xbb\xbfid")
    assert [row["text"] for row in rows] == ["'" * (number in (0, 1, 2, 6)) + text for number, text in enumerate(TEXTS)]
    assert "4 cells" in exported.notes[0]
    fields = ("id", "created_at", "counted_at", "longitude", "views")
    assert [rows[5][name] for name in fields] == [
        IDS[5],
        "2023-09-08T04:16:00Z",
        "2023-09-08T04:16:00.005Z",
        "-4.5",
        "",
    ]
    held.export("posts", tmp_path / name, exact=True)
    assert [row["text"] for row in table(tmp_path / name, delimiter=delimiter)] == TEXTS


def test_periods_carry_their_zone(held, tmp_path):
    held.export("volume", tmp_path / "a.csv", tz="Asia/Jakarta")
    assert [row["period"] for row in table(tmp_path / "a.csv")] == [
        "2023-09-08T00:00:00+07:00",
        "2023-09-09T00:00:00+07:00",
    ]


def test_json_compressed_or_not_and_an_id_list(held, tmp_path):
    for name in ("a.jsonl", "a.jsonl.gz", "a.jsonl.zst", "a.json", "a.json.gz", "ids.txt"):
        held.export("ids" if "ids" in name else "posts", tmp_path / name)
    content = (tmp_path / "a.jsonl").read_bytes()
    rows = [json.loads(line) for line in content.splitlines()]
    assert ([row["text"] for row in rows], list(rows[0])) == (TEXTS, list(COLUMNS))
    assert gzip.decompress((tmp_path / "a.jsonl.gz").read_bytes()) == content
    assert zstd.decompress((tmp_path / "a.jsonl.zst").read_bytes()) == content
    assert json.loads((tmp_path / "a.json").read_text()) == rows
    assert json.loads(gzip.decompress((tmp_path / "a.json.gz").read_bytes())) == rows
    assert (tmp_path / "ids.txt").read_text().split() == IDS


def test_exported_tweets_import_as_the_same_posts(held, archive, tmp_path):
    held.export("tweets", tmp_path / "a.jsonl")
    archive.import_files(tmp_path / "a.jsonl")
    assert list(archive.query("posts")) == list(held.query("posts"))


def test_parquet_is_typed_even_when_empty(held, tmp_path):
    held.export("posts", tmp_path / "a.parquet")
    held.export("posts", tmp_path / "none.parquet", where="zzz")
    assert pq.read_table(tmp_path / "a.parquet").to_pylist() == list(held.query("posts"))
    assert pq.read_schema(tmp_path / "none.parquet") == pq.read_schema(tmp_path / "a.parquet")


def test_a_large_result_comes_out_the_same_through_workers(held, tmp_path, monkeypatch):
    held.export("posts", tmp_path / "a.csv")
    monkeypatch.setattr(result, "_WORTH_WORKERS", 0)
    monkeypatch.setitem(mongo._OPTIONS, "batchSize", 1)
    held.export("posts", tmp_path / "b.csv")
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()


def test_undeclared_columns_come_from_every_row(held, tmp_path):
    held.export("tweets", tmp_path / "a.csv")
    assert json.loads(table(tmp_path / "a.csv")[5]["entities"]) == ODD_TAG


def test_a_workbook_has_text_cells_and_goes_on_to_new_sheets(held, tmp_path, monkeypatch):
    monkeypatch.setattr(xlsx, "SHEET_ROWS", 5)
    held.export("posts", tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    rows = [dict(zip(COLUMNS, row, strict=True)) for sheet in book for row in sheet.iter_rows(min_row=2)]
    assert book.sheetnames == ["posts", "posts 2"]
    assert [(row["id"].value, row["text"].data_type) for row in rows] == [(key, "s") for key in IDS]
    assert [openpyxl.utils.escape.unescape(row["text"].value) for row in rows] == TEXTS
    assert (rows[1]["created_at"].value, rows[1]["likes"].value) == (datetime(2023, 9, 8, 4, 16), 1)


def test_geojson(held, tmp_path):
    held.export("geo", tmp_path / "a.geojson")
    (feature,) = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert (feature["geometry"]["coordinates"], feature["properties"]["id"]) == ([-4.5, 50.25], IDS[5])


@pytest.mark.parametrize(("name", "read"), [("a.gexf", nx.read_gexf), ("a.graphml", nx.read_graphml)])
def test_graphs(held, tmp_path, name, read):
    held.export("network", tmp_path / name, {"kind": "co-hashtag"})
    graph = read(tmp_path / name)
    assert (graph.is_directed(), sorted(graph["#b"]), graph["#a"]["#b"]["weight"]) == (
        False,
        ["#a", '#q"u\\o,te<\ufffd'],
        1,
    )
    held.export("network", tmp_path / name, {"kind": "mention"})
    graph = read(tmp_path / name)
    assert (graph.is_directed(), sorted(dict(graph.nodes(data="label")).values())) == (True, ["ann", "example"])


def test_neo4j(held, tmp_path):
    held.export("network", tmp_path / "a.neo4j", {"kind": "author-hashtag"})
    nodes = {row["id:ID"]: row[":LABEL"] for row in table(tmp_path / "a.neo4j" / "nodes.csv")}
    edges = table(tmp_path / "a.neo4j" / "relationships.csv")
    assert {(nodes[row[":START_ID"]], row[":TYPE"], nodes[row[":END_ID"]]) for row in edges} == {
        ("Account", "AUTHOR_HASHTAG", "Hashtag")
    }


def check_sql(held, to, execute, nul):
    name, quoted = "x\"; '); drop %s", '"x""; \'); drop %s"'
    held.export("posts", to, table=name)
    assert execute(f"SELECT id, text FROM {quoted} ORDER BY id") == list(
        zip(IDS, [text.replace("\0", nul) for text in TEXTS], strict=True)
    )
    execute(f"CREATE INDEX mine ON {quoted} (likes)")
    held.export("posts", to, table=name, where="plain")
    assert execute(f"SELECT id, likes, views FROM {quoted}") == [(IDS[5], 5, None)]
    execute("DROP INDEX mine")
    execute("CREATE TABLE hashtags (precious text)")
    with pytest.raises(ArchiveError, match="left alone"):
        held.export("hashtags", to)
    held.export("hashtags", to, replace=True)
    (held.folder / "queries" / "failing.json").write_text('{"pipeline": [], "columns": {"text": "integer"}}')
    with pytest.raises(ArchiveError):
        held.export("failing", to, table="hashtags")
    assert execute("SELECT posts FROM hashtags WHERE hashtag = 'b'") == [(2,)]
    return execute(f"SELECT hashtags, created_at FROM {quoted}")[0]


def test_sqlite(held, tmp_path):
    def execute(statement):
        with closing(sqlite3.connect(tmp_path / "a.sqlite")) as connection, connection:
            return connection.execute(statement).fetchall()

    hashtags, time = check_sql(held, tmp_path / "a.sqlite", execute, "\0")
    assert (json.loads(hashtags), time) == (['q"u\\o,te<\x01', "b"], "2023-09-08T04:16:00Z")


@pytest.mark.heavy
def test_postgres(held, postgres_uri):
    import psycopg

    def execute(statement):
        with psycopg.connect(postgres_uri) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    assert check_sql(held, postgres_uri, execute, "\ufffd") == (
        ['q"u\\o,te<\x01', "b"],
        datetime(2023, 9, 8, 4, 16, tzinfo=UTC),
    )
    failed = run(held, "export", "posts", postgres_uri.replace("postgres@", "nobody:hunter2@"), status=1)
    assert ("nobody" in failed.stderr, "hunter2" in failed.stderr) == (True, False)


def test_partitions_are_local_days_and_replace_only_an_earlier_export(held, tmp_path):
    for where, days in ((None, ["day=2023-09-08", "day=2023-09-09"]), ("plain", ["day=2023-09-08"])):
        held.export("posts", tmp_path / "out", partition_by="day", tz="Asia/Jakarta", where=where)
        assert sorted(path.name for path in (tmp_path / "out").glob("day=*")) == days
    assert pq.read_table(tmp_path / "out")["id"].to_pylist() == [IDS[5]]
    stored = pq.ParquetFile(next((tmp_path / "out").glob("*/*.parquet"))).schema
    assert {column.physical_type for column in stored if column.name == "created_at"} == {"INT96"}
    with pytest.raises(ArchiveError, match="left alone"):
        held.export("posts", tmp_path, partition_by="day")


@pytest.mark.heavy
def test_spark_reads_the_partitioned_table(held, tmp_path, monkeypatch):
    from pyspark.sql import SparkSession

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    held.export("posts", tmp_path / "it's out", partition_by="day", tz="Asia/Jakarta")
    spark = (
        SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").enableHiveSupport().getOrCreate()
    )
    try:
        for statement in (tmp_path / "it's out" / "_create_table.sql").read_text().split(";")[:-1]:
            spark.sql(statement)
        rows = spark.sql(
            "SELECT id, text, day, size(hashtags), unix_millis(created_at) FROM posts ORDER BY id"
        ).collect()
        spark.sql("DROP TABLE posts")  # its catalogue lasts as long as this process
    finally:
        spark.stop()
    assert [row[:2] for row in rows] == list(zip(IDS, TEXTS, strict=True))
    assert (rows[1][2:], rows[6][2]) == (("2023-09-08", 2, WHEN_MS), "2023-09-09")


@pytest.mark.parametrize("name", ["a.csv.gz", "a.parquet", "a.xlsx", "a.sqlite"])
def test_a_failed_export_leaves_the_last_good_one(held, tmp_path, name):
    (held.folder / "queries" / "late.json").write_text(
        json.dumps(
            {
                "pipeline": [{"$project": {"n": {"$divide": [1, {"$subtract": ["$likes", 6]}]}}}],
                "columns": {"n": "float"},
            }
        )
    )
    held.export("late", tmp_path / name, where="-min_faves:6")
    before = (tmp_path / name).read_bytes()
    with pytest.raises(ArchiveError, match="divide"):
        held.export("late", tmp_path / name)
    assert ((tmp_path / name).read_bytes(), os.listdir(tmp_path)) == (before, [name])  # noqa: PTH208


@pytest.mark.parametrize(
    ("to", "says"),
    [
        ("a.parqet", "Did you mean .parquet"),
        ("mysql://x/y", "postgresql"),
        ("a.gexf", "network"),
        ("a", "an extension"),
        ("-", "archive query"),
    ],
)
def test_a_destination_that_cannot_work_is_explained(held, tmp_path, monkeypatch, to, says):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=says):
        held.export("posts", to)


def test_pseudonyms_are_keyed_consistent_and_lead_nowhere(archive, tmp_path, monkeypatch):
    original = tweet(
        1,
        "hi @Zelda.Next see https://t.co/abc pic.twitter.com/xyz",
        by="Quentin",
        coordinates={"coordinates": [1.25, 2]},
    )
    archive.import_files(
        save(tmp_path / "a", original, retweet(2, original, by="zelda"), quote(3, original, by="zelda"))
    )

    def exported(name):
        archive.export(name, tmp_path / "out.jsonl", pseudonymise=True)
        content = (tmp_path / "out.jsonl").read_text()
        for telling in (
            "zelda",
            "quentin",
            "17000000",
            "t.co",
            "twitter.com",
            "x.com",
            "1.25",
            f'"{original["user"]["id_str"]}"',
        ):
            assert telling not in content.lower(), name
        return [json.loads(line) for line in content.splitlines()]

    first, second, _ = exported("posts")
    assert first["text"] == f"hi @{second['author']}.Next see [link] [link]"
    assert (second["retweet_of_id"], second["retweet_of_author"]) == (first["id"], first["author"])
    assert exported("network")[0]["target"] == first["author_id"]
    (archive.folder / "queries" / "renamed.json").write_text('[{"$project": {"who": "$author", "kind": 1}}]')
    for name in ("authors", "mentions", "top-posts", "geo", "words", "renamed"):
        assert exported(name)
    monkeypatch.setenv("ARCHIVE_PSEUDONYM_KEY", "another")
    assert exported("posts")[0]["author"] != first["author"]
    with pytest.raises(UsageError):
        archive.export("tweets", tmp_path / "out.jsonl", pseudonymise=True)
