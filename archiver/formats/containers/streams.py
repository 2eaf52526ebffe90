"""A stream of bytes that may turn out to be damaged, and decompression, known by first bytes and not by name."""

import bz2
import lzma
import re
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, Self

from archiver.zstd import zstd

STEP = 1 << 20
ENDS_EARLY = "ends early"
SUFFIX = re.compile(r"(?<=[^/])\.(?:gz|gzip|bz2|xz|zst|zstd)$", re.IGNORECASE)

_FEED = 1 << 14
_LOOK_BACK = 64  # feeds: how long a decoder may go on past a cut before it notices
_LONG_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}


class Damaged(Exception):
    """Some of a stream could not be read. The text follows its name in a sentence."""


class Stream:
    """It reads as much as is asked for, and can look ahead. At damage it ends, and `damage` says why."""

    def __init__(self, read: Callable[[int], bytes], below: "Stream | None" = None) -> None:
        self._read = read
        self._below = below
        self._ahead = b""
        self._ended = False
        self._damage: str | None = None
        self.position = 0

    @classmethod
    def of(cls, pieces: Iterator[bytes], below: "Stream | None" = None) -> Self:
        pieces = filter(None, pieces)
        return cls(lambda _: next(pieces, b""), below)

    @property
    def damage(self) -> str | None:
        """What was wrong with the stream, once it has ended."""
        return (self._below and self._below.damage) or self._damage

    def note_damage(self, what: str) -> None:
        """For damage that only a reader of the content can see."""
        self._damage = self._damage or what

    def peek(self, size: int) -> bytes:
        head = self.read(size)
        self._ahead, self.position = head + self._ahead, self.position - len(head)
        return head

    def read(self, size: int) -> bytes:
        parts = [self._ahead] if self._ahead else []
        have = len(self._ahead)
        while have < size and not self._ended:
            try:
                part = self._read(size - have)
            except (OSError, Damaged) as error:
                self._damage, part = str(error) if isinstance(error, Damaged) else f"cannot be read ({error})", b""
            self._ended = not part
            parts.append(part)
            have += len(part)
        data = b"".join(parts)
        data, self._ahead = (data, b"") if have <= size else (data[:size], data[size:])
        self.position += len(data)
        return data


class _Gzip:
    """zlib, with the interface of the other decoders. One feed cannot unpack to more than a few MB."""

    needs_input = True

    def __init__(self) -> None:
        self._zlib = zlib.decompressobj(31)
        self.salvaged = b""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._zlib, name)

    def decompress(self, data: bytes, _: int) -> bytes:
        before = self._zlib.copy()
        try:
            return self._zlib.decompress(data)
        except zlib.error:
            for position in range(len(data)):  # raises again, having kept what precedes the fault
                self.salvaged += before.decompress(data[position : position + 1])
            raise


_DECODERS: list[tuple[re.Pattern[bytes], Callable[[], Any]]] = [
    (re.compile(rb"\x1f\x8b\x08[\x00-\x1f]"), _Gzip),
    (re.compile(rb"BZh[1-9](?:1AY&SY|\x17rE8P)"), bz2.BZ2Decompressor),
    (re.compile(rb"\xfd7zXZ\x00"), lzma.LZMADecompressor),
    (re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"), lambda: zstd.ZstdDecompressor(options=_LONG_WINDOW)),
]


def decompressed(name: str, stream: Stream) -> tuple[str, Stream] | None:
    """The name and content of what a compressed stream holds; None if it is not compressed."""
    head = stream.peek(10)
    for magic, decoder in _DECODERS:
        if magic.match(head):
            return SUFFIX.sub("", name), Stream.of(_decode(stream, magic, decoder), stream)
    return None


def _decode(stream: Stream, magic: re.Pattern[bytes], new_decoder: Callable[[], Any]) -> Iterator[bytes]:
    """Each of the compressed members that a file may hold, one after another, going on after a damaged one.

    The standard library's file classes stop at damage, and bz2's and xz's may even take it for the end. A collector
    that was killed and restarted leaves just such a file: a cut member, then a whole one.
    """
    damage, data = None, b""
    while data := data + stream.read(_FEED):
        found = magic.search(data)
        skipped = data[: found.start()] if found else data[:-10] if stream.peek(1) else data
        if skipped.strip(b"\0"):
            damage = damage or f"is damaged at byte {stream.position - len(data):,}"
        data = data[len(skipped) :]
        if not found:
            continue
        decoder, recent = new_decoder(), deque([data[1:]], _LOOK_BACK)
        try:
            while not decoder.eof:
                if decoder.needs_input and not data:
                    if not (data := stream.read(_FEED)):
                        raise EOFError
                    recent.append(data)
                feed, data = data[:_FEED] if decoder.needs_input else b"", data[_FEED * decoder.needs_input :]
                yield decoder.decompress(feed, STEP)
            data = decoder.unused_data + data
        except (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
            yield getattr(decoder, "salvaged", b"")
            data = b"".join(recent)
            is_cut = isinstance(error, EOFError) and not magic.search(data)
            damage = damage or (ENDS_EARLY if is_cut else f"is damaged before byte {stream.position:,}")
            data = data[found.start() :] if (found := magic.search(data)) else b""
    if damage:
        raise Damaged(damage)
