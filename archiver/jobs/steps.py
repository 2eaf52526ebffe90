"""What each kind of step does. Preparing a step checks it and changes nothing, and returns the work to do later."""

import glob
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from time import sleep

from archiver import backup
from archiver.archive import Archive
from archiver.buckets import Bucket, scheme_of
from archiver.environment import environment
from archiver.errors import ArchiveError, UsageError
from archiver.importing.storing import context_for
from archiver.jobs.exporting import Export
from archiver.jobs.job import Job, Step, as_list, errors_at
from archiver.jobs.placeholders import filled
from archiver.jobs.records import JobRecord
from archiver.jobs.timetable import Occasion
from archiver.post import Json
from archiver.query.filter import Filter
from archiver.query.times import instant, zone
from archiver.raw.sources import dataset_name, now

Work = Callable[[], str]  # returns a sentence about what it did

_SEARCH_LAG = timedelta(seconds=35)  # how long X takes to index a post. An earlier search would miss it for good.


class NoRetry(ArchiveError):
    """Trying again would spend more than the user has allowed."""


@dataclass(frozen=True)
class JobRun:
    archive: Archive
    job: Job
    occasion: Occasion
    force: bool = False
    collects_period: bool = False  # a search with no dates of its own is for the occasion's period

    def place(self, given: str) -> str:
        """A path is relative to the archive's folder, wherever cron happens to start us."""
        if scheme_of(given):
            return given
        path = self.archive.folder / Path(given).expanduser()
        return str(path.parent.resolve() / path.name if ".." in path.parts else path)

    def output(self, given: str) -> str:
        to = self.place(given)
        if not scheme_of(to):
            self.archive.stores.refuse_within(Path(to), "Name another folder.")
        return to


def prepare(run: JobRun) -> list[Work]:
    variables = environment(run.archive.folder)
    return [_KINDS[step.kind](run, step, filled(run.job, step, run.occasion, variables)) for step in run.job.steps]


def _import(run: JobRun, step: Step, given: Json) -> Work:
    with errors_at(f"{step.place}.encoding"):
        context_for(given.get("encoding"))
    with errors_at(f"{step.place}.map"):
        context_for(None, given.get("map"))
    with errors_at(f"{step.place}.as"):
        dataset_name(given.get("as"))
    with errors_at(f"{step.place}.import"):
        named = [Bucket(each).url if scheme_of(each) else each for each in as_list(given["import"])]

    def matches(path: str) -> list[str]:
        """There is no shell here to expand a pattern."""
        if scheme_of(path) or Path(run.place(path)).exists():
            return [path]
        return glob.glob(str(Path(path).expanduser()), root_dir=run.archive.folder, recursive=True) or [path]  # noqa: PTH207

    def work() -> str:
        paths = [run.place(path) for each in named for path in matches(each)]
        ledger = run.archive.import_files(
            *paths,
            encoding=given.get("encoding"),
            dataset=given.get("as"),
            columns=given.get("map"),
            make_ids=given.get("make_ids", False),
        )
        set_aside = f"Records set aside: {ledger.set_aside:,}. `archive rejects` says where and why."
        if ledger.set_aside and given.get("strict"):
            raise ArchiveError(set_aside)
        if ledger.set_aside and ledger.files > ledger.files_already_held:
            run.archive.progress.say(set_aside)
        return f"Imported. New posts: {ledger.new_posts:,}."

    return work


def _collect(run: JobRun, step: Step, given: Json) -> Work:
    from archiver import collecting

    source, arguments = given.pop("collect"), as_list(given.pop("args"))
    if taken := given.keys() & {"archive", "source"}:  # which Python would take for `collect`'s own arguments
        raise UsageError(f"{step.place}.{min(taken)}: A collect step has no such key.")
    checked = arguments
    if source == "hydrate":  # an earlier step may write its file, so that is not checked yet
        arguments, checked = [run.place(each) for each in arguments], [os.devnull for _ in arguments]
    is_one_period = step.is_per_period
    if source == "search" and run.collects_period and "since" not in given:
        given |= {"since": run.occasion.since, "until": run.occasion.until}
        is_one_period = True
    given.setdefault("tz", run.job.timetable.tz)
    with errors_at(step.place):
        collecting.check(run.archive, source, *checked, **given)

    def work() -> str:
        lag = run.occasion.until + _SEARCH_LAG - datetime.now(UTC)
        if is_one_period and source in ("search", "timeline") and timedelta() < lag <= _SEARCH_LAG:
            sleep(lag.total_seconds())
        collected = collecting.collect(run.archive, source, *arguments, **given)
        run.archive.load()  # a collector carries on without MongoDB, but the next steps must not
        record, news = JobRecord(run.archive.state, run.job.name), f"news {step.identity}"
        if collected.posts or not record.time(news):
            record.update(**{news: now()})
        if collected.more and is_one_period:
            raise NoRetry(
                "It reached its limit before the period was complete. "
                "Run it again to carry on, or raise max_posts or max_cost."
            )
        cost = f", for at most ${collected.cost_at_most:.2f}" if collected.cost_at_most else ""
        return f"Collected from {source}. Posts read: {collected.posts:,}{cost}."

    return work


def _fetch(run: JobRun, step: Step, given: Json) -> Work:
    from archiver import fetching

    what = given.pop("fetch")
    with errors_at(f"{step.place}.allow_host"):
        fetching.Options(what, given.get("allow_host", ()))
    _query(run, step, "ids", given)

    def work() -> str:
        done = run.archive.fetch(what, **given)
        if done.failed:  # a dead site must not keep the next steps from running, night after night
            run.archive.progress.say(
                "\n".join([f"{done} The next run asks again for those that failed.", *done.examples])
            )
        return str(done)

    return work


def _export(run: JobRun, step: Step, given: Json) -> Work:
    query = _query(run, step, given.pop("export"), given)
    with errors_at(f"{step.place}.to"):
        export = Export(run.archive, query, run.output(given.pop("to")), given)
    return lambda: export.run(run.force)


def _report(run: JobRun, step: Step, given: Json) -> Work:
    with errors_at(f"{step.place}.report"):
        out = run.output(given.pop("report"))
        if scheme_of(out) or not out.lower().endswith((".html", ".htm")):
            raise UsageError("A report is a local HTML file. Give a name such as report.html.")
    _query(run, step, "ids", given)

    def work() -> str:
        from archiver.reporting import report

        report(run.archive, out, **given)
        return f"Wrote {out}."

    return work


def _notify(run: JobRun, step: Step, given: Json) -> Work:
    from archiver import notify

    query = _query(run, step, given.pop("notify"), given)
    if not given.get("dry_run") and not given.get("catch_up"):
        with errors_at(step.place):
            notify.webhook(run.archive)

    def work() -> str:
        notified = notify.notify(run.archive, query, **given)
        for message in notified.messages if given.get("dry_run") else ():
            run.archive.progress.say(str(message))
        return str(notified)

    return work


def _backup(run: JobRun, step: Step, given: Json) -> Work:
    to = run.place(given.pop("backup"))
    with errors_at(f"{step.place}.backup"):
        backup.place_for(run.archive.stores, to)

    def work() -> str:
        done = run.archive.backup(to, **given)
        if done.problems:
            raise ArchiveError("\n".join(done.problems))
        return str(done)

    return work


def _query(run: JobRun, step: Step, name: str, given: Json) -> str | Path:
    """Check the step's query, parameters and filter, and return the query's name or file.

    In `given`, it also sets the default time zone and makes the paths of `ids` and `authors` absolute. Those files are
    not read yet, since an earlier step may write them.
    """
    archive, tz = run.archive, given.setdefault("tz", run.job.timetable.tz)
    given |= {key: run.place(given[key]) for key in ("ids", "authors") if key in given}
    checks: dict[str, Callable[[str], object]] = {
        "tz": zone,
        "since": lambda when: instant(when, tz),
        "until": lambda when: Filter(since=given.get("since"), until=instant(when, tz), tz=tz),
        "match": lambda match: Filter(match=match, tz=tz).matching(of_posts=False),
        # A source may be one that an earlier step has yet to store.
        "where": lambda where: re.search("(?i)source:", where) or Filter(where, tz=tz).search(list),
    }
    for key in filter(given.__contains__, checks):
        with errors_at(f"{step.place}.{key}"):
            checks[key](given[key])
    file = Path(run.place(name))
    query = file if name not in archive.queries() and file.is_file() else name
    with errors_at(f"{step.place}.{step.kind}"):
        archive.aggregation(query, given.get("params"), tz=tz)
    return query


_KINDS: dict[str, Callable[[JobRun, Step, Json], Work]] = {
    "import": _import,
    "collect": _collect,
    "fetch": _fetch,
    "export": _export,
    "report": _report,
    "notify": _notify,
    "backup": _backup,
}
