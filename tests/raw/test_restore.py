import gzip
import io
import tarfile

from tests.support.commands import run
from tests.support.invented import lines, save, tweet


def tree(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_files_come_back_byte_for_byte_under_each_of_their_names(archive, tmp_path):
    content = lines(tweet(1)) + b"\xff not json\r\n\r\n{cut"
    (tmp_path / "in" / "sub").mkdir(parents=True)
    (tmp_path / "in" / "a.jsonl").write_bytes(content)
    (tmp_path / "in" / "sub" / "b.txt.gz").write_bytes(gzip.compress(content))
    archive.import_files(tmp_path / "in")
    run(archive, "restore", tmp_path / "out")
    assert tree(tmp_path / "out") == {"in/a.jsonl": content, "in/sub/b.txt": content}
    assert len(list((archive.raw.folder / "imported").iterdir())) == 1


def test_a_file_that_grew_restores_once_and_a_different_one_of_that_name_is_not_lost(archive, tmp_path):
    versions = [[tweet(9)], [tweet(1)], [tweet(1), tweet(2)]]
    for records in versions:
        archive.import_files(save(tmp_path / "a.jsonl", *records))
    archive.restore(tmp_path / "out")
    restored = tree(tmp_path / "out")
    assert restored.pop("a.jsonl") == lines(*versions[2])
    assert list(restored.values()) == [lines(*versions[0])]


def test_nothing_is_overwritten(archive, tmp_path):
    archive.import_files(save(tmp_path / "a.jsonl", tweet(1)), save(tmp_path / "b.jsonl", tweet(2)))
    save(tmp_path / "out" / "a.jsonl", b"mine")
    assert "left alone" in run(archive, "restore", tmp_path / "out", status=1).stderr
    assert tree(tmp_path / "out") == {"a.jsonl": b"mine\n", "b.jsonl": lines(tweet(2))}
    run(archive, "restore", tmp_path / "out", "b.jsonl")
    assert "Did you mean a.jsonl" in run(archive, "restore", tmp_path / "out", "a.jsonll", status=2).stderr


def test_a_members_path_cannot_leave_the_folder(archive, tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        for number, name in enumerate(["../../../up.jsonl", "/absolute.jsonl", "..\\..\\back.jsonl"]):
            member = tarfile.TarInfo(name)
            member.size = len(content := lines(tweet(number)))
            tar.addfile(member, io.BytesIO(content))
    archive.import_files(tmp_path / "a.tar")
    archive.restore(tmp_path / "deep" / "er" / "out")
    assert set(tree(tmp_path / "deep")) == {f"er/out/a.tar/{name}.jsonl" for name in ("up", "absolute", "back")}
