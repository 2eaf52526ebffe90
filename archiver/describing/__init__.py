"""A dataset's description, for the methods section of a paper."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import TYPE_CHECKING

from archiver.describing import markdown, provenance
from archiver.integrity import fingerprint
from archiver.post import Json
from archiver.query import account_ids
from archiver.query.filter import Filter, FilterOptions
from archiver.query.times import zone

if TYPE_CHECKING:
    from archiver.archive import Archive

# One statement, so that its figures agree with each other even while a collector runs.
_FIGURES = f"""
    WITH known_ids AS (
        {account_ids.of_handles("SELECT _author FROM _posts WHERE author_id IS NULL")}
    ), authors AS (
        SELECT coalesce(author_id, _known_id, _author) AS account, count(*) AS posts
        FROM _posts LEFT JOIN known_ids ON _author = _known_handle GROUP BY account HAVING account IS NOT NULL
    ), groups AS (
        SELECT kind, lang, platform, dialect, datasets, _segments AS pieces, count(*) AS posts FROM _posts GROUP BY ALL
    )
    SELECT
        count(*) AS posts, min(created_at) AS first, max(created_at) AS last,
        count(*) FILTER (created_at IS NULL) AS undated,
        count(*) FILTER (len(urls) > 0) AS with_links,
        count(*) FILTER (len(media) > 0) AS with_media,
        count(*) FILTER (text_cut) AS text_cut,
        count(*) FILTER (deleted) AS deleted,
        count(*) FILTER (NOT collected) AS embedded,
        count(*) FILTER (author_id IS NULL AND author IS NULL) AS without_author,
        (SELECT {{count: count(*), mean: avg(posts), median: median(posts), most: max(posts)}} FROM authors) AS authors,
        (SELECT list(groups) FROM groups) AS groups
    FROM _posts
"""


@dataclass
class Description:
    """`facts` is plain data. As text, and in a notebook, it is Markdown."""

    facts: Json

    def __str__(self) -> str:
        return markdown.written(self.facts)

    def _repr_markdown_(self) -> str:
        return str(self)


def describe(archive: "Archive", options: FilterOptions) -> Description:
    chosen, result = Filter.of(options), archive.sql(_FIGURES, **options)
    (figures,) = result
    groups: list[Json] = figures["groups"] or []
    is_whole = chosen.shown().keys() <= {"tz", "include_deleted", "include_embedded"}
    sources = provenance.sources(archive.raw, archive.database(), groups, with_empty=is_whole)
    assert result.coverage
    facts = {
        "posts": figures["posts"],
        **{end: figures[end] and figures[end].astimezone(zone(chosen.tz)) for end in ("first", "last")},
        "kinds": _counted(groups, "kind"),
        "languages": _counted(groups, "lang"),
        "platforms": _counted(groups, "platform"),
        "datasets": _counted([{**group, "name": name} for group in groups for name in group["datasets"] or ()], "name"),
        "authors": figures["authors"],
        **{name: figures[name] for name in ("with_links", "with_media", "text_cut", "undated", "without_author")},
        "deleted_included": figures["deleted"],
        "deleted_left_out": result.coverage.deleted_left_out,
        "embedded_included": figures["embedded"],
        "set_aside": sum(source["set_aside"] for source in sources),
        "known_missing": provenance.known_missing(archive, chosen),
        "sources": sources,
        "filter": chosen.shown(),
        "remarks": result.remarks,
        "software": f"tweet-archive {version('tweet-archive')}",
        "fingerprint": f"sha256:{fingerprint.as_sealed(archive.raw)}",
        "described_at": datetime.now(UTC).replace(microsecond=0),
    }
    return Description(facts)


def _counted(groups: list[Json], field: str) -> dict[str, int]:
    """The commonest first."""
    counts = Counter[str]()
    for group in groups:
        counts[group[field] or "unknown"] += group["posts"]
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
