import pytest

from archiver.errors import UsageError
from archiver.raw.recorder import Recorder
from tests.support.commands import outcome
from tests.support.invented import delete, ids, lines, post_id, posts, quote, save, tweet


def datasets(archive, **options):
    return {key: post["datasets"] for key, post in posts(archive, **options).items()}


def test_a_post_is_in_every_dataset_that_collected_it(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", tweet(1), quote(2, tweet(3))), dataset="floods")
    archive.import_files(save(tmp_path / "b", tweet(1), tweet(4)), dataset="fires")
    archive.import_files(save(tmp_path / "c", tweet(3), tweet(4)))
    expected = {post_id(1): ["fires", "floods"], post_id(2): ["floods"], post_id(3): [], post_id(4): ["fires"]}
    assert datasets(archive) == expected
    before = outcome(archive)
    archive.rebuild()
    assert outcome(archive) == before


def test_the_sizes_of_datasets_follow_every_change(archive, tmp_path):
    def sizes():
        return {each["name"]: each["posts"] for each in archive.status()["datasets"]}

    archive.import_files(save(tmp_path / "a", tweet(1), tweet(2)), dataset="floods")
    assert sizes() == {"floods": 2}
    archive.import_files(tmp_path / "a", dataset="fires")
    assert sizes() == {"floods": 2, "fires": 2}
    archive.import_files(save(tmp_path / "b", tweet(3)), dataset="fires")
    archive.import_files(save(tmp_path / "c", delete(1)))
    assert sizes() == {"floods": 1, "fires": 2}
    archive.remove("b")
    assert sizes() == {"floods": 1, "fires": 1}


def test_naming_a_held_file_stores_and_loads_nothing(archive, tmp_path):
    for number in range(9):
        save(tmp_path / "many" / f"{number}.json", tweet(number))
    archive.import_files(tmp_path / "many")
    assert datasets(archive, engine="duckdb")[post_id(3)] == []
    files, fingerprint, version = (
        set(archive.raw.folder.rglob("*.zst")),
        archive.verify().fingerprint,
        archive.version(),
    )
    frames = list(archive.database()["frames"].find())
    assert archive.import_files(tmp_path / "many" / "3.json", dataset="three").new_posts == 0
    for engine in ("mongo", "duckdb"):
        assert ids(archive, where="in:three", engine=engine) == [post_id(3)]
    assert (set(archive.raw.folder.rglob("*.zst")), archive.verify().fingerprint) == (files, fingerprint)
    assert list(archive.database()["frames"].find()) == frames
    assert archive.version() != version


def test_a_recording_has_its_dataset_and_that_dataset_its_own_cursor(archive):
    archive.create()
    with Recorder(archive.raw, "search", {"query": "rain"}, dataset="rain") as recorder:
        recorder.add([lines(tweet(1)).strip()], {"newest": "1"})
    archive.load()
    assert datasets(archive) == {post_id(1): ["rain"]}
    cursors = [Recorder(archive.raw, "search", {"query": "rain"}, dataset=name).last_cursor() for name in ("rain", "b")]
    assert cursors == [{"newest": "1"}, {}]


def test_verify_notices_a_wrong_dataset(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", tweet(1)), dataset="floods")
    archive.database()["all_posts"].update_many({}, {"$set": {"datasets": []}})
    assert "altered in all_posts" in archive.verify().problems[0]


@pytest.mark.parametrize("name", ["", " ", "a,b", "--yes", "a*"])
def test_a_name_that_no_filter_could_give_is_refused(archive, tmp_path, name):
    with pytest.raises(UsageError, match="cannot name a dataset"):
        archive.import_files(save(tmp_path / "a", tweet(1)), dataset=name)
