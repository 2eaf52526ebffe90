"""JSON Lines, or one JSON array for a name that ends in .json."""

from collections.abc import Callable

from archiver.export.destination import Destination, Exported, new_file
from archiver.query.result import Result
from archiver.query.rows import json_lines


def write(result: Result, destination: Destination, exported: Exported) -> None:
    with new_file(destination) as file:
        if destination.extension.split(".")[1] != "json":
            stream(result, file.write, exported)
            return
        file.write(b"[")
        for lines, count in result.map(json_lines):
            if count:
                file.write((b",\n" if exported.rows else b"\n") + lines[:-1].replace(b"\n", b",\n"))
                exported.count(count)
        file.write(b"\n]\n")


def stream(result: Result, send: Callable[[bytes], object], exported: Exported) -> None:
    for lines, count in result.map(json_lines):
        send(lines)
        exported.count(count)
