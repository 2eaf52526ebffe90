"""What a result says about itself: which posts it is drawn from, and what its reader might get wrong."""

from dataclasses import dataclass, replace

from archiver.errors import plural
from archiver.mongo.database import Database
from archiver.post import Json
from archiver.query.aggregation import COLLECTED, NOT_DELETED, Aggregation
from archiver.query.engines import Engine
from archiver.query.filter import checks
from archiver.query.filter.tree import All, Match, Node, all_of, equals

_DELETED, _EMBEDDED = equals("deleted", True), equals("collected", False)


@dataclass
class Coverage:
    """Which posts a result is drawn from."""

    posts: int
    deleted_left_out: int
    tz: str
    embedded_left_out: int = 0  # those that match, but were seen only inside other posts

    def __str__(self) -> str:
        left_out = f"{self.deleted_left_out:,} deleted left out"
        covered = f"Covers {plural(self.posts, 'post')}; {left_out}; dates are read in {self.tz}."
        if not self.embedded_left_out:
            return covered
        more = f"{self.embedded_left_out:,} more, seen only inside other posts,"
        return f"{covered} {more} would match with --include-embedded."


def count(db: Database, engine: Engine, aggregation: Aggregation) -> tuple[Coverage | None, list[str]]:
    """The coverage, which a query of notices lacks, and the remarks."""
    said, remarks = [*aggregation.filter.hints(), *aggregation.remarks], aggregation.query.remarks
    if aggregation.query.collection == "notices":
        return None, said + [remark["say"] for remark in remarks]
    hides_embedded = aggregation.scope.terms[:1] == (COLLECTED,)
    covered = All(aggregation.scope.terms[:hides_embedded])
    live: Node = NOT_DELETED if aggregation.hides_deleted else All(())
    tests = [all_of(covered, live, Match(remark["if"])) for remark in remarks if "if" in remark]
    posts, deleted, embedded, *meeting = engine.counts(
        All(aggregation.scope.terms[hides_embedded:]),
        [all_of(covered, live), all_of(covered, _DELETED), all_of(_EMBEDDED, live), *tests],
    )
    for remark in remarks:
        if number := meeting.pop(0) if "if" in remark else 1:
            said.append(remark["say"].replace("{posts}", plural(number, "post")))
    if aggregation.raw_match:
        posts, deleted = _count_raw_json(db, aggregation)
        said += [] if posts else _absent_fields(db, aggregation.raw_match)
    could_include = hides_embedded and aggregation.query.collection == "all_posts"  # only collected posts have raw JSON
    left_out = deleted if aggregation.hides_deleted else 0
    return Coverage(posts, left_out, aggregation.filter.tz, embedded if could_include else 0), said


def _count_raw_json(db: Database, aggregation: Aggregation) -> tuple[int, int]:
    """How many posts pass a filter that tests their raw JSON too, and how many deleted ones match it."""
    by_deleted: Json = {"$group": {"_id": {"$eq": ["$_archive.deleted", True]}, "posts": {"$sum": 1}}}
    counting = replace(aggregation.query, pipeline=[by_deleted])
    stages = replace(aggregation, query=counting, limit=None, hides_deleted=False).stages
    counts = {group["_id"]: group["posts"] for group in db[aggregation.collection].aggregate(stages)}
    live, deleted = counts.get(False, 0), counts.get(True, 0)
    return live if aggregation.hides_deleted else live + deleted, deleted


def _absent_fields(db: Database, match: Json) -> list[str]:
    """Raw JSON may have any field, so one that no post has can only be told by looking."""
    paths = dict.fromkeys(path for path, _ in checks.tests_in(match))
    absent = (path for path in paths if not db["tweets"].find_one({path: {"$exists": True}}, {"_id": 1}))
    return [f"No post's raw JSON has the field {path}." for path in absent]
