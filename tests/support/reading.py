"""Reading bytes as the loader does, with no files or database."""

import io
from functools import reduce

from archiver.formats import reading
from archiver.formats.containers import frames
from archiver.formats.dialects.values import Context, Unreadable
from archiver.load.state import document, merge, state_of
from archiver.post import Sighting
from tests.support.invented import lines


def items(content, context=None):
    pieces = list(frames.cut(io.BytesIO(content).read))
    assert b"".join(data for data, _ in pieces) == content
    return [
        item
        for data, layout in pieces
        for _, found in reading.read(frames.as_utf8(data, layout), layout, context or Context())
        for item in found
    ]


def outcome(content):
    """The numbers of the collected posts, and the reasons for what was set aside."""
    found = items(content)
    numbers = [int(item.id) % 10**6 for item in found if type(item) is Sighting and item.collected]
    return numbers, [item.reason for item in found if type(item) is Unreadable]


def posts_in(*records, context=None):
    """Every post seen, in the order in which each was first seen."""
    found = items(lines(*records), context)
    assert not [item for item in found if type(item) is Unreadable]
    states = {}
    for s in found:
        if type(s) is Sighting:
            states.setdefault(s.id, []).append(state_of(s, "segment", "rank" * s.collected))
    return [document(key, reduce(merge, each)) for key, each in states.items()]


def assert_has(post, **fields):
    assert {name: post[name] for name in fields} == fields
