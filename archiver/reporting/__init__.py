"""The dashboard as one file. `archiver.web` serves the same page live."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from archiver.durable import PathLike, remove_drafts, replacing
from archiver.errors import UsageError
from archiver.post import Json
from archiver.query.coverage import Coverage
from archiver.reporting.page import page
from archiver.reporting.panels import PANELS, timeline

if TYPE_CHECKING:
    from archiver.archive import Archive


def report(
    archive: "Archive", out: PathLike, *, title: str | None = None, interval: str | None = None, **filter: Any
) -> Coverage | None:
    """Write the dashboard of the posts that pass the filter, whole or not at all. The file needs nothing else."""
    path = Path(out).expanduser()
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise UsageError(f"A report is one HTML file, so {path} will not do. Give a name such as report.html.")
    archive.stores.refuse_within(path, "Write the report to another folder.")
    coverage = archive.query("ids", **filter).coverage
    data: Json = {"coverage": coverage, "timeline": timeline(archive, interval, filter)}
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_drafts(path.parent)
    with replacing(path) as draft:
        for name, panel in PANELS.items():
            result = panel.result(archive, data["timeline"]["interval"], filter)
            archive.progress.start(f"Reading {name}", None, "rows")
            data[name] = [panel.row(row) for row in result]
        view = {"tz": "UTC"} | {name: value for name, value in filter.items() if value}
        draft.write_text(page(title or archive.folder.name, view, data), encoding="utf-8")
    return coverage
