"""The two engines, and the one rule that says which of them runs a query."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

from archiver.errors import UsageError, unknown
from archiver.mongo.database import Database
from archiver.post import Json
from archiver.query.aggregation import Aggregation
from archiver.query.engines import long_lists
from archiver.query.filter.from_mongo import Untranslatable
from archiver.query.filter.to_mongo import to_mongo
from archiver.query.filter.to_sql import to_sql
from archiver.query.filter.tree import All, Compare, Either, Node, OneOf, all_of
from archiver.query.rows import Batch

MONGO, DUCKDB = "mongo", "duckdb"
FEW = 20_000  # posts, which MongoDB gets through in about the time that it takes to import DuckDB and Arrow

_LONGEST_LISTS = 15 << 20  # bytes; MongoDB takes no command over 16 MB
_BYTES_AN_ENTRY = 13  # beside its text

_INDEXED = (
    *("_id", "_author", "author_id", "hashtags", "datasets"),
    *("retweet_of_id", "quote_of_id", "reply_to_id", "conversation_id"),
)
_IN_THE_TIME_INDEX = ("created_at", "collected", "deleted")


class Engine(Protocol):
    def batches(self, aggregation: Aggregation) -> Iterator[Batch]:
        """The query's rows."""

    def count_rows(self, aggregation: Aggregation) -> int:
        """How many rows the query has."""

    def counts(self, within: Node, conditions: list[Node]) -> list[int]:
        """Of the posts within a filter, how many meet each condition."""

    def distinct(self, fields: list[str], condition: Node) -> list[tuple[Any, ...]]:
        """The values that these fields have together in the posts that meet the condition."""

    def absent(self, wanted: OneOf) -> set[str]:
        """Those of the values that no post has in that field."""

    def texts(self, condition: Node) -> Iterator[tuple[str, str]]:
        """The id and text of each post that meets the condition, in about the order that they are stored."""


class Choice(NamedTuple):
    engine: str
    reason: str
    is_surprising: bool = False  # then the result has a remark on it


def choose(db: Database, aggregation: Aggregation, asked: str | None) -> Choice:
    """docs/querying.md states this rule. It depends on the query and on the posts, and on nothing else."""
    choice = _by_the_rule(db, aggregation, asked)
    if choice.engine == MONGO and _list_bytes(long_lists.parts(aggregation)[0].scope) > _LONGEST_LISTS:
        raise UsageError(
            f"This query runs in MongoDB, because {choice.reason}. There a list can name about 450,000 of the "
            "archive's authors or, for a query that sorts or groups, of its posts. Label the list's posts "
            "with `archive label add`, and filter on the label."
        )
    return choice


def _by_the_rule(db: Database, aggregation: Aggregation, asked: str | None) -> Choice:
    query = aggregation.query
    if asked:
        return _as_asked(aggregation, asked)
    if query.sql is not None:
        return Choice(DUCKDB, "it is SQL")
    if only_mongo := _why_only_mongo(aggregation):
        is_slow = query.is_shipped and not query.needs_mongo and not is_small(db)
        return Choice(MONGO, only_mongo, is_slow)
    if "words" in query.needs:
        return Choice(DUCKDB, "the mirror has the posts' words")
    if is_small(db):
        return Choice(MONGO, "the archive is small")
    terms = aggregation.scope.terms
    # A query that needs scores first looks through all its posts for any that lack them.
    if all(_tests(term, _IN_THE_TIME_INDEX) for term in terms) and _wants_first_few(aggregation) and not query.needs:
        return Choice(MONGO, "an index gives the first few posts by time")
    if index_finds_few(db, terms):
        return Choice(MONGO, "an index finds the few posts that pass the filter")
    return Choice(DUCKDB, "it reads many posts")


def is_small(db: Database) -> bool:
    return db["all_posts"].estimated_document_count() < FEW


def index_finds_few(db: Database, terms: tuple[Node, ...]) -> bool:
    """Whether an index of MongoDB's finds few posts for one of a filter's terms."""
    return any(_is_rare(db, each) for each in _index_scans([term for term in terms if _is_indexed(term)]))


def _as_asked(aggregation: Aggregation, engine: str) -> Choice:
    if engine not in (MONGO, DUCKDB):
        raise unknown("engine", engine, (MONGO, DUCKDB))
    if engine == MONGO and aggregation.query.sql is not None:
        raise UsageError("SQL runs only in DuckDB.")
    if engine == DUCKDB and aggregation.query.sql is None and (reason := _why_only_mongo(aggregation)):
        raise UsageError(f"This query runs only in MongoDB, because {reason}.")
    return Choice(engine, "--engine says so")


def _why_only_mongo(aggregation: Aggregation) -> str | None:
    if not aggregation.query.is_shipped:
        return "it is a pipeline of your own, and only the shipped ones are known to translate exactly"
    if aggregation.query.needs_mongo:
        return "it reads more than the posts, or follows their links by index"
    try:
        to_sql(aggregation.scope)
    except Untranslatable as error:
        return f"in --match, {error}"
    return None


def _list_bytes(node: Node) -> int:
    if isinstance(node, All | Either):
        return sum(map(_list_bytes, node.terms))
    return sum(len(str(value)) + _BYTES_AN_ENTRY for value in node.values) if isinstance(node, OneOf) else 0


def _wants_first_few(aggregation: Aggregation) -> bool:
    sorted_by: Json = aggregation.template[0].get("$sort", {})
    return next(iter(sorted_by), None) == "created_at" and (aggregation.limit or FEW) < FEW


def _tests(term: Node, fields: tuple[str, ...]) -> bool:
    return isinstance(term, Compare | OneOf) and term.field in fields


def _is_indexed(term: Node) -> bool:
    if isinstance(term, Either):
        return all(map(_is_indexed, term.terms))
    if isinstance(term, OneOf) and len(term.values) >= FEW:
        return False
    return _tests(term, (*_INDEXED, "created_at"))


def _index_scans(terms: list[Node]) -> list[Node]:
    """The terms, with those on time joined. Each takes one scan of an index, so it is quick to count its first few."""
    period = [term for term in terms if _tests(term, ("created_at",))]
    return [term for term in terms if term not in period] + ([all_of(*period)] if period else [])


def _is_rare(db: Database, term: Node) -> bool:
    if isinstance(term, OneOf) and term.field == "_id":
        return len(term.values) < FEW
    return db["all_posts"].count_documents(to_mongo(term), limit=FEW) < FEW
