"""What `Archive` does with arguments as they are typed in a notebook."""

import io

import pandas as pd
import pytest

from archiver.errors import UsageError
from tests.support.invented import ids, save, tweet


def test_paths_can_come_in_a_list_or_from_a_generator(archive, tmp_path):
    paths = [save(tmp_path / "in" / f"{number}.jsonl", tweet(number)) for number in range(4)]
    archive.import_files(paths[0], [str(paths[1])], (tmp_path / "in").glob("[23].jsonl"))
    assert len(ids(archive)) == 4


@pytest.mark.parametrize(
    ("given", "said"),
    [(pd.DataFrame({"id": ["1"]}), "to_parquet"), ([tweet(1)], "not a dict"), (io.StringIO("{}"), "not a StringIO")],
)
def test_posts_that_are_not_in_a_file_are_refused(archive, given, said):
    with pytest.raises(UsageError, match=said):
        archive.import_files(given)
    assert not archive.folder.exists()


def test_a_dataframe_is_not_taken_for_a_query(archive, tmp_path):
    archive.create()
    with pytest.raises(UsageError, match="not a DataFrame"):
        archive.export(pd.DataFrame({"id": ["1"]}), tmp_path / "a.csv")
