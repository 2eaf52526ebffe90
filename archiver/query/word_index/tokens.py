"""The tokens by which the word index knows a text.

Whenever a search's pattern finds a phrase in a text, each of the phrase's tokens must be one of the text's. So tokens
ignore all that a pattern may ignore, and more: case, every mark, and the order of the words.
"""

import unicodedata
from collections.abc import Iterable

from archiver.query.filter import accents, patterns

# A pattern can take Greek's iota subscript for an accent or for an iota, so no token has either.
_LEFT_OUT = "ι"


class _Folding(dict[int, str]):
    """A table for `str.translate`, which is filled as characters are met."""

    def __missing__(self, code: int) -> str:
        parts = unicodedata.normalize("NFD", unicodedata.normalize("NFD", chr(code)).casefold())
        self[code] = "".join(map(_folded, parts))
        return self[code]


_FOLDING = _Folding()


def folded(text: str) -> str:
    """The text's tokens, set apart by spaces."""
    return text.translate(_FOLDING)


def expression(searches: Iterable[tuple[str, ...]]) -> str:
    """For SQLite's MATCH: a text must have a phrase of each search. Empty if no search has tokens to go by."""
    needed = []
    for phrases in searches:
        alternatives = [" AND ".join(f'"{token}"' for token in folded(phrase).split()) for phrase in phrases]
        if all(alternatives):
            needed.append(" OR ".join(f"({each})" for each in alternatives))
    return " AND ".join(f"({each})" for each in needed)


def _folded(character: str) -> str:
    category = unicodedata.category(character)
    if category[0] == "Z":
        return " "
    if category == "So" or patterns.is_unspaced(character):  # an emoji, or a character of a script without spaces
        return f" {character} "
    if category[0] == "M" or character == _LEFT_OUT:
        return ""
    return accents.without_stroke(character) if category[0] in "LN" else " "
