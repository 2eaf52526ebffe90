"""What is fuzzed. Each target takes any bytes, and must give a result or one of our own errors."""

import contextlib
import copy
import functools
import gzip
import io
import json
import os
import tempfile
from pathlib import Path

import bson
import orjson

from archiver.errors import ArchiveError
from archiver.formats import reading
from archiver.formats.containers import bundles, frames, json_text, streams
from archiver.formats.containers.decoding import decode
from archiver.formats.containers.record import Record
from archiver.formats.dialects.values import Context
from archiver.formats.erased import Erased
from archiver.formats.redaction import redact
from archiver.load import documents
from archiver.load.state import document, merge, pack, state_of, unpack
from archiver.post import Notice, Sighting, moment
from archiver.query import aggregation
from archiver.query.filter import Filter
from archiver.query.saved import SavedQuery
from archiver.raw import journal, segment
from tests.formats import test_dialects
from tests.formats.test_containers import TWEETS
from tests.query.test_filter import SEARCHES
from tests.support.invented import delete, lines, page, post_id, quote, tweet, v2
from tests.support.packed import own, tarred, zipped


def _load(items):
    """All that the loader does with items, short of MongoDB."""
    assert items
    states = []
    for item in items:
        if type(item) is Sighting:
            rank = documents.rank(item, "0")
            documents.copy_of(item, rank)
            states.append(state_of(item, "s", rank))
            merged = merge(unpack(pack(states[0])), states[-1])
            bson.encode(document(item.id, states[-1])), bson.encode(document("1", merged))
        elif type(item) is Notice:
            bson.encode({"at": moment(item.at or 0), "missed": item.missed, "id": item.post_id, "detail": item.detail})


def containers(data):
    _unpack(streams.Stream(io.BytesIO(data).read), 0)


def _unpack(stream, depth):
    if depth < 3 and (inner := streams.decompressed("a", stream)):
        _unpack(inner[1], depth + 1)
    elif depth < 3 and (bundles.is_zip(stream) or bundles.is_tar(stream)):
        is_zip = bundles.is_zip(stream)
        with contextlib.suppress(streams.Damaged):
            for _, member in (
                bundles.zip_members(io.BytesIO(stream.read(1 << 16))) if is_zip else bundles.tar_members(stream)
            ):
                _unpack(member, depth + 1)
    else:
        _read(stream.read(1 << 14))


def _read(content):
    sizes = frames.FRAME_BYTES, frames.MAX_BYTES, json_text.LARGEST_WRAPPER
    frames.FRAME_BYTES, frames.MAX_BYTES, json_text.LARGEST_WRAPPER = 256, 2048, 1024
    try:
        pieces = list(frames.cut(io.BytesIO(content).read))
    finally:
        frames.FRAME_BYTES, frames.MAX_BYTES, json_text.LARGEST_WRAPPER = sizes
    assert b"".join(piece for piece, _ in pieces) == content
    for piece, layout in pieces:
        for _, items in reading.read(frames.as_utf8(piece, layout), layout, Context()):
            _load(items)
        kept, layout = redact(decode(piece, layout), layout, Erased({post_id(1)}))
        found = reading.read(frames.as_utf8(kept, layout), layout, Context())
        assert not [item for _, items in found for item in items if type(item) is Sighting and item.id == post_id(1)]


RECORDS = [
    *test_dialects.SAME_POST.values(), *test_dialects.BLUESKY, test_dialects.STATUS, TWEETS[0], quote(2, tweet(1)), delete(1),
    own(1, "RT @a: b"), {"limit": {"track": 1}}, {"tweet_id": "1", "timestamp": "2020-01-01", "text": "a", "expanded_urls": "h"},
    page(v2(2, referenced_tweets=[{"type": "retweeted", "id": post_id(1)}], geo={"place_id": "a"}), tweets=[v2(1)]),
]  # fmt: skip
_ODD = [
    None,
    True,
    0,
    -1,
    2**63,
    1e300,
    1.5,
    "",
    "9" * 20,
    "²",
    "\0",
    [],
    {},
    [None],
    [{}],
    {"id": "1"},
    "0000-01-01",
    "RT @a: …",
]


def dialects(data):
    """The bytes choose a record and what to change in it, since few changes to its text would leave it JSON."""
    choice, *changes = data.split(b"\xff")
    record = copy.deepcopy(RECORDS[sum(choice) % len(RECORDS)])
    for change in changes[:8]:
        if len(change) >= 2 and (places := list(test_dialects.places(record))):
            *path, last = places[change[0] % len(places)]
            node = record
            for key in path:
                node = node[key]
            text = change[2:].decode(errors="replace")
            node[last] = copy.deepcopy([*_ODD, *RECORDS, text][min(change[1], len(_ODD) + len(RECORDS))])
    _load(reading.read_record(Record(0, 0, record), test_dialects.OWNER))


def segments(data):
    journal.parse(data)
    if data.startswith(b"{"):  # metadata under a true checksum, which chance would never find
        with contextlib.suppress(ValueError, TypeError):
            data = _sealed()[:9] + segment.block(orjson.loads(data)) + _sealed()[9:]
    with tempfile.TemporaryDirectory() as folder:
        for name in ("a.zst", "a.zst.open"):
            (path := Path(folder, name)).write_bytes(data)
            with path.open("rb") as file, contextlib.suppress(ArchiveError):
                for frame in segment.outline(file).frames:
                    assert len(segment.read_frame(file, frame)) == frame.length


def filters(data):
    text = os.fsdecode(data)
    for options in (
        {"where": text, "tz": "Asia/Jakarta"},
        {"match": text},
        {"since": text},
        {"tz": text} if len(text) < 9 else {},
    ):
        with contextlib.suppress(ArchiveError):
            bson.encode({"a": aggregation.build(SavedQuery("all", []), {}, Filter(**options), None, list).pipeline})


@functools.cache
def _sealed():
    with tempfile.TemporaryDirectory() as folder:
        writer = segment.SegmentWriter(Path(folder, "a"), {})
        for number in range(2):
            writer.append(lines(tweet(number)), {})
        writer.seal()
        writer.close()
        return writer.path.read_bytes()


def seeds(target):
    some = [tweet(1, "é"), quote(2, tweet(1))]
    text = [
        json.dumps(some),
        json.dumps({"rows": some}, indent=1),
        repr(some[0]),
        repr(lines(*some)),
        json.dumps(json.dumps(some)),
    ]
    text += [
        f'tweet_id,timestamp,text\n{post_id(1)},2020,"a\nb"\n2,2020,c\n',
        f"var a = {json.dumps({post_id(1): some[0]})}",
    ]
    packed = [gzip.compress(lines(*some)), zipped({"a": lines(*some)}), tarred({"a": lines(*some)})[:2048]]
    return {
        containers: [lines(*some), text[0].encode("utf-16"), *map(str.encode, text), *packed],
        dialects: [bytes([number, 255, 3, 200, 65]) for number in range(len(RECORDS))],
        segments: [
            _sealed(),
            journal.encode({"a": 1}),
            b'{"block":"note","frame":0,"length":1,"size":9,"checksum":"a"}',
        ],
        filters: [
            *map(str.encode, SEARCHES),
            b'{a: {"$date": "2020-01-01T00:00:00Z"}, id: {$in: [1]}}',
            b"2020-01-01T00:00+01:00",
        ],
    }[target]
