"""Two archives that meet only in Kafka, as two Airflow DAGs. Copy this folder into Airflow's dags/ folder."""

from pathlib import Path

from archiver.jobs.airflow import dags

for name in ("collector", "analysis"):
    globals().update(dags(Path(__file__).parent / name))
