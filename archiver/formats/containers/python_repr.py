"""What Python prints for a dict, a string or bytes, rewritten as JSON.

`ast.literal_eval` reads the same values, but ten times as slowly.
"""

import codecs
import re
import warnings

STARTS = re.compile(rb"""u?'|[bu]"|b'|\{\s*u?'|\{u\"""")

_STRING = re.compile(rb"""('[^'\\]*+(?:\\.[^'\\]*+)*+'|"[^"\\]*+(?:\\.[^"\\]*+)*+")""")
_ESCAPE = re.compile(rb'\\(?:x[0-9a-fA-F]{2}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)|"')
_LONG = re.compile(rb"L(?<=\dL)")
_DATETIME = re.compile(rb"datetime\.datetime\((\d+(?:, \d+){2,6})(?:, tzinfo=[\w.]*(?i:utc)(?:\(\))?)?\)")
_WORDS = (
    (b"u\n", b"\n"),
    (b"None", b"null"),
    (b"True", b"true"),
    (b"False", b"false"),
    (b"nan", b"null"),
    (b"ObjectId(\n)", b"\n"),
    (b"(", b"["),
    (b",)", b"]"),
    (b")", b"]"),
)


def to_json(line: bytes) -> bytes:
    """Raises ValueError for bytes that are not properly quoted; other mistakes give invalid JSON."""
    if line.startswith(b"b"):
        if len(line) < 3 or line[-1] != line[1]:
            raise ValueError("the closing quote is missing")
        with warnings.catch_warnings(action="ignore"):
            return codecs.escape_decode(line[2:-1])[0]
    # A line holds no line feed, so one can stand for each string while both halves are rewritten in bulk.
    parts = _STRING.split(line)
    outside = _LONG.sub(b"", b"\n".join(parts[::2]))
    if b"datetime" in outside:
        outside = _DATETIME.sub(_time, outside)
    for word, replacement in _WORDS:
        outside = outside.replace(word, replacement)
    inside = _ESCAPE.sub(_escape, b"\n".join([string[1:-1] for string in parts[1::2]]))
    if len(parts) == 1:
        return outside
    parts[::2], parts[1::2] = outside.split(b"\n"), inside.split(b"\n")
    return b'"'.join(parts)


def _time(match: re.Match[bytes]) -> bytes:
    return b'"%04d-%02d-%02dT%02d:%02d:%02d"' % (*map(int, match[1].split(b",")), 0, 0, 0)[:6]


def _escape(match: re.Match[bytes]) -> bytes:
    escape = match[0]
    if len(escape) > 2:
        character = chr(int(escape[2:], 16))
        return b"\\u%04x" % ord(character) if character < "\U00010000" else character.encode()
    return {b'"': b'\\"', b"\\'": b"'"}.get(escape, escape)
