"""Two searches, or the groups of a split, side by side."""

from archiver.archive import Archive
from archiver.errors import UsageError
from archiver.post import Json
from archiver.query.result import Result
from archiver.reporting.panels import timeline
from archiver.web.view import View

_MOST_GROUPS = 9  # which is as many colours as can be told apart


def _interval(archive: Archive, view: View) -> str:
    return str(timeline(archive, view.interval, view.filter)["interval"])


def volume_query(archive: Archive, view: View) -> Result:
    return archive.query("volume", {"interval": _interval(archive, view), **view.params("by")}, **view.filter)


def comparison(archive: Archive, view: View) -> Json:
    """Each group has its `totals`, a row of `overview`, and its `volume`."""
    if view.by:
        return _of_groups(archive, view)
    if not (view.a and view.b):
        raise UsageError("Give two searches to compare, or choose what to split the posts by.")
    params, groups, remarks = {"interval": _interval(archive, view)}, [], []
    for search in (view.a, view.b):
        archive.aggregation("ids", where=search, tz=view.tz)  # alone, so that a mistake is shown as it was typed
        filter = view.narrowed(search).filter
        volume = archive.query("volume", params, **filter)
        (totals,) = archive.query("overview", **filter)
        groups.append({"name": search, "totals": totals, "volume": list(volume)})
        remarks += volume.remarks
    return {"groups": groups, "left_out": 0, "remarks": list(dict.fromkeys(remarks))}


def _of_groups(archive: Archive, view: View) -> Json:
    totals = sorted(
        archive.query("overview", view.params("by"), **view.filter),
        key=lambda row: (row["group"] is None, -row["posts"]),
    )
    groups = {row["group"]: {"name": row["group"], "totals": row, "volume": []} for row in totals[:_MOST_GROUPS]}
    volume = volume_query(archive, view)
    for row in volume:
        if row["group"] in groups:
            groups[row["group"]]["volume"].append(row)
    return {"groups": list(groups.values()), "left_out": len(totals) - len(groups), "remarks": volume.remarks}
