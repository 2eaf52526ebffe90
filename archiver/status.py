"""What an archive holds: in sum, source by source, and record by record where one was set aside."""

from collections.abc import Iterator
from datetime import UTC

from archiver.load.ledger import tallies
from archiver.load.plan import Plan
from archiver.mongo.database import Database
from archiver.post import Json
from archiver.raw.store import RawStore, Source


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
    listed = list({(source.name, source.segment): source for source in raw.sources()}.values())
    held = tallies(db, listed)

    def row(source: Source) -> Json:
        tally = held.get(source.reading, {})
        return {
            "name": source.name,
            "added_at": source.added_at,
            "bytes": source.length,
            "records": tally.get("records", 0),
            "posts": tally.get("copies", 0),
            "notices": tally.get("notices", 0),
            "set_aside": tally.get("set_aside", 0),
            "damage": source.damage,
            "segment": f"raw/{source.segment}",
        }

    return [row(source) for source in listed]


def rejects(db: Database, of: list[Source]) -> Iterator[Json]:
    names = {source.key: source.name for source in reversed(of)}
    for reject in db["rejects"].find().sort("_id"):
        if reject["segment"] in names:
            yield {"source": names[reject["segment"]], **{key: reject[key] for key in ("line", "reason", "excerpt")}}
