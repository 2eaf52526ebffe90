"""GeoJSON: a feature for each row, with a point if the row has one."""

import orjson

from archiver.errors import UsageError, plural
from archiver.export.destination import Destination, Exported, new_file, require
from archiver.export.text import flattened
from archiver.post import Json
from archiver.query.result import Result

_COORDINATES = ("longitude", "latitude")


def write(result: Result, destination: Destination, exported: Exported) -> None:
    require(result, _COORDINATES, "geo")
    separator, without_point = b"\n", 0
    with new_file(destination) as file:
        file.write(b'{"type":"FeatureCollection","features":[')
        for batch in exported.batches(result):
            for row in flattened(batch, lists=None).to_pylist():
                geometry = _point(*(row.pop(name) for name in _COORDINATES))
                without_point += geometry is None
                file.write(separator + orjson.dumps({"type": "Feature", "geometry": geometry, "properties": row}))
                separator = b",\n"
        file.write(b"\n]}\n")
    if without_point:
        exported.notes.append(
            f"There is no point on Earth, and so no geometry, in {plural(without_point, 'row')}. "
            "The query `geo` gives only the posts that have one."
        )


def _point(longitude: object, latitude: object) -> Json | None:
    if longitude is None or latitude is None:
        return None
    if not isinstance(longitude, int | float) or not isinstance(latitude, int | float):
        raise UsageError("For GeoJSON, longitude and latitude must be numbers. In SQL, write longitude::DOUBLE.")
    is_on_earth = abs(longitude) <= 180 and abs(latitude) <= 90  # which NaN is not
    return {"type": "Point", "coordinates": [longitude, latitude]} if is_on_earth else None
