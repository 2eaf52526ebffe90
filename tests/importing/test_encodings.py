"""A named encoding is for the records that are not UTF-8, and for no others."""

import json

import pytest

from tests.support.invented import post_id, posts, stored_bytes, tweet


def record(number, text, encoding):
    return json.dumps(tweet(number, text), ensure_ascii=False).encode(encoding)


def texts(archive):
    return [post["text"] for post in posts(archive).values()]


@pytest.mark.parametrize("joined", [b"%s\n%s\n%s\n", b"[%s, %s, %s]", b"%s%s%s"])
@pytest.mark.parametrize(("encoding", "text"), [("cp1252", "thé €5"), ("shift_jis", "表示ソフト"), ("cp1251", "чай")])
def test_each_record_of_a_mixed_file_is_read_shown_and_erased_rightly(archive, tmp_path, joined, encoding, text):
    records = record(1, "café naïve", "utf-8"), record(2, text, encoding), record(3, f"{text} 日本"[:-3], "utf-8")
    (tmp_path / "a").write_bytes(joined % records)
    archive.import_files(tmp_path / "a")
    assert archive.import_files(tmp_path / "a", encoding=encoding).garbled == 0
    assert texts(archive) == ["café naïve", text, text]
    assert tuple(archive.record(post_id(number)) for number in (1, 2, 3)) == records
    archive.erase([post_id(1)])
    assert (archive.record(post_id(2)), archive.record(post_id(3))) == records[1:]
    assert (texts(archive), archive.verify().problems) == ([text, text], [])
    assert "naïve".encode() not in stored_bytes(archive)


def test_a_stray_byte_does_not_spoil_the_rest_of_its_record(archive, tmp_path):
    (tmp_path / "a").write_bytes(record(1, "café naïve th?", "utf-8").replace(b"?", b"\xe9"))
    archive.import_files(tmp_path / "a", encoding="cp1252")
    assert texts(archive) == ["café naïve thé"]


def test_the_encoding_that_was_named_last_holds(archive, tmp_path):
    (tmp_path / "a").write_bytes(record(1, "thé", "cp1252"))
    for encoding, text in (("cp1252", "thé"), ("mac-roman", "thÈ"), ("cp1252", "thé"), (None, "thé")):
        assert archive.import_files(tmp_path / "a", encoding=encoding).problems == []
        assert (texts(archive), archive.verify().problems) == ([text], [])
