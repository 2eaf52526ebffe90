"""MongoDB takes no command over 16 MB, so a long list of post ids is sent to it in parts."""

from dataclasses import replace

from archiver.query.aggregation import Aggregation
from archiver.query.filter.tree import All, Node, OneOf, all_of

IDS_IN_A_PART = 100_000  # Mastodon's can be 100 bytes long

# These stages take each document by itself, so the rows for a whole list are the rows for its parts.
_FOR_EACH_DOCUMENT = {
    "$match", "$project", "$set", "$addFields", "$unset", "$unwind", "$replaceWith", "$replaceRoot", "$lookup",
}  # fmt: skip


def conditions(condition: Node) -> list[All]:
    """Conditions with shorter lists of ids. A post that meets the given one meets exactly one of them."""
    terms = all_of(condition).terms
    for position, term in enumerate(terms):
        if isinstance(term, OneOf) and term.field == "_id" and len(term.values) > IDS_IN_A_PART:
            ids = sorted(set(term.values))
            lists = (tuple(ids[start : start + IDS_IN_A_PART]) for start in range(0, len(ids), IDS_IN_A_PART))
            return [All((*terms[:position], OneOf("_id", some), *terms[position + 1 :])) for some in lists]
    return [All(terms)]


def parts(aggregation: Aggregation) -> list[Aggregation]:
    """Queries whose rows together are this one's, before its limit. One that sorts or groups stays whole."""
    if not {name for stage in aggregation.template for name in stage} <= _FOR_EACH_DOCUMENT:
        return [aggregation]
    return [replace(aggregation, scope=scope) for scope in conditions(aggregation.scope)]
