"""Checking the pictures and videos in raw/, and then what the database says of them and of links."""

from concurrent.futures import ThreadPoolExecutor

from archiver import fetched
from archiver.integrity.faults import REBUILD_MENDS, described
from archiver.mongo.database import Database, chunks
from archiver.progress import Progress
from archiver.raw.media import MediaStore, name_of
from archiver.workers import CORES, in_order


def check_files(store: MediaStore, progress: Progress) -> tuple[int, list[str]]:
    """How many files there should be, and what is wrong with them."""
    sizes, damaged = store.files(), []
    if sizes:
        progress.start("Checking pictures and videos", sum(sizes.values()))
    with ThreadPoolExecutor(CORES) as threads:
        checked = in_order(lambda sha256: threads.submit(store.is_intact, sha256), sizes)
        for (sha256, size), is_intact in zip(sizes.items(), checked, strict=True):
            progress.advance(size)
            if not is_intact:
                damaged.append(f"raw/{name_of(sha256)}")
    remedy = "Import a backup or the export that had it, or run `archive fetch media --retry`."
    problems = described("damaged or missing", damaged, remedy)
    problems += described("of no post", (f"raw/{name}" for name in store.strays()), "Move it out of raw/.")
    return len(sizes), problems


def check_database(store: MediaStore, db: Database) -> list[str]:
    differing, count = list[str](), 0
    for records in chunks(store.records()):
        held = {each.id: each for each in fetched.find(db, {"_id": {"$in": [record.id for record in records]}})}
        differing += [record.address for record in records if held.get(record.id) != record]
        count += len(held)
    if db["fetched"].count_documents({"kind": {"$exists": True}}) > count:
        differing.append("records that raw/ does not have")
    problems = described("altered in fetched", differing, REBUILD_MENDS)
    # With no records, only a post that has one of the fields can be wrong.
    posts = fetched.every_post(db, {} if count else {"$or": [{name: {"$ne": None}} for name in fetched.FIELDS]})
    altered = (post_id for post_id, _ in fetched.outdated(db, posts))
    return problems + described("altered in all_posts", altered, REBUILD_MENDS)
