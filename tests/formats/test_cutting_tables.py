"""A table is cut into frames only between its rows, though a row may have many lines."""

import pytest

from archiver.formats.containers import frames, table
from tests.support.reading import items
from tests.support.tables import as_csv, id_of, row

TABLE = [row(number, text="one\ntwo, three\nfour\nfive", bio='a\n"b"\nc\nd', likes=number) for number in range(40)]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("stray_quote", [False, True])
def test_no_size_of_frame_parts_a_row(monkeypatch, line_end, stray_quote):
    content = as_csv([row(n, text='5" nail', likes=n) if n % 3 == 0 else each for n, each in enumerate(TABLE)])
    content = content.replace(b"\r\n", line_end)
    if stray_quote:
        content = content.replace(b'"5"" nail"', b'5" nail')
    monkeypatch.setattr(table, "_LAST_ROWS", 400)
    for size in range(3200, 4400, 20):
        monkeypatch.setattr(frames, "FRAME_BYTES", size)
        assert [(s.id, s.counts[0]) for s in items(content)] == [(id_of(n), n) for n in range(40)], size


def test_a_growing_table_can_be_continued_only_after_a_whole_row():
    content = as_csv(TABLE[:2]).replace(b"\r\n", b"\n")
    layout = frames.sniff(content)
    ends = [end for end in range(1, len(content) + 1) if frames.ends_between_records(content[:end], layout)]
    assert ends == [content.index(id_of(0).encode()), content.index(id_of(1).encode()), len(content)]
