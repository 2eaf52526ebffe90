"""Names, values and coders as they are kept. `Against ` and `against` must not count as a disagreement."""

import re
import unicodedata

from archiver.errors import UsageError
from archiver.mongo.database import Database

_LONGEST_NAME, _LONGEST_VALUE = 100, 2000
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]00?")  # as pandas writes a column of codes in which some are missing


class Spelling:
    """Each name and value is spelt as it was first, whatever its case or width. An unfit one raises UsageError."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._names = _by_folded(db["codings"].distinct("name"))
        self._values: dict[str, dict[str, str]] = {}

    def name(self, typed: str) -> str:
        name = _tidied(typed, "A label's name", _LONGEST_NAME)
        if not name or "=" in name:
            raise UsageError(f"{typed!r} cannot name a label. Write NAME or NAME=VALUE, with no = in the name.")
        return self._names.setdefault(_folded(name), name)

    def value(self, name: str, typed: str) -> str:
        if name not in self._values:
            self._values[name] = _by_folded(self._db["codings"].distinct("value", {"name": name}))
        value = _tidied(typed, f"A value of {name}", _LONGEST_VALUE)
        if number := _WHOLE_NUMBER.fullmatch(value):
            value = number[1]
        return self._values[name].setdefault(_folded(value), value)

    def label(self, typed: str) -> tuple[str, str]:
        """The name and value in NAME=VALUE. The value of a name alone is ""."""
        name, has_value, value = typed.partition("=")
        if has_value and not value.strip():
            raise UsageError(f"{typed!r} has no value after its =.")
        return (name := self.name(name)), self.value(name, value)


def coder(typed: str | None) -> str:
    """In lower case. Labels that were given with no coder's name have the coder ""."""
    return _tidied(typed or "", "A coder's name", _LONGEST_NAME).lower()


def _tidied(typed: str, what: str, longest: int) -> str:
    text = " ".join(unicodedata.normalize("NFC", typed).split())
    if len(text) > longest:
        raise UsageError(f"{what} can have up to {longest:,} characters, and {text[:40]!r}... has {len(text):,}.")
    if "\ufffd" in text.encode(errors="surrogatepass").decode(errors="replace"):
        raise UsageError(f"{what} has bytes that are not UTF-8: {text[:40]!a}. Save a table as CSV UTF-8, or as XLSX.")
    return text


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _by_folded(spellings: list[str]) -> dict[str, str]:
    return {_folded(spelling): spelling for spelling in spellings}
