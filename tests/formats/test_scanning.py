"""msgspec tells where a JSON value ends only in a message. A version that words it otherwise must fail here."""

import pytest

from archiver.formats.containers import frames
from archiver.formats.containers.json_text import CUT, NOT_JSON


@pytest.mark.parametrize(
    ("data", "found"),
    [
        (b'{"a": "}"}{"b": 2}', [(0, 10, None), (10, 18, None)]),
        (b'{"a": 1}{"b": "cut sh', [(0, 8, None), (8, 21, CUT)]),
        (b'{"a": 1}{ oops, this is not valid }', [(0, 8, None), (8, 35, NOT_JSON)]),
    ],
)
def test_the_end_of_each_value_and_its_fault_are_found(data, found):
    assert [(each.start, each.end, each.problem) for each in frames.records(data, {})] == found
