import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from archiver.jobs import health
from archiver.jobs.records import JobRecord
from tests.support.commands import command, run
from tests.support.invented import ids, post_id, save, tweet
from tests.support.servers import until

YEAR = datetime.now(UTC).year


@contextmanager
def scheduling(archive):
    """Yields a function that waits until the log has some words."""
    log = archive.folder / "log"
    with log.open("w") as file:
        process = subprocess.Popen(command(archive, "schedule"), stderr=file)
    try:
        yield lambda words: until(lambda: words in log.read_text() and log.read_text())
    finally:
        process.terminate()
        status = process.wait(60)
    assert status == 0
    assert "Traceback" not in log.read_text()


def yearly(name, step, more=""):
    return f'[jobs.{name}]\nschedule = "@yearly"\nsteps = [{step}]\n{more}\n'


def last_ran_years_ago(archive, *names, years=2):
    for name in names:
        JobRecord(archive.state, name).update(last_success=datetime(YEAR - years, 1, 1, tzinfo=UTC) + timedelta(days=9))


def test_missed_runs_are_made_up_once_or_period_by_period(filled, configure):
    configure(
        yearly("whole", '{ export = "ids", to = "whole-{date}.txt" }')
        + yearly("period", '{ export = "ids", to = "period-{date}.txt", since = "{since}", until = "{until}" }')
        + yearly("new", '{ export = "ids", to = "new.txt" }')
    )
    last_ran_years_ago(filled, "whole", "period")
    with scheduling(filled) as logged:
        for name in ("whole", "period"):
            until(lambda name=name: (time := JobRecord(filled.state, name).time("kept_until")) and time.year == YEAR)
    made = {path.stem for path in filled.folder.glob("*.txt")}
    assert made == {f"whole-{YEAR}-01-01", f"period-{YEAR - 1}-01-01", f"period-{YEAR}-01-01"}
    with scheduling(filled) as logged:
        logged("new is next due")
        assert "already running" in run(filled, "schedule", status=1).stderr
        assert "starts" not in logged("due")


def test_a_failed_run_is_tried_again_until_it_is_out_of_retries(configure):
    archive = configure(yearly("daily", '{ import = "late.jsonl" }', "retries = 1\nretry_seconds = 0"))
    last_ran_years_ago(archive, "daily")
    with scheduling(archive) as logged:
        assert logged("To try again: archive run daily --at").count("There is no file or folder") == 2
    assert "late.jsonl" in health(archive)["warnings"][0]


def test_it_keeps_the_timetable_through_edits_of_the_file(configure):
    archive = configure(yearly("daily", '{ import = "a.jsonl" }'))
    save(archive.folder / "a.jsonl", tweet(1))
    with scheduling(archive) as logged:
        logged("daily is next due")
        configure("[jobs.daily")
        logged("The timetable stays as it was")
        configure('[jobs.often]\nschedule = "* * * * * *"\nsteps = [{ import = "a.jsonl" }]')
        until(lambda: logged("succeeded").count("often succeeded") > 1)
    assert ids(archive) == [post_id(1)]


def test_a_run_that_reaches_its_spending_limit_is_not_tried_again(configure, x):
    step = '{ collect = "search", args = "rain", all = true, since = "{since}", until = "{until}", max_posts = 10 }'
    archive = configure(yearly("daily", step, "retry_seconds = 0"))
    last_ran_years_ago(archive, "daily", years=1)
    for month, day in ((1, 1), (12, 31)):  # whichever end it starts from
        x.add(15, at=datetime(YEAR - 1, month, day, 12, tzinfo=UTC))
    with scheduling(archive) as logged:
        logged("To try again")
    assert x.billed == 10


def test_stopping_it_ends_a_run_which_then_stays_owed(configure, x):
    archive = configure(yearly("daily", '{ collect = "stream", args = "rain" }'))
    last_ran_years_ago(archive, "daily")
    with scheduling(archive):
        until(lambda: x.asked("/stream"))
    assert "It was stopped" in health(archive)["warnings"][0]
    assert JobRecord(archive.state, "daily").time("kept_until").year == YEAR - 2
