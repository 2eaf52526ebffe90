"""A BigQuery table, loaded from Parquet that is staged in Cloud Storage.

A result with an `id` column is merged into the table. Any other result replaces the table's rows.
"""

import os
import re
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from archiver.buckets import Bucket
from archiver.errors import ArchiveError, UsageError, needs_extra
from archiver.export import parquet
from archiver.export.destination import Destination, Exported
from archiver.export.sql import MARK
from archiver.query.result import Result

with needs_extra("cloud"):
    from google.api_core.exceptions import GoogleAPIError, NotFound
    from google.auth.credentials import AnonymousCredentials
    from google.auth.exceptions import GoogleAuthError
    from google.cloud import bigquery

STAGING = "ARCHIVE_BIGQUERY_STAGING"

_URL = re.compile(r"bigquery://([a-z0-9.:-]+)/(\w+)/([\w-]+)/?(?:\?staging=(.*))?", re.ASCII)
_TYPES = {
    "integer": "INTEGER",
    "float": "FLOAT",
    "boolean": "BOOLEAN",
    "timestamp": "TIMESTAMP",
    "period": "TIMESTAMP",
}
_FIRST_ANSWER = bigquery.DEFAULT_RETRY.with_timeout(20)  # the default goes on for ten minutes


def parse(url: str) -> tuple[bigquery.TableReference, Bucket]:
    """The table, and where to stage its rows."""
    if not (match := _URL.fullmatch(url)):
        raise UsageError("Write a BigQuery table as bigquery://PROJECT/DATASET/TABLE.")
    staging = match[4] or os.environ.get(STAGING, "")
    if not staging.startswith("gs://"):
        raise UsageError(
            f"BigQuery loads from Cloud Storage. Add ?staging=gs://BUCKET/PATH to the URL, or set {STAGING} to that."
        )
    return bigquery.DatasetReference(match[1], match[2]).table(match[3]), Bucket(staging)


def write(result: Result, destination: Destination, exported: Exported) -> None:
    table, bucket = parse(destination.to)
    schema = _schema(result)
    merges = "id" in result.columns and not destination.replace
    # An emulator must never be sent the user's real credentials.
    credentials = AnonymousCredentials() if os.environ.get("BIGQUERY_EMULATOR_HOST") else None  # type: ignore[no-untyped-call]
    try:
        with closing(bigquery.Client(table.project, credentials)) as client:
            exists = _check(client, table, schema if merges else None, destination)
            with _staged(
                bucket, lambda path: parquet.write(result, replace(destination, to=str(path)), exported)
            ) as uri:
                if not exists:
                    client.create_table(_described(table, schema), exists_ok=True)
                if merges:
                    _merge(client, uri, table, schema)
                else:
                    _load(client, uri, table, schema)
                    client.update_table(_described(table, schema), ["description"])
            if merges and exists:
                _delete(client, table, bucket, exported.withdrawn())
    except GoogleAuthError as error:
        raise ArchiveError(
            "Google has no usable credentials here. Set GOOGLE_APPLICATION_CREDENTIALS, "
            "or run `gcloud auth application-default login`."
        ) from error
    except GoogleAPIError as error:
        cause = " ".join(str(error).split())[:400]
        raise ArchiveError(f"{destination.shown} was not loaded, because BigQuery says: {cause}") from error
    if merges and exists:
        exported.notes.append(
            "They were merged by id, so the table's other rows stay, unless their posts were deleted or erased. "
            "--replace keeps only these."
        )


def _schema(result: Result) -> list[bigquery.SchemaField]:
    if odd := [name for name in result.columns if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)]:
        raise UsageError(f"For BigQuery, rename the column {odd[0]!r}: use letters, digits and _.")
    return [
        bigquery.SchemaField(name, _TYPES.get(kind, "STRING"), "REPEATED" if kind == "list" else "NULLABLE")
        for name, kind in result.columns.items()
    ]


def _described(table: bigquery.TableReference, schema: list[bigquery.SchemaField]) -> bigquery.Table:
    described = bigquery.Table(table, schema)
    described.description = MARK
    return described


def _check(
    client: bigquery.Client, table: bigquery.TableReference, wanted: list[Any] | None, destination: Destination
) -> bool:
    """Whether the table exists. Raises ArchiveError if no export made it, or if its columns are not those `wanted`."""
    try:
        client.get_dataset(bigquery.DatasetReference(table.project, table.dataset_id), _FIRST_ANSWER, timeout=20)
    except NotFound:
        raise ArchiveError(
            f"There is no dataset {table.dataset_id}. Make it where the staging bucket is: "
            f"bq mk --location LOCATION {table.project}:{table.dataset_id}"
        ) from None
    try:
        found = client.get_table(table)
    except NotFound:
        return False
    if MARK not in (found.description or "") and not destination.replace:
        raise ArchiveError(
            f"{destination.shown} was not made by an export, so it was left alone. Name another, or give --replace."
        )
    if wanted and (lacking := {field.name for field in wanted} ^ {field.name for field in found.schema}):
        raise ArchiveError(
            f"{destination.shown} and this query differ in the column {min(lacking)}. Name another, or give --replace."
        )
    return True


@contextmanager
def _staged(bucket: Bucket, write_file: Callable[[Path], None]) -> Iterator[str]:
    name = f"tweet-archive-{secrets.token_hex(8)}.parquet"
    with tempfile.TemporaryDirectory() as folder:
        write_file(Path(folder) / name)
        bucket.put(Path(folder) / name, name)
    try:
        yield f"{bucket.url}/{name}"
    finally:
        bucket.remove(name)


def _load(client: bigquery.Client, uri: str, table: bigquery.TableReference, schema: list[Any]) -> None:
    config = bigquery.LoadJobConfig(schema=schema, source_format="PARQUET", write_disposition="WRITE_TRUNCATE")
    config.parquet_options = bigquery.ParquetOptions.from_api_repr({"enableListInference": True})
    client.load_table_from_uri(uri, table, job_config=config).result()


@contextmanager
def _staging_table(
    client: bigquery.Client, uri: str, beside: bigquery.TableReference, schema: list[Any]
) -> Iterator[bigquery.TableReference]:
    dataset = bigquery.DatasetReference(beside.project, beside.dataset_id)
    staging = bigquery.Table(dataset.table(f"{beside.table_id}_staging_{secrets.token_hex(4)}"), schema)
    staging.expires = datetime.now(UTC) + timedelta(days=1)  # in case we are killed
    client.create_table(staging)
    try:
        _load(client, uri, staging.reference, schema)
        yield staging.reference
    finally:
        client.delete_table(staging, not_found_ok=True)


def _delete(client: bigquery.Client, table: bigquery.TableReference, bucket: Bucket, ids: Iterator[str]) -> None:
    rows = pa.table({"id": pa.array(ids, pa.string())})
    if len(rows):
        with (
            _staged(bucket, lambda path: pq.write_table(rows, path)) as uri,
            _staging_table(client, uri, table, [bigquery.SchemaField("id", "STRING")]) as staging,
        ):
            client.query(f"DELETE FROM `{table}` WHERE id IN (SELECT id FROM `{staging}`)").result()


def _merge(client: bigquery.Client, uri: str, table: bigquery.TableReference, schema: list[Any]) -> None:
    with _staging_table(client, uri, table, schema) as staging:
        repeats = client.query(f"SELECT COUNT(*) - COUNT(DISTINCT id) FROM `{staging}`").result()
        if next(iter(repeats))[0]:
            raise ArchiveError("These rows cannot be merged, because their ids repeat or are null. Give --replace.")
        columns = [f"`{field.name}`" for field in schema]
        client.query(
            f"MERGE `{table}` AS held USING `{staging}` AS staged ON held.id = staged.id "
            f"WHEN MATCHED THEN UPDATE SET {', '.join(f'{column} = staged.{column}' for column in columns)} "
            f"WHEN NOT MATCHED THEN INSERT ({', '.join(columns)}) "
            f"VALUES ({', '.join(f'staged.{column}' for column in columns)})"
        ).result()
