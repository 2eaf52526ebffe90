"""Everything that a URL can ask for. It reaches a query only through the search syntax or as a parameter's value."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Self

from archiver.errors import UsageError, unknown
from archiver.post import Json

_FILTER = ("where", "since", "until", "dataset", "account", "tz", "include_deleted")


@dataclass(frozen=True)
class View:
    where: str | None = None
    since: str | None = None
    until: str | None = None
    dataset: str | None = None
    account: str | None = None
    tz: str = "UTC"
    include_deleted: bool = False  # set by whoever starts the server, and never by an address

    interval: str | None = None
    # The list of posts, and one post.
    sort: str | None = None
    page: str | None = None
    id: str | None = None
    # A comparison is of two searches, or of groups.
    a: str | None = None
    b: str | None = None
    by: str | None = None
    # Networks and coordination.
    kind: str | None = None
    window: str | None = None
    min_weight: str | None = None
    cluster: str | None = None
    # Coding.
    label: str | None = None
    values: str | None = None
    size: str | None = None
    seed: str | None = None

    def changed_by(self, asked: Mapping[str, str]) -> Self:
        """This view with the URL's values. An empty value is ignored, since a form sends its empty fields."""
        for name in asked.keys() - ASKABLE:
            raise unknown("URL parameter", name, ASKABLE)
        given: Json = {name: value.strip() for name, value in asked.items() if value.strip()}
        return replace(self, **given)

    def with_only(self, names: Iterable[str]) -> Self:
        """This view with only its filter and the named values."""
        return type(self)(**{name: getattr(self, name) for name in (*_FILTER, *names)})

    def narrowed(self, search: str) -> Self:
        return replace(self, where=f"({self.where}) ({search})" if self.where else search)

    @property
    def filter(self) -> Json:
        """The filter as keywords for `Archive`. An account's page counts its embedded posts too."""
        view = self.narrowed(term("in", self.dataset)) if self.dataset else self
        view = view.narrowed(term("from", self.account)) if self.account else view
        same = {name: getattr(view, name) for name in ("where", "since", "until", "tz", "include_deleted")}
        return same | {"include_embedded": bool(self.account)}

    def params(self, *names: str) -> Json:
        """The named values that are set, as a query's parameters."""
        return {name: getattr(self, name) for name in names if getattr(self, name)}

    def whole_number(self, name: str, default: int, most: int) -> int:
        text = getattr(self, name) or str(default)
        if not re.fullmatch(r"[0-9]{1,9}", text) or not 1 <= int(text) <= most:
            raise UsageError(f"The {name} must be a whole number from 1 to {most:,}.")
        return int(text)

    def as_json(self) -> Json:
        return {name: value for name, value in asdict(self).items() if value and name in ASKABLE}


ASKABLE = [field.name for field in fields(View) if field.name != "include_deleted"]


def term(operator: str, value: str) -> str:
    """A search term. The syntax has no escapes, so a value with a quotation mark cannot be written."""
    if re.search('["“”]', value):
        raise UsageError(f"{value} cannot be searched for, because it has a quotation mark.")
    return f'{operator}:"{value}"' if re.search(r"[\s(),]", value) else f"{operator}:{value}"
