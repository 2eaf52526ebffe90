"""Proving an erasure: searching raw/ and the database for whatever is left of its posts."""

from archiver.formats.containers.record import Record
from archiver.formats.dialects.values import Context
from archiver.formats.erased import Erased
from archiver.formats.reading import read_record
from archiver.mongo.database import Database, chunks
from archiver.post import Json, Sighting
from archiver.raw.sources import segment_key
from archiver.retract.copies import Sought, find_copies, strings_in
from archiver.retract.texts import Text, Texts
from archiver.stores import Stores
from archiver.workers import Workers

_LINKS = ("quote_of_id", "reply_to_id", "retweet_of_id")
_OWN_WORDS = ("text", "place", "client")


def keep_texts(db: Database, erasure_id: str, texts: Texts) -> None:
    """The texts wait in the database for the proof, which another command has to make if this one is interrupted."""
    batches = list(chunks(texts.by_id.values(), 500)) or [[]]
    db.durable("erasing").insert_many([{"erasure": erasure_id, "texts": batch} for batch in batches])


def copies_left(stores: Stores, workers: Workers, erasure: Json) -> list[str]:
    """Where something of this erasure's posts is left, in the sources that held them or in the database."""
    db = stores.database()
    texts = Texts(Text(*text) for each in db["erasing"].find({"erasure": erasure["id"]}) for text in each["texts"])
    sought = Sought(Erased(set(erasure["ids"]), set(erasure["records"])), texts)
    return _in_sources(stores, workers, erasure, sought) + _in_database(db, erasure, sought)


def _in_sources(stores: Stores, workers: Workers, erasure: Json, sought: Sought) -> list[str]:
    catalog, frames = stores.raw.catalog(), frozenset((segment, frame) for segment, frame in erasure["frames"])
    keys = {segment for segment, _ in frames}
    holders = [source for source in catalog.sources if not keys.isdisjoint(map(segment_key, source.segments))]
    readings = {piece.segment: catalog.reading_of(source, piece) for source in holders for piece in source.pieces}
    starts = {piece.key: (source.shown_name, piece.line) for source in holders for piece in source.pieces}
    places = []
    for copy in find_copies(stores, workers, sought, readings.values(), frames):
        name, first_line = starts.get(copy.piece, (copy.reading.name, 1))
        places.append(f"in {name}, at line {first_line + copy.line - 1:,} (raw/{copy.reading.segment})")
    return places


def _in_database(db: Database, erasure: Json, sought: Sought) -> list[str]:
    places = []
    for some in chunks(erasure["ids"]):
        for name, field in (("all_posts", "_id"), ("all_posts", "retweet_of_id"), ("tweets", "_id")):
            found = db[name].find({field: {"$in": some, "$gt": ""}}, ["_id"])
            places += [f"in MongoDB's {name}, as {post['_id']}" for post in found]
    for some in chunks(erasure["neighbours"]):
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
    """Whether a surviving post's document holds a copy.

    Some posts cannot be read apart from their page or table, so `known` supplies the words that are the post's own.
    """
    includes = tweet.pop("_archive").get("includes")
    record = Record(0, 0, {"data": [tweet], "includes": includes} if includes else tweet)
    items = read_record(record, Context())
    post = known.get(tweet["_id"], {})
    for key in known.keys() & {tweet["_id"], *map(post.get, _LINKS)}:
        own_words: Json = {name: known[key][name] or "" for name in _OWN_WORDS}
        items.append(Sighting(id=key, dialect="", json=tweet if key == tweet["_id"] else {}, **own_words))
    named = sought.erased.named_in(repr(record.value).encode(errors="replace"))
    return any(map(sought.erased.covers, items)) or bool(strings_in(record.value, items, named, sought))
