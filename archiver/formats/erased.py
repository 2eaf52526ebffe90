"""What has been erased and must stay out of the archive, and how to recognise it in a record."""

import html
import re
from dataclasses import dataclass, field
from functools import cached_property

import xxhash
from ahocorasick_rs import BytesAhoCorasick

from archiver.formats.dialects.values import Item
from archiver.post import Notice, Sighting

UNMISTAKABLE = 10  # characters; a shorter id could be any number
ACCOUNT = "account:"

_WORD = re.compile(r"[0-9A-Za-z]*[0-9][0-9A-Za-z]*")
_NOT_WORDING = re.compile(r"""<[^<>"]*(?:"[^<>"]*"[^<>"]*)*>|https?://[^\s"'<\\]+|\bRT @\w+:|@\w+""")
# Accented Latin letters are left out too, because a copy in another encoding has lost them.
_NOT_A_LETTER = re.compile(r"[\W_\x80-\u024f]+")


@dataclass
class Erased:
    """Posts and accounts are known by id; set-aside records, and strings that repeat a post's text, by hash."""

    ids: set[str] = field(default_factory=set)
    records: set[str] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.ids or self.records)

    def __reduce__(self) -> tuple[type, tuple[set[str], ...]]:
        """A worker process gets the sets, and builds its own search from them."""
        return Erased, (self.ids, self.records, self.strings)

    def named_in(self, text: bytes) -> set[str]:
        """The erased ids that this text may name."""
        if not self.ids:
            return set()
        matches = self._marks.find_matches_as_indexes(text, overlapping=True)
        whole = (
            text[start:end]
            for _, start, end in matches
            if not text[start - 1 : start].isdigit() and not text[end : end + 1].isdigit()
        )
        return {post_id for mark in set(whole) for post_id in self._ids_by_mark[mark]}

    def covers(self, item: Item) -> bool:
        if type(item) is Sighting:
            return item.id in self.ids or item.retweet_of_id in self.ids
        return type(item) is Notice and item.kind in ("note", "label") and item.post_id in self.ids

    def covers_unread(self, record: bytes) -> bool:
        is_named = any(len(mark_of(post_id)) >= UNMISTAKABLE for post_id in self.named_in(record))
        return is_named or record_hash(record) in self.records

    @cached_property
    def _ids_by_mark(self) -> dict[bytes, list[str]]:
        found: dict[bytes, list[str]] = {}
        for post_id in self.ids:
            found.setdefault(mark_of(post_id).encode(), []).append(post_id)
        return found

    @cached_property
    def _marks(self) -> BytesAhoCorasick:
        return BytesAhoCorasick(list(self._ids_by_mark))


def account_key(account_id: str) -> str:
    """How an account whose profile is erased stands among the erased ids."""
    return ACCOUNT + account_id


def mark_of(post_id: str) -> str:
    """How an id shows in any record of it or link to it. A Bluesky event has only the last part of the URI."""
    last_part = post_id.removesuffix("/activity").rpartition("/")[2]
    words: list[str] = _WORD.findall(last_part) or re.findall("[A-Za-z]+", last_part) or [post_id]
    return words[-1]


def wording(text: str) -> str:
    """Only the letters and digits of what the author wrote, which all copies share however they were written down."""
    return _NOT_A_LETTER.sub("", html.unescape(_NOT_WORDING.sub("", text))).casefold()


def record_hash(record: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(record.strip())


def string_hash(string: str) -> str:
    return xxhash.xxh3_128_hexdigest(wording(string).encode())
