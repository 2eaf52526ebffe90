"""A few whole posts out of many, such as a sample or the most liked.

DuckDB would read all of every post's columns for them. So it only finds their ids, and MongoDB gives the posts.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from archiver.post import COLUMNS
from archiver.query.aggregation import Aggregation
from archiver.query.filter.tree import OneOf, all_of
from archiver.query.template import keys_in

if TYPE_CHECKING:
    from archiver.query.engines.duckdb import DuckDBEngine

_MOST = 5000  # posts


def by_their_ids(engine: "DuckDBEngine", aggregation: Aggregation) -> Aggregation | None:
    """The same query with a filter that names its posts. None unless it gives whole posts, and few of them."""
    limit = min(aggregation.limit or _MOST, _MOST)
    limits_itself = not {"$limit", "$documentNumber"}.isdisjoint(keys_in(aggregation.template))
    if aggregation.query.columns != COLUMNS or not (limit < _MOST or limits_itself):
        return None
    only_ids = replace(aggregation.only("id"), limit=limit)
    ids = [row[-1] for some in engine.tuples(only_ids) for row in some]
    return replace(aggregation, scope=all_of(OneOf("_id", tuple(ids)))) if len(ids) < _MOST else None
