"""Compression, zip and tar, known by their first bytes and not by the file's name."""

import bz2
import gzip
import lzma
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import IO, Any, Self, cast

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


class Damaged(Exception):
    """A stream cannot be read any further."""


_FAULTS = (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile, tarfile.TarError)
_LONG_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}
_OPENERS: list[tuple[re.Pattern[bytes], Callable[[Any], Any]]] = [
    (re.compile(rb"\x1f\x8b\x08"), lambda stream: gzip.GzipFile(fileobj=stream)),
    (re.compile(rb"BZh[1-9](?:1AY&SY|\x17rE8P)"), bz2.BZ2File),
    (re.compile(rb"\xfd7zXZ\x00"), lzma.LZMAFile),
    (
        re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
        lambda stream: zstd.ZstdFile(stream, options=_LONG_WINDOW),
    ),
]
_SUFFIX = re.compile(r"(?<=[^/])\.(?:gz|gzip|bz2|xz|zst|zstd)$", re.IGNORECASE)
_STEP = 1 << 20
_DEFLATE64 = 9  # what Windows uses for large zip files, and `zipfile` cannot read


class Stream:
    """Reads as much as is asked for, can look ahead, and at damage gives what came before it and then ends."""

    def __init__(self, read: Callable[[int], bytes], below: "Stream | None" = None) -> None:
        self._read = read
        self._below = below
        self._ahead = b""
        self._ended = False
        self._damage: str | None = None
        self.position = 0

    @property
    def damage(self) -> str | None:
        """Why the stream ended early, if it did."""
        return (self._below and self._below.damage) or self._damage

    def peek(self, size: int) -> bytes:
        head = self.read(size)
        self._ahead, self.position = head + self._ahead, self.position - len(head)
        return head

    def read(self, size: int) -> bytes:
        parts = [self._ahead] if self._ahead else []
        have = len(self._ahead)
        while have < size and not self._ended:
            try:
                part = self._read(min(size - have, _STEP))
            except (*_FAULTS, Damaged) as error:
                self._damage, part = explain(error), b""
            self._ended = not part
            parts.append(part)
            have += len(part)
        data = b"".join(parts)
        data, self._ahead = (data, b"") if have <= size else (data[:size], data[size:])
        self.position += len(data)
        return data


def explain(error: BaseException) -> str:
    if isinstance(error, EOFError) or "unexpected end" in str(error):
        return "ends early"
    return str(error) if isinstance(error, Damaged) else f"is damaged ({error})"


def decompressed(name: str, stream: Stream) -> tuple[str, Stream] | None:
    """The name and content of what a compressed stream holds; None if it is not compressed."""
    head = stream.peek(10)
    for magic, opener in _OPENERS:
        if magic.match(head):
            # `read1` hands over each piece as it is decoded; `read` would lose it to an error in the next.
            return _SUFFIX.sub("", name), Stream(opener(stream).read1, stream)
    return None


def is_zip(stream: Stream) -> bool:
    return stream.peek(4) in (b"PK\x03\x04", b"PK\x05\x06")


def is_tar(stream: Stream) -> bool:
    return stream.peek(265)[257:] in (b"ustar\x0000", b"ustar  \x00")


def tar_members(stream: Stream) -> Iterator[tuple[str, Stream]]:
    """Each regular file, which must be read before the next is asked for. Raises Damaged if the rest is lost."""
    last = "its start"
    try:
        with tarfile.open(fileobj=cast(IO[bytes], _Forward(stream)), mode="r:", tarinfo=_CheckedHeader) as archive:
            while member := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # or it keeps every header in memory
                last = member.name
                if member.isreg() and not member.issparse():
                    yield member.name, Stream(_tar_reader(stream, member.size))
    except (*_FAULTS, Damaged, ValueError) as error:
        raise Damaged(f"{stream.damage or explain(error)}, after {last}") from None


def zip_members(file: IO[bytes]) -> Iterator[tuple[str, Stream]]:
    """Each file, which must be read before the next is asked for. Raises Damaged if the rest is lost."""
    try:
        archive = zipfile.ZipFile(file)
        usable = all(member.compress_type != _DEFLATE64 for member in archive.infolist())
    except (*_FAULTS, ValueError, NotImplementedError):
        usable = False
    if not usable:
        file.seek(0)
        yield from _zip_members_in_order(file)
        return
    for member in archive.infolist():
        if member.filename and not member.is_dir():
            yield member.filename, Stream(_zip_reader(archive, member))


class _CheckedHeader(tarfile.TarInfo):
    """`tarfile` takes a cut or a damaged header for the end of the archive. This makes it an error."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        block = cast(_Forward, archive.fileobj).stream.peek(tarfile.BLOCKSIZE)
        if len(block) < tarfile.BLOCKSIZE:
            raise EOFError
        if any(block):
            try:
                cls.frombuf(block, "utf-8", "replace")
            except tarfile.HeaderError as error:
                raise Damaged(f"is damaged ({error})") from None
        return super().fromtarfile(archive)


class _Forward:
    """The seeking that `tarfile` asks for, on a stream that only goes forward."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self._owed = 0

    def tell(self) -> int:
        return self.stream.position

    def seek(self, position: int) -> None:
        self._owed = max(0, self.stream.position - position)  # it steps back a byte to see that the data is there
        while self.stream.position < position and self.stream.read(min(_STEP, position - self.stream.position)):
            pass

    def read(self, size: int) -> bytes:
        if size > _STEP:
            raise Damaged("is damaged (a header is too long)")
        owed, self._owed = self._owed, 0
        return bytes(owed) + self.stream.read(size - owed)


def _tar_reader(stream: Stream, size: int) -> Callable[[int], bytes]:
    end = stream.position + size

    def read(wanted: int) -> bytes:
        wanted = min(wanted, end - stream.position)
        data = stream.read(wanted)
        if wanted and not data:
            raise EOFError
        return data

    return read


def _zip_reader(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Callable[[int], bytes]:
    @cache
    def opened() -> zipfile.ZipExtFile:
        if member.flag_bits & 1:
            raise Damaged("is protected by a password")
        try:
            return cast(zipfile.ZipExtFile, archive.open(member))
        except (NotImplementedError, ValueError) as error:
            raise Damaged(f"cannot be unpacked ({error})") from None

    # Small steps, because `zipfile` drops the last one when the checksum is wrong.
    return lambda size: opened().read1(min(size, 1 << 16))


def _zip_members_in_order(file: IO[bytes]) -> Iterator[tuple[str, Stream]]:
    """Reads from the front, and so needs no directory, which a cut download has lost."""
    from stream_unzip import TruncatedDataError, UnzipError, stream_unzip

    def pieces(chunks: Iterator[bytes]) -> Iterator[bytes]:
        try:
            yield from filter(None, chunks)
        except UnzipError as error:
            raise Damaged(reason(error)) from None

    def reason(error: Exception) -> str:
        return "ends early" if isinstance(error, TruncatedDataError) else f"is damaged ({type(error).__name__})"

    last = "its start"
    try:
        for name, _, chunks in stream_unzip(iter(partial(file.read, 1 << 16), b"")):
            last, rest = name.decode(errors="replace"), pieces(chunks)
            member = Stream(partial(lambda rest, _: next(rest, b""), rest))
            if not last.endswith("/"):
                yield last, member
            while member.read(_STEP):
                pass
            if member.damage:
                raise Damaged(f"{member.damage}, in {last}")
    except (UnzipError, *_FAULTS) as error:
        raise Damaged(f"{reason(error)}, after {last}") from None
