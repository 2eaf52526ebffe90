"""How the word index splits a text into words.

A *form* is a word as it was written, such as `También`. Its *token* ignores case and every mark, as in `tambien`.
Whenever a search's pattern finds a phrase in a text, each of the phrase's tokens must be one of the text's.
"""

import unicodedata
from collections.abc import Callable

from archiver.query.filter import accents, patterns

# A pattern can take Greek's iota subscript for an accent or for an iota, so no token has either.
_LEFT_OUT = "ι"


class _Table(dict[int, str]):
    """A table for `str.translate`, which is filled as characters are met."""

    def __init__(self, convert: Callable[[str], str]) -> None:
        self._convert = convert

    def __missing__(self, code: int) -> str:
        self[code] = self._convert(chr(code))
        return self[code]


def forms_in(text: str) -> list[str]:
    """The text's words, with ASCII letters in lower case. An emoji or a Chinese character is a word by itself."""
    return text.translate(_SPLITTING).split()


def token_of(form: str) -> str:
    return form.translate(_FOLDING)


def _split(character: str) -> str:
    if patterns.is_in_a_word(character):
        return character.lower() if character.isascii() else character
    return "".join(f" {part} " if _stands_alone(part) else " " for part in _decomposed(character))


def _fold(character: str) -> str:
    kept = (part for part in _decomposed(character) if _stands_alone(part) or unicodedata.category(part)[0] != "M")
    return "".join(map(accents.without_stroke, kept)).replace(_LEFT_OUT, "")


def _decomposed(character: str) -> str:
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", character).casefold())


def _stands_alone(character: str) -> bool:
    return unicodedata.category(character) == "So" or patterns.is_unspaced(character)


_SPLITTING, _FOLDING = _Table(_split), _Table(_fold)
