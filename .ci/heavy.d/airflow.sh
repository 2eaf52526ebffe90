# Airflow, with this project, in a venv of its own: it pins many libraries.
export ARCHIVE_TEST_AIRFLOW="$CI_TOOLS/airflow"
.venv/bin/pip install -q uv
python3 -m venv --without-pip "$ARCHIVE_TEST_AIRFLOW"
.venv/bin/uv pip install -q -p "$ARCHIVE_TEST_AIRFLOW" -e ".[airflow,kafka]"
