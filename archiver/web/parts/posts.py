"""The list of matching posts, and the facets that narrow it."""

from itertools import islice

from archiver.archive import Archive
from archiver.post import Json
from archiver.query.result import Result
from archiver.reporting.cards import cards
from archiver.reporting.panels import coverage_of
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
    found = list(islice(search(archive, view, before + PAGE_SIZE + 1), before, None))
    return {
        "posts": cards(archive, found[:PAGE_SIZE], include_deleted=view.include_deleted),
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
    """They count embedded posts, as the list does, so a click gives as many posts as the facet says."""
    filter: Json = view.filter | {"include_embedded": True}

    def commonest(query: str, **params: str) -> list[Json]:
        return list(archive.query(query, params, limit=_VALUES_IN_A_FACET, **filter))

    return {
        "kinds": commonest("overview")[0],
        "hashtags": commonest("hashtags"),
        "authors": commonest("authors"),
        "languages": commonest("languages"),
        "datasets": commonest("overview", by="dataset") if archive.raw.catalog().datasets() else [],
        "labels": commonest("labels"),
    }
