import errno

import pytest

from archiver.raw import recorder as recording
from archiver.raw.recorder import Recorder
from archiver.raw.segment import SegmentWriter
from tests.support.collectors import stored
from tests.support.servers import until


@pytest.fixture
def raw(archive):
    archive.create()
    return archive.raw


def test_messages_with_line_breaks_come_back_apart(archive, raw):
    messages = [b'{\n"a": 1}', b"", b"plain", b"ends\n"]
    with Recorder(raw, "kafka", {}) as recorder:
        recorder.add(messages)
    assert stored(archive) == messages


def test_nothing_to_record_makes_no_segment(raw):
    with Recorder(raw, "stdin", {}) as recorder:
        recorder.add([])
    assert not raw.sources()


def test_segments_rotate_and_each_subject_finds_its_own_last_cursor(raw, monkeypatch):
    monkeypatch.setattr(recording, "SEGMENT_BYTES", 10)
    for query in ("a", "b"):
        with Recorder(raw, "search", {"query": query}) as recorder:
            for cursor in ({query: 1}, {query: 2}, None):
                recorder.add([b"0123456789"], cursor)
                recorder.flush()
    assert [raw.is_intact(source.segments[0]) for source in raw.sources()] == [True] * 6
    assert [Recorder(raw, "search", {"query": query}).last_cursor() for query in "abc"] == [{"a": 2}, {"b": 2}, {}]


def test_an_idle_segment_is_synced_and_sealed_in_time(raw, monkeypatch):
    monkeypatch.setattr(recording, "_SEGMENT_SECONDS", 0)
    with Recorder(raw, "stdin", {}) as recorder:
        recorder.add([b"{}"])
        (path,) = until(lambda: list(raw.folder.glob("collected/*.zst")))
        assert raw.is_intact(f"collected/{path.name}")


def test_a_write_that_fails_in_the_background_ends_the_run_and_moves_no_cursor(raw, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    failures = []
    recorder = Recorder(raw, "stream", {}, on_failure=lambda: failures.append(1))
    with pytest.raises(OSError, match="No space"), recorder:
        recorder.add([b"{}"], {"at": 1})
        recorder.flush()
        monkeypatch.setattr(SegmentWriter, "append", fail)
        recorder.add([b"{}"], {"at": 2})
        until(lambda: failures)
    raw.recover()
    assert recorder.last_cursor() == {"at": 1}
    assert raw.is_intact(raw.sources()[0].segments[0])
