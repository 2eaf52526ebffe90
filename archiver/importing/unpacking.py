"""Opening each input and taking off its layers of compression, zip and tar, down to the files that can be stored.

Decompression, hashing and compression release the GIL, so threads are enough to use every core.
"""

import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import IO, Any, TypeVar, cast

from archiver.formats.containers import bundles, captures, streams, workbook
from archiver.formats.containers.streams import STEP, Damaged, Stream
from archiver.importing import converting, outboxes, takeouts
from archiver.importing.attachments import Attachments
from archiver.importing.files import FileStore, Unpacked
from archiver.importing.inputs import Input
from archiver.importing.listing import Listing
from archiver.importing.outcome import Outcome, Refused
from archiver.importing.pieces import PieceWriter
from archiver.importing.probing import probe
from archiver.progress import Progress
from archiver.raw.sources import Source
from archiver.raw.staging import Staging
from archiver.raw.store import RawStore
from archiver.workers import CORES, in_order

Result = TypeVar("Result")

DEEPEST = 8  # layers of compression, zip and tar

_THREADS = min(CORES, 4)
_SMALL_MEMBER = 8 << 20  # A member up to this size is read whole, and unpacked in another thread.
_MEMBER_BYTES = 512  # Each member counts as this much, so that a zip of endless empty files is a bomb too.
_thread = threading.local()


class Unpacker:
    """It serves one import."""

    def __init__(
        self, raw: RawStore, staging: Staging, progress: Progress, template: Source, attachments: Attachments
    ) -> None:
        """Each source gets the template's context, dataset and import id."""
        self._raw, self._progress, self._attachments = raw, progress, attachments
        self._stopping = threading.Event()
        self._inputs, self._members, self._compressors = (ThreadPoolExecutor(_THREADS) for _ in range(3))
        self.listing = Listing(raw, staging)
        self._files = FileStore(PieceWriter(raw, staging, self._compressors), self.listing, template)

    def store(self, inputs: list[Input]) -> list[Outcome]:
        """If this is interrupted, the files that were finished are still listed."""

        def start(file: Input) -> Future[Outcome]:
            if file.size and not file.remote and _is_quick(file.name, file.size):
                return _done(self._input(file))
            return self._inputs.submit(self._input, file)

        try:
            outcomes = list(in_order(start, inputs, ahead=256))
            self._files.finish()
        finally:
            self._stopping.set()
            for pool in (self._inputs, self._members, self._compressors):
                pool.shutdown()
            self.listing.commit()
        return outcomes

    def _input(self, file: Input) -> Outcome:
        outcome = Outcome(file, self._stopping)
        if self._stopping.is_set():
            return outcome
        try:
            opened = file.open()
        except OSError as error:
            outcome.problems.append(f"{file.name} could not be opened: {error.strerror or error}.")
            return outcome
        with opened:
            metered = cast(IO[bytes], _Metered(opened, outcome, self._progress))
            try:
                self._unpack(file.name, Stream(metered.read), outcome, 0, metered if file.size else None)
            except Refused as error:
                outcome.problems.append(f"{file.name} was refused: {error}. If it is genuine, unpack it first.")
            except takeouts.Mixed as error:
                outcome.problems.append(f"{file.name} was not stored: {error}")
        self._progress.advance(max(0, (file.size or 0) - outcome.bytes_read))
        return outcome

    def _unpack(self, name: str, stream: Stream, outcome: Outcome, depth: int, file: IO[bytes] | None = None) -> None:
        """`file` is the stream's own, if one can seek in it."""
        if self._attachments.take(name, outcome.input.folder, stream, outcome.count_unpacked):
            outcome.stands_alone, outcome.gave_media = False, True
            return
        shown = name
        while depth <= DEEPEST and (inner := streams.decompressed(name, stream)):
            (name, stream), depth, file = inner, depth + 1, None
        if depth > DEEPEST:
            raise Refused(f"it is packed more than {DEEPEST} layers deep")
        unpacked = Unpacked(name, shown, stream, outcome, file)
        with ExitStack() as stack:
            if bundles.is_tar(stream):
                self._unpack_members(unpacked, bundles.tar_members(stream), depth + 1)
            elif not bundles.is_zip(stream):
                self._store(_storable_part(unpacked), stack)
            elif workbook.is_one(zipped := self._seekable(unpacked, stack)):
                self._files.add_converted(unpacked, partial(converting.of_workbook, zipped))
            else:
                self._unpack_members(unpacked, bundles.zip_members(zipped), depth + 1)

    def _store(self, unpacked: Unpacked, stack: ExitStack) -> None:
        seekable = partial(self._seekable, unpacked, stack)
        convert = partial(converting.conversion, unpacked.stream, seekable, unpacked.outcome.count_unpacked)
        if not self._files.add_converted(unpacked, convert):
            # Going back in a bucket's file would download it again.
            self._files.add_text(unpacked._replace(file=None) if unpacked.outcome.input.remote else unpacked)

    def _unpack_members(self, bundle: Unpacked, members: Iterator[tuple[str, Stream]], depth: int) -> None:
        outcome = bundle.outcome
        is_nested = getattr(_thread, "is_on_member", False)  # Such a thread must not wait for its own pool.
        damage = None

        def until_damage() -> Iterator[tuple[str, Stream]]:
            nonlocal damage
            try:
                for name, stream in members:
                    if "__MACOSX/" in name:
                        outcome.skipped[f"{bundle.name}/__MACOSX/"] = "a program's own folder"
                    else:
                        yield f"{bundle.name}/{name.removeprefix('./')}", stream
            except Damaged as error:
                damage = str(error)

        def unpack_in_pool(name: str, stream: Stream) -> None:
            _thread.is_on_member = True
            self._unpack(name, stream, outcome, depth)

        def start(member: tuple[str, Stream]) -> Future[None]:
            name, stream = member
            outcome.count_unpacked(_MEMBER_BYTES)
            size = 0 if is_nested else len(stream.peek(_SMALL_MEMBER + 1))
            if size <= _SMALL_MEMBER and not _is_quick(name, size):
                return self._members.submit(unpack_in_pool, name, stream)
            self._unpack(name, stream, outcome, depth)
            return _done(None)

        try:
            for _ in in_order(start, until_damage(), ahead=2 * _THREADS):
                pass
        except Damaged as error:
            damage = str(error)
        if damage := damage or bundle.stream.damage:
            outcome.problems.append(f"{bundle.shown} {damage}. All that could be read was stored.")

    def _seekable(self, unpacked: Unpacked, stack: ExitStack) -> IO[bytes]:
        """A zip's or Parquet file's directory is at its end, so one that comes as a stream is written out first."""
        if unpacked.file:
            return unpacked.file
        spool = stack.enter_context(tempfile.SpooledTemporaryFile(_SMALL_MEMBER, dir=str(self._raw.folder)))  # noqa: SIM115
        while chunk := unpacked.stream.read(STEP):
            unpacked.outcome.count_unpacked(spool.write(chunk))
        return spool


class _Metered:
    """A file that reports how much of it has been read."""

    def __init__(self, file: IO[bytes], outcome: Outcome, progress: Progress) -> None:
        self._file, self._outcome, self._progress = file, outcome, progress

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def read(self, size: int = -1) -> bytes:
        data = self._file.read(size)
        self._outcome.bytes_read += len(data)
        self._progress.advance(len(data))
        return data


def _storable_part(unpacked: Unpacked) -> Unpacked:
    """The file itself, unless it is a capture of web traffic or a Mastodon outbox, which hold private things too."""
    name, shown, stream, outcome, _ = unpacked
    if (bodies := captures.response_bodies(stream)) is not None:
        outcome.notes.append(f"Of {shown}, only the responses that hold posts are stored, and no request.")
        return Unpacked(f"{name}/responses.json", shown, Stream.of(_bodies_with_posts(bodies), stream), outcome)
    if outboxes.is_outbox(stream):
        public = outboxes.public_part(shown, stream, outcome.notes.append)
        return Unpacked(name, shown, Stream.of(public, stream), outcome)
    return unpacked


def _bodies_with_posts(bodies: Iterator[Stream]) -> Iterator[bytes]:
    """The response bodies that a dialect reads, each on a new line. Any other with an id and a text may be private."""
    for body in bodies:
        head = body.peek(_SMALL_MEMBER)
        if head.lstrip()[:1] in (b"{", b"[") and not (probed := probe(head, {}, {})).refusal and not probed.columns:
            yield from iter(partial(body.read, STEP), b"")
            yield b"\n"


def _is_quick(name: str, size: int) -> bool:
    """Whether a file is so little work that threads would only queue for the GIL."""
    return size < (1 << 11 if streams.SUFFIX.search(name) else 1 << 18)


def _done(result: Result) -> Future[Result]:
    future: Future[Result] = Future()
    future.set_result(result)
    return future
