"""GeoJSON: a point for each row that has one."""

import orjson

from archiver.export.destination import Destination, Exported, new_file, require
from archiver.export.text import flattened
from archiver.query.result import Result


def write(result: Result, destination: Destination, exported: Exported) -> None:
    require(result, ("longitude", "latitude"), "geo")
    separator, placeless = b"\n", 0
    with new_file(destination) as file:
        file.write(b'{"type":"FeatureCollection","features":[')
        for batch in exported.batches(result):
            for row in flattened(batch, lists=False).to_pylist():
                point = [row.pop("longitude"), row.pop("latitude")]
                placeless += None in point
                geometry = None if None in point else {"type": "Point", "coordinates": point}
                file.write(separator + orjson.dumps({"type": "Feature", "geometry": geometry, "properties": row}))
                separator = b",\n"
        file.write(b"\n]}\n")
    if placeless:
        exported.notes.append(f"{placeless:,} rows have no point, so no geometry. The query `geo` leaves those out.")
