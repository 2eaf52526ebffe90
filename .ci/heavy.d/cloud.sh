# Emulators of Cloud Storage, S3 and BigQuery, in a venv of their own. The tests start them on loopback.
export ARCHIVE_TEST_EMULATORS="$CI_TOOLS/emulators"
python3 -m venv "$ARCHIVE_TEST_EMULATORS"
"$ARCHIVE_TEST_EMULATORS/bin/pip" install -q gcp-storage-emulator==2026.7.19 'moto[s3]==5.2.7' flask flask-cors \
    bqemulator==1.3.0 numpy duckdb==1.5.5 duckdb-extensions==1.5.5 duckdb-extension-spatial==1.5.5
# Or the BigQuery emulator would try to download it.
"$ARCHIVE_TEST_EMULATORS/bin/python" -c "from duckdb_extensions import import_extension; import_extension('spatial')"
