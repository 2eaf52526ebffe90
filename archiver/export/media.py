"""Writing the held pictures and videos to a folder, with a table of the posts that show them."""

import codecs
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from archiver import fetched
from archiver.errors import DamageError, UsageError, plural
from archiver.export import delimited
from archiver.export.destination import Destination, Exported
from archiver.export.folders import new_folder
from archiver.mongo.database import chunks
from archiver.post import Json
from archiver.query.result import Result
from archiver.query.rows import Shape, arrow_schema
from archiver.raw.media import FILE, MediaStore, name_of
from archiver.raw.media_types import extension_of
from archiver.stores import Stores

TABLE = "media.csv"

_POSTS = "SELECT id, url, author, created_at, text, media, videos FROM posts ORDER BY created_at, id"
_SHAPE = Shape(
    dict.fromkeys(("file", "sha256", "type", "media", "id", "url", "author"), "string")
    | {"created_at": "timestamp", "text": "string", "origin": "string", "stored_at": "string"}
)


def export(stores: Stores, select: Callable[[str], Result], destination: Destination) -> Exported:
    """`select` runs SQL on the posts that pass the filter. The folder is written whole or not at all."""
    if destination.table:
        raise UsageError("--table is for SQLite, PostgreSQL and partitioned Parquet.")
    destination = replace(destination, to=str(destination.path.expanduser()))
    destination.path.absolute().parent.mkdir(parents=True, exist_ok=True)
    posts, exported, lacking = select(_POSTS), Exported(destination.to, stores.progress), set[str]()
    store, files = MediaStore(stores.raw), 0
    stores.progress.start("Exporting", None, "rows")
    with new_folder(destination) as folder, (folder / TABLE).open("wb") as table:
        if not destination.exact:
            table.write(codecs.BOM_UTF8)
        table.write(delimited.header(list(_SHAPE.typed), ",", destination.exact))
        for rows in chunks(_rows(stores, posts, lacking), fetched.BATCH):
            files += sum(_copy(store, row["sha256"], folder / row["file"]) for row in rows)
            batch = pa.RecordBatch.from_pylist(rows, arrow_schema(_SHAPE))
            table.write(delimited.encode(",", destination.exact, _SHAPE, batch)[0])
            exported.count(len(rows))
    exported.coverage = posts.coverage
    if files:
        exported.notes.append(f"It has {plural(files, 'file')}, and {TABLE} has a row for each post that shows one.")
    if lacking:
        exported.notes.append(
            f"The archive does not hold {plural(len(lacking), 'file')} that these posts show. "
            "`archive fetch media` gets those that are still online."
        )
    return exported


def _rows(stores: Stores, posts: Result, lacking: set[str]) -> Iterator[Json]:
    """A row for each file of each post. The addresses that have no file are added to `lacking`."""
    for post, records in fetched.with_records(stores.database(), ({"_id": post["id"], **post} for post in posts)):
        files = {record.sha256: record for record in records if record.sha256}.values()
        lacking.update({*fetched.addresses_of(post, FILE)} - {record.address for record in records if record.sha256})
        for file in files:
            yield post | {
                "file": file.sha256 + extension_of(file.type),
                "sha256": file.sha256,
                "type": file.type,
                "media": file.address,
                "origin": file.origin,
                "stored_at": file.at,
            }


def _copy(store: MediaStore, sha256: str, to: Path) -> bool:
    """Copy the file unless an earlier post has it too. Returns whether it was copied."""
    if to.exists():
        return False
    if not store.is_intact(sha256):
        raise DamageError(
            f"raw/{name_of(sha256)} is damaged or missing, so nothing was exported. Run `archive verify`."
        )
    shutil.copyfile(store.path(sha256), to)
    return True
