"""Loading raw/fetched.jsonl into `fetched`, and giving each post the files and destinations of its addresses.

A record belongs to an address, so it also serves posts that come later. The fields that it gives a post are not part
of the post's state. They are set after each load, on the posts that were written and on those that show a new record.
"""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from pymongo import UpdateOne

from archiver.durable import locked
from archiver.mirror import changes
from archiver.mongo.database import Database, chunks, insert_new
from archiver.post import Json
from archiver.raw import journal
from archiver.raw.media import FILE, LINK, Draft, Fetched, MediaStore, records_in
from archiver.raw.store import ERASURES, SOURCES, RawStore
from archiver.stores import Stores

FIELDS = ("destinations", "_files")
ADDRESSES = {FILE: ("media", "videos"), LINK: ("urls",)}  # the fields that show each kind
BATCH = 1000

_SEPARATOR = "\x1f"  # in `_files`, between an address and its file's hash
_CHECKPOINT = {"_id": "loaded"}  # the one document in `fetched` that is not a record
_ADDRESS_FIELDS = (*ADDRESSES[FILE], *ADDRESSES[LINK])  # each has an index of the same name
_READ = [*_ADDRESS_FIELDS, *FIELDS]
_TAIL = 32  # bytes, which hold a line's checksum


class HeldFile(NamedTuple):
    sha256: str
    type: str
    size: int
    address: str
    path: Path


def held_files(raw: RawStore, db: Database, post_ids: Iterable[str]) -> dict[str, list[HeldFile]]:
    """The files of those of these posts that have any: pictures in the post's order, then videos."""
    posts, store = list(db["all_posts"].find({"_id": {"$in": list(post_ids)}}, _READ)), MediaStore(raw)
    shown = ((post["_id"], _files(records)) for post, records in with_records(db, posts))
    return {post_id: [_held(store, record) for record in records] for post_id, records in shown if records}


def held_file(raw: RawStore, db: Database, sha256: str) -> HeldFile | None:
    record = next(find(db, {"sha256": sha256}), None)
    return _held(MediaStore(raw), record) if record else None


def _held(store: MediaStore, record: Fetched) -> HeldFile:
    return HeldFile(record.sha256, record.type, record.size, record.address, store.path(record.sha256))


def find(db: Database, condition: Json) -> Iterator[Fetched]:
    for document in db["fetched"].find({"kind": {"$exists": True}, **condition}):
        yield Fetched.of(document | {"id": document["_id"]})


def addresses_of(post: Json, kind: str) -> list[str]:
    return [address for name in ADDRESSES[kind] for address in post.get(name) or ()]


def with_records(db: Database, posts: Iterable[Json]) -> Iterator[tuple[Json, list[Fetched]]]:
    """Each post, with the records of its addresses, oldest first.

    Records that name the post count too, because a better copy of it may since have brought other addresses.
    """
    for some in chunks(posts, BATCH):
        shown = [[(kind, address) for kind in ADDRESSES for address in addresses_of(post, kind)] for post in some]
        addresses = sorted({address for keys in shown for _, address in keys})
        found = find(db, {"$or": [{"address": {"$in": addresses}}, {"post": {"$in": [post["_id"] for post in some]}}]})
        by_key: dict[tuple[str, str] | str, list[Fetched]] = {}
        for record in sorted(found, key=lambda record: (record.at, not record.is_from_export, record.id)):
            by_key.setdefault((record.kind, record.address), []).append(record)
            by_key.setdefault(record.post, []).append(record)
        for post, keys in zip(some, shown, strict=True):
            yield post, list({each.id: each for key in [*keys, post["_id"]] for each in by_key.get(key, ())}.values())


def keep(stores: Stores, found: list[tuple[Fetched, Draft | None]]) -> None:
    """Put records and their files into raw/, but not those of a post that has been erased since they were found."""
    with loading_turn(stores):
        held = _held_posts(db := stores.database(), (record for record, _ in found))
        kept = [(record, draft) for record, draft in found if record.post in held]
        entries = new_entries(db, [record for record, _ in kept])
        MediaStore(stores.raw).add(entries, [draft for _, draft in kept if draft])


def new_entries(db: Database, records: list[Fetched]) -> list[Json]:
    """The lines to write for these records, leaving out any that only repeat a loaded record."""
    known = {each.finding for each in find(db, {"address": {"$in": [record.address for record in records]}})}
    distinct = {record.finding: record for record in records}
    return [record.entry() for finding, record in distinct.items() if finding not in known]


def loading_turn(stores: Stores) -> AbstractContextManager[None]:
    """While this is held, no erasure, removal or rebuild runs."""
    return locked(stores.raw.folder / "load.lock", shared=True)


def catch_up(stores: Stores, db: Database, *, is_whole: bool = False) -> None:
    """Load the new records, and update the posts to match. The caller holds raw/load.lock.

    `is_whole` says that all of raw/ has just been loaded, so that a post which is missing was erased or removed.
    """
    store = MediaStore(stores.raw)
    if not store.list.exists() and not db["fetched"].find_one(_CHECKPOINT):
        return
    (state := stores.working_folder / "state").mkdir(mode=0o700, exist_ok=True)
    with locked(state / "fetched.lock"):
        store.recover()
        if is_whole and stores.raw.is_writable():
            _sweep(stores, db)
        apply(store, db)


def tied_to_posts(db: Database, records: list[Fetched]) -> list[Fetched]:
    """The records whose address some post shows. One whose own post is missing is tied to another that shows it."""
    held = _held_posts(db, records)
    shown_by: dict[tuple[str, str], str] = {}
    for post in _posts_showing(db, (record for record in records if record.post not in held)):
        shown_by |= {(kind, address): post["_id"] for kind in ADDRESSES for address in addresses_of(post, kind)}
    return [
        record if record.post in held else record.renewed(shown_by[record.kind, record.address])
        for record in records
        if record.post in held or (record.kind, record.address) in shown_by
    ]


def _held_posts(db: Database, records: Iterable[Fetched]) -> set[str]:
    named = chunks(sorted({record.post for record in records}))
    return {post["_id"] for ids in named for post in db["all_posts"].find({"_id": {"$in": ids}}, ["_id"])}


def _sweep(stores: Stores, db: Database) -> None:
    """Delete the records and files that no post shows any more. This is done only after an erasure or a removal."""
    store, folder = MediaStore(stores.raw), stores.raw.folder
    withdrawals = sum("withdraws" in entry for entry in journal.entries(folder / SOURCES))
    retractions = withdrawals + len(list(journal.entries(folder / ERASURES)))
    if retractions == db.metadata().get("swept", 0):
        return
    if journal.read(folder / SOURCES).damaged:  # posts may be missing for that reason alone
        stores.progress.say(f"raw/{SOURCES} is damaged, so erased and removed posts' pictures stay until it is mended.")
        return
    loose: list[Fetched] = []
    for some in chunks(store.records()):
        held = _held_posts(db, some)
        loose += [record for record in some if record.post not in held]
    store.add([record.entry() for record in tied_to_posts(db, loose)], [])
    store.forget(loose)
    db.record(swept=retractions)


def apply(store: MediaStore, db: Database) -> None:
    """The part of `catch_up` that writes to the database, for a caller that has it alone."""
    path, before, newest = store.list, db["fetched"].find_one(_CHECKPOINT) or {}, changes.last(db)
    if not before and not path.exists():
        return
    is_appended = bool(before) and _tail(path, before["length"]) == before["tail"]
    was_killed = bool(before.get("busy"))
    has_news = not is_appended or was_killed or _size(path) > before["length"]
    if not has_news and before["seen"] == newest:
        return
    if was_killed:  # perhaps between writing posts and logging that
        changes.log_everything(db)
    start = before["length"] if is_appended else 0
    _checkpoint(db, busy=True, length=start, tail=_tail(path, start), seen=newest)
    if not is_appended:
        db.index("fetched")
        _drop_unlisted(store, db)
    length = _load(db, path, start)
    if before:
        _update(db, every_post(db) if was_killed else _written_posts(db, before["seen"], newest))
    if has_news:
        db.record(fetched=secrets.token_hex(8))  # a part of the database's version
    _checkpoint(db, busy=False, length=length, tail=_tail(path, length))


def _update(db: Database, posts: Iterable[Json]) -> None:
    for some in chunks(outdated(db, posts), BATCH):
        db["all_posts"].bulk_write([UpdateOne({"_id": key}, {"$set": fields}) for key, fields in some], ordered=False)
        changes.log(db, (key for key, _ in some), FIELDS)


def _posts_showing(db: Database, records: Iterable[Fetched]) -> Iterator[Json]:
    """The posts that show these records' addresses, or that the records name. A post may come more than once."""
    for some in chunks(records, BATCH):
        db.index("all_posts", *_ADDRESS_FIELDS)  # built on demand, so that an archive with no records does not pay
        conditions: list[Json] = [{"_id": {"$in": [record.post for record in some]}}]
        for kind, names in ADDRESSES.items():
            if addresses := [record.address for record in some if record.kind == kind and record.address]:
                conditions += [{name: {"$in": addresses}} for name in names]
        yield from every_post(db, {"$or": conditions})


def every_post(db: Database, condition: Json | None = None) -> Iterator[Json]:
    """The posts that match, with only the fields that this module reads and sets."""
    return db["all_posts"].find(condition or {}, _READ, batch_size=BATCH)


def outdated(db: Database, posts: Iterable[Json]) -> Iterator[tuple[str, Json]]:
    """The ids of the posts whose fields are not what the records call for, with the right values."""
    for post, records in with_records(db, posts):
        fields = {"destinations": _destinations(post, records), "_files": _file_entries(post, records)}
        if any(post.get(name) != value for name, value in fields.items()):
            yield post["_id"], fields


def _destinations(post: Json, records: list[Fetched]) -> list[str] | None:
    """For each link, the last record that reached a page is used. If none did, the last record is."""
    links = sorted((each for each in records if each.destination), key=lambda each: not each.failure)
    leads_to, urls = {each.address: each.destination for each in links}, addresses_of(post, LINK)
    destinations = [leads_to.get(url, url) for url in urls]
    return list(dict.fromkeys(destinations)) if destinations != urls else None


def _files(records: list[Fetched]) -> list[Fetched]:
    """Of several files for one address, such as an export's copy and then the original, the last is used."""
    return list({each.address: each for each in records if each.sha256}.values())


def _file_entries(post: Json, records: list[Fetched]) -> list[str] | None:
    """The post's `_files`. Once any of its files is held, the query `media` counts these instead of its `media`."""
    if not (files := _files(records)):
        return None
    held = {each.address for each in files}
    lacking = [address for address in post.get("media") or () if address not in held]
    return [f"{each.address}{_SEPARATOR}{each.sha256}" for each in files] + lacking


def _written_posts(db: Database, seen: Json, newest: Json) -> Iterable[Json]:
    """The posts that loads have written between these two entries of `changes`, as far as a record may concern them.

    A load names each post that it writes. An entry that names fields is not about addresses.
    """
    entries = changes.between(db, seen, newest)
    if entries is None:
        return every_post(db)
    between = {"_id": {"$gt": seen["_id"], "$lte": newest["_id"]}, "ids": {"$exists": True}, "fields": None}
    named = (every_post(db, {"_id": {"$in": entry["ids"]}}) for entry in db["changes"].find(between, batch_size=10))
    # A large load lists its new posts in files, which the mirror may have merged by now.
    staged = _posts_showing(db, find(db, {})) if any("file" in entry for entry in entries) else ()
    return chain(chain.from_iterable(named), staged)


def _drop_unlisted(store: MediaStore, db: Database) -> None:
    """Delete the loaded records that the list has lost, as it does when an erasure writes it again."""
    listed = {record.id for record in store.records()}
    for some in chunks((record for record in find(db, {}) if record.id not in listed), BATCH):
        db["fetched"].delete_many({"_id": {"$in": [record.id for record in some]}})
        _update(db, _posts_showing(db, some))


def _load(db: Database, path: Path, start: int) -> int:
    """Load the list from `start` on, and update the posts that its new records concern.

    Returns where the last whole line ends. Damaged lines are skipped, and `verify` names them.
    """
    if not path.exists():
        return 0
    with path.open("rb") as file:
        file.seek(start)
        for lines in chunks(file, BATCH):
            whole = b"".join(line for line in lines if line.endswith(b"\n"))
            records = list(records_in(journal.parse(whole).entries))
            documents = [{"_id": entry.pop("id"), **entry} for entry in map(Fetched.entry, records)]
            present = set(insert_new(db["fetched"], documents))
            _update(db, _posts_showing(db, (each for position, each in enumerate(records) if position not in present)))
            start += len(whole)
    return start


def _checkpoint(db: Database, **facts: object) -> None:
    db.durable("fetched").update_one(_CHECKPOINT, {"$set": facts}, upsert=True)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _tail(path: Path, length: int) -> bytes:
    """The last bytes before this offset. They stay the same for as long as the list is only appended to."""
    if not path.exists():
        return b""
    with path.open("rb") as file:
        file.seek(max(0, length - _TAIL))
        return file.read(min(length, _TAIL))
