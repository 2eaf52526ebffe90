"""tests/format-1 was written by version 0.1.0 and must never be written again: every later version has to open it."""

import hashlib
import json
import shutil
from pathlib import Path

from tests.support.invented import post_id, posts, save, tweet

FROZEN = Path(__file__).with_name("format-1")


def test_it_opens_verifies_restores_and_rebuilds(archive, tmp_path):
    expected = json.loads((FROZEN / "expected.json").read_text(encoding="utf-8"))
    shutil.copytree(FROZEN / "raw", archive.raw.folder)
    for fill in (archive.load, archive.rebuild):
        assert fill().set_aside == 1
        assert {key: f"{post['author']}: {post['text'][-20:]}" for key, post in posts(archive).items()} == expected[
            "posts"
        ]
        verified = archive.verify()
        assert (verified.problems, verified.fingerprint) == ([], expected["fingerprint"])
    restored = archive.restore(tmp_path / "out")
    hashes = {
        Path(name).relative_to(tmp_path / "out").as_posix(): hashlib.sha256(Path(name).read_bytes()).hexdigest()
        for name in restored.files
    }
    assert (hashes, [Path(name).name for name in restored.redacted]) == (expected["files"], ["stream.jsonl"])
    assert archive.import_files(save(tmp_path / "more", tweet(40), tweet(99))).new_posts == 1
    assert post_id(40) not in posts(archive)
