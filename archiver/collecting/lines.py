"""Cutting a stream of bytes into lines."""

from archiver.formats.containers.record import MAX_BYTES


class Lines:
    """`rest` is the start of a line whose end has not come."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []
        self._size = 0

    @property
    def rest(self) -> bytes:
        return b"".join(self._parts)

    @property
    def is_overlong(self) -> bool:
        return self._size > MAX_BYTES

    def feed(self, chunk: bytes) -> list[bytes]:
        """The lines that this chunk completes, without their line feeds."""
        *lines, last = chunk.split(b"\n")
        if lines:
            lines[0], self._parts, self._size = self.rest + lines[0], [], 0
        self._parts.append(last)
        self._size += len(last)
        return lines
