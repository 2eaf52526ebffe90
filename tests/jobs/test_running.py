import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

import pytest

from archiver import ArchiveError
from archiver.jobs import health, running
from archiver.jobs.records import JobRecord
from archiver.raw.recorder import Recorder
from tests.support.commands import run
from tests.support.in_process import call
from tests.support.invented import ids, lines, post_id, save, tweet
from tests.support.x_server import TOKEN


def wrote(archive, **options):
    """For each step, whether it wrote its export."""
    said = []
    running.run(archive, tell=said.append, **options)
    return ["Wrote" in line for line in said]


def test_a_job_runs_its_steps_in_silence_from_any_folder(configure, tmp_path):
    archive = configure("""[{ import = "inbox/*.jsonl" },
        { export = "ids", to = "exports/{date}.txt", where = "source:a.jsonl" },
        { report = "report.html", title = "{date} stays" },
        { backup = "../copy" }]""")
    save(archive.folder / "inbox/a.jsonl", tweet(1))
    done = run(archive, "run", "--at", "2024-03-01", cwd="/")
    assert done.stdout == done.stderr == ""
    assert (archive.folder / "exports/2024-03-01.txt").read_text().split() == [post_id(1)]
    assert "{date} stays" in (archive.folder / "report.html").read_text()
    assert len(list((tmp_path / "copy/raw/imported").iterdir())) == 1
    assert health(archive)["jobs"][0]["last_success"]


def test_the_period_is_the_last_whole_one_in_the_jobs_zone(filled, configure):
    configure("""[jobs.daily]
        schedule = "0 0 * * *"
        tz = "America/New_York"
        steps = [{ export = "ids", to = "{yesterday}.txt", since = "{since}", until = "{until}" }]""")
    for at in ("2023-09-09T03:00", "2023-09-10"):
        running.run(filled, at=at)
    days = {path.stem: path.read_text().split() for path in filled.folder.glob("*.txt")}
    assert days == {"2023-09-08": [post_id(1)], "2023-09-09": [post_id(2)]}


def test_an_export_is_skipped_until_its_data_query_or_destination_changes(filled, configure, tmp_path):
    query, out = filled.folder / "queries/mine.json", filled.folder / "out.csv"
    query.write_text('[{"$project": {"text": 1}}]')
    configure('[{ export = "mine", to = "out.csv" }]')
    assert wrote(filled) == [True]
    for change in (
        lambda: filled.import_files(save(tmp_path / "more.jsonl", tweet(3))),
        lambda: filled.erase([post_id(3)]),
        lambda: query.write_text('[{"$project": {"author": 1}}]'),
        lambda: configure('[{ export = "mine", to = "out.csv", exact = true }]'),
        lambda: out.write_text("edited"),
        out.unlink,
    ):
        assert wrote(filled) == [False]
        change()
        assert wrote(filled) == [True]
    assert wrote(filled, force=True) == [True]


def test_posts_are_exported_again_once_they_have_scores(filled, configure):
    configure('[{ export = "posts", to = "a.db" }, { export = "sentiment", to = "a.db" }]')
    assert [wrote(filled) for _ in range(3)] == [[True, True], [True, False], [False, False]]
    with closing(sqlite3.connect(filled.folder / "a.db")) as database:
        assert database.execute("SELECT count(vader) FROM posts").fetchone() == (2,)
    (filled.folder / "a.db").unlink()
    assert wrote(filled) == [True, True]
    with closing(sqlite3.connect(filled.folder / "a.db")) as database:
        database.execute("DROP TABLE sentiment")
    assert wrote(filled) == [False, True]


@pytest.mark.heavy
def test_an_export_is_not_skipped_when_only_the_uris_options_name_another_place(filled, configure, postgres_uri):
    import psycopg

    with psycopg.connect(postgres_uri, autocommit=True) as server:
        for schema in ("job_one", "job_two"):
            server.execute(f"CREATE SCHEMA {schema}")
            configure(f'[{{ export = "posts", to = "{postgres_uri}?options=-csearch_path%3D{schema}" }}]')
            assert [wrote(filled) for _ in range(2)] == [[True], [False]]
            assert server.execute(f"SELECT count(*) FROM {schema}.posts").fetchone() == (2,)


def test_a_failed_step_keeps_the_last_export_and_fails_its_job_alone(filled, configure):
    configure("""
        jobs.a.steps = [{ export = "mine", to = "a.csv" }, { export = "ids", to = "after.txt" }]
        jobs.b.steps = [{ export = "ids", to = "b.txt" }]""")
    (filled.folder / "a.csv").write_text("the last good one")
    (filled.folder / "queries/mine.json").write_text('[{"$project": {"n": {"$toInt": "$text"}}}]')
    assert "The job a failed at step 1 (export)" in call(filled, "run", status=1).stderr
    assert (filled.folder / "a.csv").read_text() == "the last good one"
    assert [path.name for path in filled.folder.glob("*.txt")] == ["b.txt"]
    found = health(filled)
    assert [(bool(job["last_success"]), bool(job["last_failure"])) for job in found["jobs"]] == [(0, 1), (1, 0)]
    assert "The job a failed" in found["warnings"][0]
    (filled.folder / "queries/mine.json").write_text("[]")
    running.run(filled, "a")
    assert health(filled)["warnings"] == []


def test_a_job_never_runs_twice_at_once(filled, configure):
    configure('[{ export = "ids", to = "a.txt" }]')
    with JobRecord(filled.state, "daily").running():
        assert "already running" in call(filled, "run", status=1).stderr
    assert not (filled.folder / "a.txt").exists()


def test_strict_fails_an_import_that_sets_a_record_aside(configure):
    archive = configure('[{ import = "a.jsonl", strict = true }]')
    save(archive.folder / "a.jsonl", tweet(1), b"{broken")
    with pytest.raises(ArchiveError, match="set aside: 1"):
        running.run(archive)
    assert ids(archive) == [post_id(1)]


def test_a_password_from_the_environment_reaches_no_message_and_no_state(filled, configure, monkeypatch, tmp_path):
    monkeypatch.setenv("WAREHOUSE", f"postgresql://me:hunter2@/db?host={tmp_path}")
    configure('[{ export = "ids", to = "${WAREHOUSE}" }]')
    with pytest.raises(ArchiveError, match="PostgreSQL says") as raised:
        running.run(filled)
    assert "hunter2" not in str(raised.value) + "".join(path.read_text() for path in filled.state.rglob("*.json"))


def test_a_collector_that_finds_nothing_for_long_is_warned_of(configure, x):
    archive = configure('[{ collect = "search", args = "rain" }]')
    x.add(12)
    running.run(archive)
    assert set(ids(archive)) == x.ids()
    assert health(archive)["warnings"] == []
    record = JobRecord(archive.state, "daily")
    record.update(**{key: datetime.now(UTC) - timedelta(days=2) for key in record.read() if "news" in key})
    running.run(archive)
    assert "search collector has gone quiet" in health(archive)["warnings"][0]
    x.add(1)
    running.run(archive)
    assert health(archive)["warnings"] == []
    assert x.billed == 13
    assert TOKEN not in json.dumps(record.read())


def test_a_step_can_hydrate_the_ids_that_the_one_before_exports(configure, x):
    archive = configure("""[{ collect = "search", args = "rain" }, { export = "ids", to = "ids.txt" },
        { collect = "hydrate", args = "ids.txt", refresh = true }]""")
    x.add(3)
    assert run(archive, "run").stderr == ""
    assert set(x.asked("/2/tweets")[0]["ids"].split(",")) == x.ids()


def test_a_period_cut_short_by_the_spending_limit_fails_and_can_be_finished(configure, x):
    archive = configure('[{ collect = "search", args = "rain", since = "{since}", until = "{until}", max-posts = 20 }]')
    now = datetime.now(UTC)
    x.add(25, at=now - timedelta(days=2))
    with pytest.raises(ArchiveError, match="max_posts"):
        running.run(archive, at=now - timedelta(days=1))
    running.run(archive, at=now - timedelta(days=1))
    assert len(ids(archive)) == x.billed == 25


@pytest.mark.parametrize("source", ["search", "timeline"])
def test_a_period_that_has_just_ended_is_fetched_once_x_has_indexed_it(configure, x, monkeypatch, source):
    archive = configure(f"""[jobs.often]
        schedule = "* * * * * *"
        steps = [{{ collect = "{source}", args = "example", since = "{{since}}", until = "{{until}}" }}]""")
    monkeypatch.setattr("archiver.jobs.steps.sleep", Mock(side_effect=ArchiveError("waiting")))
    with pytest.raises(ArchiveError, match="waiting"):
        running.run(archive)
    assert x.requests == []


def test_an_overdue_job_and_a_silent_stream_are_warned_of(filled, configure):
    configure('[jobs.daily]\nschedule = "@daily"\nsteps = [{ export = "ids", to = "a.txt" }]')
    running.run(filled)
    with Recorder(filled.raw, "stdin", {}) as recorder:
        recorder.add([lines(tweet(5)).strip()])
        recorder.flush()
        assert health(filled)["warnings"] == []
        silent, overdue = health(filled, datetime.now(UTC) + timedelta(days=3))["warnings"]
    assert "stdin" in silent
    assert "daily has not succeeded since" in overdue


def test_health_reports_a_mistake_and_does_not_raise(filled, configure):
    assert "jobs.daily.steps[0].to" in health(configure('[{ export = "ids" }]'))["warnings"][0]
