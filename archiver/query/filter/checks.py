"""Filters that no post can pass. Each is refused with its reason, since it would otherwise silently give no rows."""

from typing import Any

from archiver.errors import UsageError, unknown
from archiver.mirror.files import COLUMNS
from archiver.post import COUNTS, FIELDS, HIDDEN, KINDS, SCORES, Json
from archiver.query.filter.tree import All, Compare, Named, Node, equals

# The operator for each field that a post has only one value of.
_ONE_VALUE = {"kind": "is", "lang": "lang", "platform": "platform"}
_ONE_NAME = ("from", "to", "retweets_of", "id", "conversation_id")
_DOCUMENTED = [field.name for field in (*FIELDS, *SCORES)]
_OF_A_NOTICE = ("_id", "segment", "frame", "kind", "created_at", "until", "missed", "post_id", "detail")
_NOT_TEXT = {"integer": "a number", "float": "a number", "boolean": "true or false"}
_IN_LOWER_CASE = ("hashtags", "cashtags", "mentions")
COMPARISONS = ("$eq", "$ne", "$gt", "$gte", "$lt", "$lte", "$in", "$nin", "$not")


def possible(together: All) -> All:
    """Returns the terms as they are, and raises UsageError if no post could meet them all."""
    times = [term for term in together.terms if isinstance(term, Compare) and term.field == "created_at"]
    starts, ends = ([term.value for term in times if term.operator == operator] for operator in (">=", "<"))
    if starts and ends and max(starts) >= min(ends):
        raise UsageError(
            f"No time is both on or after {max(starts):%Y-%m-%d %H:%M} and before {min(ends):%Y-%m-%d %H:%M} UTC. "
            "A period's end is exclusive: for one day, end it on the next."
        )
    counts = [term for term in together.terms if isinstance(term, Compare) and term.field in COUNTS]
    if counts and equals("kind", "retweet") in together.terms:
        raise UsageError(
            "A retweet has no counts of its own. For its original's, give --match '{retweet_of_likes: {$gte: 5}}'."
        )
    first: dict[tuple[str, bool], str] = {}
    for operator, value in filter(None, map(_only_value, together.terms)):
        is_id = value.isdigit() or ":" in value  # a handle and an id can name the same account
        if (other := first.setdefault((operator, is_id), value)).lower() != value.lower():
            terms = f"{operator}:{other}", f"{operator}:{value}"
            raise UsageError(f"No post is both {' and '.join(terms)}. For either, write ({' OR '.join(terms)}).")
    return together


def fields_of_posts(match: Json) -> None:
    """Raise if a MongoDB filter names a field that posts do not have, or a value that the field never has."""
    for path, condition in tests_in(match):
        field, _, inner = path.partition(".")
        if field not in COLUMNS and field not in HIDDEN:
            raise _no_field(path)
        if inner and (COLUMNS.get(field) != "list" or not inner.isdigit()):
            raise _no_field(path)
        for value in _compared(condition):
            _check_value(field, value)


def fields_of_notices(match: Json) -> None:
    for path, _ in tests_in(match):
        if path not in _OF_A_NOTICE:
            raise unknown("field of a notice named", path, _OF_A_NOTICE)


def tests_in(match: Json) -> list[tuple[str, Any]]:
    """Each field that a MongoDB filter tests, with its condition. For a field within `$expr`, that is None."""
    tests: list[tuple[str, Any]] = []
    for key, value in match.items():
        if key in ("$and", "$or", "$nor") and isinstance(value, list):
            tests += [test for each in value if isinstance(each, dict) for test in tests_in(each)]
        elif key == "$expr":
            tests += [(path, None) for path in _paths_in(value)]
        elif not key.startswith("$"):
            tests.append((key, value))
    return tests


def _only_value(term: Node) -> tuple[str, str] | None:
    match term:
        case Compare(field, "=", value) if field in _ONE_VALUE:
            return _ONE_VALUE[field], value
        case Named(operator, value) if operator in _ONE_NAME:
            return operator, value
    return None


def _paths_in(expression: Any) -> list[str]:
    if isinstance(expression, dict):
        return [path for key, each in expression.items() if key != "$literal" for path in _paths_in(each)]
    if isinstance(expression, list):
        return [path for each in expression for path in _paths_in(each)]
    is_path = isinstance(expression, str) and expression.startswith("$") and not expression.startswith("$$")
    return [expression[1:]] if is_path else []


def _compared(condition: Any) -> list[Any]:
    if isinstance(condition, dict):
        return [value for key, each in condition.items() if key in COMPARISONS for value in _compared(each)]
    return [value for each in condition for value in _compared(each)] if isinstance(condition, list) else [condition]


def _no_field(path: str) -> UsageError:
    error = unknown("field of a post named", path, _DOCUMENTED)
    return UsageError(f"{error} `archive show ID` lists a post's fields, and the query `tweets` matches its raw JSON.")


def _check_value(field: str, value: Any) -> None:
    if not isinstance(value, str):
        return
    if wanted := _NOT_TEXT.get(COLUMNS.get(field, "")):
        raise UsageError(f"In --match, {field} is compared with the text {value!r}. It takes {wanted}, without quotes.")
    if field in _IN_LOWER_CASE and (stored := value.lstrip("#$@").lower()) != value:
        raise UsageError(f"In --match, {field} are in lower case and have no sign before them. Write {stored!r}.")
    if field == "kind" and value not in KINDS:
        raise unknown("kind of post", value, KINDS)
