"""A large input made from a few real v1.1 tweets, which are repeated under new ids."""

import re
from itertools import count, islice

import orjson

_NUMBER = re.compile(rb"(?<!\d)(\d{15,19})(?!\d)")
_STEP = (3_600_000 << 22) + 1  # an hour and one, in an id. A stream has ids that are a millisecond apart.
_EMBEDDED = ("retweeted_status", "quoted_status")


def _post_ids(tweet):
    yield tweet["id_str"].encode()
    for key in _EMBEDDED:
        if "id_str" in (tweet.get(key) or {}):
            yield from _post_ids(tweet[key])


def repeated(path, total):
    """`total` different tweets. Each round adds a step to the posts' ids, and changes nothing else."""
    by_id = {orjson.loads(line)["id_str"]: line for line in path.read_bytes().splitlines(keepends=True)}
    lines = [line for post_id, line in by_id.items() if _NUMBER.fullmatch(post_id.encode())]
    ids = {post_id for line in lines for post_id in _post_ids(orjson.loads(line))}
    parts = [_NUMBER.split(line) for line in lines]

    def renumbered(pieces, step):
        return b"".join([b"%d" % (int(piece) + step) if piece in ids else piece for piece in pieces])

    return islice((renumbered(pieces, step) for step in count(0, _STEP) for pieces in parts), total)
