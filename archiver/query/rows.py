"""From MongoDB's batches of BSON, or the mirror's of Arrow, to a result's rows and columns."""

import base64
import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeAlias

import bson
import orjson
from bson import DBRef
from bson.errors import InvalidBSON

from archiver.errors import ArchiveError
from archiver.mirror.files import arrow_type
from archiver.post import Json
from archiver.query.times import zone

if TYPE_CHECKING:
    import pyarrow as pa

Batch: TypeAlias = "bytes | pa.RecordBatch"
Tuples = list[tuple[Any, ...]]  # rows as DuckDB gives them to Python

_JSON = orjson.OPT_NAIVE_UTC | orjson.OPT_UTC_Z
_KINDS = {str: "string", bool: "boolean", int: "integer", bson.Int64: "integer", float: "float", datetime: "timestamp"}


@dataclass(frozen=True)
class Shape:
    """What a result's rows look like."""

    columns: dict[str, str] | None  # None if the query does not declare them
    tz: str = "UTC"
    is_raw_json: bool = False  # the rows are posts' own JSON, which has an `id` of its own
    pseudonyms: Any = None  # changes each batch of documents in place

    @property
    def typed(self) -> dict[str, str]:
        assert self.columns is not None
        return self.columns


def documents(shape: Shape, batch: "Batch | Tuples") -> list[Json]:
    try:
        found = bson.decode_all(batch) if isinstance(batch, bytes) else _from_duckdb(shape, batch)
    except (InvalidBSON, OverflowError) as error:
        raise ArchiveError(f"The query gives a value that Python cannot hold: {error}") from None
    if shape.is_raw_json:
        found = [_raw_json(document) if "_archive" in document else document for document in found]
    elif shape.columns is None:
        found = [{"id": each.pop("_id"), **each} if "_id" in each and "id" not in each else each for each in found]
    elif "id" in shape.columns:
        for document in found:
            if "id" not in document:
                document["id"] = document.get("_id")
    if shape.pseudonyms:
        shape.pseudonyms(found)
    return found


def rows(shape: Shape, batch: "Batch | Tuples", *, aware: bool = True) -> list[Json]:
    """Each row with exactly the query's columns. Without `aware`, times in UTC carry no zone, which is faster."""
    found = documents(shape, batch)
    if shape.columns and (isinstance(batch, bytes) or shape.pseudonyms):
        names = list(shape.columns)
        found = [dict(zip(names, map(document.get, names), strict=True)) for document in found]
    kinds = shape.columns or {name: "timestamp" for row in found if aware for name in row}
    for name, kind in kinds.items():
        if kind == "period" or (kind == "timestamp" and aware):
            tz = zone(shape.tz) if kind == "period" else UTC
            for row in found:
                if type(row.get(name)) is datetime:
                    row[name] = row[name].replace(tzinfo=UTC).astimezone(tz)
    return found


def json_lines(shape: Shape, batch: Batch) -> tuple[bytes, int]:
    found = rows(shape, batch, aware=False)
    lines = bytearray()  # each of orjson's results has kilobytes to spare, so they are not kept
    for row in found:
        lines += orjson.dumps(row, _plain, _JSON | orjson.OPT_APPEND_NEWLINE)
    return bytes(lines), len(found)


def to_json(value: Any) -> str:
    return orjson.dumps(value, _plain, _JSON).decode()


def arrow_schema(shape: Shape) -> "pa.Schema":
    import pyarrow as pa

    types = {kind: arrow_type(kind, "UTC") for kind in shape.typed.values()} | {
        "period": arrow_type("timestamp", shape.tz)
    }
    return pa.schema([(name, types[kind]) for name, kind in shape.typed.items()])


def arrow(shape: Shape, batch: Batch) -> "pa.RecordBatch":
    import pyarrow as pa

    schema = arrow_schema(shape)
    if not isinstance(batch, bytes):
        return (shape.pseudonyms.in_arrow(batch.select(schema.names)) if shape.pseudonyms else batch).cast(schema)
    found = documents(shape, batch)
    if "json" not in shape.typed.values():
        try:
            return pa.RecordBatch.from_struct_array(pa.array(found, pa.struct(schema)))
        except (pa.ArrowException, OverflowError):
            pass  # some value is not quite of its column's type
    arrays = []
    for name, kind in shape.typed.items():
        try:
            arrays.append(pa.array([_as(kind, row.get(name)) for row in found], schema.field(name).type))
        except (pa.ArrowException, OverflowError) as error:
            raise ArchiveError(f"The query declares {name} as {kind}, but gives another type: {error}.") from None
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def widen(columns: dict[str, str | None], found: list[Json]) -> None:
    """Make `columns` fit these rows too. A column's type is None while it has only been null."""
    for row in found:
        for name, value in row.items():
            kind, known = _kind(value), columns.get(name)
            if kind == "integer" and (name == "id" or name.endswith("_id")):
                kind = "string"
            if kind is None or kind == known:
                columns.setdefault(name, None)
            else:
                columns[name] = kind if not known else "float" if {kind, known} == {"integer", "float"} else "string"


def _from_duckdb(shape: Shape, batch: "pa.RecordBatch | Tuples") -> list[Json]:
    """For Arrow, this is twice as fast as its own `to_pylist`."""
    tuples = batch if isinstance(batch, list) else zip(*batch.to_pydict().values(), strict=True)
    names = list(shape.typed) if isinstance(batch, list) else batch.schema.names
    found = [dict(zip(names, row, strict=True)) for row in tuples]
    for name in (name for name in names if shape.typed.get(name) == "json"):
        for row in found:
            row[name] = row[name] and json.loads(row[name], parse_constant=lambda _: None)
    return found


def _kind(value: Any) -> str | None:
    if type(value) is list and all(type(item) is str and " " not in item for item in value):
        return "list"
    return None if value is None else _KINDS.get(type(value), "json")


def _as(kind: str, value: Any) -> Any:
    if value is None or (kind == "string" and type(value) is str):
        return value
    if kind in ("string", "json"):
        return to_json(value)
    if kind == "list" and type(value) is list:
        return [_as("string", item) for item in value]
    return float(value) if kind == "float" and isinstance(value, int) else value


def _raw_json(document: Json) -> Json:
    """The post as its source had it. A v2 post gains the `includes` that it names."""
    post_id, ours = document.pop("_id", None), document.pop("_archive")
    document.update(ours.get("displaced", {}))
    if "includes" in ours:
        document.setdefault("includes", ours["includes"])
    return document or {"id": post_id}


def _plain(value: Any) -> Any:
    if isinstance(value, DBRef):
        return dict(value.as_doc())
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)
