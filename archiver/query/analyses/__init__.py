"""What a shipped query needs that one SELECT cannot give: tables that several queries share, and steps in Python.

A query's header names its `analysis`, which is a module here. The module's `prepare` makes tables from `_posts` or
from the database, and the query's SQL selects from them. docs/networks.md describes the methods.
"""

from importlib import import_module

from duckdb import DuckDBPyConnection

from archiver.errors import UsageError
from archiver.mongo.database import Database
from archiver.query.aggregation import Aggregation


def prepare(connection: DuckDBPyConnection, aggregation: Aggregation, db: Database) -> None:
    """Make the tables of the query's analysis, if it has one."""
    query = aggregation.query
    if query.analysis is None:
        return
    if not query.is_shipped:  # an analysis's tables would show a user's SQL what --pseudonymise hides
        raise UsageError(
            f"Only a shipped query can have an analysis, and {query.name} is your own. "
            "Export the shipped one as Parquet, and read that file in your SQL."
        )
    import_module(f"{__name__}.{query.analysis}").prepare(connection, aggregation, db)
