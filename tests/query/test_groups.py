"""`-p by=` gives each group what the same query gives when it is filtered to that group."""

from collections import Counter

import pytest

from archiver.errors import UsageError
from benchmarks import dialects
from benchmarks.tweets import Stream
from tests.support.engines import agreed
from tests.support.invented import save

STREAM = list(Stream(150, varied=False, days=3))
UNDATED = {"id": "29", "text": "from before ids held a time", "edit_history_tweet_ids": ["29"]}
PERIOD = {"since": "2024-03-01", "until": "2024-03-12", "tz": "Asia/Jakarta"}


@pytest.fixture(scope="module")
def held(new_module_archive, tmp_path_factory):
    archive, folder = new_module_archive(), tmp_path_factory.mktemp("in")
    archive.import_files(save(folder / "a", *STREAM[:140], UNDATED, *map(dialects.jetstream, STREAM[140:])))
    return archive


def without_group(rows, group):
    return [{name: value for name, value in row.items() if name != "group"} for row in rows if row["group"] == group]


@pytest.mark.parametrize("by", ["lang", "kind", "platform"])
@pytest.mark.parametrize(
    ("name", "params", "options"),
    [("overview", {}, {}), ("volume", {}, PERIOD), ("sentiment", {"interval": "day"}, {}), ("sample", {"size": 3}, {})],
)
def test_each_group_has_the_rows_of_its_own_posts(held, by, name, params, options):
    rows = agreed(held, name, params | {"by": by}, **options)
    groups = {post[by] for post in held.query("posts", **options)}
    assert {row["group"] for row in rows} == groups
    for group in groups:
        assert without_group(rows, group) == list(held.query(name, params, match={by: group}, **options))


def test_every_group_has_every_period_and_only_its_own_undated_posts(held):
    rows = agreed(held, "volume", {"by": "platform", "interval": "hour"})
    dated = Counter(row["group"] for row in rows if row["period"])
    assert next(iter(rows[0])) == "group"
    assert dated["x"] == dated["bluesky"] > 48
    assert [(row["group"], row["posts"]) for row in rows if not row["period"]] == [("x", 1)]


def test_the_group_with_no_name_is_explained(held):
    assert held.query("overview", {"by": "dataset"}).remarks == [
        "The group with no name has the 151 posts with no dataset."
    ]
    assert held.query("overview", {"by": "kind"}).remarks == []


@pytest.mark.parametrize(("by", "says"), [("language", "lang"), ("label", "which label")])
def test_an_unknown_grouping_is_refused(held, by, says):
    with pytest.raises(UsageError, match=says):
        held.query("volume", {"by": by})
