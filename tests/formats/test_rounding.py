"""Which ids count as rounded, alone and among others."""

from datetime import datetime

import pytest

from archiver.formats.tables.rounding import Damage, damage_in, is_rounded
from archiver.post import EPOCH, MILLISECOND, SNOWFLAKE_EPOCH
from tests.support.reading import posts_in
from tests.support.tables import as_csv, id_of, row


def ids_of(year, count, counter):
    start = (datetime(year, 6, 1) - EPOCH) // MILLISECOND - SNOWFLAKE_EPOCH
    return [str((start + 977 * number << 22) + (371 << 12) + counter) for number in range(count)]


def through_floats(column):
    return [str(int(float(cell))) for cell in column]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("1.35E+18", True),
        ("1,35E+18", True),
        (1.35e18, True),
        ("1346946037890351104.0", True),
        ("1346946037890350000", True),
        ("https://x.com/ann/status/1346946037890350000", True),
        ("1346946037890351105.0", False),
        ("1346946037890351104", False),
        ("1467810000", False),
        ("ann", False),
    ],
)
def test_a_cell_alone(cell, expected):
    assert is_rounded(cell, damage_in([cell])) is expected


@pytest.mark.parametrize(("year", "fewest"), [(2015, 26), (2022, 14), (2025, 5)])
def test_floats_show_once_chance_cannot_explain_them(year, fewest):
    real = ids_of(year, fewest, counter=1)
    assert damage_in(real) is Damage.NONE
    assert damage_in(through_floats(real)) is Damage.FLOATS
    assert damage_in(ids_of(year, fewest - 2, counter=0)) is Damage.NONE


def test_one_id_that_no_float_holds_clears_its_column():
    assert damage_in([*ids_of(2022, 100, counter=0), *ids_of(2022, 1, counter=1)]) is Damage.NONE


def test_a_column_with_few_ids_shares_the_damage_of_the_others():
    def table(write):
        rows = [row(n, id=write(id_of(n)), url=f"https://x.com/ann/status/{id_of(n)}") for n in range(1, 31)]
        return as_csv([rows[0] | {"in_reply_to_status_id": str(int(float(id_of(0))))}, *rows[1:]]).rstrip()

    assert posts_in(table(str))[0]["reply_to_id"] == str(int(float(id_of(0))))
    damaged = posts_in(table(lambda key: str(int(float(key)))))[0]
    assert (damaged["_id"], damaged["kind"], damaged["reply_to_id"]) == (id_of(1), "reply", None)
