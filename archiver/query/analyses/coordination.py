"""Accounts that share the same things at the same times: the tables of the three `coordination` queries.

edges      a row for each edge, as `coordination` gives it
members    a row for each account in a cluster
evidence   a row for each thing that a member's post shares with another member's
"""

from duckdb import DuckDBPyConnection

from archiver.errors import UsageError, plural
from archiver.mongo.database import Database
from archiver.query.aggregation import Aggregation
from archiver.query.analyses.accounts import add_accounts
from archiver.query.analyses.chance import surprise
from archiver.query.analyses.clusters import add_members
from archiver.query.analyses.matches import Matches


def prepare(connection: DuckDBPyConnection, aggregation: Aggregation, _: Database) -> None:
    values = aggregation.values
    add_accounts(connection)
    matches = Matches(connection, values["kind"], values["window"], values["similarity"])
    _add_scored(connection, matches, values["min_weight"])
    add_members(connection, matches)
    _add_edges(connection)
    if aggregation.query.name != "coordination":
        _add_evidence(connection, matches, values.get("cluster"))


def _add_scored(connection: DuckDBPyConnection, matches: Matches, min_weight: int) -> None:
    """Make the table `scored`, of the edges with their weight, expected weight and surprise.

    A target's `reach` is the number of other accounts' posts that match one of its own.
    """
    active = f"SELECT who FROM crowded GROUP BY who HAVING count(DISTINCT post) >= {min_weight}"
    connection.execute(f"""
        CREATE TABLE weighed AS
        SELECT who AS source, other_who AS target, count(*) AS weight, min(ms) AS first, max(ms) AS last
        FROM (SELECT DISTINCT who, post, ms, other_who FROM ({matches.of_accounts(active)}))
        GROUP BY who, other_who HAVING weight >= {min_weight}
    """)
    connection.execute(f"""
        CREATE TABLE scored AS
        WITH reaches AS (
            SELECT who AS target, count(DISTINCT other_post) AS reach
            FROM ({matches.of_accounts("SELECT target FROM weighed")}) GROUP BY who
        ), drawn AS (
            SELECT
                weighed.*, reach, sources.posts AS draws,
                (SELECT count(*) FROM sharers) - targets.posts AS population
            FROM weighed JOIN reaches USING (target)
            JOIN accounts sources ON sources.who = source JOIN accounts targets ON targets.who = target
        )
        SELECT
            source, target, weight, first, last, draws * reach / population AS expected,
            {surprise("weight", "draws", "reach", "population")} AS surprise
        FROM drawn
    """)


def _add_edges(connection: DuckDBPyConnection) -> None:
    """Make the table `named`, of each account's handle and cluster, and from it the view `edges`."""
    connection.execute("""
        CREATE TABLE named AS
        SELECT who, account, arg_max(author, (ms, id)) AS handle, cluster
        FROM accounts JOIN sharers USING (account) LEFT JOIN members USING (who)
        WHERE who IN (SELECT unnest([source, target]) FROM scored)
        GROUP BY who, account, cluster;

        CREATE VIEW edges AS
        SELECT
            sources.account AS source, targets.account AS target, weight, expected, round(surprise, 2) AS surprise,
            CASE WHEN sources.cluster = targets.cluster THEN sources.cluster END AS cluster,
            sources.handle AS source_label, targets.handle AS target_label,
            -- In whole seconds, since the milliseconds would give away most of a pseudonymised post's id.
            date_trunc('second', epoch_ms(first)) AS first, date_trunc('second', epoch_ms(last)) AS last
        FROM scored JOIN named sources ON sources.who = source JOIN named targets ON targets.who = target
    """)


def _add_evidence(connection: DuckDBPyConnection, matches: Matches, cluster: int | None) -> None:
    """Make the table `evidence`, for one cluster or for all. Raises UsageError if there is no such cluster."""
    ((clusters,),) = connection.sql("SELECT count(DISTINCT cluster) FROM members").fetchall()
    if cluster is not None and cluster > clusters:
        raise UsageError(
            f"There is no cluster {cluster}: this filter and these parameters give {plural(clusters, 'cluster')}. "
            "Give the same as you gave `coordination`."
        )
    chosen = "SELECT who FROM members" + (f" WHERE cluster = {cluster}" if cluster else "")
    connection.execute(f"""
        CREATE TABLE matched AS
        SELECT DISTINCT own.cluster, sharers.id, sharers.account, found.item
        FROM ({matches.of_accounts(chosen)}) found
        JOIN members own USING (who) JOIN members other ON other.who = other_who AND other.cluster = own.cluster
        JOIN sharers ON sharers.rowid = post;

        CREATE TABLE evidence AS
        SELECT DISTINCT cluster, matched.id, account, matched_by, shared
        FROM matched JOIN ({matches.shared_things("SELECT id FROM matched")}) things
            ON things.id = matched.id AND things.item IS NOT DISTINCT FROM matched.item
    """)
