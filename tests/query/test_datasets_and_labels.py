"""The filter's `in:` and `label:`, and datasets in `status` and `sources`."""

import pytest

from archiver.errors import UsageError
from tests.support.engines import agreed
from tests.support.in_process import call
from tests.support.invented import delete, post_id, save, tweet


@pytest.fixture(scope="module")
def held(new_module_archive, tmp_path_factory):
    archive, folder = new_module_archive(), tmp_path_factory.mktemp("studies")
    floods = save(folder / "floods.jsonl", tweet(1), tweet(2), tweet(5), delete(5))
    archive.import_files(floods, dataset="Floods")
    archive.import_files(floods, save(folder / "fires.jsonl", tweet(2), tweet(3)), dataset="all weather")
    archive.import_files(save(folder / "loose.jsonl", tweet(4)))
    for number, label in ((1, "stance=against"), (2, "stance=not sure"), (3, "stance.b=for"), (4, "checked")):
        archive.add_label(label, posts=[post_id(number)])
    archive.add_label("stance=for", posts=[post_id(1)], coder="second")
    return archive


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("in:floods", [1, 2]), ('in:"all weather" -in:Floods', [3]), ("-in:floods", [3, 4]), ("label:stance", [1, 2]),
        ("label:STANCE=Against", [1]), ("label:stance=for", [1]), ('label:stance="not sure"', [2]),
        ('label:"stance=not sure"', [2]), ("label:checked", [4]), ("-label:stance in:floods OR label:stance.b", [3]),
    ],
)  # fmt: skip
def test_posts_by_dataset_and_label(held, where, expected):
    assert [int(row["id"]) % 1000 for row in agreed(held, "ids", where=where)] == expected


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"where": "in:flods"}, "Did you mean Floods. Choose from: Floods, all weather"),
        ({"where": "-label:stanse"}, "Choose from: checked, stance, stance.b"),
        ({"where": "label:stance=agains"}, "Choose from: against, for, not sure"),
        ({"params": {"by": "label:stanse"}}, "no label 'stanse'"),
    ],
)
def test_an_unknown_name_is_an_error_that_gives_the_known_ones(held, options, says):
    with pytest.raises(UsageError, match=says):
        held.query("overview", **options)


def test_status_and_sources_show_the_datasets(held):
    assert held.status()["datasets"] == [
        {"name": "Floods", "posts": 2, "sources": 1},
        {"name": "all weather", "posts": 3, "sources": 2},
    ]
    assert {source["name"]: source["datasets"] for source in held.sources()} == {
        "floods.jsonl": ["Floods", "all weather"], "fires.jsonl": ["all weather"], "loose.jsonl": [],
    }  # fmt: skip
    assert "3 posts from 2 sources" in call(held, "status").stdout
