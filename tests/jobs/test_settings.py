import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from archiver import settings
from archiver.cli import cli
from archiver.errors import UsageError
from archiver.jobs import job, running
from archiver.jobs.timetable import Timetable
from tests.support.commands import run
from tests.support.in_process import call
from tests.support.invented import save, tweet

FIRST = '[jobs.daily]\nsteps = [{ import = "in.jsonl" }, %s]\n'
EXPORT = FIRST % '{ export = "posts", to = "a.csv", %s }'
JOB = FIRST % '{ backup = "copy" }'


@pytest.mark.parametrize(
    ("text", "key", "said"),
    [
        ("[job.daily]", "setting 'job'", "Did you mean jobs"),
        ("[[jobs]]\nname = 'daily'", "jobs must be", "a table"),
        ("[jobs.daily]\nschedule = '@daily'", "jobs.daily.steps", "is missing"),
        ("[jobs.daily]\nsteps = []", "jobs.daily.steps", "must not be empty"),
        ('[jobs."../up"]\nsteps = []', "jobs.../up", "letters, digits"),
        (JOB + "shedule = '@daily'", "jobs.daily.shedule", "Did you mean schedule"),
        (JOB + "schedule = '0 25 * * *'", "jobs.daily.schedule", "bad hour"),
        (JOB + "schedule = '0 6 30 2 *'", "jobs.daily.schedule", "not a crontab line"),
        (JOB + "schedule = “@daily”", "line 3", "curly quotation marks"),
        (JOB + "tz = 'Europe/Londn'", "jobs.daily.tz", "Europe/London"),
        (JOB + "retries = -1", "jobs.daily.retries", "at least 0"),
        (JOB + "retry_seconds = nan", "jobs.daily.retry_seconds", "a number"),
        (FIRST % '{ exprot = "posts", to = "a.csv" }', "steps[1]", "Did you mean export"),
        (FIRST % '{ export = "posts", backup = "b" }', "steps[1]", "one thing"),
        (FIRST % '{ export = "posts" }', "steps[1].to", "is missing"),
        (FIRST % '{ export = "post", to = "a.csv" }', "steps[1].export", "Did you mean posts"),
        (FIRST % '{ export = "thread", to = "a.csv" }', "steps[1].export", "needs a parameter"),
        (FIRST % '{ export = "posts", to = "a.cvs" }', "steps[1].to", ".csv"),
        (FIRST % '{ export = "posts", to = "raw/a.csv" }', "steps[1].to", "own record"),
        (FIRST % '{ export = "posts", to = "{dat}.csv" }', "steps[1].to", "Did you mean date"),
        (FIRST % '{ export = "posts", to = "${NOT_SET}" }', "steps[1].to", "NOT_SET is not set"),
        (FIRST % '{ export = "posts", to = ["postgres://a:hunter2@b"] }', "steps[1].to", "must be text"),
        (EXPORT % 'limit = "5"', "steps[1].limit", "a whole number"),
        (EXPORT % 'since = "last week"', "steps[1].since", "not a date"),
        (EXPORT % "since = 2024-02-01, until = 2024-01-01", "steps[1].until", "exclusive"),
        (EXPORT % 'where = "(rain"', "steps[1].where", ""),
        (EXPORT % 'partition-by = "week"', "steps[1].partition_by", "day, month, year"),
        (FIRST % '{ report = "report.pdf" }', "steps[1].report", "HTML"),
        (FIRST % '{ notify = "most-positive" }', "steps[1]", "SLACK_WEBHOOK_URL"),
        (FIRST % '{ backup = "." }', "steps[1].backup", "the archive itself"),
        (FIRST % '{ collect = "serch", args = "rain" }', "steps[1].collect", "Did you mean search"),
        (FIRST % '{ collect = "search", query = "rain" }', "steps[1].args", "is missing"),
        (FIRST % '{ collect = "search", args = "rain", max_post = 5 }', "steps[1]", "Did you mean max_posts"),
        (FIRST % '{ collect = "search", args = "rain", source = "x" }', "steps[1].source", "no such key"),
        (FIRST % '{ collect = "search", args = "rain" }', "steps[1]", "X_BEARER_TOKEN"),
    ],
)
def test_a_mistake_is_reported_with_its_key_before_anything_runs(configure, monkeypatch, text, key, said):
    archive = configure(text)
    monkeypatch.chdir(save(archive.folder / "in.jsonl", tweet(1)).parent)
    for name in ("SLACK_WEBHOOK_URL", "X_BEARER_TOKEN", "X_ACCESS_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(UsageError, match=f"(?s)archive.toml.*{re.escape(key)}.*{re.escape(said)}") as raised:
        running.run(archive)
    assert "hunter2" not in str(raised.value)
    assert not archive.raw.exists()


def test_the_commands_say_so_when_there_is_no_such_job(configure):
    assert "[jobs.daily]" in call(configure(""), "run", status=2).stderr
    assert "Did you mean daily" in call(configure(JOB), "run", "dayly", status=2).stderr
    assert "has a schedule" in run(configure(JOB), "schedule", status=2).stderr


def test_the_template_saved_by_notepad_gives_a_sound_job(tmp_path):
    text = re.sub(r"(?m)^# (?=\[|schedule|steps)", "", settings.TEMPLATE)
    (tmp_path / "archive.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert [each.schedule for each in job.read(tmp_path)] == ["0 6 * * *"]
    (tmp_path / "archive.toml").write_text(text, encoding="utf-16")
    with pytest.raises(UsageError, match="not in UTF-8"):
        job.read(tmp_path)


@pytest.mark.parametrize("kind", ["import", "export", "report", "notify", "backup"])
def test_a_step_takes_what_its_command_takes(kind):
    flags = (max(each.opts, key=len) for each in cli.commands[kind].params if each.param_type_name == "option")
    options = {"params" if flag == "--param" else flag[2:].replace("-", "_") for flag in flags}
    assert set(job.definitions()[kind]["properties"]) - {kind, "to"} == options - {"json"}


def test_the_manuals_job_is_sound(configure, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/automation.md").read_text()
    monkeypatch.setenv("X_BEARER_TOKEN", "dummy")
    archive = configure(re.findall(r"(?s)```toml\n(.*?)```", manual)[0])
    assert "No mistake" in call(archive, "run", "--check").stderr
    assert not archive.raw.exists()


def test_weekdays_are_numbered_as_in_cron():
    assert next(Timetable.parse("0 6 * * 1", "UTC").after(datetime(2024, 3, 1, tzinfo=UTC))).strftime("%a") == "Mon"


@pytest.mark.parametrize(
    ("name", "cron"), [("@midnight", "0 0 * * *"), ("@annually", "0 0 1 1 *"), ("@Daily", "0 0 * * *")]
)
def test_crons_other_names_for_a_schedule_are_known(name, cron):
    assert Timetable.parse(name, "UTC").cron == cron


def test_a_bare_date_means_that_days_run():
    timetable = Timetable.parse("0 6 * * *", "Asia/Tokyo")
    assert timetable.occasion_at("2024-03-02").until == datetime(2024, 3, 1, 21, tzinfo=UTC)
    assert timetable.occasion_at("2024-03-02T00:00").until == datetime(2024, 2, 29, 21, tzinfo=UTC)
    with pytest.raises(UsageError, match="too far"):
        timetable.occasion_at("0001-01-02")


def test_periods_meet_when_the_clocks_change():
    timetable = Timetable.parse("@daily", "Europe/London")
    short, after = (timetable.occasion(datetime(2024, 4, day, 12, tzinfo=UTC)) for day in (1, 2))
    assert (short.since, short.until) == (datetime(2024, 3, 31, tzinfo=UTC), datetime(2024, 3, 31, 23, tzinfo=UTC))
    assert after.since == short.until == timetable.occasion(short.until).until
