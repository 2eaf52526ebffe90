"""Bluesky's export of an account: a CAR file of its repository, from which only the posts are taken."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from archiver.formats.containers.streams import Damaged
from archiver.post import Json

LARGEST = 256 << 20  # it is read into memory whole

_START = re.compile(rb".\xa2(?:eroots\x81|gversion\x01eroots)", re.DOTALL)
_POSTS = b"app.bsky.feed.post/"


def starts(head: bytes) -> bool:
    return _START.match(head) is not None


def posts(data: bytes) -> Iterator[Json]:
    """Yields each post in the form that the API's `listRecords` gives."""
    import libipld

    if len(data) > LARGEST:
        raise Damaged("is a CAR file of more than 256 MiB")
    try:
        header, blocks = libipld.decode_car(data)
        commit: Json = blocks[header["roots"][0]]
        for key, cid in _entries(blocks, commit["data"]):
            if key.startswith(_POSTS):
                uri = f"at://{commit['did']}/{key.decode()}"
                yield {"uri": uri, "cid": libipld.encode_cid(cid), "value": _as_json(blocks[cid], libipld)}
    except (ValueError, LookupError, TypeError, RecursionError):
        raise Damaged("is a CAR file that is cut or damaged, or is not a Bluesky repository") from None


def _entries(blocks: dict[bytes, Any], root: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The tree's keys, with their records' hashes. An entry keeps `p` bytes of the key before it, and adds `k`."""
    waiting = [root]
    while waiting:
        node, key = blocks.pop(waiting.pop()), b""
        for entry in node["e"]:
            key = key[: entry["p"]] + entry["k"]
            yield key, entry["v"]
        waiting += filter(None, [node.get("l"), *(entry.get("t") for entry in node["e"])])


def _as_json(value: Any, libipld: Any, key: str = "") -> Any:
    """The decoder gives both links and bytes as bytes. In a post, the links are the `ref`s of its files."""
    if type(value) is dict:
        return {name: _as_json(member, libipld, name) for name, member in value.items()}
    if type(value) is list:
        return [_as_json(item, libipld) for item in value]
    if type(value) is bytes:
        return {"$link": libipld.encode_cid(value)} if key == "ref" else {"$bytes": base64.b64encode(value).decode()}
    return value
