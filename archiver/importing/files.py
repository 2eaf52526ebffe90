"""Storing one file, once it is unpacked, if it holds posts or notices."""

from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice
from typing import IO, NamedTuple

from archiver.formats.containers import frames
from archiver.formats.containers.record import is_utf8
from archiver.formats.containers.streams import ENDS_EARLY, Damaged, Stream
from archiver.importing import converting, pairs, takeouts
from archiver.importing.listing import Listing
from archiver.importing.outcome import Outcome
from archiver.importing.pieces import Cut, PieceWriter, Written
from archiver.importing.probing import Probe, probe
from archiver.post import Json
from archiver.raw.sources import Source

_HEAD = 1 << 18  # bytes that tell a file's layout
_SHARES_OF_A_FRAME = 64  # A file is small if this many fit a frame.
_IMPORT_AGAIN = "Import a sound copy later and nothing will be doubled."


class Unpacked(NamedTuple):
    """A file with its compression, zip and tar taken off."""

    name: str  # for its source, without an ending such as .gz
    shown: str  # for messages, as the user knows it
    stream: Stream
    outcome: Outcome  # of the input that it came from
    file: IO[bytes] | None = None  # the stream's own, if it is a local file in which one can seek


class FileStore:
    """Several threads may use it at once."""

    def __init__(self, writer: PieceWriter, listing: Listing, template: Source) -> None:
        """Each source gets the template's context, dataset and import id."""
        self._writer, self._listing, self._template = writer, listing, template

    def add_text(self, unpacked: Unpacked) -> None:
        """Store a file in which one record follows another: JSON or CSV."""
        name, shown, stream, outcome, _ = unpacked
        head = stream.peek(_HEAD)
        source, written = self._new_source(unpacked), Written(stream)
        earlier = self._writer.earlier_version(name, source.folder)
        layout = frames.sniff(head, converting.text_column_in(self._writer.choices_of(earlier) | source.context))
        role = takeouts.role(head, layout) or pairs.role(name, frames.as_utf8(head, layout))
        if role and shown == outcome.input.name:
            outcome.stands_alone = False
        if role == takeouts.ACCOUNT:
            self._listing.takeouts.add_account(name, *next(takeouts.unmixed(_cut(written, outcome), role)))
            outcome.gave_context = True
        elif role == takeouts.PRIVATE:
            deque(takeouts.unmixed(_cut(written, outcome), role), 0)  # read to its end, in case posts were joined on
            outcome.skipped[shown] = "a part of a takeout that holds no posts"
        elif not (layout or role or source.context) and _can_share_a_segment(head, earlier):
            outcome.count_unpacked(len(head))
            source.damage, written.line = stream.damage, frames.count_lines(head) + 1
            outcome.sources.append(source)
            for finished in self._writer.add_small(source, head):
                self._listing.add(finished)
        elif (probed := self._write(unpacked, source, earlier, written, layout, role)).refusal:
            outcome.skipped[shown] = probed.refusal
        else:
            self._accept(unpacked, source, written, probed, role)
        if damage := written.stream.damage:
            outcome.problems.append(f"{shown} {_explained(damage, written.line - 1)}")

    def add_converted(
        self, unpacked: Unpacked, convert: Callable[[Json], converting.Whole | converting.InPart | None]
    ) -> bool:
        """Store a workbook, Parquet or the like. False if `convert` finds that it is no such file."""
        name, shown, stream, outcome, _ = unpacked
        source = self._new_source(unpacked)
        try:
            found = convert(source.context)
        except Damaged as error:
            outcome.problems.append(f"{shown} {stream.damage or error}, so it was not stored.")
            return True
        if isinstance(found, converting.InPart):
            held = len(outcome.sources)
            self.add_text(Unpacked(f"{name}/{found.name}", shown, found.lines, outcome))
            if len(outcome.sources) > held:
                outcome.notes.append(f"Of {shown}, {found.note}.")
        elif found:
            self._add_whole(unpacked, source, found)
        return found is not None

    def finish(self) -> None:
        """Call this once every file has been added."""
        for source in self._writer.flush_small():
            self._listing.add(source)
        self._listing.stop_waiting()

    def _add_whole(self, unpacked: Unpacked, source: Source, whole: converting.Whole) -> None:
        shown, outcome = unpacked.shown, unpacked.outcome
        probed = probe(whole.sample, {}, source.context)
        if refusal := whole.refusal or probed.refusal:
            outcome.skipped[shown] = refusal
        else:
            self._writer.write(whole.cut, written := Written(unpacked.stream))
            self._accept(unpacked, source, written, probed, None)
            if whole.note:
                outcome.notes.append(f"{shown} {whole.note}")
        if damage := unpacked.stream.damage:
            outcome.problems.append(f"{shown} {damage}. {_IMPORT_AGAIN}")

    def _new_source(self, unpacked: Unpacked) -> Source:
        template, folder = self._template, unpacked.outcome.input.folder
        return Source(unpacked.name, (), dict(template.context), None, folder, template.dataset, template.import_id)

    def _write(
        self, unpacked: Unpacked, source: Source, earlier: Source | None, written: Written, layout: Json,
        role: str | None,
    ) -> Probe:  # fmt: skip
        """Write the pieces that are not held yet. A refusal in the result means that they are not to be kept."""
        head, probed = written.stream.peek(_HEAD), Probe()

        def probed_until_a_post(cut: Cut) -> Cut:
            nonlocal probed
            for data, frame_layout in cut:
                if probed.refusal and not (later := probe(data, frame_layout, source.context)).refusal:
                    probed = later
                yield data, frame_layout

        with ExitStack() as stack:
            if earlier:
                self._writer.reuse(earlier, written, unpacked.file, layout, stack)
            cut = takeouts.unmixed(_cut(written, unpacked.outcome, written.layout if written.pieces else layout), role)
            if earlier and written.pieces:
                source.folder = earlier.folder or source.folder  # It is the same file, wherever it has moved.
                source.context = self._writer.choices_of(earlier) | source.context
                probed = replace(probe(head, layout, source.context), refusal=None)
            else:
                first = list(islice(cut, 2)) or [(b"", {})]
                data, first_layout = first[0]
                probed = probe(data, first_layout, source.context)
                is_binary = b"\0" in frames.as_utf8(data[:4096], layout).strip(b"\0")
                if probed.refusal and (len(first) == 1 or is_binary):
                    return probed
                cut = probed_until_a_post(chain(first, cut))
            self._writer.write(frames.with_unfinished_end(cut), written)
        return probed

    def _accept(self, unpacked: Unpacked, source: Source, written: Written, probed: Probe, role: str | None) -> None:
        source.pieces, source.damage = self._writer.settled(written.pieces), written.stream.damage
        if not probed.columns:  # What the user said about columns is kept only with the files that have some.
            source.context.pop("choices", None)
        if probed.understood:
            unpacked.outcome.understood[unpacked.shown] = probed.understood
        unpacked.outcome.columns.update(probed.columns)
        unpacked.outcome.sources.append(source)
        self._listing.add(source, role)


def _can_share_a_segment(head: bytes, earlier: Source | None) -> bool:
    """Whether it is a small file of posts that needs nothing but its bytes to be read, and that has not grown."""
    is_small = len(head) < frames.FRAME_BYTES // _SHARES_OF_A_FRAME
    may_have_grown = earlier and (len(earlier.pieces) > 1 or (earlier.length or 0) < len(head))
    return is_small and not may_have_grown and is_utf8(head) and probe(head, {}, {}).is_plain


def _cut(written: Written, outcome: Outcome, layout: Json | None = None) -> Cut:
    def read(size: int) -> bytes:
        data = written.stream.read(size)
        outcome.count_unpacked(len(data))
        return data

    return frames.cut(read, layout)


def _explained(damage: str, lines: int) -> str:
    if damage != ENDS_EARLY:
        return f"{damage}. {lines:,} lines could be read. {_IMPORT_AGAIN}"
    place = f"after line {lines:,}" if lines else "before any post"
    return (
        f"{damage}, {place}: the download may be incomplete. Import the whole file later and nothing will be doubled."
    )
