"""Some scripts write a page of API v2 as a line for each post, then a line for its `includes`. That is one record."""

import re
from collections.abc import Iterator
from typing import Any

from archiver.formats.containers.record import Record

INCLUDES_LINE = re.compile(rb'\n\{\s*"(?:includes|users|tweets|media|places|polls)"\s*:')

_KINDS = frozenset({"users", "tweets", "posts", "media", "places", "polls", "topics"})


def joined(records: Iterator[Record]) -> Iterator[Record]:
    """Yields the records, with each run of posts and the `includes` after it joined into one page."""
    posts: list[Record] = []
    for record in records:
        keys = record.value.keys() if type(record.value) is dict else ()
        # A post that lacks `author_id` must not end the page, or those before it would lose their authors.
        if "author_id" in keys or (posts and "id" in keys and "user" not in keys):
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
