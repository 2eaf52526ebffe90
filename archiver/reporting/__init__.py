"""The overview as one file. `archiver.web` serves the same page live, and the other views."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from archiver.durable import PathLike, remove_drafts, replacing
from archiver.errors import UsageError
from archiver.post import Json
from archiver.query.coverage import Coverage
from archiver.query.filter import Filter
from archiver.reporting.attachments import embed_pictures
from archiver.reporting.page import page
from archiver.reporting.panels import PANELS, coverage_of, timeline

if TYPE_CHECKING:
    from archiver.archive import Archive

# A report has no CSV to download, so it says how many rows each of these has in all.
_RANKINGS = ("words", "hashtags", "authors", "top-posts")


def report(
    archive: "Archive", out: PathLike, *, title: str | None = None, interval: str | None = None, **filter: Any
) -> Coverage | None:
    """Write the overview of the posts that pass the filter as one HTML file. If that fails, no file is changed."""
    path = Path(out).expanduser()
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise UsageError(f"A report is one HTML file, so {path} will not do. Give a name such as report.html.")
    archive.stores.refuse_within(path, "Write the report to another folder.")
    covered = archive.query("posts", **filter)
    data: Json = {"coverage": coverage_of(covered), "timeline": timeline(archive, interval, filter)}
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_drafts(path.parent)
    with replacing(path) as draft:
        totals: dict[str, int] = {}
        for name, panel in PANELS.items():
            result = panel.result(archive, data["timeline"]["interval"], filter)
            archive.progress.start(f"Reading {name}", None, "rows")
            data[name] = panel.data(archive, list(result), filter)
            if name in _RANKINGS:
                totals[name] = result.count_rows() if len(data[name]) == panel.limit else len(data[name])
        embed_pictures(archive, [card for name, panel in PANELS.items() if panel.lists_posts for card in data[name]])
        state = {"view": Filter(**filter).shown(), "data": data, "totals": totals, "written_at": datetime.now(UTC)}
        draft.write_text(page("overview", title or archive.folder.name, "Report", state), encoding="utf-8")
    return covered.coverage
