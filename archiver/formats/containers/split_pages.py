"""Some scripts write a page of API v2 as a line for each post, then a line for its `includes`. That is one record."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from archiver.formats.containers.record import Record

INCLUDES_LINE = re.compile(rb'\n\{\s*"(?:includes|users|tweets|media|places|polls)"\s*:')

_KINDS = frozenset({"users", "tweets", "posts", "media", "places", "polls", "topics"})


def joined(records: Iterator[Record], text: bytes) -> Iterator[Record]:
    """Yields the records of this text, with each run of posts and the `includes` after it joined into one page."""
    for record in records:
        if _starts_page(record):  # Only now is the whole text worth searching.
            rest = chain([record], records)
            yield from _as_pages(rest) if INCLUDES_LINE.search(text) else rest
        else:
            yield record


def _starts_page(record: Record) -> bool:
    return type(record.value) is dict and "author_id" in record.value


def _as_pages(records: Iterator[Record]) -> Iterator[Record]:
    posts: list[Record] = []
    for record in records:
        keys = record.value.keys() if type(record.value) is dict else ()
        # A post that lacks `author_id` must not end the page, or those before it would lose their authors.
        if _starts_page(record) or (posts and "id" in keys and "user" not in keys):
            posts.append(record)
        elif posts and (rest := _rest_of_page(record.value)):
            page = {"data": [post.value for post in posts], **rest}
            yield Record(posts[0].start, record.end, page, garbled=any(each.garbled for each in (*posts, record)))
            posts = []
        else:
            yield from (*posts, record)
            posts = []
    yield from posts


def _rest_of_page(value: Any) -> dict[str, Any] | None:
    if type(value) is not dict or not value:
        return None
    if value.keys() <= _KINDS:
        return {"includes": value}
    return value if "includes" in value and value.keys() <= {"includes", "meta", "errors"} else None
