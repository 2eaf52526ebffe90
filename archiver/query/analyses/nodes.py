"""The nodes of a network, for `network-nodes` and for every graph export."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from archiver.mongo.database import Database
from archiver.query import saved
from archiver.query.aggregation import Aggregation
from archiver.query.analyses import graphs
from archiver.query.analyses.accounts import add_accounts, latest
from archiver.query.engines.translate import translate
from archiver.shipped import shipped


def prepare(connection: DuckDBPyConnection, aggregation: Aggregation, _: Database) -> None:
    network = replace(aggregation, query=saved.read(shipped("queries") / "network.json"), limit=None)
    connection.execute(
        f"CREATE TABLE edges AS SELECT *, source AS source_key, target AS target_key FROM ({translate(network)})"
    )
    add_nodes(connection, is_directed=aggregation.values["kind"] != "co-hashtag", are_accounts=True)


def add_nodes(connection: DuckDBPyConnection, *, is_directed: bool, are_accounts: bool) -> None:
    """Make the table `nodes` from the table `edges`.

    An edge has a `weight`, and for each end three columns, such as `source`, `source_label` and `source_key`. The key
    is the node's id in the archive, which differs from `source` only if that is a pseudonym.

    `are_accounts` says that every node is an account or a hashtag. In a user's own query a node may be anything, so
    there only the accounts that the archive knows get a handle and a number of posts.
    """
    connection.execute("""
        CREATE TABLE numbered AS
        SELECT id, min(label) AS label, min(key) AS key, row_number() OVER (ORDER BY min(key), id) - 1 AS number
        FROM (
            SELECT source AS id, source_label AS label, source_key AS key FROM edges
            UNION ALL SELECT target, target_label, target_key FROM edges
        )
        GROUP BY id
    """)
    connection.register("measures", _measures(connection, is_directed))
    add_accounts(connection)
    connection.execute(f"""
        CREATE TABLE nodes AS
        WITH profiles AS (
            SELECT account AS key, {latest("author")} AS handle, {latest("author_followers")} AS followers
            FROM all_authored WHERE account IN (SELECT key FROM numbered) GROUP BY account
        ), counts AS (
            SELECT key, count(*) AS posts
            FROM (SELECT account AS key FROM authored UNION ALL SELECT '#' || unnest(hashtags) FROM _posts)
            GROUP BY key
        ), described AS (
            SELECT
                number, id, followers, posts,
                profiles.key IS NOT NULL OR ({are_accounts} AND NOT starts_with(key, '#')) AS is_account,
                coalesce(CASE WHEN id = key THEN handle END, label) AS name
            FROM numbered LEFT JOIN profiles USING (key) LEFT JOIN counts USING (key)
        )
        SELECT
            id, coalesce(name, id) AS label, CASE WHEN is_account THEN name END AS handle, followers,
            coalesce(posts, CASE WHEN is_account THEN 0 END) AS posts, measures.* EXCLUDE (number)
        FROM described JOIN measures USING (number)
    """)


def _measures(connection: DuckDBPyConnection, is_directed: bool) -> pa.Table:
    """Each node's degrees, PageRank and community. Edges without a positive weight are left out of these."""
    ((nodes,),) = connection.sql("SELECT count(*) FROM numbered").fetchall()
    edges = connection.sql("""
        SELECT sources.number AS source, targets.number AS target, weight::DOUBLE AS weight
        FROM edges JOIN numbered sources ON sources.id = source JOIN numbered targets ON targets.id = target
        WHERE weight > 0 AND isfinite(weight::DOUBLE)
    """).to_arrow_table()
    matrix = graphs.adjacency(nodes, *(column.to_numpy() for column in edges.columns))
    degrees = matrix.sum(axis=0) + matrix.sum(axis=1)
    if not is_directed:
        matrix = matrix + matrix.T
    return pa.table(
        {
            "number": np.arange(nodes),
            "weighted_in_degree": matrix.sum(axis=0),
            "weighted_out_degree": matrix.sum(axis=1),
            "weighted_degree": degrees,
            "pagerank": graphs.pagerank(matrix) if nodes else np.zeros(0),
            "community": graphs.communities(matrix),
        }
    )
