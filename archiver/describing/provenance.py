"""Where a dataset's posts came from, and what is known to be missing from it."""

from collections import Counter
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from archiver.load.ledger import tallies
from archiver.mongo.database import Database
from archiver.post import Json
from archiver.query.filter import Filter
from archiver.raw.segment import outline
from archiver.raw.sources import COLLECTED, Source
from archiver.raw.store import RawStore

if TYPE_CHECKING:
    from archiver.archive import Archive


def sources(raw: RawStore, db: Database, groups: list[Json], *, with_empty: bool) -> list[Json]:
    """Each file or collector that holds any of the posts. A group has the pieces that hold its posts, and a count."""
    catalog = raw.catalog()
    # A file that has grown is one source, and so are all the segments of a collector that was asked one thing.
    versions: dict[str, list[Source]] = {}
    for source in catalog.versions():
        versions.setdefault(_name(source), []).append(source)
    holders: dict[str, set[str]] = {}
    for name, each in versions.items():
        for piece in (piece for source in each for piece in source.pieces):
            holders.setdefault(piece.key, set()).add(name)
    dialects: dict[str, Counter[str]] = {name: Counter() for name in versions}
    for group in groups:
        for name in {name for key in group["pieces"] or () for name in holders.get(key, ())}:
            dialects[name][group["dialect"]] += group["posts"]
    shown = {name: _without_earlier_versions(each) for name, each in versions.items() if with_empty or dialects[name]}
    tally = iter(tallies(db, catalog, [source for each in shown.values() for source in each]))
    return [
        {
            "name": name,
            **_how_collected(raw, each),
            "added_at": min(source.added_at for source in versions[name]),
            "posts": dialects[name].total(),
            "dialects": [dialect for dialect, _ in dialects[name].most_common()],
            "set_aside": sum(next(tally)["set_aside"] for _ in each),
            "damage": next((source.damage for source in each if source.damage), None),
        }
        for name, each in shown.items()
    ]


def known_missing(archive: "Archive", chosen: Filter) -> Json:
    """From the archive's notices in the filter's period. The rest of a filter cannot test a notice."""
    gaps = list(archive.query("gaps", since=chosen.since, until=chosen.until, tz=chosen.tz))
    return {
        "limit_notices": sum(gap["kind"] == "limit" for gap in gaps),
        "outages": [{name: gap[name] for name in ("since", "until", "detail")} for gap in gaps if gap["kind"] == "gap"],
        "not_returned": len({row["post_id"] for row in archive.query("gaps", {"missing": True})}),
    }


def _is_collected(source: Source) -> bool:
    return source.segments[0].startswith(COLLECTED)


def _name(source: Source) -> str:
    """A collector's segment is named SERVICE/TIME-SUBJECT-RANDOM, and goes by its subject."""
    return source.name.partition("Z-")[2].rpartition("-")[0] if _is_collected(source) else source.shown_name


def _without_earlier_versions(versions: list[Source]) -> list[Source]:
    """Those that no later one begins with."""
    if _is_collected(versions[0]):
        return versions
    return [
        source
        for number, source in enumerate(versions)
        if not any(later.pieces[0] == source.pieces[0] for later in versions[number + 1 :])
    ]


def _how_collected(raw: RawStore, versions: list[Source]) -> Json:
    newest = versions[-1]
    if not _is_collected(newest):
        return {"how": "import", "asked": {}, "sha256": newest.content}
    with raw.open(newest.segments[0]) as file:
        asked = (outline(file).header or {}).get("origin", {})
    service = PurePosixPath(newest.name).parent.name
    return {"how": f"collect {service}", "asked": asked, "sha256": None}
