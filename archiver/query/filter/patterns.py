"""The regular expressions that a search becomes. They ignore case, and mean the same to MongoDB and to DuckDB."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from archiver.query.filter import accents

# In these scripts words are not set apart by spaces, or take endings as Korean's do, so a match may touch a letter.
# They are given by block, since engines differ on which characters a script's name covers.
_UNSPACED = (
    "["
    "\u0e00-\u109f\ua9e0-\ua9ff\uaa60-\uaa7f\u1780-\u17ff"  # Thai, Lao, Tibetan, Myanmar, Khmer
    "\u2e80-\u9fff\uf900-\ufaff\uff66-\uffdc\U00020000-\U0003ffff"  # Chinese and Japanese
    "\u1100-\u11ff\ua960-\ua97f\uac00-\ud7ff"  # Korean
    "\ufe0f\u20e3"  # the marks of emoji
    "]"
)
_IN_A_WORD = r"\p{L}\p{N}\p{M}_"
_LETTER = f"(?!{_UNSPACED})[{_IN_A_WORD}]"
_WORD_START, _WORD_END = f"(?<!{_LETTER})", f"(?!{_LETTER})"
_MOST_LETTERS = 300  # in one pattern, each with all its accents: MongoDB limits a pattern's size


def literal(text: str) -> str:
    return re.escape(text).replace("\0", r"\x{0}")


def whole(text: str) -> str:
    return rf"^{literal(text)}\z"


def any_words(phrases: Iterable[str]) -> list[str]:
    """As few patterns as find any of the phrases, as words: each is a pass over the text, and costly to compile."""
    by_ends: dict[tuple[str, str], list[str]] = {}
    for phrase in phrases:
        phrase = unicodedata.normalize("NFC", accents.plain_i(phrase)).strip()
        ends = _WORD_START * _is_letter(phrase[0]), _WORD_END * _is_letter(phrase[-1])
        by_ends.setdefault(ends, []).append(phrase)
    return [
        f"{start}(?:{'|'.join(map(_phrase, some))}){end}"
        for (start, end), alike in by_ends.items()
        for some in _fitting_one_pattern(alike)
    ]


def _fitting_one_pattern(phrases: list[str]) -> Iterator[list[str]]:
    some: list[str] = []
    for phrase in phrases:
        if some and sum(map(len, [*some, phrase])) > _MOST_LETTERS:
            yield some
            some = []
        some.append(phrase)
    yield some


def _phrase(phrase: str) -> str:
    """With any space between its words. One too long to be given every accent has those that it was typed with."""

    def character(typed: str) -> str:
        if typed in "'’":
            return "['’]"
        if len(phrase) <= _MOST_LETTERS and (pattern := accents.with_any_accent(typed)):
            return pattern
        apart = unicodedata.normalize("NFD", typed)
        return literal(typed) if apart == typed else f"(?:{literal(typed)}|{literal(apart)})"

    return r"[\t-\r\p{Z}]+".join("".join(map(character, word)) for word in phrase.split())


def without_lookaround(pattern: str) -> str:
    """For RE2, which has none. It finds a match in the same texts."""
    between_words = f"[^{_IN_A_WORD}]|{_UNSPACED}"
    return pattern.replace(_WORD_START, f"(?:^|{between_words})").replace(_WORD_END, f"(?:$|{between_words})")


def _is_letter(character: str) -> bool:
    return (character == "_" or unicodedata.category(character)[0] in "LNM") and not is_unspaced(character)


def is_unspaced(character: str) -> bool:
    return re.match(_UNSPACED, character) is not None
