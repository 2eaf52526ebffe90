"""Values that a format cannot hold as they are."""

import csv
import json
import sqlite3
from contextlib import closing

import openpyxl
import pytest

from archiver.errors import UsageError
from archiver.mirror.sql import literal
from archiver.query import rows
from tests.support.invented import save, tweet

LISTS = [["a", "b"], ["Yes: 12", "No: 3"], ["a", None], [""], ["[1]"], ['"\\\n'], [], None]


@pytest.fixture(scope="module")
def held(new_module_archive, tmp_path_factory):
    archive = new_module_archive()
    archive.import_files(save(tmp_path_factory.mktemp("in") / "a", tweet(1, "plain"), tweet(2, "other")))
    return archive


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.sqlite"])
def test_a_list_keeps_the_bounds_of_its_items_and_its_nulls(held, tmp_path, name):
    held.export(held.sql(f"SELECT 1 AS one, unnest({literal(LISTS)}) AS items"), tmp_path / name)
    if name == "a.sqlite":
        with closing(sqlite3.connect(tmp_path / name)) as connection:
            assert [cell and json.loads(cell) for (cell,) in connection.execute("SELECT items FROM sql")] == LISTS
        return
    if name == "a.csv":
        cells = [row["items"] for row in csv.DictReader((tmp_path / name).read_text().splitlines())]
    else:
        cells = [cell.value or "" for cell in openpyxl.load_workbook(tmp_path / name).active["B"][1:]]
    assert [cells[0], *map(json.loads, cells[1:6]), *cells[6:]] == ["a b", *LISTS[1:6], "", ""]


def test_a_workbook_holds_as_text_the_numbers_that_excel_would_change(held, tmp_path):
    numbers = "SELECT 999999999999999, 1700000000000000001, 1e300, 1 / 0, 0 / 0, 0, false, repeat('😀', 20000)"
    exported = held.export(held.sql(numbers), tmp_path / "a.xlsx")
    *values, text = (cell.value for cell in openpyxl.load_workbook(tmp_path / "a.xlsx").active[2])
    assert values == [999999999999999, "1700000000000000001", 1e300, "inf", "nan", 0, False]
    assert (text, "cut 1 cell." in exported.notes[0]) == ("😀" * 16_383, True)


def test_geojson_has_only_points_that_are_on_earth(held, tmp_path):
    points = "FROM (VALUES (1.5, 2), (0 / 0, 2), (50, 120), (NULL, 2)) points(longitude, latitude)"
    exported = held.export(held.sql(points), tmp_path / "a.geojson")
    features = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert [each["geometry"] and each["geometry"]["coordinates"] for each in features] == [[1.5, 2], None, None, None]
    assert "in 3 rows" in exported.notes[0]
    with pytest.raises(UsageError, match="must be numbers"):
        held.export(held.sql("SELECT '1,5' AS longitude, 2 AS latitude"), tmp_path / "a.geojson")


def test_json_lines_that_are_made_by_column_equal_those_made_by_row(held, tmp_path):
    odd = f"""
        SELECT
            items, items[1] AS "a""b", len(items) AS id, 1 / len(items) AS share,
            len(items) > 1 AS flag, NULL AS nothing, {{'n': share, 's': items}} AS nested, '\x1b é😀' AS text,
            TIMESTAMP '2020-01-01 00:00:00.005' + INTERVAL (id) DAY AS time, time::TIMESTAMPTZ AS period
        FROM (SELECT unnest({literal(LISTS)}) AS items)
    """
    for result in (held.sql(odd, tz="Asia/Kolkata"), held.query("posts", engine="duckdb")):
        held.export(result, tmp_path / "a.jsonl")
        by_row = b"".join(lines for lines, _ in result.map(rows.json_lines))
        assert (tmp_path / "a.jsonl").read_bytes() == by_row != b""
