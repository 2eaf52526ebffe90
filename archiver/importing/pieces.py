"""Writing one file's bytes as pieces: those that an earlier version holds already, then new segments."""

import hashlib
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import IO

from archiver.errors import DamageError
from archiver.formats.containers import frames
from archiver.formats.containers.streams import STEP, Stream
from archiver.post import Json
from archiver.raw import shared_segments
from archiver.raw.segment import SEGMENT_BYTES, compress, outline, read_frame
from archiver.raw.sources import Piece, Source, imported, segment_key
from archiver.raw.staging import Staging
from archiver.raw.store import RawStore
from archiver.workers import in_order

_FEWEST_SHARING = 8  # files; fewer get a segment each, which ordinary tools can read as that file
_SAME_START = 4096

Cut = Iterator[tuple[bytes, Json]]  # frames, with their layouts


@dataclass
class Written:
    """The pieces so far, and what is needed to go on from them."""

    stream: Stream
    pieces: list[Piece] = field(default_factory=list)
    digest: "hashlib._Hash" = field(default_factory=hashlib.sha256)
    line: int = 1
    layout: Json = field(default_factory=dict)  # of what follows the pieces that were reused


class PieceWriter:
    """Several threads may use it at once."""

    def __init__(self, raw: RawStore, staging: Staging, compressors: Executor) -> None:
        self._raw, self._staging, self._compressors = raw, staging, compressors
        self._is_whole = cache(raw.holds_whole)
        self._versions: dict[str, list[Source]] = {}
        self._held: dict[str, tuple[Piece, ...]] = {}
        catalog = raw.catalog()
        self._choices = catalog.choices
        for source in catalog.sources:
            self._versions.setdefault(source.name, []).append(source)
            self._held[source.content] = source.pieces
        self._new: set[str | None] = set()  # the hashes of what this import has written
        self._small: dict[str, tuple[bytes, list[Source]]] = {}  # by hash, until there are enough to share a segment
        self._small_bytes = 0
        self._lock = threading.Lock()

    def earlier_version(self, name: str, folder: str | None) -> Source | None:
        """The newest of that name, from that folder if there is one."""
        return max(reversed(self._versions.get(name, ())), key=lambda source: source.folder == folder, default=None)

    def choices_of(self, earlier: Source | None) -> Json:
        """The `--map` and `--make-ids` that were last given for that version, as a source's context."""
        choices = self._choices.get(earlier.segments[0]) if earlier else None
        return {"choices": choices} if choices else {}

    def reuse(self, earlier: Source, written: Written, file: IO[bytes] | None, layout: Json, stack: ExitStack) -> None:
        """Pass over as many of an earlier version's pieces as the stream starts with, and mend any that is damaged."""
        if not self._starts_alike(earlier.pieces[0], written.stream.peek(_SAME_START)):
            return
        for piece, following in zip(earlier.pieces, [*earlier.pieces[1:], None], strict=True):
            spool = stack.enter_context(tempfile.SpooledTemporaryFile(STEP, dir=str(self._raw.folder)))  # noqa: SIM115
            rewind, digest, lines = _Rewind(written.stream, file, spool), written.digest.copy(), 0
            for data in rewind.read(piece.length or 0):
                digest.update(data)
                lines += 0 if following else frames.count_lines(frames.as_utf8(data, layout))
            is_usable = digest.hexdigest() == piece.sha256
            is_grown = not following and bool(written.stream.peek(1))
            if is_usable and not self._is_whole(piece.segment):
                if not piece.member:
                    self._mend(piece, rewind, written.layout if written.pieces else layout)
                is_usable = not piece.member and not is_grown
            if not is_usable or (is_grown and not self._ends_between_records(piece)):
                written.stream = rewind.stream()
                return
            spool.close()
            written.layout = self._layout_after(piece, written.layout or layout)
            written.pieces.append(piece)
            written.digest, written.line = digest, following.line if following else piece.line + lines

    def write(self, cut: Cut, written: Written, limit: float | None = None) -> None:
        """Add the frames as new segments. Line numbers in a segment count from its own start."""
        first_line = written.line - 1
        packed = self._packed(cut)
        following = next(packed, None)
        while following:
            start = following[1]["line"]
            with self._staging.drafting() as writer:
                while following and (
                    not writer.frames or (writer.length < (limit or SEGMENT_BYTES) and "unfinished" not in following[1])
                ):
                    data, layout, compressed = following
                    kept = {name: value for name, value in layout.items() if name != "unfinished"}
                    writer.append(data, {"layout": kept | {"line": layout["line"] - start + 1}}, compressed)
                    if written.pieces:
                        written.digest.update(data)
                    following = next(packed, None)
                if not written.pieces:
                    written.digest = writer.digest
                if not self._is_whole(segment := imported(writer.sha256)):
                    self._staging.keep(writer)
            written.pieces.append(Piece(segment, writer.length, written.digest.hexdigest(), first_line + start))
            if not following:
                written.line = first_line + layout["line"] + frames.count_lines(frames.as_utf8(data, layout))

    def settled(self, pieces: list[Piece]) -> tuple[Piece, ...]:
        """The pieces to list: those under which the same content is held already, if it is."""
        with self._lock:
            return self._whole_copy(pieces[-1].sha256 or "") or self._hold(tuple(pieces))

    def add_small(self, source: Source, data: bytes) -> list[Source]:
        """Returns the sources that now have their pieces. This one may have to wait for `flush_small`."""
        sha256 = hashlib.sha256(data).hexdigest()
        with self._lock:
            if pieces := self._whole_copy(sha256):
                source.pieces = pieces
                return [source]
            self._small.setdefault(sha256, (data, []))[1].append(source)
            self._small_bytes += len(data)
        return self.flush_small() if self._small_bytes >= frames.FRAME_BYTES else []

    def flush_small(self) -> list[Source]:
        """Write the small files that are waiting, and return their sources."""
        with self._lock:
            waiting, self._small, self._small_bytes = self._small, {}, 0
            files = {segment_key(imported(sha256)): data for sha256, (data, _) in waiting.items()}
            shared = shared_segments.write(self._staging, files) if len(files) >= _FEWEST_SHARING else None
            for key, (sha256, (data, sources)) in zip(files, waiting.items(), strict=True):
                piece = Piece(shared or self._segment_of(data), len(data), sha256, member=key if shared else None)
                for source in sources:
                    source.pieces = self._hold((piece,))
        return [source for _, sources in waiting.values() for source in sources]

    def _segment_of(self, data: bytes) -> str:
        with self._staging.drafting() as writer:
            writer.append(data, {"layout": {"line": 1}})
            return self._staging.keep(writer)

    def _hold(self, pieces: tuple[Piece, ...]) -> tuple[Piece, ...]:
        self._held[pieces[-1].sha256 or ""] = pieces
        self._new.add(pieces[-1].sha256)
        return pieces

    def _whole_copy(self, sha256: str) -> tuple[Piece, ...] | None:
        pieces = self._held.get(sha256)
        is_usable = pieces and (sha256 in self._new or all(self._is_whole(piece.segment) for piece in pieces))
        return pieces if is_usable else None

    def _packed(self, cut: Cut) -> Iterator[tuple[bytes, Json, bytes]]:
        def pack(frame: tuple[bytes, Json]) -> tuple[bytes, Json, bytes]:
            return *frame, compress(frame[0])

        first = [frame for frame in (next(cut, None), next(cut, None)) if frame]
        if len(first) < 2:
            return map(pack, first)
        return in_order(lambda frame: self._compressors.submit(pack, frame), chain(first, cut), 2)

    def _mend(self, piece: Piece, rewind: "_Rewind", layout: Json) -> None:
        """The same bytes make a segment of the same name, which takes the damaged one's place."""
        with rewind.again() as read:
            self.write(frames.cut(read, layout), Written(Stream(read)), limit=float("inf"))

    def _starts_alike(self, piece: Piece, head: bytes) -> bool:
        """False if a look at its first frame shows that the piece is another file's."""
        with suppress(DamageError), self._raw.open(piece.segment) as file:
            found = outline(file)
            if not piece.member and not found.damage and found.frames and not (found.header or {}).get("redacted"):
                return head.startswith(read_frame(file, found.frames[0])[:_SAME_START])
        return piece.length is not None

    def _layout_after(self, piece: Piece, before: Json) -> Json:
        """A table goes on under its latest header, which may not be its first."""
        if "table" in before:
            with suppress(DamageError), self._raw.open(piece.segment) as file:
                for frame in outline(file).frames[-1:]:
                    before = before | {"table": frame.note.get("layout", {}).get("table", before["table"])}
        return frames.continued(before)

    def _ends_between_records(self, piece: Piece) -> bool:
        with self._raw.open(piece.segment) as file:
            frame = outline(file).frames[-1]
            data, layout = read_frame(file, frame), frame.note["layout"]
        if piece.member:
            data, layout = shared_segments.files_in([(frame.note, data)])[piece.member], {}
        return frames.ends_between_records(data, layout)


class _Rewind:
    """Reads a stream and can go back to where it began: by seeking in a plain file, or else by keeping a copy."""

    def __init__(self, stream: Stream, file: IO[bytes] | None, spool: IO[bytes]) -> None:
        self._stream, self._file, self._spool, self._start = stream, file, spool, stream.position

    def read(self, length: int) -> Iterator[bytes]:
        while length and (data := self._stream.read(min(4 * STEP, length))):
            length -= len(data)
            if not self._file:
                self._spool.write(data)
            yield data

    @contextmanager
    def again(self) -> Iterator[Callable[[int], bytes]]:
        """Reads once more what was read, and leaves the stream where it was."""
        source, start = (self._file, self._start) if self._file else (self._spool, 0)
        resume, end = source.tell(), start + self._stream.position - self._start
        source.seek(start)
        yield lambda size: source.read(min(size, end - source.tell()))
        source.seek(resume)

    def stream(self) -> Stream:
        """The stream from where this began."""
        if self._file:
            self._file.seek(self._start)
            return Stream(self._file.read, self._stream)
        self._spool.seek(0)
        return Stream(lambda size: self._spool.read(size) or self._stream.read(size), self._stream)
