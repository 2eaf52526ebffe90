"""Krippendorff's alpha, against the worked example in his "Computing Krippendorff's Alpha-Reliability" (2011)."""

import pytest

from archiver.errors import ArchiveError
from tests.support.invented import post_id, save, tweet

# Four observers and twelve units, with missing values. The last unit has one value, which pairs with none.
EXAMPLE = {"A": "123321412...", "B": "1233224125.3", "C": ".3332342251.", "D": "12332441251."}


@pytest.fixture(scope="module")
def coded(new_module_archive, tmp_path_factory):
    archive, folder = new_module_archive(), tmp_path_factory.mktemp("agreement")
    archive.import_files(save(folder / "a.jsonl", *map(tweet, range(1, 13))))
    rows = [
        f"{post_id(unit)},{coder},{value},same,{'alone' * (coder == 'A')}"
        for coder, values in EXAMPLE.items()
        for unit, value in enumerate(values, 1)
        if value != "."
    ]
    (folder / "codes.csv").write_text("\n".join(["id,coder,score,constant,single", *rows]))
    archive.import_labels(folder / "codes.csv")
    return archive


@pytest.mark.parametrize(("level", "alpha"), [("nominal", 0.743), ("ordinal", 0.815), ("interval", 0.849)])
def test_the_published_example(coded, level, alpha):
    (row,) = coded.query("agreement", {"label": "score", "level": level})
    assert row == {"label": "score", "alpha": pytest.approx(alpha, abs=0.0005), "posts": 11, "coders": 4}


def test_alpha_is_null_where_it_is_not_defined(coded):
    rows = {row["label"]: (row["alpha"], row["posts"], row["coders"]) for row in coded.query("agreement")}
    assert (rows["constant"], rows["single"]) == ((None, 11, 4), (None, 0, 1))


def test_ranks_must_be_numbers(coded):
    with pytest.raises(ArchiveError, match="needs numbers"):
        list(coded.query("agreement", {"label": "constant", "level": "ordinal"}))


def test_a_label_that_no_post_has_is_an_error(coded):
    with pytest.raises(ArchiveError, match="Did you mean score"):
        coded.query("agreement", {"label": "scroe"})
