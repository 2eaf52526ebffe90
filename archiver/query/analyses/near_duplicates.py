"""Groups of texts that are nearly the same, for `duplicates -p similarity=`.

MinHash picks the pairs that are worth comparing, and each is then compared exactly. Two texts are in one group if a
chain of similar texts joins them.
"""

import math
import random

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from archiver.errors import UsageError
from archiver.mongo.database import Database
from archiver.query.aggregation import Aggregation
from archiver.query.analyses import graphs
from archiver.query.analyses.accounts import add_accounts
from archiver.query.analyses.words import are_similar, may_be_similar, signature_of, words_of

MOST_PAIRS = 2_000_000_000  # of texts in one bucket, nearly all of which their signatures rule out
MISSED = 0.002  # the share of barely similar pairs that MinHash may miss; it misses closer ones far less often


def prepare(connection: DuckDBPyConnection, aggregation: Aggregation, _: Database) -> None:
    similarity = aggregation.values["similarity"]
    add_accounts(connection)
    connection.execute(f"""
        CREATE VIEW written AS FROM authored WHERE kind <> 'retweet' AND text <> '';
        CREATE TABLE texts AS
        SELECT *, len(words) AS size, {signature_of("words")} AS signature
        FROM (SELECT text, {words_of("text")} AS words FROM (SELECT DISTINCT text FROM written))
    """)
    _add_buckets(connection, similarity)
    connection.execute("CREATE TABLE similar_pairs (one BIGINT, other BIGINT)")
    # Comparing each text with one other of its bucket joins most of a large group, without a look at all its pairs.
    with_shortest = f"""
        SELECT ones.number AS one, others.number AS other FROM buckets ones
        JOIN (SELECT unnest(arg_min(buckets, size)) FROM buckets GROUP BY bucket) others USING (bucket)
        WHERE one <> other AND {may_be_similar("ones", "others", similarity)}
    """
    _add_similar(connection, with_shortest, similarity)
    _add_similar(connection, _pairs_still_apart(connection, similarity), similarity)
    connection.execute("""
        CREATE VIEW near_duplicates AS
        WITH grouped AS (
            SELECT text, account, created_at, "group", count(*) OVER (PARTITION BY text) AS copies
            FROM written JOIN texts USING (text) JOIN groups ON number = texts.rowid
        )
        SELECT
            arg_min(text, (-copies, text)) AS text, count(DISTINCT account) AS authors, count(*) AS posts,
            min(created_at) AS first, max(created_at) AS last
        FROM grouped GROUP BY "group"
    """)


def _add_buckets(connection: DuckDBPyConnection, similarity: float) -> None:
    """Make the table `buckets`. In each band, texts share a bucket if all the band's MinHash values are equal."""
    hashes = max(3, min(8, round(similarity * 10) - 3))
    bands = math.ceil(math.log(MISSED) / math.log(1 - similarity**hashes)) if similarity < 1 else 1
    seeds = random.Random(graphs.SEED)
    connection.execute("CREATE TABLE buckets (bucket UBIGINT, number BIGINT, size BIGINT, signature UBIGINT)")
    for _ in range(bands):
        least = (
            f"list_min([hash(xor(word, {seeds.getrandbits(63)}::UBIGINT)) FOR word IN words])" for _ in range(hashes)
        )
        connection.execute(f"""
            INSERT INTO buckets
            WITH keyed AS MATERIALIZED (
                SELECT hash({", ".join(least)}) AS bucket, rowid AS number, size, signature FROM texts WHERE size > 0
            )
            FROM keyed WHERE bucket IN (SELECT bucket FROM keyed GROUP BY bucket HAVING count(*) > 1)
        """)


def _add_similar(connection: DuckDBPyConnection, candidates: str, similarity: float) -> None:
    """Add to `similar_pairs` the candidates that are similar, and work out `groups` again."""
    connection.execute(f"""
        INSERT INTO similar_pairs
        SELECT one, other FROM (SELECT DISTINCT one, other FROM ({candidates}))
        JOIN texts ones ON ones.rowid = one JOIN texts others ON others.rowid = other
        WHERE {are_similar("ones.words", "others.words", similarity)}
    """)
    ((texts,),) = connection.sql("SELECT count(*) FROM texts").fetchall()
    pairs = (column.to_numpy() for column in connection.table("similar_pairs").to_arrow_table().columns)
    connection.register("groups", pa.table({"number": np.arange(texts), "group": graphs.components(texts, *pairs)}))


def _pairs_still_apart(connection: DuckDBPyConnection, similarity: float) -> str:
    """A query of the pairs that share a bucket but not yet a group. Raises UsageError if there are too many.

    Groups are numbered from the largest, so every such pair has a text outside the lowest group of its bucket.
    """
    connection.execute("""
        CREATE TABLE placed AS
        SELECT *, "group" > min("group") OVER same AS is_apart, count(*) OVER same AS texts
        FROM buckets JOIN groups USING (number) WINDOW same AS (PARTITION BY bucket)
    """)
    ((pairs,),) = connection.sql("SELECT coalesce(sum(texts), 0) // 2 FROM placed WHERE is_apart").fetchall()
    if pairs > MOST_PAIRS:
        raise UsageError(
            f"That is {pairs:,} pairs of texts to compare, and the limit is {MOST_PAIRS:,}. "
            "Give a higher -p similarity, or fewer posts with --since, --until or --where."
        )
    return f"""
        SELECT ones.number AS one, others.number AS other FROM placed ones JOIN placed others USING (bucket)
        WHERE ones.is_apart AND ones."group" > others."group" AND {may_be_similar("ones", "others", similarity)}
    """
