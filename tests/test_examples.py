import csv
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from archiver.buckets import Bucket
from tests.support.airflow_home import new_airflow
from tests.support.emulators import PROJECT, cloud, new_bucket, new_dataset
from tests.support.servers import Answer, StandIn, Streamed
from tests.support.x_server import XServer, stream_line

__all__ = ["cloud"]

pytestmark = pytest.mark.heavy

EXAMPLES = Path(__file__).parents[1] / "examples"


class Slack(StandIn):
    def answer(self, request):
        return Answer(b"ok")


@pytest.fixture
def x():
    with XServer() as server:
        yield server


@pytest.fixture
def shell(archive, x, tmp_path):
    """Runs a command line in a copy of an example's folder."""

    def run(example, line, **env):
        folder = shutil.copytree(EXAMPLES / example, tmp_path / "example", dirs_exist_ok=True)
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = os.environ | x.env | {"PATH": path, "ARCHIVE_MONGO_URI": archive.external_uri} | env
        done = subprocess.run(["sh", "-c", line], cwd=folder, env=env, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr[-5000:]
        return done.stdout

    return run


def test_search_to_shell(shell, x, mongosh_home):
    x.add(3)
    x.add(2, author="8")
    assert "@example 3\n@other 2\n" in shell("search-to-shell", "sh run.sh rain")


def test_kafka_airflow(x, tmp_path):
    from confluent_kafka import Producer

    from archiver import Archive

    cluster = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = cluster.list_topics(timeout=30).brokers.values()
    airflow = new_airflow(tmp_path)
    folder = shutil.copytree(EXAMPLES / "kafka-airflow", tmp_path / "dags/example")
    yesterday = datetime.now(UTC).replace(hour=12) - timedelta(days=1)
    x.add(2, "rain is wonderful", at=yesterday - timedelta(days=1))
    x.add(1, "rain on another day", at=yesterday)
    try:
        for dag in ("search", "sentiment"):
            airflow("dags", "test", dag, str(yesterday.date()), **x.env, KAFKA_BROKERS=f"{broker.host}:{broker.port}")
    finally:
        for name in ("collector", "analysis"):
            Archive(folder / name).server.stop()
    with closing(sqlite3.connect(folder / "analysis/posts.sqlite")) as database:
        assert database.execute("SELECT sentiment FROM posts").fetchall() == [("positive",)] * 2
    assert "rain is wonderful" in (folder / "analysis/report.html").read_text()


def test_bigquery_backfill(shell, x, cloud):
    bucket, (dataset, client) = new_bucket(cloud, "gs"), new_dataset(cloud)
    for day in (1, 2):
        x.add(day + 1, at=datetime(2024, 3, day, 12, tzinfo=UTC))
    names = {"BUCKET": bucket.removeprefix("gs://"), "PROJECT": PROJECT, "DATASET": dataset}
    shell("bigquery-backfill", "sh backfill.sh 2024-03-02 2024-03-03 2024-03-02", **names)
    assert list(Bucket(bucket).objects()) == ["posts/2024-03-01.parquet", "posts/2024-03-02.parquet"]
    assert sorted(row.id for row in client.query(f"SELECT id FROM {dataset}.posts").result()) == sorted(x.ids())
    assert x.billed == 5


def test_stream_to_slack(shell, x, postgres_uri):
    import psycopg

    x.connections = [Streamed(map(stream_line, x.add(99, "rain") + x.add(1, "I love the rain")))]
    with Slack() as slack:
        shell(
            "stream-to-slack", "archive --dir . run", POSTGRES_URL=postgres_uri, SLACK_WEBHOOK_URL=f"{slack.url}/hook"
        )
    with psycopg.connect(postgres_uri) as connection:
        counts = connection.execute("SELECT count(vader), count(*) FILTER (WHERE vader > 0) FROM posts")
        assert counts.fetchone() == (100, 1)
        connection.execute("DROP TABLE posts")
    assert ["I love the rain" in str(request.body) for request in slack.requests] == [True]


def test_keywords_to_hive(shell, x, tmp_path):
    x.add(3, "rain")
    x.add(2, "flood")
    shell("keywords-to-hive", "sh run.sh rain flood")

    def rows(name):
        return list(csv.DictReader((tmp_path / "example" / name).read_text("utf-8-sig").splitlines()))

    assert {row["id"] for row in rows("posts.csv")} == x.ids()
    assert rows("words.csv")[:2] == [{"word": "rain", "count": "3"}, {"word": "flood", "count": "2"}]
    count = "SELECT concat('posts=', count(day)) FROM posts"
    spark = "spark-sql --master 'local[1]' --conf spark.ui.enabled=false -i warehouse/posts/_create_table.sql"
    assert "posts=5" in shell("keywords-to-hive", f'{spark} -e "{count}"', SPARK_LOCAL_IP="127.0.0.1")
