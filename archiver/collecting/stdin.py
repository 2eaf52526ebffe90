"""JSON lines from another program."""

import io
import json
import os
import select

from archiver.collecting.lines import Lines
from archiver.collecting.run import Run
from archiver.environment import Environment
from archiver.errors import ArchiveError, UsageError
from archiver.formats.containers import bundles, streams

_INPUT = 0
_CHUNK = 1 << 20
_IMPORT = "`collect stdin` takes JSON in UTF-8, one message a line. For anything else, use `archive import -`."


class StdinCollector:
    max_posts = 0

    def __init__(self, env: Environment, *arguments: str) -> None:
        if arguments or os.isatty(_INPUT):
            raise UsageError("`collect stdin` reads a pipe, as in: other-tool | archive collect stdin")

    def collect(self, run: Run) -> None:
        """What is read from a pipe cannot be put back, so all of it is stored, even past --max-posts."""
        lines, is_first = Lines(), True
        with run.recorder({}) as recorder:

            def store(messages: list[bytes]) -> None:
                recorder.add(messages)
                run.count(len(messages) - messages.count(b"") - messages.count(b"\r"))

            while not run.ended and not lines.is_overlong:
                if not select.select([_INPUT], [], [], 0.1)[0]:
                    continue
                if not (chunk := os.read(_INPUT, _CHUNK)):
                    break
                if is_first and not _is_text(chunk):
                    raise UsageError(f"The input is compressed, or not in UTF-8. {_IMPORT}")
                is_first = False
                store(lines.feed(chunk))
            if lines.rest:
                store([lines.rest])
        if lines.is_overlong:
            raise ArchiveError(f"A line is longer than 64 MiB, so reading stopped there. {_IMPORT}")


def _is_text(head: bytes) -> bool:
    stream = streams.Stream(io.BytesIO(head).read)
    is_packed = bundles.is_zip(stream) or streams.decompressed("", stream)
    return not is_packed and json.detect_encoding(head).startswith("utf-8")
