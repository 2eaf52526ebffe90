"""The kinds of file that count as a picture, a video or a recording, told from their bytes.

A server's word is not taken, since error pages come as image/jpeg too. No kind here can hold a script, as SVG can.
"""

import os
import re
from pathlib import Path
from typing import IO

HEAD = 64  # bytes that tell the kind
UNKNOWN = "application/octet-stream"

_KINDS = {
    "image/jpeg": (".jpg", rb"\xff\xd8\xff"),
    "image/png": (".png", rb"\x89PNG\r\n\x1a\n"),
    "image/gif": (".gif", rb"GIF8[79]a"),
    "image/webp": (".webp", rb"RIFF....WEBP"),
    "image/avif": (".avif", rb"....ftypavi[fs]"),
    "image/heic": (".heic", rb"....ftyp(?:hei[cx]|m[is]f1)"),
    "audio/mp4": (".m4a", rb"....ftypM4A"),
    "video/quicktime": (".mov", rb"....ftypqt"),
    "video/mp4": (".mp4", rb"....ftyp"),
    "video/webm": (".webm", rb"\x1a\x45\xdf\xa3"),
    "audio/mpeg": (".mp3", rb"ID3[\x02-\x04]|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]"),
    "audio/ogg": (".ogg", rb"OggS\x00"),
    "audio/flac": (".flac", rb"fLaC"),
    "audio/wav": (".wav", rb"RIFF....WAVE"),
}
_ENDINGS = {"image/jpeg": b"\xff\xd9", "image/png": b"IEND\xaeB`\x82", "image/gif": b"\x00;"}


def type_of(head: bytes) -> str:
    return next((name for name, (_, start) in _KINDS.items() if re.match(start, head, re.DOTALL)), UNKNOWN)


def extension_of(media_type: str) -> str:
    return _KINDS[media_type][0] if media_type in _KINDS else ".bin"


def ends_properly(path: Path, media_type: str) -> bool:
    """Whether the file's own structure shows that it is whole. False for the kinds that cannot show it."""
    with path.open("rb") as file:
        head, size = file.read(HEAD), file.seek(0, os.SEEK_END)
        if head.startswith(b"RIFF"):
            return int.from_bytes(head[4:8], "little") + 8 == size
        if head[4:8] == b"ftyp":
            return _boxes_fill(file, size)
        file.seek(max(0, size - HEAD))
        return media_type in _ENDINGS and file.read().rstrip(b"\0\r\n").endswith(_ENDINGS[media_type])


def _boxes_fill(file: IO[bytes], size: int) -> bool:
    """An MP4 is a row of boxes, each of which starts with its length or, if that is 1, has it after its name."""
    position = 0
    while position < size:
        file.seek(position)
        box = file.read(16)
        length = int.from_bytes(box[:4])
        length = int.from_bytes(box[8:]) if length == 1 else length
        if length < 8:
            return False
        position += length
    return position == size
