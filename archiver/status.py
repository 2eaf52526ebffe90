"""What an archive holds: in sum, source by source, and record by record where one was set aside."""

from collections.abc import Iterator
from datetime import UTC

from archiver.load.ledger import tallies
from archiver.load.plan import Plan
from archiver.mongo.database import Database
from archiver.post import Json
from archiver.raw.sources import Source
from archiver.raw.store import RawStore


def summary(raw: RawStore, db: Database, todo: Plan) -> Json:
    catalog = raw.catalog()
    groups = db.census()

    def count(**which: bool) -> int:
        return sum(group["posts"] for group in groups if which.items() <= group["_id"].items())

    live = next((group for group in groups if group["_id"] == {"collected": True, "deleted": False}), {})
    totals = next(db["frames"].aggregate([{"$group": {"_id": None, "notices": {"$sum": "$notices"}}}]), {})
    return {
        "posts": count(collected=True, deleted=False),
        "deleted": count(collected=True, deleted=True),
        "embedded": count(collected=False),
        **{end: live[end].replace(tzinfo=UTC) if live.get(end) else None for end in ("first", "last")},
        "notices": totals.get("notices", 0),
        "set_aside": db["rejects"].count_documents({}),
        "sources": len(catalog.versions()),
        "raw_bytes": sum(map(raw.size, catalog.segments())),
        "frames_to_load": len(todo.parts),
        "problems": list(todo.damage.values()),
    }


def sources(raw: RawStore, db: Database) -> list[Json]:
    catalog = raw.catalog()
    listed = catalog.versions()

    def row(source: Source, tally: dict[str, int]) -> Json:
        return {
            "name": source.shown_name,
            "added_at": source.added_at,
            "bytes": source.length,
            "records": tally["records"],
            "posts": tally["copies"],
            "notices": tally["notices"],
            "set_aside": tally["set_aside"],
            "damage": source.damage,
            "segment": f"raw/{source.segments[0]}",
            "segments": [f"raw/{segment}" for segment in source.segments],
            "sha256": source.pieces[-1].sha256,
        }

    return list(map(row, listed, tallies(db, catalog, listed)))


def rejects(db: Database, of: list[Source]) -> Iterator[Json]:
    """Each once, under the oldest of these sources that holds it."""
    holders = {piece.key: (source.shown_name, piece.line) for source in reversed(of) for piece in source.pieces}
    for reject in db["rejects"].find().sort("_id"):
        if reject["piece"] in holders:
            name, first_line = holders[reject["piece"]]
            line = first_line + reject["line"] - 1
            yield {"source": name, "line": line, "reason": reject["reason"], "excerpt": reject["excerpt"]}
