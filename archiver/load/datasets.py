"""A post's `datasets`: those of the sources that collected it."""

import secrets
from collections.abc import Iterable, Mapping

from archiver.load import sightings
from archiver.load.updates import set_fields
from archiver.mirror import changes
from archiver.mongo.database import Database, chunks
from archiver.raw.sources import Catalog, Reading


def of_pieces(pieces: Iterable[str], datasets: Mapping[str, list[str]], known: Iterable[str] = ()) -> list[str]:
    """The datasets of a post that these pieces collected, together with those that it is `known` to be in."""
    return sorted({*known, *(name for piece in pieces for name in datasets.get(piece, ()))})


def rename(db: Database, catalog: Catalog, readings: list[Reading]) -> None:
    """Update the posts of readings that have joined or left a dataset. The caller has the database alone."""
    datasets = catalog.datasets_of_pieces()
    for reading in readings:
        for some in chunks(sightings.seen_in(db, reading.key)):
            wanted = {
                post["_id"]: {"datasets": names}
                for post in db["all_posts"].find({"_id": {"$in": some}}, ["_segments", "datasets"])
                if (names := of_pieces(post["_segments"], datasets)) != post["datasets"]
            }
            set_fields(db, wanted)
            changes.log(db, some, ["datasets"])  # even if unchanged, in case this was interrupted before
        db.record(build=secrets.token_hex(8))
        db["segments"].update_one({"_id": reading.key}, {"$set": {"datasets": reading.datasets_digest}})
