"""Importing never takes anything away, and passes over no file in silence."""

import shutil

import pytest

from tests.support.in_process import call
from tests.support.invented import ids, post_id, save, tweet

ALL = [post_id(number) for number in (1, 2, 3)]


@pytest.fixture
def shared(tmp_path):
    return save(tmp_path / "shared.jsonl", tweet(1, by="ann"), tweet(2, by="bob"), tweet(3, by="cat"))


@pytest.fixture
def colleague(new_archive, shared, tmp_path):
    """An archive that holds the shared file and one more, and in which one author was erased."""
    archive = new_archive()
    archive.import_files(shared, save(tmp_path / "theirs.jsonl", tweet(4)))
    archive.erase(author="ann")
    return archive


def test_a_colleagues_erasure_takes_none_of_our_posts(archive, colleague, shared, tmp_path):
    archive.import_files(shared)
    assert "Nothing was erased here" in call(archive, "import", colleague.folder).stderr
    archive.rebuild()
    assert ids(archive) == [*ALL, post_id(4)]
    archive.restore(tmp_path / "out")
    assert (tmp_path / "out/shared.jsonl").read_bytes() == shared.read_bytes()


def test_nor_those_of_loose_files_in_the_same_command(archive, colleague, shared, tmp_path):
    colleague.backup(tmp_path / "project/copy")
    shutil.copy(shared, tmp_path / "project")
    archive.import_files(tmp_path / "project")
    assert (ids(archive), archive.verify().problems) == ([*ALL, post_id(4)], [])


def test_a_redacted_copy_does_not_stand_for_the_whole_file(archive, colleague, shared, tmp_path):
    archive.import_files(save(tmp_path / "ours.jsonl", tweet(5)))
    for _ in range(2):
        archive.import_files(colleague.folder)
    assert (len(ids(archive)), len(archive.sources())) == (4, 3)
    ledger = archive.import_files(shared)
    assert (ledger.files_already_held, ledger.new_posts, archive.verify().problems) == (0, 1, [])


def test_two_colleagues_redacted_copies_add_up(new_archive, colleague, shared):
    another, ours = new_archive(), new_archive()
    another.import_files(shared)
    another.erase(author="bob")
    ours.import_files(colleague.folder, another.folder)
    assert (ids(ours), ours.verify().problems) == ([*ALL, post_id(4)], [])


def test_a_redacted_copy_that_has_the_whole_files_name_gives_way_to_it(archive, shared):
    """Version 0.1.0 took another archive's redacted segment under that name, without its erasure."""
    archive.import_files(shared)
    (segment,) = archive.raw.catalog().segments()
    with archive.raw.drafting({"segment": segment, "redacted": True}) as writer:
        writer.append(b"\n" + shared.read_bytes().partition(b"\n")[2], {"layout": {"line": 1}})
        archive.raw.publish(writer, segment)
    assert archive.rebuild().new_posts == 2
    assert archive.import_files(shared).new_posts == 1
    assert (ids(archive), archive.verify().problems) == (ALL, [])


def test_a_recovery_into_an_empty_archive_keeps_the_erasure(archive, colleague, shared):
    archive.import_files(colleague.folder)
    archive.import_files(shared)
    assert ids(archive) == [post_id(number) for number in (2, 3, 4)]


def test_files_in_the_archives_own_folder_are_imported_each_time(archive):
    for number in (1, 2):
        save(archive.folder / f"{number}.jsonl", tweet(number))
        ledger = archive.import_files(archive.folder)
        assert (ledger.files, ledger.new_posts) == (number, 1)
    assert ledger.skipped[f"{archive.folder.name}/raw/"] == "this archive's own"


def test_every_file_beside_an_archive_or_a_lookalike_is_imported_or_listed(archive, colleague, tmp_path):
    folder = tmp_path / "project"
    colleague.backup(folder)
    names = ["a.jsonl", "raw/b.jsonl", "raw/imported/c.jsonl", "other/raw/imported/d.jsonl", "other/raw/sources.jsonl"]
    for number, name in enumerate(names, 10):
        save(folder / name, tweet(number))
    ledger = archive.import_files(folder)
    assert {f"project/{name}" for name in names} <= {source["name"] for source in archive.sources()}
    assert list(ledger.skipped) == ["project/archive.toml"]
