"""A query that is written in SQL: one SELECT on `posts` and `all_posts`, which writes nothing."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation, StatementType

from archiver.errors import UsageError
from archiver.mirror.sql import literal, quoted
from archiver.post import COLUMNS, Json
from archiver.query.aggregation import Aggregation

# Puts a table of that name in the place of a view, with other values in it.
Disguise = Callable[[DuckDBPyConnection, str], None]

_VIEWS = {"posts": "_posts", "all_posts": "_all_posts"}
_NAME = re.compile(rb'"((?:[^"]|"")*)"|(\w+)')
_WHOLE_NUMBER, _FRACTION = re.compile(r"-?\d{1,18}"), re.compile(r"-?\d+\.\d+")
_AS_FLOAT = r"CAST\((?:\w*_)?id AS (?:DOUBLE|FLOAT)\)"
_ID_AS_FLOAT = re.compile(f"{_AS_FLOAT} (?:=|IS NOT)|(?:=|FROM) {_AS_FLOAT}")  # in a query's plan
_NO_TABLE = re.compile(r"Table with name (.+?) does not exist")
_OPENINGS = ("select", "with", "from", "pivot")
_FINITE = "if(isinf({0}), error('The SQL gives an infinite time, which no result can hold. Use NULL for it.'), {0})"
_KINDS = {
    **dict.fromkeys(("tinyint", "smallint", "integer", "bigint", "hugeint"), ("integer", "{}::BIGINT")),
    **dict.fromkeys(("utinyint", "usmallint", "uinteger", "ubigint"), ("integer", "{}::BIGINT")),
    **dict.fromkeys(("float", "double", "decimal"), ("float", "{}::DOUBLE")),
    **dict.fromkeys(
        ("timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"), ("timestamp", _FINITE + "::TIMESTAMP_MS")
    ),
    **dict.fromkeys(("list", "array", "struct", "map"), ("json", "to_json({})::VARCHAR")),
    "timestamp with time zone": ("period", f"epoch_ms(epoch_ms({_FINITE}))"),
    "boolean": ("boolean", "{}"),
}


def parameter_names(sql: str, where: str) -> list[str]:
    """Raises UsageError unless the text is one SELECT."""
    try:
        statements = duckdb.extract_statements(sql)
    except duckdb.Error as error:
        raise UsageError(f"{where} is not valid: {error}") from None
    if len(statements) != 1:
        raise UsageError(f"{where} must be one SELECT, and has {len(statements)} statements.")
    # DuckDB takes a PIVOT as several statements, of which the first only finds the columns.
    is_pivot = statements[0].type == StatementType.MULTI and next(names_in(sql), "") in _OPENINGS
    if statements[0].type != StatementType.SELECT and not is_pivot:
        raise UsageError(
            f"{where} must be a SELECT, since a query cannot write. Use `archive export` to keep a result."
        )
    names = sorted(statements[0].named_parameters)
    if odd := [name for name in names if not name.isidentifier()]:
        raise UsageError(f"{where} has the parameter {odd[0]}. Give each a name, as in $least.")
    return names


def names_in(sql: str) -> Iterator[str]:
    """Its keywords and identifiers, in lower case."""
    for _, name, _ in _names(sql.encode()):
        yield name.lower()


def prepare(
    connection: DuckDBPyConnection, aggregation: Aggregation, folder: Path, disguise: Disguise | None
) -> tuple[DuckDBPyRelation, dict[str, str]]:
    """The rows, not yet read, and their columns. Local files are looked for beside the query and in the archive too."""
    query, tz = aggregation.query, aggregation.filter.tz
    sql, named = query.sql or "", set(names_in(query.sql or ""))
    for view, source in _VIEWS.items():
        connection.execute(f"CREATE VIEW {view} AS SELECT {_documented_columns(tz)} FROM {source}")
    if disguise:
        for view in named.intersection(_VIEWS):
            disguise(connection, view)
        for view in {*_VIEWS, *_VIEWS.values()} - named.intersection(_VIEWS):
            connection.execute(f"DROP VIEW {view}")
        connection.execute("SET enable_external_access = false")
    else:
        places = [str(path) for path in (query.folder, folder) if path and "," not in str(path)]
        connection.execute(f"SET file_search_path = {literal(','.join(places))}")
    connection.execute(f"SET TimeZone = {literal(tz)}; SET lock_configuration = true")
    rows = _bound(connection, sql, aggregation, is_disguised=disguise is not None)
    if not query.is_shipped:
        _refuse_rounded_ids(rows)
    rows = rows.limit(aggregation.limit) if aggregation.limit else rows
    names, columns, converted = _distinct(rows.columns), {}, []
    for position, (name, kind) in enumerate(zip(names, rows.types, strict=True), 1):
        is_list = str(kind) == "VARCHAR[]"
        columns[name], cast = ("list", "{}") if is_list else _KINDS.get(kind.id, ("string", "{}::VARCHAR"))
        converted.append(f"{cast.format(f'#{position}')} AS {quoted(name)}")
    return rows.project(", ".join(converted)), columns


def _refuse_rounded_ids(rows: DuckDBPyRelation) -> None:
    """DuckDB would compare the posts' ids with a column of floats by rounding them too, and so join the wrong posts."""
    if _ID_AS_FLOAT.search(rows.explain(format="json")):
        raise UsageError(
            "The SQL compares ids with floating-point numbers, which cannot hold an id's last digits. If "
            "they come from a file, a spreadsheet or script has rounded its ids: export them again, as text."
        )


def _documented_columns(tz: str) -> str:
    """In another zone than UTC, times know their zone, so that SQL's date functions work in it."""
    columns = {name: quoted("_id" if name == "id" else name) for name in COLUMNS}
    if tz != "UTC":
        columns |= {
            name: f"make_timestamptz(epoch_us({name}))" for name, kind in COLUMNS.items() if kind == "timestamp"
        }
    return ", ".join(f"{sql} AS {quoted(name)}" for name, sql in columns.items())


def _bound(connection: DuckDBPyConnection, sql: str, aggregation: Aggregation, is_disguised: bool) -> DuckDBPyRelation:
    """A parameter of no declared type is text, which SQL converts as needed, unless only a number will do there."""
    undeclared = [name for name, parameter in aggregation.query.parameters.items() if parameter["type"] == "any"]

    def with_numbers(pattern: re.Pattern[str], convert: Callable[[str], Any], values: Json) -> Json:
        texts = {name: values[name] for name in undeclared if isinstance(values[name], str)}
        return values | {name: convert(text) for name, text in texts.items() if pattern.fullmatch(text)}

    as_text = with_numbers(_FRACTION, float, aggregation.values | {"tz": aggregation.filter.tz})
    for values in (as_text, with_numbers(_WHOLE_NUMBER, int, as_text)):
        try:
            return connection.sql(_filled_in(sql, values, aggregation.filter.tz))
        except duckdb.Error:
            continue
    try:
        # It is run once more for its error: unlike that of `sql`, the message of `execute` shows the faulty line.
        connection.execute(_filled_in(sql, as_text, aggregation.filter.tz))
    except duckdb.Error as error:
        hint = "\nWith --pseudonymise, SQL sees only the columns that are safe, and no file." if is_disguised else ""
        if missing := _NO_TABLE.search(str(error)):
            raise UsageError(f"There is no table {missing[1]}. SQL has `posts` and `all_posts`.{hint}") from None
        raise UsageError(f"{error}{hint}") from None
    raise UsageError("The SQL gives no rows to read. Write one SELECT.")


def _filled_in(sql: str, values: Json, tz: str) -> str:
    """With its parameters written in, and without a closing semicolon, so that it can stand inside another query."""
    text, pieces, done = sql.encode(), [], 0
    text = text[: next((start for start, _ in duckdb.tokenize(sql) if text.startswith(b";", start)), None)]
    for start, name, end in _names(text):
        if text[start - 1 : start] == b"$" and name in values:
            value = literal(values[name])
            if isinstance(values[name], datetime) and tz != "UTC":
                value = f"make_timestamptz(epoch_us({value}))"
            pieces += [text[done : start - 1], value.encode()]
            done = end
    return b"".join([*pieces, text[done:]]).decode()


def _names(text: bytes) -> Iterator[tuple[int, str, int]]:
    """Where each keyword or identifier starts, what it is, and where it ends. Strings and comments have none."""
    for start, kind in duckdb.tokenize(text.decode()):
        if kind in (duckdb.token_type.identifier, duckdb.token_type.keyword) and (name := _NAME.match(text, start)):
            yield start, (name[1] or name[2] or b"").decode(), name.end()


def _distinct(names: list[str]) -> list[str]:
    """The columns' names, with a number added to any that is repeated, as in a join."""
    distinct: list[str] = []
    for name in names:
        taken = {each.lower() for each in distinct}
        numbered = (f"{name}_{number}" for number in range(1, len(names) + 1))
        distinct.append(next(each for each in (name, *numbered) if each.lower() not in taken))
    return distinct
