"""Which account wrote each post, and what is known of an account."""

from duckdb import DuckDBPyConnection

from archiver.query import account_ids


def add_accounts(connection: DuckDBPyConnection) -> None:
    """Make the views `authored` and `all_authored`, which are `_posts` and `_all_posts` with an `account`.

    As in the query `network`, that is the account's id where any post shows it, and otherwise its @handle.
    """
    without_id = "SELECT _author FROM _all_posts WHERE author_id IS NULL"
    connection.execute(f"CREATE TABLE ids_of_handles AS {account_ids.of_handles(without_id)}")
    # Most archives have every author's id, and even a join to an empty table costs time.
    if connection.sql("FROM ids_of_handles LIMIT 1").fetchall():
        known_id, join = "_known_id", "LEFT JOIN ids_of_handles ON _author = _known_handle"
    else:
        known_id, join = "NULL", ""
    for view, posts in (("authored", "_posts"), ("all_authored", "_all_posts")):
        connection.execute(f"""
            CREATE VIEW {view} AS
            SELECT *, coalesce(author_id, {known_id}, '@' || _author) AS account FROM {posts} {join}
        """)


def latest(column: str) -> str:
    """An aggregate: the column's value in the newest post that has one."""
    return f"arg_max({column}, (coalesce(created_at, '-infinity'), _id))"
