"""JSON Lines, or one JSON array for a name that ends in .json."""

from collections.abc import Callable

from archiver.export.destination import Destination, Exported, new_file
from archiver.query import rows
from archiver.query.result import Result


def write(result: Result, destination: Destination, exported: Exported) -> None:
    with new_file(destination) as file:
        if destination.extension.split(".")[1] != "json":
            stream(result, file.write, exported)
            return
        file.write(b"[")
        for lines, count in result.map(_lines):
            if count:
                file.write((b",\n" if exported.rows else b"\n") + lines[:-1].replace(b"\n", b",\n"))
                exported.count(count)
        file.write(b"\n]\n")


def stream(result: Result, send: Callable[[bytes], object], exported: Exported) -> None:
    for lines, count in result.map(_lines):
        send(lines)
        exported.count(count)


def _lines(shape: rows.Shape, batch: rows.Batch) -> tuple[bytes, int]:
    """The batch's lines, and their number. A result from MongoDB needs no Arrow, which is slow to import."""
    if isinstance(batch, bytes):
        return rows.json_lines(shape, batch)
    from archiver.export import json_columns

    return json_columns.json_lines(shape, batch)
