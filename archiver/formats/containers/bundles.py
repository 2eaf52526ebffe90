"""zip and tar. Each member must be read, or peeked at to its end, before the next is asked for."""

import copy
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from typing import IO, Self, cast

from archiver.formats.containers.streams import ENDS_EARLY, STEP, Damaged, Stream

_FAULTS = (OSError, EOFError, ValueError, NotImplementedError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_DEFLATE64 = 9  # what Windows uses for large zip files, and `zipfile` cannot read


def is_zip(stream: Stream) -> bool:
    return stream.peek(4) in (b"PK\x03\x04", b"PK\x05\x06")


def is_tar(stream: Stream) -> bool:
    return stream.peek(265)[257:] in (b"ustar\x0000", b"ustar  \x00")


def tar_members(stream: Stream) -> Iterator[tuple[str, Stream]]:
    """Goes on past a damaged header, and past the end of one tar into the next."""
    last, forward = "its start", _Forward(stream)
    file = cast(IO[bytes], forward)
    try:
        with tarfile.open(fileobj=file, mode="r:", tarinfo=_CheckedHeader, ignore_zeros=True, errors="replace") as tar:
            while member := tar.next():
                tar.members.clear()  # type: ignore[attr-defined]  # or it keeps every header in memory
                last = member.name
                if member.isreg() and not member.issparse():
                    yield member.name, Stream.of(_tar_content(stream, member.size))
    except (*_FAULTS, Damaged, tarfile.TarError) as error:
        raise Damaged(f"{stream.damage or _explain(error)}, after {last}") from None
    if forward.damaged_at is not None:
        raise Damaged(f"has a damaged header at byte {forward.damaged_at:,}, which costs that member")


def zip_members(file: IO[bytes]) -> Iterator[tuple[str, Stream]]:
    try:
        archive = zipfile.ZipFile(file)
        members = archive.infolist()
        # In a cut zip, the directory that is found may be that of another zip stored inside it.
        is_own = min((member.header_offset for member in members), default=0) == 0
        is_usable = is_own and all(member.compress_type != _DEFLATE64 for member in members)
    except _FAULTS:
        is_usable = False
    if not is_usable:
        file.seek(0)
        yield from _zip_members_in_order(file)
        return
    for member in members:
        if member.filename and not member.is_dir():
            yield member.filename, Stream.of(_zip_content(archive, member))


def _explain(error: Exception) -> str:
    if isinstance(error, EOFError) or "unexpected end" in str(error) or "Truncated" in type(error).__name__:
        return ENDS_EARLY
    return str(error) if isinstance(error, Damaged) else f"is damaged ({str(error)[:100] or type(error).__name__})"


class _Forward:
    """The seeking that `tarfile` asks for, on a stream that only goes forward."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.damaged_at: int | None = None
        self.may_end = False
        self._owed = 0

    def tell(self) -> int:
        return self.stream.position

    def seek(self, position: int) -> None:
        self._owed = max(0, self.stream.position - position)  # it steps back a byte to see that the data is there
        if self._owed > 1:
            raise Damaged("is damaged (a member's size is impossible)")
        while self.stream.position < position and self.stream.read(min(STEP, position - self.stream.position)):
            pass

    def read(self, size: int) -> bytes:
        if not 0 <= size <= STEP:
            raise Damaged("is damaged (a header is too long)")
        owed, self._owed = self._owed, 0
        return bytes(owed) + self.stream.read(size - owed)


class _CheckedHeader(tarfile.TarInfo):
    """`tarfile` passes over a damaged header in silence, and takes a cut for the end. This notices both."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        forward = cast(_Forward, archive.fileobj)
        place, block = forward.stream.position, forward.stream.peek(tarfile.BLOCKSIZE)
        if len(block) < tarfile.BLOCKSIZE and (any(block) or not forward.may_end):
            raise EOFError
        forward.may_end = not any(block)
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError:
            if any(block) and forward.damaged_at is None:
                forward.damaged_at = place
            raise


def _tar_content(stream: Stream, size: int) -> Iterator[bytes]:
    end = stream.position + size
    while stream.position < end:
        if not (data := stream.read(min(STEP, end - stream.position))):
            raise Damaged(ENDS_EARLY)
        yield data


def _zip_content(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    if member.flag_bits & 1:
        raise Damaged("is protected by a password")
    unchecked, checksum = copy.copy(member), 0
    del unchecked.CRC  # `zipfile` would drop the last piece, which may be all, if the checksum were wrong
    try:
        with cast(zipfile.ZipExtFile, archive.open(unchecked)) as file:
            while piece := file.read1(1 << 18):
                checksum = zlib.crc32(piece, checksum)
                yield piece
    except _FAULTS as error:
        raise Damaged(_explain(error)) from None
    if checksum != member.CRC:
        raise Damaged("is damaged (its checksum is wrong)")


def _zip_members_in_order(file: IO[bytes]) -> Iterator[tuple[str, Stream]]:
    """Reads from the front, and so needs no directory, which a cut download has lost."""
    from stream_unzip import UnzipError, stream_unzip

    def content(chunks: Iterator[bytes]) -> Iterator[bytes]:
        try:
            yield from chunks
        except (UnzipError, *_FAULTS) as error:
            raise Damaged(_explain(error)) from None

    last = "its start"
    try:
        for name, _, chunks in stream_unzip(iter(partial(file.read, 1 << 16), b"")):
            last, pieces = name.decode(errors="replace"), content(chunks)
            member = Stream.of(pieces)
            if not last.endswith("/"):
                yield last, member
            for _ in pieces:  # not through `member`, which another thread may still be reading from its buffer
                pass
            if member.damage:
                raise Damaged(f"{member.damage}, in {last}")
    except (UnzipError, *_FAULTS) as error:
        raise Damaged(f"{_explain(error)}, after {last}") from None
    file.seek(max(0, file.seek(0, 2) - (1 << 16) - 22))
    if b"PK\x05\x06" not in file.read().rpartition(b"PK\x01\x02")[2]:
        raise Damaged(f"{ENDS_EARLY}, after {last}")
