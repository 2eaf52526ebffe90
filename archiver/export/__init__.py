"""Destinations. Each is a module with a `write`, and the destination's scheme or extension picks it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import chain
from pathlib import Path

from archiver import buckets
from archiver.durable import remove_drafts
from archiver.errors import UsageError, unknown
from archiver.export import bucket
from archiver.export.destination import Destination, Exported
from archiver.export.pseudonyms import pseudonymise
from archiver.query.result import Result
from archiver.stores import Stores

_COMPRESSIBLE = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), "delimited"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
}
EXTENSIONS = {
    **{plain + packing: module for plain, module in _COMPRESSIBLE.items() for packing in ("", ".gz", ".zst")},
    ".parquet": "parquet",
    ".xlsx": "xlsx",
    ".geojson": "geojson",
    ".gexf": "gexf",
    ".graphml": "graphml",
    ".neo4j": "neo4j",
    ".sqlite": "sqlite",
    ".sqlite3": "sqlite",
    ".db": "sqlite",
}
SCHEMES = {"postgresql": "postgres", "postgres": "postgres", "bigquery": "bigquery"}


def module_for(destination: Destination) -> str:
    """Which module writes there. Raises UsageError, before any work is done, if the request makes no sense."""
    scheme = buckets.scheme_of(destination.to)
    if scheme in buckets.SCHEMES and not buckets.Bucket(destination.to).key:
        raise UsageError(f"Name a file or folder in the bucket, as in {destination.to.rstrip('/')}/posts.parquet.")
    if scheme and scheme not in buckets.SCHEMES:
        if scheme not in SCHEMES:
            raise unknown("destination scheme", scheme, [*SCHEMES, *buckets.SCHEMES])
        module = SCHEMES[scheme]
    elif destination.partition_by and destination.extension in ("", ".parquet"):
        module = "hive"
    elif destination.extension in EXTENSIONS:
        module = EXTENSIONS[destination.extension]
    elif destination.to == "-":
        raise UsageError("To print the rows, use `archive query` with --format csv or --format jsonl.")
    elif not destination.extension:
        raise UsageError(f"Give {destination.shown!r} an extension that names its format, such as .csv or .parquet.")
    else:
        raise unknown("export format for the extension", destination.extension, EXTENSIONS)
    if destination.partition_by and module != "hive":
        raise UsageError("--partition-by is for Parquet: give a folder, or a name that ends in .parquet.")
    if destination.table and module not in ("sqlite", "postgres", "hive"):
        raise UsageError("--table is for SQLite, PostgreSQL and partitioned Parquet.")
    if scheme and module == "sqlite":
        raise UsageError("A SQLite file cannot be updated in a bucket. Export to a local file, or as .parquet.")
    if module == "bigquery":
        import_module(f"{__name__}.bigquery").parse(destination.to)
    return module


def export(stores: Stores, result: Result, destination: Destination, *, is_pseudonymised: bool) -> Exported:
    """Write the result, whole or not at all."""
    module, progress = module_for(destination), stores.progress
    if "://" not in destination.to:
        destination = replace(destination, to=str(Path(destination.to).expanduser()))
        if destination.path.is_dir() and module not in ("hive", "neo4j"):
            raise UsageError(f"{destination.to} is a folder. Name a file in it.")
        destination.path.parent.mkdir(parents=True, exist_ok=True)
        remove_drafts(destination.path.parent)
    progress.start("Exporting", None, "rows")
    exported = Exported(destination.shown, progress)
    if is_pseudonymised and (note := pseudonymise(result, stores)):
        exported.notes.append(note)
    exported.withdrawn = partial(_withdrawn, stores, result)
    result.start_counting()
    write = import_module(f"{__name__}.{module}").write
    if buckets.scheme_of(destination.to) in buckets.SCHEMES:
        bucket.publish(lambda local: write(result, local, exported), destination, exported)
    else:
        write(result, destination, exported)
    exported.coverage = result.coverage
    exported.notes += result.remarks
    times = [name for name, kind in (result.shape.columns or {}).items() if kind == "timestamp"]
    if times and result.shape.tz != "UTC":
        exported.notes.append(f"The times in {' and '.join(times)} are in UTC, whatever --tz says.")
    return exported


def _withdrawn(stores: Stores, result: Result) -> Iterator[str]:
    """The ids of erased posts, and of deleted ones if the result leaves those out, as its rows would have them."""
    from archiver.load.erasures import erased_in

    hidden = stores.database()["all_posts"].find({"deleted": True}, ["_id"]) if result.aggregation.hides_deleted else ()
    ids = chain(erased_in(stores.raw).ids, (post["_id"] for post in hidden))
    return map(result.shape.pseudonyms.post, ids) if result.shape.pseudonyms else ids
