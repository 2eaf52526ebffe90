"""Taking sources out of the archive, as if they had never been imported.

A removal takes effect with one write to raw/sources.jsonl. If it is interrupted after that, the next command that loads
deletes the sources' segments and takes what they gave out of the database.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from archiver.errors import ArchiveError, UsageError, unknown
from archiver.load import sightings
from archiver.load.loader import Loader
from archiver.mongo.database import Database, chunks
from archiver.raw import withdrawing
from archiver.raw.segment import OPEN
from archiver.raw.sources import LABELS, Catalog, Source
from archiver.stores import Stores

_HASH_DIGITS = 8
_MOST_NAMED = 20


@dataclass
class Removal:
    """What a removal takes. It is shown before the user agrees, and returned afterwards."""

    sources: list[str] = field(default_factory=list)  # their names, as NAME@HASH where a name has several versions
    added_at: dict[str, str] = field(default_factory=dict)  # by those names
    posts: int = 0  # that no other source has
    posts_kept: int = 0  # that other sources have too
    labels: int = 0
    bytes: int = 0
    identities: set[str] = field(default_factory=set, repr=False)
    pieces: set[str] = field(default_factory=set, repr=False)  # the keys of those that no other source has
    ids: set[str] = field(default_factory=set, repr=False)  # of the posts that those pieces collected


def survey(stores: Stores, names: Iterable[str], dataset: str | None) -> Removal:
    db, catalog = stores.database(), stores.raw.catalog()
    going = _in_dataset(catalog, dataset) if dataset else [each for name in names for each in _named(catalog, name)]
    for source in going:
        if any((stores.raw.folder / (segment + OPEN)).exists() for segment in source.segments):
            raise ArchiveError(f"A collector is still writing {source.shown_name}. Stop it first.")
    versions = Counter(title for title, _ in {(_title(source), source.content) for source in catalog.sources})
    added_at = {_version(each) if versions[_title(each)] > 1 else _title(each): each.added_at for each in going}
    removal = Removal(list(added_at), added_at, identities={source.identity for source in going})
    staying = (source for source in catalog.sources if source.identity not in removal.identities)
    pieces = {piece.key: piece for source in going for piece in source.pieces}
    removal.pieces = pieces.keys() - {piece.key for source in staying for piece in source.pieces}
    removal.bytes = sum(pieces[key].length or stores.raw.size(pieces[key].segment) for key in removal.pieces)
    readings = {catalog.reading_of(source, piece).key for source in going for piece in source.pieces}
    for some in chunks({post_id for reading in readings for post_id in sightings.seen_in(db, reading)}):
        for post in db["all_posts"].find({"_id": {"$in": some}}, ["_segments"]):
            if not pieces.keys().isdisjoint(post["_segments"]):
                is_lost = removal.pieces.issuperset(post["_segments"])
                removal.posts += is_lost
                removal.posts_kept += not is_lost
                removal.ids.add(post["_id"])
    removal.labels = sum(db["codings"].count_documents(sightings.id_starts_with(key)) for key in removal.pieces)
    return removal


def carry_out(stores: Stores, loader: Loader, removal: Removal) -> None:
    """Raises if anything of the sources is left afterwards."""
    raw, db = stores.raw, stores.database()
    with loader.turn(alone=True):
        withdrawing.withdraw(raw, removal.identities)
        loader.load_alone()
        catalog = raw.catalog()
        left = [f"raw/{segment}" for segment in sorted(catalog.unneeded_segments()) if raw.size(segment)]
        imported_again = {piece.key for source in catalog.sources for piece in source.pieces}
        left += _posts_from(db, removal.ids, removal.pieces - imported_again)
    if left:
        raise ArchiveError(f"The removal left {', '.join(left[:_MOST_NAMED])}. Run `archive verify`.")


def _posts_from(db: Database, ids: set[str], pieces: set[str]) -> list[str]:
    posts = (post for some in chunks(ids) for post in db["all_posts"].find({"_id": {"$in": some}}, ["_segments"]))
    return [f"the post {post['_id']}" for post in posts if not pieces.isdisjoint(post["_segments"])]


def _title(source: Source) -> str:
    return f"labels/{source.name.removesuffix(LABELS)}" if source.holds_labels else source.shown_name


def _version(source: Source) -> str:
    """Its name with the start of its SHA-256, which tells the versions of one file apart."""
    return f"{_title(source)}@{source.content[:_HASH_DIGITS]}"


def _in_dataset(catalog: Catalog, name: str) -> list[Source]:
    if name not in (datasets := catalog.datasets()):
        raise unknown("dataset", name, datasets)
    return datasets[name]


def _named(catalog: Catalog, name: str) -> list[Source]:
    """NAME is every version of a file, and NAME@HASH is one. A name that ends in / is a folder, zip or tar file."""
    if name.endswith("/"):
        found = [source for source in catalog.sources if _title(source).startswith(name)]
    else:
        found = [source for source in catalog.sources if name in (_title(source), _version(source))]
    if found:
        return found
    titles = sorted(set(map(_title, catalog.sources)))
    if any(title.startswith(f"{name}/") for title in titles):
        raise UsageError(f"There is no source {name!r}. To remove all that came from that folder or file, name {name}/")
    if len(namesakes := [title for title in titles if title.endswith(f"/{name}")]) > 1:
        raise UsageError(
            f"Several sources are called {name}. Name the one to remove: {', '.join(namesakes[:_MOST_NAMED])}."
        )
    raise unknown("source", name, titles)
