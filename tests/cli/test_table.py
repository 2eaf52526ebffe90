import sys
from datetime import UTC, datetime

import pytest

from archiver.cli.table import send_table


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("text", "The ferry leaves at 00:00:00", "The ferry leaves at 00:00:00"),
        ("period", datetime(2024, 3, 1, tzinfo=UTC), "2024-03-01"),
        ("period", datetime(2024, 3, 1, 5, tzinfo=UTC), "2024-03-01 05:00:00"),
        ("posts", 2024, "2,024"),
        ("year", 2024, "2024"),
        ('"year"(created_at)', 2024, "2024"),
        ("posts_this_year", 12345, "12,345"),
        ("author_id", 25073877, "25073877"),
        ("expected", 0.0000000312, "3.12e-08"),
        ("expected", 0.05413123, "0.054131"),
        ("expected", 0.0, "0"),
    ],
)
def test_a_value_is_shown_as_what_it_is(capsys, name, value, shown):
    send_table([{name: value}, {name: None}])
    assert [line.strip() for line in capsys.readouterr().out.splitlines()[2:]] == [shown, ""]


def test_a_wide_table_loses_its_last_columns_but_keeps_ids_whole_and_the_text(capsys):
    row = {"id": "7" * 70, "name": "n" * 60, **dict.fromkeys("abcde", "x" * 30), "text": "港" * 200}
    assert send_table([row], whole=["name"]) == ["b", "c", "d", "e"]
    line = capsys.readouterr().out.splitlines()[2]
    assert line.split()[:3] == [row["id"], row["name"], "x" * 23 + "…"]
    assert len(line) + line.count("港") == 200


@pytest.fixture
def on_narrow_terminal(capsys, monkeypatch):
    def show(rows):
        monkeypatch.setenv("COLUMNS", "50")
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        assert send_table(rows) == []
        return capsys.readouterr().out.splitlines()

    return show


def test_on_a_narrow_terminal_the_text_goes_below_its_row(on_narrow_terminal):
    row = {"id": "7" * 19, "text": "word " * 20, "likes": 1447}
    assert on_narrow_terminal([row, row | {"text": None}])[2:] == [
        "7777777777777777777  1,447",
        "  word word word word word word word word word wo…",
        "7777777777777777777  1,447",
    ]


def test_on_a_narrow_terminal_a_single_row_is_listed_whole(on_narrow_terminal):
    assert on_narrow_terminal([{"id": "7" * 19, "text": "word " * 12}]) == [
        "id    7777777777777777777",
        "text  word word word word word word word word word",
        "      word word word",
    ]
