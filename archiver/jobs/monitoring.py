"""What `archive status` says of jobs and collectors."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import TYPE_CHECKING

from archiver.errors import UsageError
from archiver.jobs import job as jobs
from archiver.jobs.job import Job
from archiver.jobs.records import JobRecord
from archiver.post import Json
from archiver.raw.segment import OPEN
from archiver.raw.sources import COLLECTED

if TYPE_CHECKING:
    from archiver.archive import Archive

_SILENCE = timedelta(hours=1)
_LATE = timedelta(minutes=5)


def health(archive: "Archive", now: datetime | None = None) -> Json:
    """Each job's last outcomes, and a sentence for each thing that needs attention. It needs no database."""
    now = now or datetime.now(UTC)
    found: Json = {"jobs": [], "warnings": list(_silent_collectors(archive, now))}
    try:
        listed = jobs.read(archive.folder)
    except UsageError as error:
        return found | {"warnings": [str(error), *found["warnings"]]}
    for job in listed:
        record = JobRecord(archive.state, job.name)
        found["jobs"].append({
            "name": job.name,
            "schedule": job.schedule,
            **{key: record.time(key) for key in ("last_success", "last_failure")},
            "error": record.read().get("error"),
            "next_due": next(job.timetable.after(now), None) if job.schedule else None,
        })  # fmt: skip
        found["warnings"] += _warnings(job, record, now)
    return found


def _warnings(job: Job, record: JobRecord, now: datetime) -> Iterator[str]:
    facts, success = record.read(), record.time("last_success")
    if facts.get("error"):
        yield facts["error"]
    elif job.schedule and (last := success or record.time("kept_until")):
        *_, second = islice(job.timetable.after(last), 2)  # the first may be running now
        if now > second + _LATE:
            yield f"The job {job.name} has not succeeded since {_shown(last)}. Is its scheduler running?"
    for step in job.steps:
        news = record.time(f"news {step.identity}")
        if success and news and success - news > timedelta(hours=job.quiet_hours):
            yield (
                f"The job {job.name}'s {step.given['collect']} collector has gone quiet: "
                f"it has found no new post since {_shown(news)}."
            )


def _silent_collectors(archive: "Archive", now: datetime) -> Iterator[str]:
    """A segment stays open only while its collector runs, or after it was killed."""
    for path in sorted((archive.raw.folder / COLLECTED).glob(f"*{OPEN}")):
        with suppress(FileNotFoundError):
            written = datetime.fromtimestamp(path.stat().st_mtime, UTC)
            if now - written > _SILENCE:
                names = (each.name for each in archive.raw.sources() if each.content == f"{COLLECTED}/{path.stem}")
                yield f"The collector {next(names, path.stem)} has gone quiet: nothing since {_shown(written)}."


def _shown(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"
