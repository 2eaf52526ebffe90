"""Saved queries: finding them, checking them, and checking the parameters given to them."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any

import orjson

from archiver.errors import UsageError, unknown
from archiver.post import COLUMNS, SCORES, Json
from archiver.query.filter import extended_json
from archiver.query.template import keys_in
from archiver.query.times import instant
from archiver.shipped import shipped

SUFFIXES = (".json", ".sql")

_HEADER = re.compile(r"\s*/\*\s*(\{.*?\})\s*\*/", re.DOTALL)
_COMMENT = re.compile(r"\s*--+ *(.*)")
_WRITES = ("$out", "$merge")
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass
class SavedQuery:
    name: str
    pipeline: list[Json] = field(default_factory=list)
    description: str = ""
    collection: str = "all_posts"
    include: list[str] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)
    remarks: list[Json] = field(default_factory=list)
    parameters: dict[str, Json] = field(default_factory=dict)
    columns: dict[str, str] | None = None
    engine: str | None = None  # "mongo" for a shipped pipeline that has no translation
    sql: str | None = None  # for a query that has no pipeline
    analysis: str | None = None  # the module of query/analyses/ that makes the tables which the SQL reads
    variant: Json | None = None  # an analysis and SQL that answer in the pipeline's place if a parameter is given
    folder: Path | None = None  # that holds its file
    is_shipped: bool = False

    @property
    def needs_mongo(self) -> bool:
        return self.engine == "mongo" or self.collection != "all_posts"

    @property
    def is_of_a_thread(self) -> bool:
        return any(parameter.get("names") == "thread" for parameter in self.parameters.values())

    @property
    def required(self) -> list[str]:
        return [name for name, parameter in self.parameters.items() if "default" not in parameter]

    def for_parameters(self, given: Mapping[str, Any]) -> "SavedQuery":
        """The query's variant if these parameters ask for it, and otherwise the query itself."""
        if self.variant and given.get(self.variant["if_given"]) is not None:
            return replace(self, pipeline=[], sql=self.variant["sql"], analysis=self.variant["analysis"])
        return self

    def usage(self) -> list[str]:
        """A line for each parameter."""
        lines = []
        for name, parameter in self.parameters.items():
            choices = "|".join(map(str, parameter.get("enum", ()))) or parameter["type"].upper().replace("ANY", "VALUE")
            note = " (required)" if name in self.required else ""
            if (default := parameter.get("default")) is not None:
                note = f" (default {str(default).lower() if isinstance(default, bool) else default})"
            lines.append(f"  -p {name}={choices}{note}")
        return lines

    def values(self, given: Mapping[str, Any], tz: str) -> Json:
        """Every parameter's value, of its declared type."""
        for name in given:
            if name not in self.parameters:
                takes_none = UsageError(f"The query {self.name} takes no parameters, and was given {name!r}.")
                raise unknown(f"{self.name} parameter", name, self.parameters) if self.parameters else takes_none
        for name in self.required:
            if name not in given:
                raise UsageError(f"The query {self.name} needs a parameter: add -p {name}=VALUE.")
        return {
            name: _typed(name, parameter, given.get(name, parameter.get("default")), tz)
            for name, parameter in self.parameters.items()
        }


def files(own_folder: Path) -> dict[str, Path]:
    """Every query's file, by name. The user's own take the place of shipped ones of the same name."""
    paths = (path for folder in (shipped("queries"), own_folder) for path in sorted(folder.glob("[!.]*")))
    found = {path.stem: path for path in paths if path.suffix in SUFFIXES}
    return dict(sorted(found.items()))


def find(name: str | Path, own_folder: Path) -> SavedQuery:
    """A query by its name, or by the path of its file."""
    known = files(own_folder)
    if isinstance(name, str) and name in known:
        return read(known[name])
    if Path(name).is_file():
        return read(Path(name))
    raise unknown("query", str(name), known)


def read(path: Path) -> SavedQuery:
    if path.suffix.lower() == ".sql":
        data = path.read_bytes()
        try:
            return of_sql(data.decode(json.detect_encoding(data)), path)
        except UnicodeError:
            raise UsageError(f"{path} is not in UTF-8. Save it again with that encoding.") from None
    content = extended_json(path.read_bytes(), str(path))
    if isinstance(content, list):
        content = {"pipeline": content}
    is_shipped = path.parent == shipped("queries")
    if not is_shipped:  # a test checks those, which spares every query the import of jsonschema
        validate(content, path)
    content.pop("$schema", None)
    _borrow_parameters(content)
    query = SavedQuery(path.stem, **content, is_shipped=is_shipped)
    if content.get("columns") == "post":
        query.columns = COLUMNS
    if query.collection == "posts":
        query.collection = "all_posts"
    return query


def of_sql(sql: str, path: Path | None = None) -> SavedQuery:
    """A first comment describes the query or, if it is a JSON object, declares what a pipeline's file can."""
    from archiver.query.engines import statement

    where, is_shipped = str(path or "The SQL"), bool(path and path.parent == shipped("queries"))
    header, comment = _HEADER.match(sql), _COMMENT.match(sql)
    content = extended_json(header[1], where) if header else {"description": comment[1].strip() if comment else ""}
    if header and not is_shipped:
        validate({"pipeline": [], **content}, where)
    only_for_pipelines = {"pipeline", "collection", "columns", "engine", "variant"}
    if "analysis" in content:  # whose columns would otherwise be known only by running it
        only_for_pipelines.remove("columns")
    if odd := sorted(content.keys() & only_for_pipelines):
        raise UsageError(f"{where} declares {odd[0]}, which is only for pipelines.")
    _borrow_parameters(content)
    query = SavedQuery(
        path.stem if path else "sql", **content, sql=sql, folder=path and path.parent, is_shipped=is_shipped
    )
    for name in statement.parameter_names(sql, where):
        if name != "tz":
            query.parameters.setdefault(name, {"type": "any"})
    if "sentiment" not in query.needs and {score.name for score in SCORES} & set(statement.names_in(sql)):
        query.needs.append("sentiment")
    return query


def validate(content: Any, path: Path | str) -> None:
    import jsonschema

    schema = orjson.loads(Path(__file__).with_name("query.schema.json").read_bytes())
    if error := jsonschema.exceptions.best_match(jsonschema.Draft202012Validator(schema).iter_errors(content)):
        place = ".".join(map(str, error.absolute_path)) or "the top level"
        raise UsageError(f"{path} is not a valid query: at {place}, {error.message[:300]}.")
    for key in keys_in(content["pipeline"]):
        if key in _WRITES:
            raise UsageError(
                f"{path} uses {key}, but a saved query cannot write. Use `archive export` to keep a result."
            )


def _borrow_parameters(content: Json) -> None:
    """With `parameters_of`, a query takes those of a shipped query before its own."""
    if name := content.pop("parameters_of", None):
        known = {path.stem: path for path in shipped("queries").iterdir()}
        if name not in known:
            raise unknown("shipped query", name, known)
        content["parameters"] = read(known[name]).parameters | content.get("parameters", {})


def _typed(name: str, parameter: Json, value: Any, tz: str) -> Any:
    if value is None and parameter.get("default", ...) is None:
        return None
    kind = parameter["type"]
    try:
        if value is None or isinstance(value, dict | list):
            raise ValueError
        if kind == "any" and isinstance(value, str | int | float):
            return value
        if kind in ("timestamp", "any"):
            return instant(value if isinstance(value, date) else str(value), tz)
        convert: Any = {"string": str, "integer": int, "float": float, "boolean": lambda text: _BOOLEANS[text.lower()]}
        value = convert[kind](str(value))
        if kind in ("integer", "float") and not (math.isfinite(value) and abs(value) < 2**63):
            raise ValueError
    except (ValueError, KeyError, OverflowError):
        wanted = {
            "boolean": "true or false",
            "integer": "a whole number",
            "float": "a number",
            "any": "text, a number or a time",
        }.get(kind, f"a {kind}")
        raise UsageError(f"The parameter {name} must be {wanted}, not {value!r}.") from None
    if "enum" in parameter and value not in parameter["enum"]:
        raise unknown(f"choice for the parameter {name} called", str(value), map(str, parameter["enum"]))
    if kind in ("integer", "float") and value < parameter.get("minimum", value):
        raise UsageError(f"The parameter {name} must be at least {parameter['minimum']}.")
    if kind in ("integer", "float") and value > parameter.get("maximum", value):
        raise UsageError(f"The parameter {name} must be at most {parameter['maximum']}.")
    return value
