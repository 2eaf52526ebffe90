"""The regular expressions that a search becomes. They ignore case, and mean the same to MongoDB and to DuckDB."""

import re
import unicodedata
from collections.abc import Iterable

from archiver.mongo.database import chunks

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
_JOINED = 100  # MongoDB limits the length of a pattern


def literal(text: str) -> str:
    return re.escape(text).replace("\0", r"\x{0}")


def whole(text: str) -> str:
    return rf"^{literal(text)}\z"


def _words(phrase: str) -> str:
    """Whole words, with any space between them, and accents composed or not."""
    forms = {unicodedata.normalize(form, phrase): None for form in ("NFC", "NFD")}
    body = "|".join(r"[\t-\r\p{Z}]+".join(map(literal, form.split())) for form in forms)
    body = re.sub("['’]", "['’]", re.sub("[iIİ]", "[iİ]", body))
    return f"{_WORD_START * _is_letter(phrase.strip()[0])}(?:{body}){_WORD_END * _is_letter(phrase.strip()[-1])}"


def any_words(phrases: Iterable[str]) -> list[str]:
    """As few patterns as find any of the phrases: each is a pass over the text, and costly to compile."""
    bodies: dict[tuple[str, str], list[str]] = {}
    for pattern in map(_words, phrases):
        start, end = _WORD_START * pattern.startswith(_WORD_START), _WORD_END * pattern.endswith(_WORD_END)
        bodies.setdefault((start, end), []).append(pattern.removeprefix(start).removesuffix(end))
    return [
        f"{start}(?:{'|'.join(some)}){end}" for (start, end), each in bodies.items() for some in chunks(each, _JOINED)
    ]


def without_lookaround(pattern: str) -> str:
    """For RE2, which has none. It finds a match in the same texts."""
    between_words = f"[^{_IN_A_WORD}]|{_UNSPACED}"
    return pattern.replace(_WORD_START, f"(?:^|{between_words})").replace(_WORD_END, f"(?:$|{between_words})")


def _is_letter(character: str) -> bool:
    return (character == "_" or unicodedata.category(character)[0] in "LNM") and not re.match(_UNSPACED, character)
