"""What a result says about itself: which posts it is drawn from, and what its reader might get wrong."""

from dataclasses import dataclass

from archiver.errors import plural
from archiver.mirror.layers import Mirror
from archiver.mongo.database import Database, census_stages
from archiver.post import Json
from archiver.query import columnar, rows
from archiver.query.aggregation import Aggregation
from archiver.query.filter import all_of


@dataclass
class Coverage:
    """Which posts a result is drawn from."""

    posts: int
    deleted_left_out: int
    tz: str

    def __str__(self) -> str:
        left_out = f"{self.deleted_left_out:,} deleted left out"
        return f"Covers {plural(self.posts, 'post')}; {left_out}; dates are read in {self.tz}."


def count(mirror: Mirror, aggregation: Aggregation, uses_mirror: bool) -> Coverage:
    posts = deleted = 0
    for group in _census(mirror, aggregation, uses_mirror):
        if group["_id"].get("collected") or {"collected": True} not in aggregation.scope:
            posts += group["posts"]
            deleted += group["posts"] if group["_id"].get("deleted") and aggregation.hides_deleted else 0
    return Coverage(posts - deleted, deleted, aggregation.filter.tz)


def remarks(db: Database, aggregation: Aggregation) -> list[str]:
    said = aggregation.filter.hints()
    passing = [*aggregation.scope, *[{"deleted": False}] * aggregation.hides_deleted]
    for remark in aggregation.query.remarks:
        enough: Json = {} if "{posts}" in remark["say"] else {"limit": 1}
        posts = db["all_posts"].count_documents(all_of([remark["if"], *passing]), **enough) if "if" in remark else 1
        if posts:
            said.append(remark["say"].replace("{posts}", plural(posts, "post")))
    return said


def _census(mirror: Mirror, aggregation: Aggregation, uses_mirror: bool) -> list[Json]:
    chosen = aggregation.filter
    is_in_index = not chosen.where and not chosen.match
    condition = None if is_in_index and not chosen.since and not chosen.until else all_of(aggregation.scope)

    def from_mirror() -> list[Json] | None:
        is_worth_it = uses_mirror or (chosen.where and columnar.covers_many(mirror.db, aggregation))
        if not is_worth_it or not columnar.can_filter(aggregation):
            return None
        found = columnar.batches(mirror, aggregation, lambda _: census_stages(condition or {}))
        return [group for batch in found for group in rows.documents(rows.Shape({}), batch)] if found else None

    return mirror.db.census(condition, is_in_index=is_in_index, quicker=from_mirror)
