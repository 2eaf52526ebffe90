"""What `archive fetch links` found at each link."""

import pyarrow as pa
from duckdb import DuckDBPyConnection

from archiver.mirror.files import table_of
from archiver.mongo.database import Database
from archiver.query.aggregation import Aggregation
from archiver.raw.media import LINK

_FIELDS = ("_id", "address", "at", "destination", "title", "failure")


def prepare(connection: DuckDBPyConnection, _: Aggregation, db: Database) -> None:
    """Make the table `followed`, with a row for each time that a link was followed."""
    schema = pa.schema([(name, pa.string()) for name in _FIELDS])
    connection.register("followed", table_of(db["fetched"].find({"kind": LINK}, _FIELDS), schema))
