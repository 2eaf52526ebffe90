"""The jobs in archive.toml: run once, on their timetable, or as Airflow DAGs."""

from archiver.jobs.monitoring import health

__all__ = ["health"]
