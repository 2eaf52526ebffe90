"""What a result says about itself: which posts it is drawn from, and what its reader might get wrong."""

from dataclasses import dataclass

from archiver.errors import plural
from archiver.query.aggregation import NOT_DELETED, Aggregation
from archiver.query.engines import Engine
from archiver.query.filter.tree import All, Match, Node, all_of, equals


@dataclass
class Coverage:
    """Which posts a result is drawn from."""

    posts: int
    deleted_left_out: int
    tz: str

    def __str__(self) -> str:
        left_out = f"{self.deleted_left_out:,} deleted left out"
        return f"Covers {plural(self.posts, 'post')}; {left_out}; dates are read in {self.tz}."


def count(engine: Engine, aggregation: Aggregation) -> tuple[Coverage | None, list[str]]:
    """The coverage, which a query of notices lacks, and the remarks."""
    said, remarks = aggregation.filter.hints(), aggregation.query.remarks
    if aggregation.query.collection == "notices":
        return None, said + [remark["say"] for remark in remarks]
    shown: Node = NOT_DELETED if aggregation.hides_deleted else All(())
    tests = [all_of(shown, Match(remark["if"])) for remark in remarks if "if" in remark]
    posts, deleted, *meeting = engine.counts(aggregation.scope, [shown, equals("deleted", True), *tests])
    for remark in remarks:
        if number := meeting.pop(0) if "if" in remark else 1:
            said.append(remark["say"].replace("{posts}", plural(number, "post")))
    return Coverage(posts, deleted if aggregation.hides_deleted else 0, aggregation.filter.tz), said
