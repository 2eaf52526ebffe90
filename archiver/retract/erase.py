"""Listing an erasure in raw/, and seeing it through.

Once it is listed, the loader takes the posts out of the database and the segments. `finish` does the rest, and every
command that loads calls it, so whichever comes next completes an erasure that was interrupted.
"""

import secrets
import shutil
import time

from archiver.errors import ArchiveError
from archiver.formats.containers.record import Record
from archiver.formats.dialects.values import Context
from archiver.formats.erased import Erased
from archiver.formats.reading import read_record
from archiver.load import erasures
from archiver.load.loader import Loader
from archiver.mongo.database import Database, chunks
from archiver.mongo.server import Server
from archiver.post import Json, Sighting
from archiver.raw import journal
from archiver.raw.sources import now, segment_key
from archiver.raw.store import ERASURES
from archiver.retract.copies import Sought, find_copies, strings_in
from archiver.retract.survey import Erasure, entry_for
from archiver.retract.texts import Text, Texts
from archiver.stores import Stores
from archiver.workers import Workers

_SEAL_SECONDS = 15
_MOST_PLACES = 100
_LINKS = ("quote_of_id", "reply_to_id", "retweet_of_id")
_OWN_WORDS = ("text", "place", "client")


def carry_out(stores: Stores, loader: Loader, workers: Workers, erasure: Erasure) -> None:
    raw, db = stores.raw, stores.database()
    entry = {"id": secrets.token_hex(8), "at": now(), **entry_for(erasure)}
    with loader.turn(alone=True):
        if erasure:
            # The texts wait in the database for the proof, which another command may have to make.
            batches = list(chunks(erasure.texts.by_id.values(), 500)) or [[]]
            db.durable("erasing").insert_many([{"erasure": entry["id"], "texts": texts} for texts in batches])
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
    proof = stores.database().about().get("proof", {})  # a follower may have been the one to make it
    if entry["id"] in proof.get("erasures", ()):
        _report(proof["places"])


def finish(stores: Stores, loader: Loader, workers: Workers) -> None:
    """Prove each erasure that the loader has applied, and clear what it left in our files. Raises if a copy is left."""
    db = stores.database()
    if not is_unfinished(db, db.about()):
        return
    with loader.turn(alone=True):
        about, listed = db.about(), erasures.listed(stores.raw)
        if not is_unfinished(db, about) or about.get("erasures", 0) < len(listed):
            return  # another command has finished it, or has listed a new one and will finish both
        places: list[str] = []
        if not loader.holding_erased():
            waiting = set(db["erasing"].distinct("erasure"))
            places = [place for each in listed if each["id"] in waiting for place in _copies(stores, workers, each)]
            db.record(proof={"erasures": sorted(waiting), "places": places[:_MOST_PLACES]})
        elif not stores.is_read_only and not _is_damaged(stores, loader):
            return  # a collector has yet to seal its segment
        db["erasing"].drop()
        _clear_remains(stores, loader)
    _report(places)


def is_unfinished(db: Database, about: Json) -> bool:
    return about.get("scrubbed", 0) != about.get("erasures", 0) or db["erasing"].find_one({}, ["_id"]) is not None


def _report(places: list[str]) -> None:
    if places:
        raise ArchiveError("\n".join(["The erasure left a copy:", *places[:_MOST_PLACES]]))


def _is_damaged(stores: Stores, loader: Loader) -> bool:
    return not all(map(stores.raw.is_intact, loader.holding_erased()))


def _copies(stores: Stores, workers: Workers, entry: Json) -> list[str]:
    """Where something of this erasure's posts is left, in the sources that held them or in the database."""
    db, frames = stores.database(), frozenset((segment, frame) for segment, frame in entry["frames"])
    texts = Texts(Text(*text) for each in db["erasing"].find({"erasure": entry["id"]}) for text in each["texts"])
    sought, catalog = Sought(Erased(set(entry["ids"]), set(entry["records"])), texts), stores.raw.catalog()
    keys = {segment for segment, _ in frames}
    holders = [source for source in catalog.sources if not keys.isdisjoint(map(segment_key, source.segments))]
    readings = {piece.segment: catalog.reading_of(source, piece) for source in holders for piece in source.pieces}
    starts = {piece.key: (source.shown_name, piece.line) for source in holders for piece in source.pieces}
    places = []
    for copy in find_copies(stores.raw, db, sought, list(readings.values()), workers, stores.progress, frames):
        name, first_line = starts.get(copy.piece, (copy.reading.name, 1))
        places.append(f"in {name}, at line {first_line + copy.line - 1:,} (raw/{copy.reading.segment})")
    return places + _in_database(db, entry, sought)


def _in_database(db: Database, entry: Json, sought: Sought) -> list[str]:
    places = []
    for some in chunks(entry["ids"]):
        for name, field in (("all_posts", "_id"), ("all_posts", "retweet_of_id"), ("tweets", "_id")):
            found = db[name].find({field: {"$in": some, "$gt": ""}}, ["_id"])
            places += [f"in MongoDB's {name}, as {post['_id']}" for post in found]
    for some in chunks(entry["neighbours"]):
        known = _with_linked(db, some)
        for tweet in db["tweets"].find({"_id": {"$in": some}}):
            if _holds_copy(tweet, known, sought):
                places.append(f"in MongoDB's tweets, inside {tweet['_id']}")
    return places


def _with_linked(db: Database, ids: list[str]) -> dict[str, Json]:
    """These posts, and those that they quote, answer or retweet, by id."""
    posts = {post["_id"]: post for post in db["all_posts"].find({"_id": {"$in": ids}}, [*_LINKS, *_OWN_WORDS])}
    linked = list({post[link] for post in posts.values() for link in _LINKS})
    return {post["_id"]: post for post in db["all_posts"].find({"_id": {"$in": linked}}, _OWN_WORDS)} | posts


def _holds_copy(tweet: Json, known: dict[str, Json], sought: Sought) -> bool:
    """Not every post can be read without its page or its table, so `known` says which words are its own."""
    includes = tweet.pop("_archive").get("includes")
    record = Record(0, 0, {"data": [tweet], "includes": includes} if includes else tweet)
    items = read_record(record, Context())
    post = known.get(tweet["_id"], {})
    for key in known.keys() & {tweet["_id"], *map(post.get, _LINKS)}:
        own_words: Json = {name: known[key][name] or "" for name in _OWN_WORDS}
        items.append(Sighting(id=key, dialect="", json=tweet if key == tweet["_id"] else {}, **own_words))
    named = sought.erased.named_in(repr(record.value).encode(errors="replace"))
    return any(map(sought.erased.covers, items)) or bool(strings_in(record.value, items, named, sought))


def _clear_remains(stores: Stores, loader: Loader) -> None:
    """Deleted documents stay in a MongoDB's files and journal until it has copied the rest and restarted."""
    db = stores.database()
    shutil.rmtree(stores.working_folder / "state" / "verifying", ignore_errors=True)
    if not stores.is_read_only and stores.cached_folder.exists():
        Server(stores.cached_folder / "db").stop()
        shutil.rmtree(stores.cached_folder)
    if not stores.external_uri:
        loader.rewrite_files()
        stores.server.restart(stores.progress)
        stores.close()
        db = stores.database()
        db.guard()
    db.record(scrubbed=db.about().get("erasures", 0))
