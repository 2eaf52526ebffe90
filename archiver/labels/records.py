"""Writing labels into raw/. What one command gave is one source, with a line of JSON for each label."""

import secrets
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

import orjson

from archiver.mongo.database import chunks
from archiver.post import Json, Label, moment
from archiver.raw import staging
from archiver.raw.sources import LABELS, Piece, Source
from archiver.raw.store import RawStore

_IN_A_FRAME = 10_000  # labels


class Given(NamedTuple):
    post_id: str  # "" if the label is about an account
    label: Label


def store(raw: RawStore, name: str, given: Iterable[Given]) -> int:
    """All are stored or none. Returns how many there were."""
    at, count = _time_after(raw.sources()), 0
    with staging.opened(raw.folder) as staged, staged.drafting() as writer:
        for some in chunks(given, _IN_A_FRAME):
            lines = (orjson.dumps(_record(each, at), option=orjson.OPT_APPEND_NEWLINE) for each in some)
            writer.append(b"".join(lines), {"layout": {"line": count + 1}})
            count += len(some)
        if count:
            piece = Piece(staged.keep(writer), writer.length, writer.sha256)
            added_at = moment(at).replace(tzinfo=UTC).isoformat(timespec="milliseconds")
            raw.add_sources([Source(name.replace("/", "-") + LABELS, (piece,), added_at=added_at)], staged)
    return count


def _time_after(sources: list[Source]) -> int:
    """Now, in milliseconds. The latest label stands, so a clock that was put back must not date it before another."""
    earlier = (datetime.fromisoformat(source.added_at).timestamp() for source in sources if source.holds_labels)
    return max(time.time_ns() // 1_000_000, round(max(earlier, default=0) * 1000) + 1)


def _record(given: Given, at: int) -> Json:
    post_id, label = given
    optional = {name: getattr(label, name) for name in ("value", "coder", "removed", "author_id", "author")}
    return {
        "archive_label": label.name,
        "id": post_id or f"label-0{secrets.token_hex(10)}",  # by which an erasure can name it, and not its account
        **{name: value for name, value in optional.items() if value},
        "at": at,
    }
