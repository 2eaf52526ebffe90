"""Running a job once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

from archiver.archive import Archive
from archiver.errors import ArchiveError
from archiver.jobs import job as jobs
from archiver.jobs.job import Job
from archiver.jobs.records import JobRecord
from archiver.jobs.steps import JobRun, NoRetry, Work, prepare
from archiver.query.times import When
from archiver.raw.sources import now


def run(
    archive: Archive, *names: str, at: When | None = None, force: bool = False, check: bool = False,
    tell: Callable[[str], None] = lambda _: None,
) -> None:  # fmt: skip
    """Run the jobs of these names, or all, in turn. One that fails stops at that step, and the next job still runs.

    `at` is the time that they run for. `force` also makes the exports that are up to date. `check` only looks for
    mistakes. `tell` is given a line for each step that is done.
    """
    chosen = jobs.read(archive.folder, *names)
    if not chosen:
        raise jobs.none_in(archive.folder)
    prepared = []
    for job in chosen:
        occasion = job.timetable.occasion_at(at or datetime.now(UTC))
        prepared.append((job, prepare(JobRun(archive, job, occasion, force))))
    failures = []
    for job, work in () if check else prepared:
        try:
            perform(archive, job, work, range(len(work)), tell)
        except ArchiveError as error:
            failures.append(str(error))
    if failures:
        raise ArchiveError("\n".join(failures))


def perform(archive: Archive, job: Job, work: list[Work], numbers: Sequence[int], tell: Callable[[str], None]) -> None:
    """Do some of a job's steps. It has succeeded when its last one has."""
    record = JobRecord(archive.state, job.name)
    with record.running():
        for number in numbers:
            with _noting_failure(record, f"The job {job.name} failed at step {number + 1} ({job.steps[number].kind})"):
                tell(f"{job.name}: {work[number]()}")
        if numbers[-1] == len(work) - 1:
            record.update(last_success=now(), error=None, retry=None)


@contextmanager
def _noting_failure(record: JobRecord, failed: str) -> Iterator[None]:
    try:
        yield
    except (ArchiveError, OSError) as error:
        retry = not isinstance(error, NoRetry)
        record.fail(f"{failed}: {error}", retry=retry)
        raise (ArchiveError if retry else NoRetry)(f"{failed}: {error}") from error
    except BaseException as error:  # only its name is recorded, because its text could hold a secret
        cause = "It was stopped" if isinstance(error, KeyboardInterrupt) else type(error).__name__
        record.fail(f"{failed}: {cause}.")
        raise
