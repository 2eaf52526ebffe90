"""The pattern for one letter of a search. A letter without an accent finds it with any; one with an accent, only that.

The texts are left as they are, since folding each of them would cost several times what the search does.
"""

import re
import unicodedata
from functools import cache
from itertools import chain, groupby

_COMBINING = "\u0300-\u036f"
# By the first word of a letter's name: the marks that may follow it. Arabic and Hebrew are mostly typed without vowels.
_MARKS = {
    "LATIN": _COMBINING,
    "GREEK": _COMBINING,
    "ARABIC": "\u064b-\u065f\u0670",
    "HEBREW": "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7",
}
_LATIN_AND_GREEK = (range(0xC0, 0x250), range(0x386, 0x3D0), range(0x1E00, 0x2000))
# Unicode does not take these apart, or not every letter that it takes apart in their script is an accented one.
_BY_CUSTOM = {"d": "đĐ", "h": "ħĦ", "i": "ı", "l": "łŁ", "o": "øØ", "\u0435": "ёЁ", "\u0627": "آأإ"}


def plain_i(text: str) -> str:
    """Turkish İ, which Python lowers to an i with a second dot, is searched for as i."""
    return re.sub("İ|[iI]\u0307", "i", text)


def without_stroke(letter: str) -> str:
    """The plain letter, for one such as ø or ł that Unicode does not take apart."""
    return next((plain for plain, forms in _BY_CUSTOM.items() if letter in forms), letter)


@cache
def with_any_accent(letter: str) -> str | None:
    """For a pattern that ignores case. None if the character has an accent already, or never takes one."""
    letter = letter.lower()
    if letter == "ı":  # whose capital no engine takes for its other case
        return "(?:ı|(?-i:I))"
    if not letter.isalpha() or any(letter in forms for forms in _accented().values()):
        return None
    marks = _MARKS.get(unicodedata.name(letter, "").partition(" ")[0])
    if not marks and letter not in _accented():
        return None
    return f"[{letter}{_as_ranges(_accented().get(letter, ''))}][{marks or _COMBINING}]*"


@cache
def _accented() -> dict[str, str]:
    """Each plain letter's forms with accents, in both cases."""
    forms = dict(_BY_CUSTOM)
    for letter in map(chr, chain(*_LATIN_AND_GREEK)):
        apart = unicodedata.normalize("NFD", letter).lower()
        if len(apart) > 1 and letter.isalpha():
            forms[apart[0]] = forms.get(apart[0], "") + letter
    return forms


def _as_ranges(letters: str) -> str:
    """MongoDB limits the size of a pattern, and most of these lie side by side."""
    neighbours = groupby(enumerate(sorted(letters)), lambda numbered: ord(numbered[1]) - numbered[0])
    runs = ("".join(letter for _, letter in run) for _, run in neighbours)
    return "".join(run if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)
