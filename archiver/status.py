"""What an archive holds: its totals, its sources, and the records that were set aside."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC
from pathlib import Path

from archiver.load.ledger import tallies
from archiver.load.plan import Plan
from archiver.mongo.database import Database
from archiver.post import Json
from archiver.raw.sources import Source
from archiver.raw.store import RawStore
from archiver.stores import OWN_FOLDERS

_BLOCK = 512  # bytes, the unit of st_blocks


def summary(raw: RawStore, db: Database, todo: Plan) -> Json:
    """The totals. `todo` is what a load would have to do now."""
    catalog = raw.catalog()
    groups, sizes = db.census(), db.dataset_sizes(list(catalog.datasets()))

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
        "set_aside": db["rejects"].count_documents(_still_set_aside(raw, db)),
        "sources": len(catalog.versions()),
        "datasets": [
            {
                "name": name,
                "posts": sizes[name],
                "sources": len({(source.name, source.content) for source in held}),
            }
            for name, held in catalog.datasets().items()
        ],
        "disk_bytes": _disk_bytes(raw.folder.parent),
        "raw_bytes": sum(map(raw.size, catalog.segments())),
        "frames_to_load": len(todo.parts),
        "problems": list(todo.damage.values()),
    }


def sources(raw: RawStore, db: Database) -> list[Json]:
    catalog = raw.catalog()
    listed = catalog.versions()
    datasets: dict[tuple[str, str], set[str]] = {}
    for name, held in catalog.datasets().items():
        for source in held:
            datasets.setdefault((source.name, source.content), set()).add(name)

    def row(source: Source, tally: dict[str, int]) -> Json:
        return {
            "name": source.shown_name,
            "datasets": sorted(datasets.get((source.name, source.content), ())),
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


def rejects(raw: RawStore, db: Database, of: list[Source]) -> Iterator[Json]:
    """The records of these sources that were set aside. Each is listed once, under the oldest source that holds it."""
    holders = {piece.key: (source.shown_name, piece.line) for source in reversed(of) for piece in source.pieces}
    for reject in db["rejects"].find(_still_set_aside(raw, db)).sort("_id"):
        if reject["piece"] in holders:
            name, first_line = holders[reject["piece"]]
            line = first_line + reject["line"] - 1
            yield {"source": name, "line": line, "reason": reject["reason"], "excerpt": reject["excerpt"]}


def _still_set_aside(raw: RawStore, db: Database) -> Json:
    """A query that leaves out what was set aside in a file before it grew, such as a last line that is whole now."""
    if not (pieces := set(db["rejects"].distinct("piece"))):
        return {}
    from archiver.importing.versions import outgrown_pieces

    return {"piece": {"$nin": list(outgrown_pieces(raw, pieces))}}


def _disk_bytes(folder: Path) -> dict[str, int]:
    """What each of the archive's own folders takes on disk, and then all its other files together."""
    others = [path for path in folder.iterdir() if path.name not in OWN_FOLDERS]
    taken = {f"{name}/": _taken_by((folder / name).resolve()) for name in OWN_FOLDERS}
    return taken | {"other files": sum(map(_taken_by, others))}


def _taken_by(path: Path) -> int:
    """The bytes on disk, in whole blocks as `du` counts them. A file may be deleted while this runs."""
    inside = (Path(parent, name) for parent, folders, files in os.walk(path) for name in (*folders, *files))
    total = 0
    for each in (path, *(() if path.is_symlink() else inside)):
        with suppress(FileNotFoundError, PermissionError):
            total += each.lstat().st_blocks * _BLOCK
    return total
