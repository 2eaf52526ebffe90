from datetime import UTC, datetime

import pytest

from archiver.jobs import health
from tests.support.airflow_home import new_airflow
from tests.support.invented import ids
from tests.support.x_server import TOKEN, XServer

pytestmark = pytest.mark.heavy

JOBS = """
[jobs.daily]
schedule = "0 6 * * *"
steps = [{ collect = "search", args = "{{ ds }}", all = true }, { export = "ids", to = "{date}.txt" }]

[jobs.by-hand]
retries = 0
steps = [{ import = "missing.jsonl" }, { export = "ids", to = "never.txt" }]
"""


@pytest.fixture(scope="module")
def archive(new_module_archive):
    archive = new_module_archive()
    archive.create()
    (archive.folder / "archive.toml").write_text(JOBS)
    return archive


@pytest.fixture(scope="module")
def x():
    with XServer() as server:
        yield server


@pytest.fixture(scope="module")
def airflow(archive, x, tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    run = new_airflow(home)
    lines = f"from archiver.jobs.airflow import dags\nglobals().update(dags({str(archive.folder)!r}))\n"
    (home / "dags/archive.py").write_text(lines)
    return lambda *arguments, **options: run(*arguments, **options, **x.env, ARCHIVE_MONGO_URI=archive.external_uri)


def test_a_run_collects_its_data_interval_and_leaves_the_search_as_text(airflow, archive, x):
    posts = [x.add(2, "{{ ds }}", at=datetime(2024, 3, day, 5, tzinfo=UTC)) for day in (1, 2, 3)]
    said = airflow("dags", "test", "daily", "2024-03-02T06:00:00+00:00")
    assert "collect_1" in said
    assert "export_2" in said
    assert TOKEN not in said
    assert (archive.folder / "2024-03-02.txt").read_text().split() == ids(archive) == [post["id"] for post in posts[1]]
    assert x.billed == 2
    assert health(archive)["jobs"][0]["last_success"]


def test_a_backfill_has_a_run_for_each_day(airflow):
    airflow("dags", "reserialize")
    dates = ("--from-date", "2024-03-01", "--to-date", "2024-03-04")
    said = airflow("backfill", "create", "--dag-id", "daily", *dates, "--dry-run")
    assert [f"2024-03-0{day} 06:00:00" in said for day in (1, 3, 5)] == [True, True, False]


def test_a_failed_step_fails_the_run(airflow, archive):
    assert "There is no file or folder" in airflow("dags", "test", "by-hand", status=1)
    assert not (archive.folder / "never.txt").exists()
