"""Segment files: zstd data frames, with our metadata between them in skippable frames."""

import fcntl
import hashlib
import os
import re
import struct
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import orjson
import xxhash

from archiver.durable import sync_descriptor
from archiver.errors import ArchiveError, DamageError
from archiver.post import Json
from archiver.zstd import zstd

FORMAT = 2
OPEN = ".open"
SEGMENT_BYTES = 256 << 20  # of content, after which a new one is begun: an erasure writes a whole segment again

# Some readers know zstd only by a data frame's magic number, so a segment starts with an empty one.
_EMPTY_FRAME = bytes.fromhex("28b52ffd2000010000")
_SKIPPABLE, _TAG = bytes.fromhex("5a2a4d18"), b"twar"
_HEAD = struct.Struct("<4sI4sII")  # magic number, size, tag, checksum of the size, checksum of the JSON
_HEAD_PATTERN = re.compile(re.escape(_SKIPPABLE) + b"...." + _TAG, re.DOTALL)
# As small as level 3 on tweets, and a third faster: repeats are long and far apart, so a wide window is what counts.
_PACKING: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.window_log: 22,
    zstd.CompressionParameter.hash_log: 16,
}
_SEARCH = 1 << 20
_LARGEST_FRAME = 256 << 20
_FIELDS: dict[str, Json] = {  # that each kind of block must have, with their least values
    "header": {},
    "note": {"frame": 0, "length": 0, "size": 1, "checksum": ""},
    "seal": {"frames": 0, "length": 0, "sha256": ""},
}


class Frame(NamedTuple):
    """A data frame: where its compressed bytes start, and the note that precedes them."""

    offset: int
    note: Json

    @property
    def number(self) -> int:
        return int(self.note["frame"])

    @property
    def length(self) -> int:
        return int(self.note["length"])


@dataclass
class Outline:
    """A segment's metadata, read without its data."""

    header: Json | None = None
    frames: list[Frame] = field(default_factory=list)
    seal: Json | None = None
    damage: list[str] = field(default_factory=list)
    end: int = 0  # in an open segment, what follows is a torn tail


class _Compressors(threading.local):
    """Making one takes longer than using it on a small file, so each thread keeps its own."""

    def __init__(self) -> None:
        self.own = zstd.ZstdCompressor(options=_PACKING)


_compressors = _Compressors()


def compress(data: bytes) -> bytes:
    return _compressors.own.compress(data, zstd.ZstdCompressor.FLUSH_FRAME)


def block(content: Json) -> bytes:
    """Metadata as a skippable frame."""
    text = orjson.dumps(content)
    size = _HEAD.size - 8 + len(text)
    return _HEAD.pack(_SKIPPABLE, size, _TAG, _size_check(size), zlib.crc32(text)) + text


class SegmentWriter:
    """The one owner of a new segment: it holds the lock and only appends."""

    def __init__(self, path: Path, header: Json) -> None:
        self.path = path
        self.frames = self.length = 0
        self.digest = hashlib.sha256()
        self._file = _create_locked(path)
        self._file.write(_EMPTY_FRAME + block({"block": "header", "format": FORMAT, **header}))

    def append(self, data: bytes, note: Json, compressed: bytes | None = None) -> None:
        """Add a frame. It is durable only after `sync` or `seal`."""
        compressed = compressed or compress(data)
        sizes = {"length": len(data), "size": len(compressed), "checksum": xxhash.xxh3_64_hexdigest(compressed)}
        note = {"block": "note", "frame": self.frames, **note, **sizes}
        self._file.write(block(note))
        self._file.write(compressed)
        self.digest.update(data)
        self.frames = note["frame"] + 1
        self.length += len(data)

    @property
    def sha256(self) -> str:
        return self.digest.hexdigest()

    def sync(self) -> None:
        self._file.flush()
        sync_descriptor(self._file.fileno())

    def seal(self, *, sync: bool = True) -> None:
        self._file.write(seal_block(self.frames, self.length, self.sha256))
        self._file.flush()
        if sync:
            self.sync()

    def close(self) -> None:
        self._file.close()

    @contextmanager
    def discarding(self) -> Iterator["SegmentWriter"]:
        """For a draft: afterwards it is deleted, unless it has been given another name."""
        try:
            yield self
        finally:
            self.path.unlink(missing_ok=True)
            with suppress(OSError):  # on a full disk, closing fails as the write did
                self.close()


def seal_block(frames: int, length: int, sha256: str) -> bytes:
    return block({"block": "seal", "frames": frames, "length": length, "sha256": sha256})


def read_frame(file: BinaryIO, frame: Frame) -> bytes:
    """A frame's content, checked against its note."""
    compressed = check_frame(file, frame)
    with suppress(zstd.ZstdError):
        if zstd.get_frame_info(compressed).decompressed_size == frame.length <= _LARGEST_FRAME:
            return zstd.decompress(compressed)
    raise DamageError(f"frame {frame.number}, at byte {frame.offset:,}, is not what its note says")


def check_frame(file: BinaryIO, frame: Frame) -> bytes:
    """A frame's compressed bytes, checked against its note."""
    compressed = os.pread(file.fileno(), frame.note["size"], frame.offset)
    if xxhash.xxh3_64_hexdigest(compressed) != frame.note["checksum"]:
        raise DamageError(f"frame {frame.number}, at byte {frame.offset:,}, is damaged")
    return compressed


def outline(file: BinaryIO) -> Outline:
    """Walk a segment's blocks. After damage, go on from the next block that is whole."""
    descriptor = file.fileno()
    size = os.fstat(descriptor).st_size
    is_open = str(file.name).endswith(OPEN)
    written = _without_zero_tail(descriptor, size) if is_open else size
    found = Outline()
    position = len(_EMPTY_FRAME)
    if os.pread(descriptor, position, 0) != _EMPTY_FRAME and (written >= position or not is_open):
        found.damage.append("its first bytes are damaged")
    while position < size and not found.seal:
        content, end = _read_block(descriptor, position, size)
        frame = Frame(end, content) if content and content["block"] == "note" else None
        if frame:
            end += frame.note["size"]
        if end > size or (end > written and not (content and _is_whole(file, frame))):
            break
        if not content:
            found.damage.append(f"the metadata at byte {position:,} is damaged")
            end = _next_block(descriptor, position + 1, size)
        elif frame:
            found.frames.append(frame)
        elif content["block"] == "seal":
            found.seal = content
        else:
            found.header = content
            check_format(content.get("format"), str(file.name))
        position = end
    found.end = min(position, size)
    if found.seal and position < size:
        found.damage.append(f"{size - position:,} foreign bytes follow its seal")
    if not is_open and not found.damage:
        if not found.seal:
            found.damage.append(f"it is cut short at byte {size:,}")
        elif not found.header or not _is_complete(found.frames, found.seal["frames"]):
            found.damage.append("frames are missing or out of order")
    return found


def sound_frames(file: BinaryIO, found: Outline) -> set[int]:
    """The numbers of the frames whose bytes match their notes."""
    return {frame.number for frame in found.frames if _is_whole(file, frame)}


def check_format(version: Any, where: str) -> None:
    if version not in range(1, FORMAT + 1):
        raise ArchiveError(
            f"{where} has format version {version}, and this program knows only those up to {FORMAT}. "
            "Upgrade tweet-archive to open it."
        )


def _is_complete(frames: list[Frame], count: int) -> bool:
    return len(frames) == count and all(frame.number == number for number, frame in enumerate(frames))


def _size_check(size: int) -> int:
    return zlib.crc32(size.to_bytes(4, "little"))


def _read_block(descriptor: int, position: int, file_size: int) -> tuple[Json | None, int]:
    """The block's content, or None if it is not whole, and where it ends as far as can be trusted."""
    end = position + _HEAD.size
    if end > file_size:
        return None, end
    magic, size, tag, size_check, text_check = _HEAD.unpack(os.pread(descriptor, _HEAD.size, position))
    if (magic, tag, size_check) != (_SKIPPABLE, _TAG, _size_check(size)) or size < _HEAD.size - 8:
        return None, end
    start, end = end, position + 8 + size
    text = os.pread(descriptor, end - start, start) if end <= file_size else b""
    return (_content(text) if zlib.crc32(text) == text_check else None), end


def _content(text: bytes) -> Json | None:
    """A checksum shows that a block is as it was written, but not that we wrote it."""
    try:
        content: Json = orjson.loads(text)
        fields = _FIELDS[content["block"]].items()
        return (
            content
            if all(type(content[key]) is type(least) and content[key] >= least for key, least in fields)
            else None
        )
    except (ValueError, KeyError, TypeError):
        return None


def _next_block(descriptor: int, position: int, size: int) -> int:
    while position < size:
        if match := _HEAD_PATTERN.search(os.pread(descriptor, _SEARCH + _HEAD.size, position)):
            return position + match.start()
        position += _SEARCH
    return size


def _is_whole(file: BinaryIO, frame: Frame | None) -> bool:
    try:
        return frame is None or bool(check_frame(file, frame))
    except DamageError:
        return False


def _without_zero_tail(descriptor: int, size: int) -> int:
    """After a power cut, a file can end in zeros where its last write should be. No real block ends in so many."""
    end = size
    while end:
        start = max(0, end - 4096)
        end = start + len(os.pread(descriptor, end - start, start).rstrip(b"\0"))
        if end > start:
            break
    return end if size - end >= 32 else size


def _create_locked(path: Path) -> BinaryIO:
    while True:
        file = path.open("xb")
        fcntl.flock(file, fcntl.LOCK_EX)
        if os.fstat(file.fileno()).st_nlink:
            return file
        file.close()  # recovery took the empty file for a dead writer's
