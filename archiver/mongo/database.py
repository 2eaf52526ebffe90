"""Our collections in one MongoDB database, and the record of whose they are."""

import os
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, cached_property, partialmethod
from itertools import islice
from typing import Any, TypeVar

import orjson
from bson import MinKey
from pymongo import MongoClient, WriteConcern
from pymongo.collection import Collection
from pymongo.database import Database as DriverDatabase
from pymongo.errors import (
    BulkWriteError,
    CollectionInvalid,
    DuplicateKeyError,
)

from archiver.errors import ArchiveError, UsageError
from archiver.mongo.access import DATABASE, OWNER, VALIDATOR
from archiver.mongo.errors import DUPLICATE, EXISTS, UNAUTHORIZED, tolerating
from archiver.post import READER_VERSION, Json
from archiver.shipped import shipped

Item = TypeVar("Item")

# `frames` and `segments` say what is loaded, so a rebuild swaps them in last.
COLLECTIONS = (
    "tweets", "all_posts", "changes", "deletions", "codings", "fetched", "notices", "rejects", "sightings",
    "frames", "segments",
)  # fmt: skip
# These say nothing of any post in raw/, so a rebuild leaves them as they are.
BOOKKEEPING = ("archive", "claims", "erasing")
SHARDED = ("tweets", "all_posts", "deletions", "sightings")
SIDE = "rebuilding_"
REBUILD = "Run `archive rebuild` to load it afresh from raw/."
CLIENT_OPTIONS: Json = {
    "appname": "tweet-archive",
    "serverSelectionTimeoutMS": 10_000,
    "readPreference": "primary",
    "datetime_conversion": "DATETIME_AUTO",
}

_OPTIONS: dict[str, Json] = {"changes": {"capped": True, "size": 1 << 30}}
_OLDEST_SERVER, _ITS_WIRE_VERSION = "8.0", 25
_METADATA = {"_id": "archive"}


class _Guarded(Collection[Json]):
    """One of our collections on the embedded server, whose validator lets no write through but these."""

    insert_one = partialmethod(Collection.insert_one, bypass_document_validation=True)
    insert_many = partialmethod(Collection.insert_many, bypass_document_validation=True)
    update_one = partialmethod(Collection.update_one, bypass_document_validation=True)
    update_many = partialmethod(Collection.update_many, bypass_document_validation=True)
    bulk_write = partialmethod(Collection.bulk_write, bypass_document_validation=True)


class Database:
    """Our collections, by name. With `prefix`, it gives the side collections that a rebuild fills."""

    def __init__(self, uri: str, prefix: str = "", client: "MongoClient[Json] | None" = None) -> None:
        self.uri, self.prefix = uri, prefix
        try:
            self.client: MongoClient[Json] = client or MongoClient(uri, **CLIENT_OPTIONS)
        except ValueError as error:  # its text can quote part of a password
            raise UsageError("The MongoDB URI is malformed. Percent-encode any : / @ in its password.") from error
        self.name = self.client.get_default_database(DATABASE).name

    def __getitem__(self, name: str) -> Collection[Json]:
        return self._collection(self.prefix + name)

    def _collection(self, name: str, concern: WriteConcern | None = None) -> Collection[Json]:
        return (_Guarded if self.is_embedded else Collection)(self.mongo, name, write_concern=concern)

    @property
    def is_embedded(self) -> bool:
        return self.uri.startswith(f"mongodb://{OWNER}:")

    @cached_property
    def _hello(self) -> Json:
        return self.client.admin.command("hello")

    @property
    def is_sharded(self) -> bool:
        return bool(self._hello.get("msg") == "isdbgrid")

    @property
    def is_replicated(self) -> bool:
        return self.is_sharded or "setName" in self._hello

    @cached_property
    def mongo(self) -> "DriverDatabase[Json]":
        """The driver's database. A lone server journals in order, so only the last write of a batch must wait."""
        concern = WriteConcern("majority", j=True) if self.is_replicated else WriteConcern(1)
        return self.client.get_database(self.name, write_concern=concern)

    def durable(self, name: str) -> Collection[Json]:
        """The collection, such that a write returns only once it and all earlier ones are on disk."""
        return self._collection(self.prefix + name, None if self.is_replicated else WriteConcern(1, j=True))

    def journal(self) -> None:
        """Wait until every write so far is on disk."""
        self.record(journalled=time.time())

    def lifetime(self) -> Any:
        """A value that changes when a lone server restarts, and so may have lost writes not yet journalled."""
        return None if self.is_replicated else self.client.admin.command("hello")["topologyVersion"]["processId"]

    def side(self) -> "Database":
        return Database(self.uri, SIDE, self.client)

    def metadata(self) -> Json:
        """Whose database this is and what state it is in; empty if it is not an archive's yet.

        `archive_id` and `reader` say whose it is and which version built it. `loaded` is the stamp of raw/ when all
        of it was last loaded, and `build` changes whenever posts are taken out or replaced. `erasing`, `swapping`,
        `reworking` and `scoring` are set during those steps, so that the next command can finish one that was killed.
        """
        if self._hello["maxWireVersion"] < _ITS_WIRE_VERSION:
            raise ArchiveError(
                f"The server is MongoDB {self.client.server_info()['version']}, and the archive needs {_OLDEST_SERVER} "
                "or later. Upgrade it, or leave out the MongoDB URI to use the embedded server."
            )
        return self.mongo["archive"].find_one(_METADATA) or {}

    def record(self, **facts: Any) -> None:
        """Durably set these fields of the database's metadata."""
        Database(self.uri, client=self.client).durable("archive").update_one(_METADATA, {"$set": facts})

    def census(self) -> list[Json]:
        """The number of posts, and the first and last time, for each value of `collected` and `deleted`."""
        sums = {"posts": {"$sum": 1}, "first": {"$min": "$created_at"}, "last": {"$max": "$created_at"}}
        stages: list[Json] = [
            {"$match": {"created_at": {"$gte": MinKey()}}},  # without a bound on its first key, each post is fetched
            {"$group": {"_id": {"collected": "$collected", "deleted": "$deleted"}, **sums}},
        ]
        hint: Json = {"hint": "time"} if self.metadata().get("indexed") else {}
        return self._kept("census", lambda: list(self["all_posts"].aggregate(stages, **hint)))

    def dataset_sizes(self, names: list[str]) -> dict[str, int]:
        """How many posts each of these datasets has, leaving out the deleted ones."""

        def count() -> list[Json]:
            posts = self["all_posts"]
            return [
                {"_id": name, "posts": posts.count_documents({"datasets": name, "deleted": False})} for name in names
            ]

        sizes = {group["_id"]: group["posts"] for group in self._kept("dataset_sizes", count)} if names else {}
        return {name: sizes.get(name, 0) for name in names}

    def _kept(self, name: str, count: Callable[[], list[Json]]) -> list[Json]:
        """Counts that take a pass through an index, and so are kept under this name until the posts change."""
        kept, version = self.metadata().get(name, {}), self.version()
        if kept.get("version") != version:
            kept = {"version": version, "groups": count()}
            with tolerating(UNAUTHORIZED):
                self.record(**{name: kept})
        return list(kept["groups"])

    def version(self) -> str:
        """A value that changes whenever the posts do."""
        metadata = self.metadata()
        return (
            f"{metadata.get('build')}:{self['frames'].count_documents({}, hint='_id_')}:{metadata.get('fetched', '')}"
        )

    def check(self, metadata: Json, archive_id: str) -> None:
        """Raise unless the database can be read as this archive's."""
        self._check_owner(metadata, archive_id)
        self.check_usable(metadata)
        if metadata.get("erasing"):
            raise ArchiveError(
                "Posts are being erased or read afresh. "
                "Try again in a moment or, if that was interrupted, run `archive load`."
            )

    def check_usable(self, metadata: Json) -> None:
        """Raise if only a rebuild can help."""
        if metadata and metadata["reader"] > READER_VERSION:
            raise ArchiveError(f"The database was built by a newer version of tweet-archive. {REBUILD}")
        if metadata.get("created") and (gone := sorted({*COLLECTIONS} - {*self.mongo.list_collection_names()})):
            raise ArchiveError(f"The database has lost its collection {gone[0]}. {REBUILD}")

    def _check_owner(self, metadata: Json, archive_id: str) -> None:
        if metadata and metadata.get("archive_id") != archive_id:
            raise ArchiveError(
                f"The database {self.name} belongs to another archive. Name a new database in the MongoDB URI."
            )

    def claim(self, archive_id: str) -> Json:
        """Make this the archive's database, unless someone else's data is in the way. Returns its metadata."""
        metadata = self.metadata()
        if not metadata:
            names = self.our_names() - {"archive"}
            taken = sorted(names.intersection(self.mongo.list_collection_names()))
            taken += ["archive"] if self.mongo["archive"].find_one({"_id": {"$ne": "archive"}}) else []
            if taken and not self.metadata():
                raise ArchiveError(
                    f"The database {self.name} has collections that this archive did not make ({', '.join(taken)}), "
                    "and they were left alone. Name a new database in the MongoDB URI."
                )
            with suppress(DuplicateKeyError):
                self.durable("archive").insert_one(
                    {**_METADATA, "archive_id": archive_id, "reader": READER_VERSION, "build": secrets.token_hex(8)}
                )
            metadata = self.metadata()
        self._check_owner(metadata, archive_id)
        if not metadata.get("created"):
            self.create()
            self.record(created=True)
        if self.is_embedded and not metadata.get("guarded"):
            self.guard()
        return metadata

    def our_names(self) -> set[str]:
        """Every collection and view that is ours, or would be if it were there."""
        side = (SIDE + name for name in COLLECTIONS)
        return {*COLLECTIONS, *BOOKKEEPING, *side, "posts", *self.metadata().get("views", ())}

    def guard(self) -> None:
        """Give each of our collections the validator that keeps people from editing it."""
        present = self.mongo.list_collection_names()
        for name in (*COLLECTIONS, *BOOKKEEPING):
            if name not in present and name in BOOKKEEPING:
                self._create(name)
            elif name in present:
                self.mongo.command("collMod", name, validator=VALIDATOR)
        self.record(guarded=True)

    def create(self, names: Iterable[str] = COLLECTIONS) -> None:
        for name in names:
            self._create(name)
            if self.is_sharded and name in SHARDED:
                self.client.admin.command("shardCollection", self[name].full_name, key={"_id": "hashed"})
            if name in ("frames", "codings", "notices"):  # which the loader itself looks things up in
                self.index(name)

    def _create(self, name: str) -> None:
        options: Json = _OPTIONS.get(name, {}) | ({"validator": VALIDATOR} if self.is_embedded else {})
        with suppress(CollectionInvalid), tolerating(EXISTS):
            self.mongo.create_collection(self.prefix + name, check_exists=False, **options)

    def peoples_indexes(self, collection: str) -> list[Json]:
        """The indexes that people have added to one of our collections."""
        ours = {"_id_", "_id_hashed", *(index["name"] for index in index_definitions().get(collection, ()))}
        return [dict(index) for index in self[collection].list_indexes() if index["name"] not in ours]

    def add_index(self, collection: str, index: Json) -> None:
        """Make one of people's indexes again, but never as a unique index, which would make a load drop posts."""
        kept = {key: value for key, value in index.items() if key not in ("unique", "prepareUnique", "v", "ns")}
        self.mongo.command("createIndexes", self[collection].name, indexes=[kept])

    def index(self, collection: str, *only: str) -> None:
        """Build a collection's indexes from indexes/, or those named. Those that exist cost nothing."""
        names = only or _always_built(collection)
        wanted = [
            {key: value for key, value in index.items() if key != "on_demand"}
            for index in index_definitions()[collection]
            if index["name"] in names
        ]
        self.mongo.command("createIndexes", self[collection].name, indexes=wanted)

    def index_all(self, *collections: str) -> None:
        """Build the indexes of these collections, or of all, on two cores.

        A large first load does this last, since sorting keys once is cheaper than inserting each.
        """
        halves = [
            (collection, *half)
            for collection in collections or index_definitions()
            for half in (_always_built(collection)[::2], _always_built(collection)[1::2])  # a build takes one core
            if half
        ]
        with ThreadPoolExecutor() as threads:
            list(threads.map(lambda half: self.index(*half), halves))


def is_outdated(metadata: Json) -> bool:
    """Whether an older reader built the database, which the loader then rebuilds."""
    return bool(metadata and metadata["reader"] < READER_VERSION)


@cache
def index_definitions() -> dict[str, list[Json]]:
    return {path.stem: orjson.loads(path.read_bytes()) for path in sorted(shipped("indexes").glob("*.json"))}


def _always_built(collection: str) -> list[str]:
    """An index that is marked `on_demand` is built only when it is named, by the code that needs it."""
    return [index["name"] for index in index_definitions()[collection] if not index.get("on_demand")]


_shared: dict[tuple[int, str], "MongoClient[Json]"] = {}


@contextmanager
def sharing(database: Database) -> Iterator[None]:
    """Within this block, tasks that run in this process use the database's connection and open none of their own."""
    key = os.getpid(), database.uri
    _shared[key] = database.client
    try:
        yield
    finally:
        _shared.pop(key, None)


def connect(uri: str, prefix: str = "") -> Database:
    """The database for a task, on a connection that this process keeps."""
    database = Database(uri, prefix, _shared.get((os.getpid(), uri)))
    _shared[os.getpid(), uri] = database.client
    return database


def insert_new(collection: Collection[Any], documents: list[Any]) -> list[int]:
    """Insert those whose ids are new, and return the positions of the others."""
    if not documents:
        return []
    try:
        collection.insert_many(documents, ordered=False)
    except BulkWriteError as error:
        failures = error.details["writeErrors"]
        if error.details["writeConcernErrors"] or any(not _is_repeated_id(failure) for failure in failures):
            raise
        return [failure["index"] for failure in failures]
    return []


def _is_repeated_id(failure: Json) -> bool:
    return bool(failure["code"] == DUPLICATE and list(failure.get("keyPattern", ["_id"])) == ["_id"])


def chunks(items: Iterable[Item], size: int = 10_000) -> Iterator[list[Item]]:
    """Lists short enough for one `$in`."""
    items = iter(items)
    while chunk := list(islice(items, size)):
        yield chunk
