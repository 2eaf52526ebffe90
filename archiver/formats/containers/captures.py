"""Captures of web traffic: a browser's HAR file, and WARC. Only response bodies come out: requests hold logins."""

import base64
import binascii
import codecs
import json
import re
from collections.abc import Iterator
from functools import partial

from archiver.formats.containers.streams import ENDS_EARLY, STEP, Damaged, Stream

_HEAD = 4096
_HAR = re.compile(r'[\s\[\ufeff]*\{[^{\[]*"log"\s*:\s*\{[^{\[]*"(?:version|creator|browser|pages|entries)"\s*:')
_HAR_ENTRY = re.compile(r'[\s\[\ufeff]*\{.*"request"\s*:\s*\{.*"(?:headers|cookies)"\s*:\s*\[', re.DOTALL)
_WARC = re.compile(rb"\s*WARC/[01]\.\d+\r?\n")


def response_bodies(stream: Stream) -> Iterator[Stream] | None:
    """None if the stream is no capture. Each body must be read before the next is asked for."""
    head = stream.peek(_HEAD)
    if _WARC.match(head):
        return _warc_bodies(stream)
    if head.startswith(b'{"') and b'"log"' not in head and b'"request"' not in head:  # spares a file of posts the rest
        return None
    encoding = json.detect_encoding(head)
    text = head.decode(encoding, "replace")
    if _HAR.match(text) or (_HAR_ENTRY.match(text) and '"startedDateTime"' in text):
        pieces = codecs.iterdecode(iter(partial(stream.read, STEP), b""), encoding, "replace")
        return _har_bodies(Stream.of(piece.encode() for piece in pieces))
    return None


def _har_bodies(stream: Stream) -> Iterator[Stream]:
    """Also of entries that were taken out of their file, as lines or as an array."""
    import ijson

    content: dict[str, str] = {}
    try:
        for place, event, value in ijson.parse(stream, multiple_values=True):
            if event == "string" and place.endswith(("response.content.text", "response.content.encoding")):
                content[place.rpartition(".")[2]] = value
            elif event == "end_map" and place.endswith("response.content"):
                text = content.pop("text", "")
                is_base64 = content.pop("encoding", "") == "base64"
                yield Stream.of(iter([base64.b64decode(text) if is_base64 else text.encode(errors="replace")]))
    except (ijson.JSONError, binascii.Error, UnicodeError) as error:
        raise Damaged(ENDS_EARLY if "premature EOF" in str(error) else "is not valid JSON to its end") from None


def _warc_bodies(stream: Stream) -> Iterator[Stream]:
    from warcio.archiveiterator import WARCIterator
    from warcio.exceptions import ArchiveLoadFailed

    try:
        for record in WARCIterator(stream):
            if record.rec_type in ("response", "resource"):
                yield Stream.of(iter(partial(record.content_stream().read, STEP), b""))
            while record.raw_stream.read(STEP):
                pass
            if getattr(record.raw_stream, "limit", 0):
                raise Damaged(ENDS_EARLY)
    except (ArchiveLoadFailed, EOFError):
        raise Damaged("has a damaged record, after which nothing can be read") from None
