"""tests/format-1 and tests/format-2 are archives as they were written, which every later version has to open."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from tests.support.invented import ids, post_id, posts, save, tweet


@pytest.mark.parametrize(
    ("folder", "set_aside", "redacted"), [("format-1", 1, ["stream.jsonl"]), ("format-2", 2, ["log.jsonl", "4.json"])]
)
def test_it_opens_verifies_restores_and_rebuilds(archive, tmp_path, folder, set_aside, redacted):
    frozen = Path(__file__).with_name(folder)
    expected = json.loads((frozen / "expected.json").read_text(encoding="utf-8"))
    shutil.copytree(frozen / "raw", archive.raw.folder)
    for fill in (archive.load, archive.rebuild):
        assert fill().set_aside == set_aside
        assert {key: f"{post['author']}: {post['text'][-20:]}" for key, post in posts(archive).items()} == expected[
            "posts"
        ]
        verified = archive.verify()
        assert (verified.problems, verified.fingerprint) == ([], expected["fingerprint"])
    for key, where in (("datasets", "in:floods"), ("labels", "label:stance=for")):
        assert key not in expected or ids(archive, where=where) == expected[key]
    restored = archive.restore(tmp_path / "out")
    hashes = {
        Path(name).relative_to(tmp_path / "out").as_posix(): hashlib.sha256(Path(name).read_bytes()).hexdigest()
        for name in restored.files
    }
    assert (hashes, [Path(name).name for name in restored.redacted]) == (expected["files"], redacted)
    assert archive.import_files(save(tmp_path / "more", tweet(40), tweet(99))).new_posts == 1
    assert post_id(40) not in posts(archive)
