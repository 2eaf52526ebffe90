"""A dataset's description as Markdown. Names and searches are users' text, so each is escaped."""

import json
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from archiver.errors import plural
from archiver.post import Json

_MOST_ROWS = {"Language": 15, "Dataset": 30, "Source": 30}  # past which the smallest share one row
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")


def written(facts: Json) -> str:
    parts = [
        "# Dataset description",
        _table(("", "Value"), _summary(facts)),
        *(
            _table((title, "Posts", "Share"), _shares(title, facts[key], facts["posts"]))
            for title, key in (
                ("Kind", "kinds"),
                ("Language", "languages"),
                ("Platform", "platforms"),
                ("Dataset", "datasets"),
            )
            if facts[key]
        ),
        "## Sources",
        "A post that several sources hold counts in each.",
        _table(("Source", "How it was collected", "Added", "Posts", "Set aside"), _sources(facts["sources"])),
        "## What is left out or missing",
        _table(("", "Count"), _missing(facts)),
        *(f"- {_text(remark)}" for remark in facts["remarks"]),
        "## To cite or repeat this",
        _table(("", "Value"), _citation(facts)),
    ]
    return "\n\n".join(parts) + "\n"


def _summary(facts: Json) -> Iterator[tuple[str, str]]:
    authors = facts["authors"]
    yield "Posts", f"{facts['posts']:,}"
    yield "First post", _time(facts["first"])
    yield "Last post", _time(facts["last"])
    yield "Authors", f"{authors['count']:,}"
    if authors["count"]:
        yield (
            "Posts per author",
            f"mean {authors['mean']:,.2f}, median {authors['median']:,g}, most {authors['most']:,}",
        )
    for title, key in (("With links", "with_links"), ("With pictures or video", "with_media")):
        yield title, f"{facts[key]:,} ({_share(facts[key], facts['posts'])})"


def _shares(title: str, counts: dict[str, int], total: int) -> Iterator[tuple[str, str, str]]:
    rows = list(counts.items())
    if others := rows[_MOST_ROWS.get(title, len(rows)) :]:
        rows[-len(others) :] = [(plural(len(others), "other"), sum(posts for _, posts in others))]
    return ((name, f"{posts:,}", _share(posts, total)) for name, posts in rows)


def _sources(sources: list[Json]) -> Iterator[tuple[str, ...]]:
    ordered, most = sorted(sources, key=lambda source: -source["posts"]), _MOST_ROWS["Source"]
    for source in ordered[:most]:
        yield source["name"], _how(source), source["added_at"][:10], f"{source['posts']:,}", f"{source['set_aside']:,}"
    if others := ordered[most:]:
        sums = (f"{sum(source[key] for source in others):,}" for key in ("posts", "set_aside"))
        yield plural(len(others), "other"), "The JSON form lists them.", "", *sums


def _how(source: Json) -> str:
    if source["how"] != "import":
        asked = (f"{name} {_plain(value)}" for name, value in source["asked"].items() if value)
        return "; ".join([f"archive {source['how']}", *asked])
    held = f" of {' and '.join(source['dialects'][:3])} posts" if source["dialects"] else ""
    return f"An imported file{held}" + (f", which {source['damage']}" if source["damage"] else "")


def _missing(facts: Json) -> Iterator[tuple[str, str]]:
    missing = facts["known_missing"]
    counts = {
        "Deleted posts that are left out": facts["deleted_left_out"],
        "Deleted posts that are included": facts["deleted_included"] or None,
        "Included posts that were seen only inside others": facts["embedded_included"] or None,
        "Posts whose text is cut": facts["text_cut"],
        "Posts with no date": facts["undated"],
        "Posts with no author": facts["without_author"],
        "Records of these sources that were set aside": facts["set_aside"],
        "Rate limit notices in the archive for this period": missing["limit_notices"],
        "Outages of the archive's collectors in this period": len(missing["outages"]),
        "Posts in the whole archive that X no longer returned": missing["not_returned"],
    }
    return ((title, f"{count:,}") for title, count in counts.items() if count is not None)


def _citation(facts: Json) -> Iterator[tuple[str, str]]:
    for name, value in facts["filter"].items():
        yield f"Filter: --{name.replace('_', '-')}", "yes" if value is True else _plain(value)
    yield "Software", facts["software"]
    yield "Fingerprint of the whole archive", facts["fingerprint"]
    yield "Described", _time(facts["described_at"])


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    head, *body = (f"| {' | '.join(map(_text, row))} |" for row in (header, *rows))
    return "\n".join([head, "|" + "---|" * len(header), *body])


def _text(text: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return _MARKUP.sub(r"\\\g<0>", printable)


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _share(part: int, total: int) -> str:
    return f"{part / total:.1%}" if total else "none"


def _time(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S %Z}" if time else "none"
