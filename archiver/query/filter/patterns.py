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
    """Patterns that together find any of the phrases as words. They are few, since each is a pass over the text."""
    by_ends: dict[tuple[str, str], list[str]] = {}
    for phrase in map(normalised, phrases):
        ends = _WORD_START * is_in_a_word(phrase[0]), _WORD_END * is_in_a_word(phrase[-1])
        by_ends.setdefault(ends, []).append(phrase)
    return [
        f"{start}(?:{'|'.join(map(_phrase, some))}){end}"
        for (start, end), alike in by_ends.items()
        for some in _fitting_one_pattern(alike)
    ]


def normalised(phrase: str) -> str:
    return unicodedata.normalize("NFC", accents.plain_i(phrase)).strip()


def as_one_word(phrase: str) -> re.Pattern[str] | None:
    """For a phrase that is a single word, a pattern that matches all of each word that the search would find.

    None for any other phrase, and for a word with a dotless i, which Python takes for an i and the engines do not.
    """
    word = normalised(phrase)
    return re.compile(_phrase(word), re.IGNORECASE) if all(map(is_in_a_word, word)) and "ı" not in word else None


def _fitting_one_pattern(phrases: list[str]) -> Iterator[list[str]]:
    some: list[str] = []
    for phrase in phrases:
        if some and sum(map(len, [*some, phrase])) > _MOST_LETTERS:
            yield some
            some = []
        some.append(phrase)
    yield some


def _phrase(phrase: str) -> str:
    """Any white space may stand between its words. A very long phrase matches only with its accents as typed."""

    def character(typed: str) -> str:
        if typed in "'’":
            return "['’]"
        if len(phrase) <= _MOST_LETTERS and (pattern := accents.with_any_accent(typed)):
            return pattern
        apart = unicodedata.normalize("NFD", typed)
        return literal(typed) if apart == typed else f"(?:{literal(typed)}|{literal(apart)})"

    return r"[\t-\r\p{Z}]+".join("".join(map(character, word)) for word in phrase.split())


def without_lookaround(pattern: str) -> str:
    """The pattern for DuckDB's RE2, which has no lookaround. It finds a match in the same texts."""
    between_words = f"[^{_IN_A_WORD}]|{_UNSPACED}"
    return pattern.replace(_WORD_START, f"(?:^|{between_words})").replace(_WORD_END, f"(?:$|{between_words})")


def is_in_a_word(character: str) -> bool:
    """Whether it is a letter, digit, mark or underscore, in a script that has spaces between its words."""
    return (character == "_" or unicodedata.category(character)[0] in "LNM") and not is_unspaced(character)


def is_unspaced(character: str) -> bool:
    return re.match(_UNSPACED, character) is not None
