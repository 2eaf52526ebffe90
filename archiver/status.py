"""What an archive holds: in sum, source by source, and record by record where one was set aside."""

from collections.abc import Iterator
from datetime import UTC

from archiver.load.ledger import tallies
from archiver.load.plan import Plan
from archiver.mongo.database import Database
from archiver.post import Json
from archiver.raw.sources import Source, segment_key
from archiver.raw.store import RawStore


def summary(raw: RawStore, db: Database, todo: Plan) -> Json:
    sources = raw.sources()
    segments = {source.segment: source for source in sources}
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
        "sources": len({(source.name, source.segment) for source in sources}),
        "raw_bytes": sum(map(raw.size, segments)),
        "frames_to_load": len(todo.parts),
        "problems": list(todo.damage.values()),
    }


def sources(raw: RawStore, db: Database) -> list[Json]:
    catalog = raw.catalog()
    listed = list({(source.name, source.segment): source for source in catalog.sources}.values())

    def row(source: Source, tally: dict[str, int]) -> Json:
        return {
            "name": source.name,
            "added_at": source.added_at,
            "bytes": source.length,
            "records": tally["records"],
            "posts": tally["copies"],
            "notices": tally["notices"],
            "set_aside": tally["set_aside"],
            "damage": source.damage,
            "segment": f"raw/{source.segment}",
        }

    return list(map(row, listed, tallies(db, catalog, listed)))


def rejects(db: Database, of: list[Source]) -> Iterator[Json]:
    names = {segment_key(source.segment): source.name for source in reversed(of)}
    for reject in db["rejects"].find().sort("_id"):
        if reject["segment"] in names:
            yield {"source": names[reject["segment"]], **{key: reject[key] for key in ("line", "reason", "excerpt")}}
