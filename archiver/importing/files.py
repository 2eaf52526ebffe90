"""Storing files: unpack each, keep those that hold posts or notices, and list them as sources."""

import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from typing import IO, Any, cast

from archiver.formats.containers import bundles, captures, frames, streams, workbook
from archiver.formats.containers.record import is_utf8
from archiver.formats.containers.streams import ENDS_EARLY, Damaged, Stream
from archiver.importing import converting, outboxes, pairs, takeouts
from archiver.importing.attachments import Attachments
from archiver.importing.inputs import Input
from archiver.importing.pieces import Cut, PieceWriter, Written
from archiver.importing.probing import Probe, probe
from archiver.importing.versions import FirstNames
from archiver.post import Json
from archiver.progress import Progress
from archiver.raw.sources import Source
from archiver.raw.staging import Staging
from archiver.raw.store import RawStore
from archiver.workers import CORES, Outcome, in_order

DEEPEST = 8  # layers of compression, zip and tar
BOMB_BYTES, BOMB_RATIO = 256 << 20, 800

_THREADS = min(CORES, 4)
_SMALL_MEMBER = 8 << 20  # read whole and handed to another thread
_HEAD = 1 << 18  # bytes that tell a file's layout
_SHARES_OF_A_FRAME = 64  # a file is small if this many fit a frame
_COMMIT_SECONDS = 2
_thread = threading.local()


@dataclass(slots=True)
class Stored:
    """What became of one file that the user named or that a folder held."""

    input: Input
    sources: list[Source] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # name to reason
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    understood: dict[str, str] = field(default_factory=dict)  # for each table of no known layout, how it was read
    columns: set[str] = field(default_factory=set)  # of all its tables
    stands_alone: bool = True  # False if what it gives depends on the files beside it
    gave_context: bool = False
    gave_media: bool = False
    read: int = 0
    unpacked: int = 0


class _Refused(Exception):
    """The file is past a limit."""


class _Stopped(Exception):
    """The import is ending early."""


class Intake:
    """Decompression, hashing and compression release the GIL, so threads are enough to use every core."""

    def __init__(
        self, raw: RawStore, staging: Staging, progress: Progress, template: Source, attachments: Attachments
    ) -> None:
        """Each source gets the template's context, dataset and import id."""
        self._raw, self._staging, self._progress, self._template = raw, staging, progress, template
        self._takeouts, self._attachments = takeouts.Takeouts(), attachments
        self._pairs, self._names = pairs.Pairs(), FirstNames(raw.sources())
        self._ready: list[Source] = []
        self._commit_at = time.monotonic() + _COMMIT_SECONDS
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._files, self._members, self._frames = (ThreadPoolExecutor(_THREADS) for _ in range(3))
        self._writer = PieceWriter(raw, staging, self._frames)
        self.added: list[Source] = []

    def store(self, inputs: list[Input]) -> list[Stored]:
        def start(file: Input) -> Future[Stored]:
            if file.size and not file.remote and _is_quick(file.name, file.size):
                return _done(self._input(file))
            return self._files.submit(self._input, file)

        try:
            stored = list(in_order(start, inputs, ahead=256))
            self._ready += self._writer.flush_small() + self._takeouts.finish() + self._pairs.finish()
        finally:
            self._stopping.set()
            for pool in (self._files, self._members, self._frames):
                pool.shutdown()
            self._commit(sorted(self._ready, key=lambda source: source.name))
        return stored

    def _input(self, file: Input) -> Stored:
        stored = Stored(file)
        if self._stopping.is_set():
            return stored
        try:
            opened = file.open()
        except OSError as error:
            stored.problems.append(f"{file.name} could not be opened: {error.strerror or error}.")
            return stored
        with opened:
            metered = cast(IO[bytes], _Metered(opened, stored, self._progress))
            try:
                self._unpack(file.name, Stream(metered.read), stored, 0, metered if file.size else None)
            except _Refused as error:
                stored.problems.append(f"{file.name} was refused: {error}. If it is genuine, unpack it first.")
            except takeouts.Mixed as error:
                stored.problems.append(f"{file.name} was not stored: {error}")
        self._progress.advance(max(0, (file.size or 0) - stored.read))
        return stored

    def _unpack(self, name: str, stream: Stream, stored: Stored, depth: int, file: IO[bytes] | None = None) -> None:
        if self._attachments.take(name, stored.input.folder, stream, lambda size: self._count(stored, size)):
            stored.stands_alone, stored.gave_media = False, True
            return
        shown = name
        while depth <= DEEPEST and (inner := streams.decompressed(name, stream)):
            (name, stream), depth, file = inner, depth + 1, None
        if depth > DEEPEST:
            raise _Refused(f"it is packed more than {DEEPEST} layers deep")
        with ExitStack() as stack:

            def seekable() -> IO[bytes]:
                return file or self._spool(stream, stored, stack)

            if bundles.is_zip(stream):
                if workbook.is_one(zipped := seekable()):
                    self._converted(name, shown, stream, stored, partial(converting.of_workbook, zipped))
                    return
                members = bundles.zip_members(zipped)
            elif bundles.is_tar(stream):
                members = bundles.tar_members(stream)
            else:
                if (bodies := captures.response_bodies(stream)) is not None:
                    name, stream, file = f"{name}/responses.json", Stream.of(_with_posts(bodies), stream), None
                    stored.notes.append(f"Of {shown}, only the responses that hold posts are stored, and no request.")
                elif outboxes.is_outbox(stream):
                    stream, file = Stream.of(outboxes.public_part(shown, stream, stored.notes.append), stream), None
                convert = partial(converting.conversion, stream, seekable, partial(self._count, stored))
                if not self._converted(name, shown, stream, stored, convert):
                    self._file(name, shown, stream, stored, None if stored.input.remote else file)
                return
            try:
                self._each_member(name, members, stored, depth + 1)
                if stream.damage:
                    raise Damaged(stream.damage)
            except Damaged as error:
                stored.problems.append(f"{shown} {error}. All that could be read was stored.")

    def _each_member(self, name: str, members: Iterator[tuple[str, Stream]], stored: Stored, depth: int) -> None:
        is_nested = getattr(_thread, "is_on_member", False)

        def unpack(member_name: str, stream: Stream) -> None:
            _thread.is_on_member = True
            self._unpack(member_name, stream, stored, depth)

        def start(member: tuple[str, Stream]) -> Future[None]:
            member_name, stream = f"{name}/{member[0].removeprefix('./')}", member[1]
            self._count(stored, 512)
            size = 0 if is_nested else len(stream.peek(_SMALL_MEMBER + 1))
            if size <= _SMALL_MEMBER and not _is_quick(member_name, size):
                return self._members.submit(unpack, member_name, stream)
            self._unpack(member_name, stream, stored, depth)
            return _done(None)

        damage: list[Damaged] = []

        def until_damage() -> Iterator[tuple[str, Stream]]:
            try:
                for member in members:
                    if "__MACOSX/" in member[0]:
                        stored.skipped[f"{name}/__MACOSX/"] = "a program's own folder"
                    else:
                        yield member
            except Damaged as error:
                damage.append(error)

        for _ in in_order(start, until_damage(), ahead=2 * _THREADS):
            pass
        if damage:
            raise damage[0]

    def _spool(self, stream: Stream, stored: Stored, stack: ExitStack) -> IO[bytes]:
        """A zip's directory is at its end, so one that comes as a stream is set down first."""
        spool = stack.enter_context(tempfile.SpooledTemporaryFile(_SMALL_MEMBER, dir=str(self._raw.folder)))  # noqa: SIM115
        while chunk := stream.read(1 << 20):
            self._count(stored, spool.write(chunk))
        return spool

    def _converted(
        self, name: str, shown: str, stream: Stream, stored: Stored,
        convert: Callable[[Json], converting.Whole | converting.InPart | None],
    ) -> bool:  # fmt: skip
        """Store a file that is not text with a record after a record. False if it is no such file."""
        source = self._new_source(name, stored)
        try:
            found = convert(source.context)
        except Damaged as error:
            stored.problems.append(f"{shown} {stream.damage or error}, so it was not stored.")
            return True
        if isinstance(found, converting.InPart):
            held = len(stored.sources)
            self._file(f"{name}/{found.name}", shown, found.lines, stored, None)
            stored.notes += [f"Of {shown}, {found.note}."] * (len(stored.sources) > held)
        elif found:
            self._whole(source, shown, found, Written(stream), stored)
        return found is not None

    def _whole(self, source: Source, shown: str, file: converting.Whole, written: Written, stored: Stored) -> None:
        probed = probe(file.sample, {}, source.context)
        if refusal := file.refusal or probed.refusal:
            stored.skipped[shown] = refusal
        else:
            self._writer.write(file.cut, written)
            source.pieces, source.damage = self._writer.settled(written.pieces), written.stream.damage
            _accept(source, shown, probed, stored)
            stored.notes += [f"{shown} {file.note}"] * bool(file.note)
            self._list([source], None)
        if damage := written.stream.damage:
            stored.problems.append(f"{shown} {damage}. Import a sound copy later and nothing will be doubled.")

    def _new_source(self, name: str, stored: Stored) -> Source:
        template = self._template
        return Source(name, (), dict(template.context), None, stored.input.folder, template.dataset, template.import_id)

    def _file(self, name: str, shown: str, stream: Stream, stored: Stored, file: IO[bytes] | None) -> None:
        """`file` is the stream's own, if it is a plain file in which one can seek."""
        head = stream.peek(_HEAD)
        source, written = self._new_source(name, stored), Written(stream)
        earlier = self._writer.earlier_version(name, source.folder)
        layout = frames.sniff(head, converting.text_column_in(self._writer.said_of(earlier) | source.context))
        role = takeouts.role(head, layout) or pairs.role(name, frames.as_utf8(head, layout))
        stored.stands_alone &= shown != stored.input.name or not role
        reason = None
        if role == takeouts.ACCOUNT:
            self._takeouts.add_account(name, *next(takeouts.unmixed(self._cut(written, stored), role)))
            stored.gave_context = True
        elif role == takeouts.PRIVATE:
            deque(takeouts.unmixed(self._cut(written, stored), role), 0)
            reason = "a part of a takeout that holds no posts"
        elif self._can_share(source, head, layout, role) and probe(head, {}, {}).is_plain:
            self._count(stored, len(head))
            source.damage, written.line = stream.damage, frames.count_lines(head) + 1
            stored.sources.append(source)
            self._list(self._writer.add_small(source, head), None)
        elif not (reason := (probed := self._write(source, written, stored, file, layout, role)).refusal):
            source.damage = written.stream.damage
            _accept(source, shown, probed, stored)
            self._list([source], role)
        if reason:
            stored.skipped[shown] = reason
        if damage := written.stream.damage:
            stored.problems.append(f"{shown} {_damage(damage, written.line - 1)}")

    def _can_share(self, source: Source, head: bytes, layout: Json, role: str | None) -> bool:
        """Whether it is a small file that needs nothing but its bytes to be read, and has no version to grow from."""
        if (
            len(head) >= frames.FRAME_BYTES // _SHARES_OF_A_FRAME
            or layout
            or role
            or source.context
            or not is_utf8(head)
        ):
            return False
        earlier = self._writer.earlier_version(source.name, source.folder)
        return not earlier or (len(earlier.pieces) == 1 and (earlier.length or 0) >= len(head))

    def _write(
        self, source: Source, written: Written, stored: Stored, file: IO[bytes] | None, layout: Json, role: str | None
    ) -> Probe:
        """Give the source its pieces, unless the file holds no post or notice."""
        head, probed = written.stream.peek(_HEAD), Probe()

        def checked(cut: Cut) -> Cut:
            nonlocal probed
            for data, frame_layout in cut:
                if probed.refusal and not (later := probe(data, frame_layout, source.context)).refusal:
                    probed = later
                yield data, frame_layout

        with ExitStack() as stack:
            if earlier := self._writer.earlier_version(source.name, source.folder):
                self._writer.reuse(earlier, written, file, layout, stack)
            cut = takeouts.unmixed(self._cut(written, stored, written.layout if written.pieces else layout), role)
            if earlier and written.pieces:
                source.folder = earlier.folder or source.folder  # it is the same file, wherever it has moved
                source.context = self._writer.said_of(earlier) | source.context
                probed = replace(probe(head, layout, source.context), refusal=None)
            else:
                first = list(islice(cut, 2)) or [(b"", {})]
                probed = probe(*first[0], source.context)
                is_binary = b"\0" in frames.as_utf8(first[0][0][:4096], layout).strip(b"\0")
                if probed.refusal and (len(first) == 1 or is_binary):
                    return probed
                cut = checked(chain(first, cut))
            self._writer.write(frames.with_unfinished_end(cut), written)
        if not probed.refusal:
            source.pieces = self._writer.settled(written.pieces)
        return probed

    def _cut(self, written: Written, stored: Stored, layout: Json | None = None) -> Cut:
        def read(size: int) -> bytes:
            data = written.stream.read(size)
            self._count(stored, len(data))
            return data

        return frames.cut(read, layout)

    def _list(self, sources: list[Source], role: str | None) -> None:
        """Sources are committed in groups, because each commit waits for the disk and reads the whole list."""
        with self._lock:
            if role == takeouts.NOTES:
                self._takeouts.add_notes(*sources)
            if role in (pairs.DATA, pairs.INCLUDES):
                self._pairs.add(sources[0], role)
            else:
                (self._takeouts.waiting if role == takeouts.POSTS else self._ready).extend(sources)
            if (start := time.monotonic()) > self._commit_at:
                self._commit(self._ready)
                self._ready, end = [], time.monotonic()
                self._commit_at = end + max(_COMMIT_SECONDS, 10 * (end - start))

    def _commit(self, sources: list[Source]) -> None:
        self.added += self._raw.add_sources(self._names.given_to(sources), self._staging)

    def _count(self, stored: Stored, unpacked: int) -> None:
        if self._stopping.is_set():
            raise _Stopped
        stored.unpacked += unpacked
        if stored.unpacked > max(BOMB_BYTES, BOMB_RATIO * stored.read):
            raise _Refused(f"it unpacks to more than {BOMB_RATIO} times its size, as a decompression bomb does")


class _Metered:
    """A file that reports how much of it has been read."""

    def __init__(self, file: IO[bytes], stored: Stored, progress: Progress) -> None:
        self._file, self._stored, self._progress = file, stored, progress

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def read(self, size: int = -1) -> bytes:
        data = self._file.read(size)
        self._stored.read += len(data)
        self._progress.advance(len(data))
        return data


def _is_quick(name: str, size: int) -> bool:
    """Whether a file is so little work that threads would only queue for the GIL."""
    return size < (1 << 11 if streams.SUFFIX.search(name) else 1 << 18)


def _done(outcome: Outcome) -> Future[Outcome]:
    future: Future[Outcome] = Future()
    future.set_result(outcome)
    return future


def _damage(what: str, lines: int) -> str:
    if what == ENDS_EARLY:
        place = f"after line {lines:,}" if lines else "before any post"
        return (
            f"{what}, {place}: the download may be incomplete. Import the whole file later and nothing will be doubled."
        )
    return f"{what}. {lines:,} lines could be read. Import a sound copy later and nothing will be doubled."


def _with_posts(bodies: Iterator[Stream]) -> Iterator[bytes]:
    """Those of a capture's response bodies that are JSON and hold a post or a notice, each on a new line."""
    for body in bodies:
        head = body.peek(_SMALL_MEMBER)
        if head.lstrip()[:1] in (b"{", b"[") and _is_from_a_platform(probe(head, {}, {})):
            while piece := body.read(streams.STEP):
                yield piece
            yield b"\n"


def _is_from_a_platform(probed: Probe) -> bool:
    """Any site's response may have an id and a text, and may be private."""
    return not probed.refusal and not probed.columns


def _accept(source: Source, shown: str, probed: Probe, stored: Stored) -> None:
    """What the user said about columns is kept only with the files that have some."""
    if not probed.columns:
        source.context.pop("choices", None)
    if probed.understood:
        stored.understood[shown] = probed.understood
    stored.columns.update(probed.columns)
    stored.sources.append(source)
