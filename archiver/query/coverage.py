"""What a result says about itself: which posts it is drawn from, and what its reader might get wrong."""

from collections import Counter
from dataclasses import dataclass, replace

from archiver.errors import plural
from archiver.mongo.database import Database
from archiver.post import Json
from archiver.query import grouping
from archiver.query.aggregation import COLLECTED, NOT_DELETED, Aggregation
from archiver.query.engines import Engine, long_lists
from archiver.query.filter import checks
from archiver.query.filter.tree import All, Match, Node, all_of, equals
from archiver.query.template import FILTER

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


def to_count(aggregation: Aggregation) -> tuple[Node, list[Node]]:
    """A filter, and the conditions to count among its posts.

    They give the posts that are covered, the deleted ones, the embedded ones, and then those of each remark.
    """
    terms = aggregation.scope.terms
    covered, within = (COLLECTED, All(terms[1:])) if _hides_embedded(aggregation) else (All(()), All(terms))
    shown = NOT_DELETED if aggregation.hides_deleted else All(())
    remarked = [all_of(covered, shown, condition) for condition, _ in _remarks(aggregation) if condition]
    return within, [all_of(covered, shown), all_of(covered, _DELETED), all_of(_EMBEDDED, shown), *remarked]


def count(db: Database, engine: Engine, aggregation: Aggregation) -> tuple[Coverage | None, list[str]]:
    """The coverage, which is None for a query of notices, and the remarks."""
    query, remarks = aggregation.query, [*aggregation.filter.hints(), *aggregation.remarks]
    if query.collection == "notices":
        return None, remarks + [remark["say"] for remark in query.remarks]
    posts, deleted, embedded, *remarked = aggregation.coverage_counts or engine.counts(*to_count(aggregation))
    for condition, sentence in _remarks(aggregation):
        if number := remarked.pop(0) if condition else 1:
            remarks.append(sentence.replace("{posts}", plural(number, "post")))
    if aggregation.raw_match:
        posts, deleted = _count_at_the_filter(db, aggregation, [], "$_archive.deleted")
        if not posts:
            remarks += _absent_fields(db, aggregation.raw_match)
    elif query.is_of_a_thread and FILTER in query.pipeline:
        finding_the_thread = query.pipeline[: query.pipeline.index(FILTER) + 1]
        posts, deleted = _count_at_the_filter(db, aggregation, finding_the_thread, "$deleted")
    # Only collected posts have raw JSON, so --include-embedded adds nothing to a query of `tweets`.
    could_include = _hides_embedded(aggregation) and query.collection == "all_posts"
    left_out = deleted if aggregation.hides_deleted else 0
    return Coverage(posts, left_out, aggregation.filter.tz, embedded if could_include else 0), remarks


def _remarks(aggregation: Aggregation) -> list[tuple[Node | None, str]]:
    """Each sentence that the query may say, with the condition that some post must meet for it, if it has one."""
    declared = [(Match(each["if"]) if "if" in each else None, each["say"]) for each in aggregation.query.remarks]
    if not aggregation.split_by:
        return [*declared]
    return [*declared, grouping.remark_on_the_ungrouped(aggregation.split_by)]


def _hides_embedded(aggregation: Aggregation) -> bool:
    return aggregation.scope.terms[:1] == (COLLECTED,)


def _count_at_the_filter(db: Database, aggregation: Aggregation, stages: list[Json], flag: str) -> tuple[int, int]:
    """The covered and the deleted posts, where the filter's tree does not say which posts the query is about.

    `stages` lead up to the filter, and `flag` is the field that then marks a post as deleted.
    """
    counts = Counter[bool]()
    by_deleted: Json = {"$group": {"_id": {"$eq": [flag, True]}, "posts": {"$sum": 1}}}
    counting = replace(aggregation.query, pipeline=[*stages, by_deleted])
    for scope in long_lists.conditions(aggregation.scope):
        part = replace(aggregation, query=counting, scope=scope, limit=None, hides_deleted=False)
        counts.update({group["_id"]: group["posts"] for group in db[part.collection].aggregate(part.stages)})
    return counts[False] if aggregation.hides_deleted else counts.total(), counts[True]


def _absent_fields(db: Database, match: Json) -> list[str]:
    """Raw JSON may have any field, so one that no post has can only be told by looking."""
    paths = dict.fromkeys(path for path, _ in checks.tests_in(match))
    absent = (path for path in paths if not db["tweets"].find_one({path: {"$exists": True}}, {"_id": 1}))
    return [f"No post's raw JSON has the field {path}." for path in absent]
