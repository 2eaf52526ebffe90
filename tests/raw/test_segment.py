import gzip
import hashlib
import tracemalloc

import duckdb
import pandas as pd
import pytest

from archiver import ArchiveError
from archiver.errors import DamageError
from archiver.raw import journal
from archiver.raw.segment import SegmentWriter, outline, read_frame
from archiver.raw.sources import Source
from archiver.raw.store import RawStore
from archiver.zstd import zstd
from tests.support.invented import lines, post_id, save, tweet

FRAMES = [lines(tweet(number)) for number in range(3)]


def written(path, *, seal=True, header=None):
    writer = SegmentWriter(path, header or {})
    ends = []
    for data in FRAMES:
        writer.append(data, {"received": 1})
        writer.sync()
        ends.append(path.stat().st_size)
    if seal:
        writer.seal()
    writer.close()
    return path.read_bytes(), ends


def readable(path):
    with path.open("rb") as file:
        found, frames = outline(file), []
        for frame in found.frames:
            try:
                frames.append(read_frame(file, frame))
            except DamageError as error:
                found.damage.append(str(error))
    return frames, found.damage


def test_ordinary_tools_read_a_segment(archive, tmp_path):
    content = save(tmp_path / "a.jsonl", tweet(1), tweet(2)).read_bytes()
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(content))
    archive.import_files(tmp_path / "a.jsonl.gz")
    path = archive.raw.folder / "imported" / f"{hashlib.sha256(content).hexdigest()}.zst"
    assert zstd.decompress(path.read_bytes()) == content
    assert list(pd.read_json(path, lines=True, dtype=False)["id_str"]) == [post_id(1), post_id(2)]
    assert duckdb.execute("SELECT count(*) FROM read_ndjson(?)", [str(path)]).fetchone() == (2,)


@pytest.mark.parametrize("name", ["a.zst", "a.zst.open"])
def test_every_flipped_bit_is_damage_and_costs_at_most_one_frame(tmp_path, name):
    path = tmp_path / name
    content, _ = written(path, seal=name == "a.zst")
    for position in range(len(content)):
        path.write_bytes(content[:position] + bytes([content[position] ^ 1 << position % 8]) + content[position + 1 :])
        frames, damage = readable(path)
        assert damage, position
        assert len(frames) >= len(FRAMES) - 1
        assert set(frames) <= set(FRAMES)


@pytest.mark.parametrize("zeros", [0, 600])
def test_a_torn_tail_is_never_damage(tmp_path, zeros):
    path = tmp_path / "a.zst.open"
    content, ends = written(path, seal=False)
    for size in range(len(content) + 1):
        torn = content[:size] + bytes(zeros)
        path.write_bytes(torn)
        assert readable(path) == (FRAMES[: sum(torn[:end] == content[:end] for end in ends)], []), size


def test_a_sealed_segment_that_is_cut_anywhere_is_damaged(tmp_path):
    path = tmp_path / "a.zst"
    content, _ = written(path)
    for size in range(len(content)):
        path.write_bytes(content[:size])
        assert readable(path)[1], size


def test_an_unknown_format_is_refused(tmp_path):
    written(tmp_path / "a.zst", header={"format": 3})
    with pytest.raises(ArchiveError, match="format version 3"):
        readable(tmp_path / "a.zst")


def test_recovery_drops_the_torn_frame_and_seals_but_leaves_a_live_writer_alone(tmp_path):
    raw = RawStore(tmp_path / "raw")
    raw.create()
    dead = raw.folder / "collected" / "dead.jsonl.zst.open"
    content, _ = written(dead, seal=False, header={"segment": "collected/dead.jsonl.zst", "name": "dead.jsonl"})
    dead.write_bytes(content[:-5])
    live = SegmentWriter(raw.folder / "collected" / "live.jsonl.zst.open", {})
    raw.recover()
    assert sorted(path.name for path in dead.parent.iterdir()) == ["dead.jsonl.zst", "live.jsonl.zst.open"]
    assert readable(dead.with_suffix("")) == (FRAMES[:2], [])
    assert [source.name for source in raw.sources()] == ["dead.jsonl"]
    live.close()


def test_a_list_tells_a_torn_append_from_a_flipped_bit():
    content = journal.encode({"n": 1}) + journal.encode({"n": 2})
    for position in range(len(content)):
        assert not journal.parse(content[:position]).damaged
        assert journal.parse(content[:position] + bytes([content[position] ^ 4]) + content[position + 1 :]).damaged


def test_appending_after_a_torn_line_loses_nothing(tmp_path):
    raw = RawStore(tmp_path / "raw")
    raw.create()
    raw.add_sources([Source.of_segment("a", "imported/a.zst")])
    with (raw.folder / "sources.jsonl").open("ab") as file:
        file.write(b'{"name":"to')
    raw.add_sources([Source.of_segment("b", "imported/b.zst"), Source.of_segment("a", "imported/a.zst")])
    assert [source.name for source in raw.sources()] == ["a", "b"]
    assert not journal.read(raw.folder / "sources.jsonl").damaged


def test_a_long_list_of_sources_takes_little_memory(tmp_path):
    raw = RawStore(tmp_path / "raw")
    raw.create()
    raw.add_sources([Source.of_segment(f"tweets/{n}.json", f"imported/{n:064}.zst") for n in range(5000)])
    tracemalloc.start()
    try:
        raw.add_sources([Source.of_segment("one more", "imported/a.zst")])
        assert len(raw.sources()) == 5001
        assert tracemalloc.get_traced_memory()[1] < 5000 * 1200
    finally:
        tracemalloc.stop()
