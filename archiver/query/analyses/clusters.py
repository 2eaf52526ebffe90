"""Clusters: groups of accounts that match more often than chance explains. docs/networks.md states the tests.

Many accounts are tested, so each test is corrected for the number of candidates, which are the accounts with enough
posts to have passed it.
"""

import pyarrow as pa
from duckdb import DuckDBPyConnection

from archiver.query.analyses import graphs
from archiver.query.analyses.chance import surprise
from archiver.query.analyses.matches import Matches

# The tests rest on upper bounds, so chance passes them far less often than these levels say.
FALSE_CLUSTERS = 0.05  # the significance level of the test that starts a cluster
FALSE_MEMBERS = 0.3  # the significance level of the test that adds an account to a cluster
HIGHEST_LEVEL = 10  # weights above this are tested together


def add_members(connection: DuckDBPyConnection, matches: Matches) -> None:
    """Make the table `members`, of `who` and `cluster`, from `scored` and the tables of the matches."""
    connection.execute(f"""
        CREATE TABLE levels AS
        SELECT level, log10(sum(accounts)) AS log_candidates
        FROM range(2, {HIGHEST_LEVEL + 1}) AS each(level)
        JOIN (SELECT posts, count(*) AS accounts FROM accounts GROUP BY posts) ON posts >= level
        GROUP BY level
    """)
    _add_ties(connection)
    _group(connection)
    if connection.sql("FROM members LIMIT 1").fetchall():
        _tie_outsiders(connection, matches)
        _group(connection)


def _add_ties(connection: DuckDBPyConnection) -> None:
    """Make the table `ties`. Two accounts are tied if each is in a circle of the other's.

    At each level of weight, an account's circle is its k most surprising partners, for the k that chance is least
    likely to give. So a group is found where no one pair in it stands out, and a bystander on its posts stays outside.
    """
    connection.execute(f"""
        CREATE TABLE ties AS
        WITH partners AS (
            SELECT
                source, target, level, surprise - log_candidates AS alone,
                log_candidates - log10({FALSE_CLUSTERS}) AS enough,
                count(*) OVER (PARTITION BY target, level ORDER BY surprise DESC) AS k
            FROM scored JOIN levels ON level <= weight WHERE surprise > 1
        ), circles AS (
            -- The chance that any k candidates are each this surprising is at most (candidates * chance)^k / k!.
            SELECT target, level, arg_max(k, (together, k)) AS size
            FROM (SELECT *, k * alone + lgamma(k + 1) / ln(10) AS together FROM partners)
            WHERE together >= enough GROUP BY target, level
        ), within AS (
            SELECT source, target FROM partners JOIN circles USING (target, level) WHERE k <= size OR alone >= enough
        )
        SELECT source, target FROM within INTERSECT SELECT target, source FROM within
    """)


def _tie_outsiders(connection: DuckDBPyConnection, matches: Matches) -> None:
    """Tie to a cluster the accounts that match it as a whole surprisingly often, though no one member of it.

    Such an account must have an edge to a member, and take part at least half as often as the median member does.
    """
    connection.execute(f"""
        INSERT INTO ties
        WITH taking_part AS (
            SELECT own.cluster, other_who AS who, other.cluster AS is_in, count(DISTINCT other_post) AS hits
            FROM ({matches.of_accounts("SELECT who FROM members")})
            JOIN members own USING (who) LEFT JOIN members other ON other.who = other_who
            GROUP BY own.cluster, other_who, other.cluster
        ), clusters AS (
            SELECT
                cluster, median(hits) FILTER (is_in = cluster) AS typical,
                sum(hits) FILTER (is_in IS NULL) AS reach
            FROM taking_part GROUP BY cluster
        ), tested AS (
            SELECT *, (SELECT sum(posts) FROM accounts ANTI JOIN members USING (who)) AS population
            FROM taking_part JOIN clusters USING (cluster) JOIN accounts USING (who)
            JOIN levels ON level = least(hits, {HIGHEST_LEVEL})
            WHERE is_in IS NULL AND hits >= typical / 2
        ), admitted AS (
            SELECT who, arg_max(cluster, (hits, -cluster)) AS cluster FROM tested
            WHERE {surprise("hits", "posts", "reach", "population")} >= log_candidates - log10({FALSE_MEMBERS})
            GROUP BY who
        )
        SELECT source, target FROM admitted
        JOIN scored ON source = admitted.who JOIN members ON members.who = target AND members.cluster = admitted.cluster
    """)


def _group(connection: DuckDBPyConnection) -> None:
    """Make `members` from `ties`: a cluster is the accounts that ties join."""
    connection.execute("""
        CREATE OR REPLACE TABLE tied AS
        SELECT who, row_number() OVER (ORDER BY account) - 1 AS number FROM accounts
        WHERE who IN (SELECT unnest([source, target]) FROM ties)
    """)
    connection.register("numbered_clusters", _clusters(connection))
    connection.execute(
        "CREATE OR REPLACE TABLE members AS SELECT who, cluster FROM tied JOIN numbered_clusters USING (number)"
    )


def _clusters(connection: DuckDBPyConnection) -> pa.Table:
    ((accounts,),) = connection.sql("SELECT count(*) FROM tied").fetchall()
    ties = connection.sql("""
        SELECT sources.number, targets.number
        FROM ties JOIN tied sources ON sources.who = source JOIN tied targets ON targets.who = target
    """).to_arrow_table()
    clusters = graphs.components(accounts, *(column.to_numpy() for column in ties.columns))
    return pa.table({"number": pa.array(range(accounts), pa.int64()), "cluster": clusters})
