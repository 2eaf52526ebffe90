"""Appending a collector's messages to raw/, and finding where it left off."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import accumulate
from typing import Self

import orjson
import xxhash

from archiver.durable import sync
from archiver.errors import DamageError
from archiver.post import Json
from archiver.raw.segment import OPEN, SEGMENT_BYTES, SegmentWriter, outline
from archiver.raw.sources import COLLECTED, Source, dataset_name
from archiver.raw.store import ERASURES, RawStore

_FRAME_BYTES = 4 << 20
_SYNC_SECONDS = 0.25
_CURSOR_SECONDS = 5  # a cursor that moves past nothing worth keeping is in no hurry
# A loader reads all of an open segment's notes each time that it looks, so their number is limited too.
_SEGMENT_SECONDS, _SEGMENT_FRAMES = 3600, 2000


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def subject(kind: str, origin: Json) -> str:
    """Names what is being collected, such as one search. It is part of each of its segments' names."""
    return f"{kind}-{xxhash.xxh3_64_hexdigest(orjson.dumps(origin, option=orjson.OPT_SORT_KEYS))[:12]}"


def messages_in(data: bytes, note: Json) -> list[bytes]:
    """A collected frame's messages, as they were added."""
    if lengths := note["layout"].get("lengths"):
        ends = accumulate(length + 1 for length in lengths)
        return [data[end - 1 - length : end - 1] for end, length in zip(ends, lengths, strict=True)]
    return data.split(b"\n")[:-1]


class Recorder:
    """Gathers messages into frames, and syncs them several times a second from a thread of its own.

    A cursor travels in the same frame as the messages that it covers, so neither is durable without the other.
    `on_segment` hears of each new segment before it holds a frame, and `on_failure` of a write that failed.
    """

    def __init__(
        self, raw: RawStore, kind: str, origin: Json, on_segment: Callable[[str], None] = lambda _: None,
        on_failure: Callable[[], None] = lambda: None, dataset: str | None = None,
    ) -> None:  # fmt: skip
        self._raw, self._kind, self._origin = raw, kind, origin
        self._subject, self._dataset = subject(kind, origin), dataset_name(dataset)
        self._on_segment, self._on_failure = on_segment, on_failure
        self._messages: list[bytes] = []
        self._notices: list[Json] = []
        self._cursor: Json | None = None
        self._size = self._received = self._erasures = 0
        self._writer: SegmentWriter | None = None
        self._line, self._opened, self._written = 1, 0.0, time.monotonic()
        self._failure: BaseException | None = None
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._clock = threading.Thread(target=self._keep_time, daemon=True)

    def __enter__(self) -> Self:
        self._clock.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._clock.join()
        self._guarded(self._write, self._seal)

    @property
    def has_failed(self) -> bool:
        return self._failure is not None

    def segments(self) -> list[str]:
        """This subject's segments, newest first. A run for another dataset starts afresh, so as to fill that one."""
        sources = (source for source in reversed(self._raw.sources()) if self._dataset in (None, source.dataset))
        return [each for source in sources for each in source.segments if f"-{self._subject}-" in each]

    def last_cursor(self) -> Json:
        """The newest cursor that a run on this subject stored; empty if there is none."""
        return next((dict(note["cursor"]) for note in self._notes() if "cursor" in note), {})

    def add(self, messages: Sequence[bytes], cursor: Json | None = None, notices: Sequence[Json] = ()) -> None:
        """Take messages, and the cursor that comes after them. They are durable after the next `flush`."""
        with self._lock:
            if messages and not self._messages:
                self._received = now_ms()
            self._messages += messages
            self._notices += notices
            self._size += sum(map(len, messages))
            if cursor is not None:
                self._cursor = cursor
        if self._size >= _FRAME_BYTES or self._failure:
            self.flush()

    def flush(self) -> None:
        self._guarded(self._write)

    def _notes(self) -> Iterator[Json]:
        for segment in self.segments():
            with suppress(DamageError), self._raw.open(segment) as file:
                yield from (frame.note for frame in reversed(outline(file).frames))

    def _guarded(self, *steps: Callable[[], None]) -> None:
        """After a failed write the file's end is unknown, so it is left for recovery and nothing more is written."""
        with self._lock:
            if self._failure:
                raise self._failure
            try:
                for step in steps:
                    step()
            except BaseException as error:
                self._failure = error
                if self._writer:
                    with suppress(OSError):
                        self._writer.close()
                self._on_failure()
                raise

    def _keep_time(self) -> None:
        with suppress(Exception):  # it is raised again in the collector's own thread
            while not self._closing.wait(_SYNC_SECONDS):
                self._guarded(self._tick)

    def _tick(self) -> None:
        if self._messages or self._notices or time.monotonic() - self._written > _CURSOR_SECONDS:
            self._write()
        # Only a sealed segment can be rewritten, so an erasure waits for this.
        if self._erasures != self._raw.size(ERASURES) or time.monotonic() - self._opened > _SEGMENT_SECONDS:
            self._seal()

    def _write(self) -> None:
        if not self._messages and not self._notices and self._cursor is None:
            return
        writer = self._writer or self._open()
        data = b"\n".join([*self._messages, b""])
        lines = data.count(b"\n")
        note: Json = {"received": self._received if self._messages else now_ms(), "layout": {"line": self._line}}
        if lines != len(self._messages):
            note["layout"]["lengths"] = list(map(len, self._messages))
        if self._cursor is not None:
            note["cursor"] = self._cursor
        if self._notices:
            note["notices"] = self._notices
        writer.append(data, note)
        writer.sync()
        self._messages, self._notices, self._cursor, self._size = [], [], None, 0
        self._line, self._written = self._line + lines, time.monotonic()
        if writer.length >= SEGMENT_BYTES or writer.frames >= _SEGMENT_FRAMES:
            self._seal()

    def _open(self) -> SegmentWriter:
        file = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{self._subject}-{secrets.token_hex(3)}.jsonl"
        segment = f"{COLLECTED}/{file}.zst"
        source = Source.of_segment(f"{self._kind}/{file}", segment)
        source.dataset = self._dataset
        self._line, self._opened, self._erasures = 1, time.monotonic(), self._raw.size(ERASURES)
        header = {"segment": segment, "name": source.name, "origin": self._origin}
        if self._dataset:
            header["dataset"] = self._dataset  # for recovery, if the collector dies before it lists the source
        self._writer = SegmentWriter(self._raw.folder / (segment + OPEN), header)
        self._writer.sync()
        self._raw.add_sources([source])
        self._on_segment(segment)
        return self._writer

    def _seal(self) -> None:
        if writer := self._writer:
            writer.seal()
            writer.path.replace(writer.path.with_suffix(""))
            sync(writer.path.parent)
            writer.close()
            self._writer = None
