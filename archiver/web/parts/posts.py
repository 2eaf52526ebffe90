"""The list of matching posts, and the facets that narrow it."""

from collections.abc import Iterable
from itertools import islice

from archiver.archive import Archive
from archiver.post import Json
from archiver.query.result import Result
from archiver.reporting.cards import cards_by_id
from archiver.reporting.panels import coverage_of, for_columns
from archiver.web.parts.coding import has_labels
from archiver.web.view import View

PAGE_SIZE = 25

_SORTS = ("newest", "oldest", "retweets", "likes", "replies")
_MOST_PAGES = 4000  # each page reads past all the posts before it
_VALUES_IN_A_FACET = 8
_NO_DATASET = "Posts that were seen only inside others are in no dataset, so they are not listed."


def search(archive: Archive, view: View, limit: int | None = None) -> Result:
    return archive.search("", sort=view.sort or _SORTS[0], limit=limit, **view.filter)


def results(archive: Archive, view: View) -> Json:
    page = view.whole_number("page", 1, _MOST_PAGES)
    before = (page - 1) * PAGE_SIZE
    up_to_here = for_columns(search(archive, view, before + PAGE_SIZE + 1), "id")
    found = [row["id"] for row in islice(up_to_here, before, None)]
    return {
        "posts": cards_by_id(archive, found[:PAGE_SIZE], include_deleted=view.include_deleted),
        "page": page,
        "first": before + 1,
        "has_more": len(found) > PAGE_SIZE,
        "sort": view.sort or _SORTS[0],
        "sorts": _SORTS,
    }


def matches(archive: Archive, view: View) -> Json:
    coverage = coverage_of(search(archive, view))
    return coverage | {"remarks": [*coverage["remarks"], _NO_DATASET]} if view.dataset else coverage


def facets(archive: Archive, view: View) -> Json:
    """The commonest values of each facet. Like the list, they count embedded posts, so a click gives that many."""
    filter: Json = view.filter | {"include_embedded": True}

    def first_rows(query: str) -> list[Json]:
        return list(archive.query(query, limit=_VALUES_IN_A_FACET, **filter))

    def largest(rows: Iterable[Json]) -> list[Json]:
        """For the queries that sort by name."""
        return sorted(rows, key=lambda row: -row["posts"])[:_VALUES_IN_A_FACET]

    datasets = archive.query("overview", {"by": "dataset"}, **filter) if archive.raw.catalog().datasets() else ()
    return {
        "kinds": first_rows("overview")[0],
        "hashtags": first_rows("hashtags"),
        "authors": first_rows("authors"),
        "languages": first_rows("languages"),
        "datasets": largest(row for row in datasets if row["group"] is not None),
        "labels": largest(archive.query("labels", **filter) if has_labels(archive) else ()),
    }
