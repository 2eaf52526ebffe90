"""Reading a source's bytes back from its pieces."""

import hashlib
from collections.abc import Iterable, Iterator

from archiver.errors import DamageError
from archiver.post import Json
from archiver.raw import shared_segments
from archiver.raw.segment import outline, read_frame
from archiver.raw.sources import Piece
from archiver.raw.store import RawStore, belongs


class ContentReader:
    """Reads as much of a source as it can. Afterwards, `damaged` and `is_redacted` say what that source lacked."""

    def __init__(self, raw: RawStore) -> None:
        self._raw = raw
        # The shared segment that was read last, with its files and whether it is redacted. Its files come together.
        self._shared: tuple[str, dict[str, bytes], bool] = ("", {}, False)
        self.damaged: list[str] = []
        self.is_redacted = False

    def read(self, pieces: Iterable[Piece]) -> Iterator[tuple[Piece, bytes]]:
        """Raises DamageError if a segment is missing, or another file has taken its place."""
        self.damaged, self.is_redacted = [], False
        for piece in pieces:
            if piece.member:
                yield piece, self._member(piece, piece.member)
            else:
                yield from ((piece, data) for _, data in self._frames(piece.segment))

    def sha256(self, pieces: Iterable[Piece]) -> str:
        digest = hashlib.sha256()
        for _, data in self.read(pieces):
            digest.update(data)
        return digest.hexdigest()

    def _member(self, piece: Piece, key: str) -> bytes:
        if self._shared[0] != piece.segment:
            was_redacted = self.is_redacted
            files = shared_segments.files_in(self._frames(piece.segment))
            self._shared, self.is_redacted = (piece.segment, files, self.is_redacted), was_redacted
        _, files, is_redacted = self._shared
        if key not in files:
            raise DamageError("it is damaged")
        self.is_redacted |= is_redacted and hashlib.sha256(files[key]).hexdigest() != piece.sha256
        return files[key]

    def _frames(self, segment: str) -> Iterator[tuple[Json, bytes]]:
        with self._raw.open(segment) as file:
            found = outline(file)
            if not belongs(segment, found.header, found.seal):
                raise DamageError("another file has taken its place")
            self.is_redacted |= bool(found.header and found.header.get("redacted"))
            is_damaged = bool(found.damage)
            for frame in found.frames:
                try:
                    yield frame.note, read_frame(file, frame)
                except DamageError:
                    is_damaged = True
        if is_damaged:
            self.damaged.append(segment)
