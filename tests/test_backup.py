import json
import shutil

import pytest

from archiver import Archive, ArchiveError, settings
from archiver.backup import Folder
from archiver.notify import notify
from archiver.raw.recorder import Recorder
from tests.support.in_process import call
from tests.support.invented import ids, lines, post_id, posts, save, stored_bytes, tweet


@pytest.fixture
def filled(archive, tmp_path):
    archive.import_files(save(tmp_path / "a.jsonl", tweet(1), tweet(2, "a secret")))
    return archive


@pytest.fixture
def copy(tmp_path):
    return tmp_path / "copy"


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def segment(folder):
    (found,) = (folder / "raw/imported").iterdir()
    return found


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def test_only_what_is_new_is_copied_and_import_recovers_it_all(filled, copy, new_archive, tmp_path):
    (filled.folder / "queries/mine.json").write_text("[]")
    assert "Copied 1 data file" in call(filled, "backup", copy).stderr
    filled.import_files(save(tmp_path / "b.jsonl", tweet(3), b"not JSON"))
    done = json.loads(call(filled, "backup", copy, "--json").stdout)
    assert (done["copied"], done["already_there"]) == (1, 1)
    recovered = new_archive()
    recovered.import_files(copy)
    assert posts(recovered) == posts(filled)
    assert recovered.sources() == filled.sources()
    assert recovered.verify().fingerprint == filled.verify().fingerprint
    assert (copy / "queries/mine.json").exists()
    assert (copy / "archive.toml").exists()
    assert copy.stat().st_mode & 0o077 == 0


def test_an_open_segment_waits_until_it_is_sealed(filled, copy, new_archive):
    recovered = new_archive()
    with Recorder(filled.raw, "stdin", {}) as recorder:
        recorder.add([lines(tweet(3)).strip()])
        recorder.flush()
        assert "not yet sealed" in str(filled.backup(copy))
        assert recovered.import_files(copy).new_posts == 2
    assert filled.backup(copy).copied == 1
    assert recovered.import_files(copy).new_posts == 1


@pytest.mark.parametrize("is_same_size", [False, True])
def test_an_erasure_reaches_the_backup(filled, copy, new_archive, is_same_size):
    filled.backup(copy)
    filled.erase([post_id(2)])
    if is_same_size:
        size = segment(filled.folder).stat().st_size
        segment(copy).write_bytes(segment(copy).read_bytes().rjust(size)[-size:])
    assert [filled.backup(copy).copied for _ in range(2)] == [1, 0]
    assert segment(copy).read_bytes() == segment(filled.folder).read_bytes()
    recovered = new_archive()
    recovered.import_files(copy)
    recovered.import_files(copy.with_name("a.jsonl"))
    assert ids(recovered) == [post_id(1)]
    assert b"a secret" not in stored_bytes(recovered)


def test_an_older_copy_of_the_archive_takes_nothing_from_the_backup(filled, copy, tmp_path):
    older = Archive(shutil.copytree(filled.folder, tmp_path / "older"))
    filled.import_files(save(tmp_path / "b.jsonl", tweet(3)))
    filled.backup(copy)
    before = files(copy)
    older.backup(copy)
    assert files(copy) == before
    filled.erase([post_id(2)])
    filled.backup(copy)
    before = files(copy)
    with pytest.raises(ArchiveError, match="lists an erasure"):
        older.backup(copy)
    assert files(copy) == before


def test_a_recovery_brings_back_the_whole_archive_and_its_backups_carry_on(filled, copy, new_archive, tmp_path):
    job = f'mongo = "{filled.external_uri}"\n[jobs.nightly]\nsteps = [{{ backup = "{copy}" }}]\n'
    (filled.folder / "archive.toml").write_text(job)
    (filled.folder / "queries/mine.json").write_text('[{"$count": "posts"}]')
    filled.export("posts", tmp_path / "before.csv", pseudonymise=True)
    notify(filled, "ids", catch_up=True)
    call(filled, "run", "nightly")
    recovered = new_archive()
    assert "mongo line" in call(recovered, "import", copy).stderr
    recovered.export("posts", tmp_path / "after.csv", pseudonymise=True)
    assert (tmp_path / "after.csv").read_bytes() == (tmp_path / "before.csv").read_bytes()
    assert list(recovered.query("mine")) == [{"posts": 2}]
    assert notify(recovered, "ids", dry_run=True).messages == []
    assert "mongo" not in settings.read(recovered.folder)
    recovered.import_files(save(tmp_path / "b.jsonl", tweet(3)))
    call(recovered, "run", "nightly")
    assert new_archive().import_files(copy).new_posts == 3


@pytest.mark.parametrize("spoilt", [b"", b"\0" * 30, b'[{"cut'])
@pytest.mark.parametrize("name", ["archive.toml", "queries/mine.json", "queries/mine.sql", "state/pseudonym.key"])
def test_a_spoilt_file_never_replaces_a_sound_copy(filled, copy, tmp_path, name, spoilt):
    (filled.folder / "queries/mine.json").write_text("[]")
    (filled.folder / "queries/mine.sql").write_text("SELECT 1")
    filled.export("posts", tmp_path / "out.csv", pseudonymise=True)
    filled.backup(copy)
    before = files(copy)
    (filled.folder / name).write_bytes(spoilt)
    (problem,) = filled.backup(copy).problems
    assert name in problem
    assert files(copy) == before


def test_another_archives_backup_and_strange_files_are_left_alone(filled, copy, new_archive, tmp_path):
    other = new_archive()
    other.import_files(tmp_path / "a.jsonl")
    other.backup(copy)
    strange = save(tmp_path / "project/raw/sources.jsonl", {"mine": True}).parents[1]
    for folder in (copy, strange):
        before = files(folder)
        with pytest.raises(ArchiveError, match="left alone"):
            filled.backup(folder)
        assert files(folder) == before


@pytest.mark.parametrize("harm", [flip_a_byte, lambda path: path.write_bytes(b"short"), lambda path: path.unlink()])
def test_a_damaged_segment_never_replaces_a_sound_copy_which_then_mends_it(filled, copy, harm):
    filled.backup(copy)
    before = files(copy)
    harm(segment(filled.folder))
    assert "a.jsonl, is damaged or missing" in filled.backup(copy, check=True).problems[0]
    assert files(copy) == before
    filled.import_files(copy)
    assert filled.verify().problems == []


def test_check_replaces_a_copy_that_has_rotted(filled, copy):
    filled.backup(copy)
    flip_a_byte(segment(copy))
    assert filled.backup(copy, check=True).copied == 1
    assert segment(copy).read_bytes() == segment(filled.folder).read_bytes()


def test_a_backup_that_is_cut_short_can_be_imported_and_finished(filled, copy, new_archive, tmp_path, monkeypatch):
    filled.import_files(save(tmp_path / "b.jsonl", tweet(3)))
    put = Folder.put

    def put_one_segment(self, file, name):
        if list(copy.rglob("*.zst")):
            raise OSError("No space left on device")
        put(self, file, name)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Folder, "put", put_one_segment)
        filled.backup(copy)
    assert new_archive().import_files(copy).new_posts == 2
    assert filled.backup(copy).copied == 1
    assert new_archive().import_files(copy).new_posts == 3


@pytest.mark.parametrize(
    ("name", "said"), [("", "Name a folder"), ("s3:/bucket/copy", "two slashes"), ("FTP://host", "no bucket scheme")]
)
def test_an_empty_or_mistyped_name_is_not_taken_for_a_folder(filled, copy, monkeypatch, name, said):
    copy.mkdir()
    monkeypatch.chdir(copy)
    assert said in call(filled, "backup", name, status=2).stderr
    assert files(copy) == {}


def test_settings_that_only_name_a_password_are_copied(filled, copy):
    steps = [f'{{ export = "ids", to = "postgresql://{rest}" }}' for rest in ("me:${KEY}@db/a", "db/a?password=${KEY}")]
    (filled.folder / "archive.toml").write_text(f"jobs.daily.steps = [{', '.join(steps)}]")
    filled.backup(copy)
    assert (copy / "archive.toml").read_text() == (filled.folder / "archive.toml").read_text()


@pytest.mark.parametrize(
    "uri",
    [
        "mongodb://me:hunter2@localhost/db",
        "mongodb://me:hunter2$@localhost/db",
        "mongodb://localhost/db?tlsCertificateKeyFilePassword=hunter2",
        "postgresql://localhost/db?password=$hunter2",
    ],
)
def test_settings_with_a_password_stay_behind(filled, copy, uri):
    (filled.folder / "archive.toml").write_text(f'mongo = "{uri}"')
    assert "holds a password" in str(filled.backup(copy))
    assert not any(b"hunter2" in content for content in files(copy).values())
