"""Mastodon's export has direct messages and followers-only posts among the public ones. They are never stored."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from archiver.errors import plural
from archiver.formats.containers import frames
from archiver.formats.containers.record import Record
from archiver.formats.containers.streams import Stream
from archiver.formats.dialects.outbox import is_public

_HEAD = 1 << 18
_ACTIVITY = re.compile(rb'"actor"\s*:\s*"http')
_AUDIENCE = re.compile(rb'"(?:to|cc)"\s*:\s*\[')


def is_outbox(stream: Stream) -> bool:
    head = stream.peek(_HEAD).replace(b"\0", b"")  # so that UTF-16 is known too
    return b'"actor"' in head and bool(_ACTIVITY.search(head) and _AUDIENCE.search(head))


def public_part(name: str, stream: Stream, say: Callable[[str], None]) -> Iterator[bytes]:
    """The file without its private posts. If it has none, these are its very bytes."""
    private = unreadable = 0
    for data, layout in frames.cut(stream.read):
        text = frames.as_utf8(data, layout)
        records = list(frames.records(text, layout))
        removed: list[Any] = []
        kept = [_public_text(text, record, removed) for record in records if not record.problem]
        private, unreadable = private + len(removed), unreadable + len(records) - len(kept)
        if "overlong" in layout:
            continue
        if removed or len(kept) < len(records):
            text = _with_records(text, records, [each for each in kept if each])
            data = frames.recoded(text, "utf-8", layout["encoding"]) if "encoding" in layout else text
        yield data
    if private:
        say(f"{name} is stored without its {plural(private, 'direct or followers-only post')}.")
    if unreadable:
        say(f"{name} is stored without {plural(unreadable, 'unreadable record')}, which may be private.")


def _public_text(text: bytes, record: Record, removed: list[Any]) -> bytes:
    """A record is one activity or, if the file is not large, the whole collection of them."""
    if _is_private(record.value):
        removed.append(record.value)
        return b""
    before = len(removed)
    value = _without_private(record.value, removed)
    return text[record.start : record.end] if len(removed) == before else json.dumps(value).encode()


def _without_private(node: Any, removed: list[Any]) -> Any:
    if type(node) is list:
        removed += filter(_is_private, node)
        return [_without_private(item, removed) for item in node if not _is_private(item)]
    if type(node) is dict and not _is_activity(node):
        return {key: _without_private(child, removed) for key, child in node.items()}
    return node


def _is_activity(node: Any) -> bool:
    return type(node) is dict and "actor" in node and "object" in node


def _is_private(node: Any) -> bool:
    return _is_activity(node) and not is_public(node)


def _with_records(text: bytes, records: list[Record], kept: list[bytes]) -> bytes:
    """The frame with `kept` in place of its records, separated by commas if those were."""
    before, after = text[: records[0].start], text[records[-1].end :]
    has_commas = len(records) > 1 and b"," in text[records[0].end : records[1].start]
    return before + (b",\n" if has_commas else b"\n").join(kept) + (after if kept else after.lstrip(b","))
