"""Two searches, or the groups of a split, side by side."""

from archiver.archive import Archive
from archiver.errors import UsageError
from archiver.post import Json
from archiver.query.result import Result
from archiver.reporting.panels import timeline
from archiver.web.view import View

_MOST_GROUPS = 9  # more colours than this cannot be told apart


def _interval(archive: Archive, view: View) -> str:
    return str(timeline(archive, view.interval, view.filter)["interval"])


def volume_query(archive: Archive, view: View) -> Result:
    if not view.by:
        raise UsageError("Choose what to split the posts by. For the counts of one search, download `volume`.")
    return archive.query("volume", {"interval": _interval(archive, view), "by": view.by}, **view.filter)


def comparison(archive: Archive, view: View) -> Json:
    """The groups to compare. Each has its `totals`, which is a row of `overview`, and the rows of its `volume`."""
    if view.by:
        return _of_groups(archive, view)
    if not (view.a and view.b):
        raise UsageError("Give two searches to compare, or choose what to split the posts by.")
    params, groups, remarks = {"interval": _interval(archive, view)}, [], []
    for search in (view.a, view.b):
        archive.aggregation("ids", where=search, tz=view.tz)  # alone, so that a mistake is shown as it was typed
        filter = view.narrowed(search).filter
        overview, volume = archive.query("overview", **filter), archive.query("volume", params, **filter)
        groups.append({"name": search, "totals": next(iter(overview)), "volume": list(volume)})
        remarks += overview.remarks
    return {"groups": groups, "left_out": 0, "remarks": list(dict.fromkeys(remarks))}


def _of_groups(archive: Archive, view: View) -> Json:
    """The largest groups, and then the posts that are in no group, under the name None."""
    totals = sorted(archive.query("overview", view.params("by"), **view.filter), key=lambda row: -row["posts"])
    shown = [row for row in totals if row["group"] is not None][:_MOST_GROUPS]
    shown += [row for row in totals if row["group"] is None]
    groups = {row["group"]: {"name": row["group"], "totals": row, "volume": []} for row in shown}
    for row in volume_query(archive, view):
        if row["group"] in groups:
            groups[row["group"]]["volume"].append(row)
    remarks = archive.query("posts", **view.filter).remarks  # on the filter; the page explains its groups itself
    return {"groups": list(groups.values()), "left_out": len(totals) - len(groups), "remarks": remarks}
