"""A named encoding is for the records that are not UTF-8, and for no others."""

import json

import pytest

from tests.support.invented import post_id, posts, stored_bytes, tweet


def record(number, text, encoding):
    return json.dumps(tweet(number, text), ensure_ascii=False).encode(encoding)


def texts(archive):
    return [post["text"] for post in posts(archive).values()]


@pytest.mark.parametrize(("encoding", "text"), [("cp1252", "thé €5"), ("shift_jis", "表示ソフト"), ("cp1251", "чай")])
def test_each_record_of_a_mixed_file_is_read_shown_and_erased_rightly(archive, tmp_path, encoding, text):
    written = [("café naïve", "utf-8"), (text, encoding), (text, "utf-8")] * 3
    records = {post_id(number): record(number, *each) for number, each in enumerate(written)}
    for number, joined in enumerate([b"%s\n%s\n%s\n", b"[%s, %s, %s]", b"%s%s%s"]):
        (tmp_path / f"{number}.json").write_bytes(joined % tuple(records.values())[3 * number : 3 * number + 3])
    archive.import_files(tmp_path / "*.json")
    assert archive.import_files(tmp_path / "*.json", encoding=encoding).garbled == 0
    assert texts(archive) == ["café naïve", text, text] * 3
    assert {key: archive.record(key) for key in records} == records
    archive.erase(erased := list(records)[::3])
    assert [key for key in records if key not in erased and archive.record(key) != records[key]] == []
    assert (texts(archive), archive.verify().problems) == ([text] * 6, [])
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
