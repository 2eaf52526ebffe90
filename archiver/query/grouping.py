"""The parameter `by`, which splits a query's posts into groups. It is written as plain stages, for either engine."""

from archiver.errors import UsageError, unknown
from archiver.post import Json
from archiver.query.filter import patterns
from archiver.query.filter.tree import HasItems, IsNull, Node, Not, Pattern

_FIELDS = ("lang", "kind", "platform")
_LABEL = "label:"
_EACH_GROUP: Json = {"$unwind": {"path": "$group", "preserveNullAndEmptyArrays": True}}
_TO_THE_END = 1 << 30


def stages(by: str | None) -> list[Json]:
    """They give each post its `group`, which is null if it has none. A post in several groups comes once for each."""
    if by is None or by in _FIELDS:
        return [{"$set": {"group": by and f"${by}"}}]
    null_if_missing = {"$set": {"group": {"$ifNull": ["$group", None]}}}
    if by == "dataset":
        return [{"$set": {"group": "$datasets"}}, _EACH_GROUP, null_if_missing]
    if label := label_in(by):
        return [{"$set": {"group": _values_of(label)}}, _EACH_GROUP, null_if_missing]
    if by.rstrip(":") == "label":
        raise UsageError("Say which label, as in by=label:stance. `archive query labels` lists them.")
    raise unknown("way to group posts called", by, ["dataset", "label:NAME", *_FIELDS])


def remark_on_the_ungrouped(by: str) -> tuple[Node, str]:
    """The test for the posts that are in no group, and what to say if there are any."""
    if label := label_in(by):
        return Not(with_label(label)), f"The group with no name has the {{posts}} without the label {label}."
    test = Not(HasItems("datasets")) if by == "dataset" else IsNull(by)
    return test, f"The group with no name has the {{posts}} with no {'known language' if by == 'lang' else by}."


def with_label(name: str) -> Pattern:
    """The test for the posts that have a label, with any value or none."""
    return Pattern("labels", rf"^{patterns.literal(name)}(?:=|\z)")


def label_in(by: str | None) -> str:
    """The label's name, or an empty string if the groups are not a label's values."""
    return by.removeprefix(_LABEL).strip() if by and by.startswith(_LABEL) else ""


def _values_of(label: str) -> Json:
    """A post's labels are written `name=value`. One that has no value is a group under its own name."""
    name = {"$literal": label}
    its_values = {"$filter": {"input": "$labels", "cond": {"$eq": [{"$first": {"$split": ["$$this", "="]}}, name]}}}
    value = {"$cond": [{"$eq": ["$$this", name]}, name, {"$substrCP": ["$$this", len(label) + 1, _TO_THE_END]}]}
    return {"$setUnion": [{"$map": {"input": its_values, "in": value}}]}
