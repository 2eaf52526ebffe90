"""SQL from the command line, from Python and in an archive's queries/."""

import json
import sqlite3
from datetime import UTC, datetime

import pyarrow.parquet as pq
import pytest

from archiver.errors import ArchiveError, UsageError
from archiver.post import COLUMNS
from tests.support.in_process import call
from tests.support.invented import delete, post_id, retweet, save, tweet

LIKED = "SELECT id, likes FROM posts WHERE likes >= $least ORDER BY likes DESC"


@pytest.fixture(scope="module")
def held(new_module_archive, tmp_path_factory):
    archive, late = new_module_archive(), {"created_at": "Fri Sep 08 23:30:00 +0000 2023"}
    records = [
        tweet(1, "it's #rain <b>", "ann", favorite_count=1), tweet(2, "2020", "bob", favorite_count=2, **late),
        retweet(3, tweet(9, "embedded")), tweet(4, "gone"), delete(4),
    ]  # fmt: skip
    archive.import_files(save(tmp_path_factory.mktemp("in") / "a", *records))
    return archive


def values(result):
    return [value for row in result for value in row.values()]


def test_posts_is_what_passes_the_filter_and_all_posts_is_everything(held):
    counts = "SELECT (SELECT count(*) FROM posts), (SELECT count(*) FROM all_posts)"
    assert values(held.sql(counts)) == [3, 5]
    assert values(held.sql(counts, where="#rain OR gone", include_deleted=True)) == [2, 5]
    whole = held.sql("FROM posts ORDER BY created_at, id")
    assert (whole.columns, list(whole), whole.coverage.posts) == (COLUMNS, list(held.query("posts")), 3)


def test_the_command_prints_rows_and_takes_parameters_and_a_limit(held):
    done = call(held, "sql", LIKED, "-p", "least=1", "--limit", "1", "--format", "jsonl")
    assert (json.loads(done.stdout), "Covers 3 posts" in done.stderr) == ({"id": post_id(2), "likes": 2}, True)
    assert "bob" in call(held, "sql", "-", input="SELECT author FROM posts; -- a comment").stdout


@pytest.mark.parametrize(
    ("sql", "value", "expected"),
    [
        ("SELECT likes FROM posts WHERE likes > $x", "1.5", [2]),
        ("SELECT $x + 1", "4", [5]),
        ("SELECT author FROM posts WHERE contains(text, $x)", "2020", ["bob"]),
        ("SELECT author FROM posts WHERE id = $x", post_id(1), ["ann"]),
        ("SELECT $x, 'é $x' -- $x", "'); DROP VIEW posts; --\0", ["'); DROP VIEW posts; --\0", "é $x"]),
        ("SELECT author FROM posts WHERE created_at > $x", datetime(2023, 9, 8, 12, tzinfo=UTC), ["bob"]),
    ],
)
def test_a_parameter_is_always_a_value(held, sql, value, expected):
    assert values(held.sql(sql, {"x": value})) == expected


def test_dates_are_cut_in_the_time_zone(held):
    sql = "SELECT created_at::DATE AS day, count(*) FROM posts GROUP BY day ORDER BY day"
    assert values(held.sql(sql)) == ["2023-09-08", 3]
    assert values(held.sql(sql, tz="Asia/Tokyo")) == ["2023-09-08", 2, "2023-09-09", 1]
    (start,) = values(held.sql("SELECT min(date_trunc('day', created_at)) FROM posts", tz="Asia/Tokyo"))
    assert start.isoformat() == "2023-09-08T00:00:00+09:00"


def test_every_type_reaches_every_kind_of_destination(held, tmp_path):
    sql = "SELECT sum(likes) AS n, 0.4 + 0.3 AS n, {'a': [1]} AS object, ['x'] AS list, NULL AS nothing FROM posts"
    expected = {"n": 3, "n_1": 0.7, "object": {"a": [1]}, "list": ["x"], "nothing": None}
    assert list(held.sql(sql)) == [expected]
    for name in ("a.jsonl", "a.csv", "a.parquet", "a.xlsx", "a.sqlite"):
        assert held.export(held.sql(sql), tmp_path / name).rows == 1
    assert json.loads((tmp_path / "a.jsonl").read_text()) == expected
    assert pq.read_table(tmp_path / "a.parquet").to_pylist() == [expected | {"object": '{"a":[1]}'}]
    assert sqlite3.connect(tmp_path / "a.sqlite").execute("SELECT n, n_1 FROM sql").fetchall() == [(3, 0.7)]
    assert values(held.sql("PIVOT (SELECT kind FROM posts) ON kind")) == [2, 1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_file_joins_a_local_table_in_a_job(held, encoding, monkeypatch):
    monkeypatch.chdir("/")
    sql = "-- Likes by party.\r\nSELECT party, sum(likes) AS likes FROM posts JOIN 'parties.csv' USING (author) GROUP BY 1"
    (held.folder / "queries/by-party.sql").write_text(sql, encoding=encoding)
    (held.folder / "archive.toml").write_text('jobs.daily.steps = [{ export = "by-party", to = "out.csv" }]')
    assert "Likes by party." in call(held, "queries").stdout
    for party in ("red", "blue"):
        (held.folder / "parties.csv").write_text(f"author,party\nann,{party}\nbob,{party}\n")
        held.run("daily")
        assert (held.folder / "out.csv").read_text(encoding="utf-8-sig").splitlines()[1] == f'"{party}",3'


def test_a_file_can_declare_its_parameters(held, tmp_path):
    header = {"parameters": {"least": {"type": "integer", "default": 2}}, "include": ["embedded"]}
    (tmp_path / "liked.sql").write_text(f"/* {json.dumps(header)} */\n{LIKED}")
    assert (values(result := held.query(tmp_path / "liked.sql")), result.coverage.posts) == ([post_id(2), 2], 4)
    with pytest.raises(UsageError, match="whole number"):
        held.query(tmp_path / "liked.sql", {"least": "many"})


@pytest.mark.parametrize(
    "sql",
    [
        "COPY posts TO '{}'", "SELECT 1; COPY posts TO '{}'", "ATTACH '{}'", "EXPORT DATABASE '{}'", "DROP VIEW posts",
        "COPY (PIVOT posts ON kind) TO '{}'", "EXPLAIN ANALYZE COPY posts TO '{}'", "INSTALL httpfs", "",
        "FROM enable_logging(storage = 'file', storage_path = '{}')", "FROM query('COPY posts TO ''{}''')",
    ],
)  # fmt: skip
def test_it_writes_nothing(held, tmp_path, sql):
    with pytest.raises(ArchiveError):
        list(held.sql(sql.format(tmp_path / "out")))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("sql", "says"),
    [("SELECT id,\n  autor\nFROM posts", ["LINE 2", '"author"']), ("SELECT 1\nFORM posts x", ["LINE 2"]), (LIKED, ["-p least"]),
     ("FROM tweets", ["no table tweets", "all_posts"])],
)  # fmt: skip
def test_a_mistake_gives_duckdbs_message_with_the_line(held, sql, says):
    said = call(held, "sql", sql, status=2).stderr
    assert all(part in said for part in says), said


def test_pseudonymised_sql_sees_only_pseudonyms(held, tmp_path):
    held.export("posts", tmp_path / "posts.jsonl", pseudonymise=True, limit=1)
    result = held.sql("SELECT upper(author) AS who, id AS x FROM posts WHERE likes = 1")
    held.export(result, tmp_path / "sql.jsonl", pseudonymise=True)
    post, row = (json.loads((tmp_path / name).read_text()) for name in ("posts.jsonl", "sql.jsonl"))
    assert row == {"who": post["author"].upper(), "x": post["id"]}
    for sql in ("SELECT longitude AS x FROM posts", "SELECT author FROM _posts", f"FROM '{tmp_path}/posts.jsonl'"):
        with pytest.raises(UsageError, match="only the columns that are safe"):
            held.export(held.sql(sql), tmp_path / "sql.jsonl", pseudonymise=True)


def test_a_result_shows_itself_in_a_notebook_with_its_text_as_text(held):
    for result in (held.query("posts"), held.sql("FROM posts")):
        shown = result._repr_html_()
        assert (shown.count("<tr>"), "&lt;b&gt;" in shown, "<b>" in shown, "Covers 3" in shown) == (
            4,
            True,
            False,
            True,
        )


def test_a_wrong_keyword_is_named(held):
    with pytest.raises(UsageError, match="Did you mean where"):
        held.query("posts", were="rain")


def test_the_setting_bounds_a_querys_memory(held, monkeypatch):
    monkeypatch.setenv("ARCHIVE_QUERY_MEMORY", "200MB")
    assert values(held.sql("SELECT current_setting('memory_limit')")) == ["200.0 MiB"]
    with pytest.raises(ArchiveError, match="raise query_memory"):
        list(held.sql("SELECT len(list(range)) FROM range(100_000_000)"))


@pytest.mark.parametrize(
    "join", ["posts JOIN '{}' USING (id)", "'{}' AS t LEFT JOIN posts ON t.id = posts.reply_to_id"]
)
def test_a_join_to_rounded_ids_is_refused(held, tmp_path, join):
    (table := tmp_path / "coded.csv").write_text("id,party\n1.7E+18,Green\n")
    with pytest.raises(UsageError, match="has rounded its ids"):
        held.sql(f"SELECT count(*) FROM {join.format(table)}")


@pytest.mark.parametrize("kind", ["TIMESTAMP", "TIMESTAMPTZ"])
def test_an_infinite_time_is_refused_and_leaves_no_file(held, tmp_path, kind):
    with pytest.raises(ArchiveError, match="infinite time"):
        held.export(held.sql(f"SELECT 'infinity'::{kind} AS at FROM posts"), tmp_path / "times.csv")
    assert not (tmp_path / "times.csv").exists()
