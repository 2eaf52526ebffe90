"""A DAG for each job, with a task for each step. This is all that a DAG file needs:

from archiver.jobs.airflow import dags
globals().update(dags("/srv/tweet-archive"))
"""

from datetime import UTC, datetime, timedelta
from typing import Any

from archiver.archive import Archive
from archiver.durable import PathLike
from archiver.errors import UsageError, needs_extra
from archiver.jobs import job as jobs
from archiver.jobs.job import Job
from archiver.jobs.running import perform
from archiver.jobs.steps import JobRun, NoRetry, prepare
from archiver.jobs.timetable import Occasion

with needs_extra("airflow"):
    from airflow.sdk import DAG, BaseOperator, CronDataIntervalTimetable, chain
    from airflow.sdk.exceptions import AirflowFailException

_FIRST_POST = datetime(2006, 3, 21, tzinfo=UTC)  # Airflow does not backfill before a DAG's start


def dags(folder: PathLike | None = None, *, prefix: str = "", **dag_options: Any) -> dict[str, Any]:
    """The DAGs by id, which is `prefix` and the job's name. `dag_options` go to each `DAG`."""
    folder = Archive(folder).folder
    if not (listed := jobs.read(folder)):
        raise jobs.none_in(folder)
    return {prefix + job.name: _dag(str(folder), job, prefix + job.name, dag_options) for job in listed}


def _dag(folder: str, job: Job, dag_id: str, dag_options: dict[str, Any]) -> Any:
    options = {
        # Given a plain crontab line, Airflow 3 makes data intervals of no length.
        "schedule": CronDataIntervalTimetable(job.timetable.cron, job.timetable.tz) if job.schedule else None,
        "start_date": _FIRST_POST,
        "catchup": False,
        "max_active_runs": 1,
        "description": job.description,
        "tags": ["tweet-archive"],
        "default_args": {"retries": job.retries, "retry_delay": timedelta(seconds=job.retry_seconds)},
    }
    dag = DAG(dag_id, **options | dag_options)
    tasks = [
        StepOperator(task_id=f"{step.kind}_{number + 1}", dag=dag, folder=folder, job=job.name, number=number)
        for number, step in enumerate(job.steps)
    ]
    chain(*tasks)
    return dag


class StepOperator(BaseOperator):  # type: ignore[misc]
    """Nothing from archive.toml is a template field, so Jinja never sees a user's text."""

    def __init__(self, *, folder: str, job: str, number: int, **options: Any) -> None:
        super().__init__(**options)
        self.folder, self.job, self.number = folder, job, number

    def execute(self, context: Any) -> None:
        with Archive(self.folder) as archive:
            try:
                (job,) = jobs.read(archive.folder, self.job)
                since, until = (_plain(context.get(f"data_interval_{end}")) for end in ("start", "end"))
                if since and until and since < until:
                    occasion = Occasion(until, since, until)
                else:  # triggered by hand
                    occasion = job.timetable.occasion(until or datetime.now(UTC))
                work = prepare(JobRun(archive, job, occasion, collects_period=bool(job.schedule)))
                perform(archive, job, work, [self.number], self.log.info)
            except (UsageError, NoRetry) as error:
                raise AirflowFailException(str(error)) from None


def _plain(time: datetime | None) -> datetime | None:
    return time and datetime.fromtimestamp(time.timestamp(), UTC)
