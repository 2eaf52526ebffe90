"""The real `airflow` command, with a home of its own."""

import os
import subprocess
from pathlib import Path

QUIET = {"SCARF_ANALYTICS": "false", "DO_NOT_TRACK": "1", "AIRFLOW__CORE__LOAD_EXAMPLES": "False"}


def new_airflow(home):
    """A function that runs it and returns all that it printed. DAG files go in `home`/dags."""

    def airflow(*arguments, status=0, **env):
        program = Path(os.environ["ARCHIVE_TEST_AIRFLOW"]) / "bin/airflow"
        env = os.environ | QUIET | {"AIRFLOW_HOME": str(home)} | env
        done = subprocess.run([program, *arguments], env=env, cwd=home, capture_output=True, text=True, timeout=300)
        assert done.returncode == status, done.stdout[-5000:] + done.stderr[-5000:]
        return done.stdout + done.stderr

    (home / "dags").mkdir(parents=True)
    airflow("db", "migrate")
    return airflow
