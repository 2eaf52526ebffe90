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
