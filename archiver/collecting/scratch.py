"""A list that may be too long for memory."""

import sqlite3
from contextlib import closing


def scratch_table(definition: str) -> closing[sqlite3.Connection]:
    """A database of one table, which spills to a temporary file that has no name and goes when it is closed."""
    connection = sqlite3.connect("")
    connection.execute(f"create table {definition}")
    return closing(connection)
