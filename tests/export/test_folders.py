"""An export that is a folder replaces an earlier one, and nothing else."""

from itertools import count
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from archiver import ArchiveError
from tests.support.invented import save, tweet


@pytest.fixture(scope="module")
def held(new_module_archive, tmp_path_factory):
    archive = new_module_archive()
    archive.import_files(save(tmp_path_factory.mktemp("in") / "a", tweet(1, "plain"), tweet(2, "other")))
    return archive


def test_a_folder_to_which_the_user_has_added_a_file_is_left_alone(held, tmp_path):
    folder = tmp_path / "a.neo4j"
    held.export("network", folder)
    (folder / ".DS_Store").touch()
    held.export("network", folder)
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(ArchiveError, match=r"holds notes\.txt"):
        held.export("network", folder)
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_link_to_a_folder_stays_a_link(held, tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    held.export("posts", tmp_path / "link", partition_by="year")
    assert ((tmp_path / "link").is_symlink(), len(pq.read_table(tmp_path / "real"))) == (True, 2)


def test_the_last_good_folder_stays_if_the_new_one_cannot_take_its_place(held, tmp_path, monkeypatch):
    held.export("posts", tmp_path / "out", partition_by="year")
    rename, calls = Path.rename, count(1)

    def interrupted(path, target):
        if path.parent == tmp_path and next(calls) == 2:
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        held.export("posts", tmp_path / "out", partition_by="year", where="plain")
    assert (len(pq.read_table(tmp_path / "out")), list(tmp_path.iterdir())) == (2, [tmp_path / "out"])
