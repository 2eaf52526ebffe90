"""Listing an erasure in raw/, and carrying it out.

Once it is listed, the loader takes the posts out of the database and the segments. `finish` does the rest. Every
command that loads calls it, so an erasure that was interrupted is completed by whichever command comes next.
"""

import secrets
import shutil
import time

from archiver.errors import ArchiveError
from archiver.load import erasures
from archiver.load.loader import Loader
from archiver.mongo.database import Database
from archiver.mongo.server import Server
from archiver.post import Json
from archiver.raw import journal
from archiver.raw.sources import now
from archiver.raw.store import ERASURES
from archiver.retract.proof import copies_left, keep_texts
from archiver.retract.survey import Erasure, entry_for
from archiver.stores import Stores
from archiver.workers import Workers

_SEAL_SECONDS = 15  # to wait for a collector to seal its segment
_MOST_PLACES = 100  # that are named if copies are left


def carry_out(stores: Stores, loader: Loader, workers: Workers, erasure: Erasure) -> None:
    raw, db = stores.raw, stores.database()
    entry = {"id": secrets.token_hex(8), "at": now(), **entry_for(erasure)}
    with loader.turn(alone=True):
        if erasure:
            keep_texts(db, entry["id"], erasure.texts)
            raw.raise_format()
            journal.append(raw.folder / ERASURES, lambda _: [entry], mends="id")
        loaded = loader.load_alone()
    # A collector seals its open segment when it sees a new erasure, and only then can that one be rewritten.
    deadline = time.monotonic() + _SEAL_SECONDS
    while not loaded.damage and (waiting := loader.holding_erased()):
        if time.monotonic() > deadline:
            raise ArchiveError(f"A collector still has raw/{waiting[0]} open. Stop it, then run `archive load`.")
        time.sleep(0.2)
        raw.recover()
        loaded = loader.load()
    finish(stores, loader, workers)
    if loaded.damage:
        raise ArchiveError("\n".join(["Damaged segments may still hold erased posts.", *loaded.damage.values()]))
    proof = stores.database().metadata().get("proof", {})  # which `archive load --follow` may have made before us
    if entry["id"] in proof.get("erasures", ()):
        _raise_if_left(proof["places"])


def finish(stores: Stores, loader: Loader, workers: Workers) -> None:
    """Prove each erasure that the loader has applied, and clear what it left in our files. Raises if a copy is left."""
    db = stores.database()
    if not is_unfinished(db, db.metadata()):
        return
    with loader.turn(alone=True):
        metadata, listed = db.metadata(), erasures.listed(stores.raw)
        if not is_unfinished(db, metadata) or metadata.get("erasures", 0) < len(listed):
            return  # another command has finished it, or has listed a new one and will finish both
        places: list[str] = []
        if not loader.holding_erased():
            waiting = set(db["erasing"].distinct("erasure"))
            for erasure in listed:
                if erasure["id"] in waiting:
                    places += copies_left(stores, workers, erasure)
            db.record(proof={"erasures": sorted(waiting), "places": places[:_MOST_PLACES]})
        elif not stores.is_read_only and not _is_damaged(stores, loader):
            return  # a collector has yet to seal its segment
        db["erasing"].drop()
        _clear_remains(stores, loader)
    _raise_if_left(places)


def is_unfinished(db: Database, metadata: Json) -> bool:
    """`erasures` counts those that the loader has applied, and `scrubbed` those whose remains have been cleared."""
    return metadata.get("scrubbed", 0) != metadata.get("erasures", 0) or db["erasing"].find_one({}, ["_id"]) is not None


def _raise_if_left(places: list[str]) -> None:
    if places:
        raise ArchiveError("\n".join(["The erasure left a copy:", *places[:_MOST_PLACES]]))


def _is_damaged(stores: Stores, loader: Loader) -> bool:
    return not all(map(stores.raw.is_intact, loader.holding_erased()))


def _clear_remains(stores: Stores, loader: Loader) -> None:
    """Deleted documents stay in MongoDB's files and journal until the others are copied and the server restarts."""
    db = stores.database()
    shutil.rmtree(stores.working_folder / "state" / "verifying", ignore_errors=True)
    if not stores.is_read_only and stores.cached_folder.exists():
        Server(stores.cached_folder / "db").stop()
        shutil.rmtree(stores.cached_folder)
    if not stores.external_uri:
        loader.rewrite_files()
        stores.close()
        stores.server.restart(stores.progress)
        db = stores.database()
        db.guard()
    db.record(scrubbed=db.metadata().get("erasures", 0))
