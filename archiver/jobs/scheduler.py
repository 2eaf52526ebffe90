"""Keeping the timetable. Each run is an `archive run` in a process of its own, which can crash or be stopped alone."""

import os
import subprocess
import sys
import threading
from datetime import UTC, datetime
from typing import NoReturn

from archiver import settings
from archiver.archive import Archive
from archiver.durable import locked
from archiver.errors import ArchiveError, UsageError
from archiver.jobs import job as jobs
from archiver.jobs.job import Job
from archiver.jobs.records import JobRecord
from archiver.jobs.steps import JobRun, prepare
from archiver.raw.sources import now

_POLL_SECONDS = 0.2


def schedule(archive: Archive, stop: threading.Event) -> None:
    """Run each job when it is due, until `stop` is set. Changes to archive.toml are taken up as they are saved."""

    def refuse() -> NoReturn:
        raise ArchiveError("A scheduler is already running for this archive.")

    path = archive.folder / settings.NAME
    changed_at = path.exists() and path.stat().st_mtime_ns
    listed = _scheduled_jobs(archive)
    archive.create()
    archive.state.mkdir(mode=0o700, exist_ok=True)
    with locked(archive.state / "schedule.lock", on_wait=refuse):
        scheduler = _Scheduler(archive, stop)
        try:
            scheduler.set_jobs(listed)
            while not stop.wait(_POLL_SECONDS):
                if changed_at != (changed_at := path.exists() and path.stat().st_mtime_ns):
                    try:
                        scheduler.set_jobs(_scheduled_jobs(archive))
                    except (ArchiveError, OSError) as error:
                        scheduler.log(f"{error}\nThe timetable stays as it was.")
                scheduler.start_due()
        finally:
            stop.set()
            scheduler.wait()


def _missed_time(job: Job, record: JobRecord) -> datetime | None:
    """The time to run the job for, if it has been due since `kept_until`, the last time that was dealt with.

    That is the first such time if each run has a period of its own. Otherwise the last stands in for them all.
    """
    time = datetime.now(UTC)
    last = job.timetable.occasion(time).until
    if not (kept_until := record.time("kept_until")):  # state/ was deleted under us
        return last
    if last <= kept_until:
        return None
    return next(job.timetable.after(kept_until)) if any(step.is_per_period for step in job.steps) else last


def _scheduled_jobs(archive: Archive) -> list[Job]:
    if not (listed := jobs.read(archive.folder)):
        raise jobs.none_in(archive.folder)
    if not (listed := [job for job in listed if job.schedule]):
        raise UsageError(f'No job in {archive.folder / settings.NAME} has a schedule. Add one: schedule = "0 6 * * *"')
    for job in listed:
        prepare(JobRun(archive, job, job.timetable.occasion(datetime.now(UTC))))
    return listed


class _Scheduler:
    def __init__(self, archive: Archive, stop: threading.Event) -> None:
        self._archive, self._stop = archive, stop
        self._jobs: dict[str, Job] = {}
        self._due: dict[str, datetime] = {}  # when each job is next to be looked at
        self._running: dict[str, threading.Thread] = {}

    def log(self, message: str) -> None:
        self._archive.progress.say(f"{now()} {message}")

    def set_jobs(self, listed: list[Job]) -> None:
        self._jobs, time = {job.name: job for job in listed}, datetime.now(UTC)
        for job in listed:
            record = JobRecord(self._archive.state, job.name)
            known, timetable = record.read(), [job.timetable.cron, job.timetable.tz]
            if known.get("timetable") != timetable:  # no run is made up from before the timetable was set
                start = time if "timetable" in known else record.time("last_success") or time
                record.update(timetable=timetable, kept_until=start)
            self.log(f"{job.name} is next due at {next(job.timetable.after(time)).isoformat()}.")
        self._due = dict.fromkeys(self._jobs, time)

    def start_due(self) -> None:
        """A job that is still running is looked at again when it ends."""
        time = datetime.now(UTC)
        for name, due in self._due.items():
            if due <= time and not (name in self._running and self._running[name].is_alive()):
                self._due[name] = next(self._jobs[name].timetable.after(time))
                self._running[name] = threading.Thread(target=self._catch_up, args=[name])
                self._running[name].start()

    def wait(self) -> None:
        for thread in self._running.values():
            thread.join()

    def _catch_up(self, name: str) -> None:
        record = JobRecord(self._archive.state, name)
        try:
            while not self._stop.is_set() and (job := self._jobs.get(name)) and (due := _missed_time(job, record)):
                self._run(job, record, due)
        except OSError as error:
            self.log(f"{name} waits until it is next due, because of this: {error}")

    def _run(self, job: Job, record: JobRecord, due: datetime) -> None:
        """A run that is stopped is made up later. One that is out of retries is not, or it would hold up all others."""
        for attempt in range(job.retries + 1):
            self.log(f"{job.name} starts, for {due.isoformat()}.")
            status = self._process(job, due)
            if status and self._stop.is_set():
                return
            if status < 0:
                record.fail(f"The job {job.name} was killed by signal {-status}.")
            if not status:
                self.log(f"{job.name} succeeded.")
                break
            if attempt == job.retries or (status == 1 and record.read().get("retry") is False):
                self.log(f"{job.name} failed. To try again: archive run {job.name} --at {due.isoformat()}")
                break
            wait = job.retry_seconds * 2**attempt
            self.log(f"{job.name} failed, and is tried again in {wait:g} s.")
            if self._stop.wait(wait):
                return
        record.update(kept_until=max(due, record.time("kept_until") or due))

    def _process(self, job: Job, due: datetime) -> int:
        archive = self._archive
        # -P keeps the working folder's files from being imported; the URI stays out of the list of processes.
        command = [sys.executable, "-P", "-m", "archiver", "--dir", str(archive.folder), "run", job.name, "--verbose"]
        environment = os.environ | {"ARCHIVE_MONGO_URI": archive.external_uri or ""}
        with subprocess.Popen(
            [*command, "--at", due.isoformat()], env=environment, stdin=subprocess.DEVNULL, process_group=0
        ) as process:
            while process.poll() is None:
                if self._stop.wait(_POLL_SECONDS):
                    process.terminate()
                    break
        return process.returncode
