"""The erased posts' texts. A copy that names no id is recognised by its text."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from archiver.formats.erased import wording
from archiver.formats.pruning import TELLING

_ELLIPSIS = re.compile(r"…|\.\.\.")
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|x[0-9a-fA-F]{2}|[nrt])")
_CUT_ESCAPE = re.compile(r"\\+u?[0-9a-fA-F]{0,3}$")
_SAME_MOMENT = 2000  # milliseconds between a takeout's post and its note


class Text(NamedTuple):
    post_id: str
    author: str  # the handle in lower case; "" if it is unknown
    created_at: int | None
    words: str  # as `wording` gives them


class Texts:
    """They are indexed by their first and last letters, so that a search need not try each one."""

    def __init__(self, texts: Iterable[Text] = ()) -> None:
        self.by_id: dict[str, Text] = {}
        self._by_opening: dict[str, list[Text]] = {}
        self._by_closing: dict[str, list[Text]] = {}
        for text in texts:
            self.add(text)

    def add(self, text: Text) -> None:
        if text.words:
            self.by_id[text.post_id] = text
            self._by_opening.setdefault(text.words[:TELLING], []).append(text)
            self._by_closing.setdefault(text.words[-TELLING:], []).append(text)

    def is_retweeted_as(self, copy: str, author: str | None, *, is_cut: bool) -> bool:
        """Whether a retweet with this text, of a post by this author, is of one of these posts.

        Posts from a template start alike, so all of the copy must match. So must the author, if both name one.
        """
        words = wording(copy)
        return any(
            (text.words.startswith(words) if is_cut else text.words == words)
            and (not author or text.author in ("", author.lower()))
            for text in self._by_opening.get(words[:TELLING], ())
        )

    def is_in_note(self, note: str, created_at: int | None) -> bool:
        """Whether a takeout's note is the long text of one of these posts, which may itself be cut."""
        words = wording(note)
        return any(
            words[: 3 * TELLING] == text.words[: 3 * TELLING]
            and abs((created_at or 0) - (text.created_at or 0)) <= _SAME_MOMENT
            for text in self._by_opening.get(words[:TELLING], ())
        )

    def is_previewed_in(self, string: str, post_ids: Iterable[str]) -> bool:
        """Whether the string has the start of one of these posts, as a link card or an envelope would."""
        words = wording(string)
        openings = (self.by_id[key].words[: 2 * TELLING] for key in post_ids if key in self.by_id)
        return any(len(opening) >= TELLING and opening in words for opening in openings)

    def is_whole_in(self, string: str) -> bool:
        words = wording(string)
        return any(len(text.words) >= 2 * TELLING and text.words in words for text in self.found_in(string))

    def found_in(self, string: str) -> Iterator[Text]:
        """The texts that the string holds. One counts even if the string's start or end, or an ellipsis, cuts it."""
        for piece in _ELLIPSIS.split(string):
            words = wording(piece)
            for start in range(len(words) - TELLING + 1):
                window = words[start : start + TELLING]
                for text in self._by_opening.get(window, ()):
                    if text.words.startswith(words[start : start + len(text.words)]):
                        yield text
                for text in self._by_closing.get(window, ()):
                    if text.words.endswith(words[: start + TELLING]):
                        yield text


def unescaped(record: bytes) -> str:
    """A record that could not be parsed, with its escapes undone as far as that is possible."""
    text = _CUT_ESCAPE.sub("", record.decode(errors="replace").rstrip())
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else " ", text).replace("\\", "")
