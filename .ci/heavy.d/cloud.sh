# Emulators of Cloud Storage, S3 and BigQuery, in a venv of their own. The tests start them on loopback.
export ARCHIVE_TEST_EMULATORS="$CI_TOOLS/emulators"
.venv/bin/pip install -q uv # the pip of Python 3.11 cannot resolve these
python3 -m venv --without-pip "$ARCHIVE_TEST_EMULATORS"
.venv/bin/uv pip install -q -p "$ARCHIVE_TEST_EMULATORS" \
    gcp-storage-emulator==2026.7.19 'moto[s3]==5.2.7' flask flask-cors \
    bqemulator==1.3.0 numpy duckdb==1.5.5 duckdb-extensions==1.5.5 duckdb-extension-spatial==1.5.5
# Or the BigQuery emulator would try to download it.
"$ARCHIVE_TEST_EMULATORS/bin/python" -c "from duckdb_extensions import import_extension; import_extension('spatial')"
