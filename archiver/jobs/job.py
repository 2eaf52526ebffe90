"""Reading the jobs from archive.toml. Each mistake is reported with its key."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, time
from functools import cache
from pathlib import Path
from typing import Any

import orjson
import xxhash

from archiver import settings
from archiver.errors import ArchiveError, UsageError, unknown
from archiver.jobs.timetable import Timetable
from archiver.post import Json
from archiver.query.times import zone

KINDS = ("import", "collect", "fetch", "export", "report", "notify", "backup")

_WANTED = {
    "string": "text in quotation marks",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list in [ ]",
    "object": "a table, such as { key = value }",
}


@dataclass(frozen=True)
class Step:
    place: str  # its file and key, for messages
    kind: str
    given: Json  # the key that names its kind, and its options

    @property
    def is_per_period(self) -> bool:
        """Whether its `since` has a placeholder. Each run then has its own posts, so a later one cannot replace it."""
        return bool(re.search(r"(?<!\$)\{", self.given.get("since", "")))

    @property
    def identity(self) -> str:
        """A hash of the step, which stays the same if the step is moved within its job."""
        return xxhash.xxh32_hexdigest(orjson.dumps(self.given, option=orjson.OPT_SORT_KEYS))


@dataclass(frozen=True)
class Job:
    name: str
    steps: list[Step]
    timetable: Timetable  # midnights, if it has no schedule
    schedule: str | None = None
    description: str | None = None
    retries: int = 2
    retry_seconds: float = 60
    quiet_hours: float = 24


def read(folder: Path, *names: str) -> list[Job]:
    """The jobs of these names, or all. The form of every job is checked."""
    listed = _plain(settings.read(folder).get("jobs", {}))
    path = folder / settings.NAME
    if listed != {}:
        _validate(listed, "jobs", f"{path}: jobs")
    jobs = {name: _job(name, given, f"{path}: jobs.{name}") for name, given in listed.items()}
    if odd := [name for name in names if name not in jobs]:
        raise unknown("job", odd[0], jobs) if jobs else none_in(folder)
    return [jobs[name] for name in names or jobs]


def none_in(folder: Path) -> ArchiveError:
    if not folder.is_dir():
        return ArchiveError(f"There is no archive in {folder}. Name yours with --dir.")
    return UsageError(
        f"There is no job in {folder / settings.NAME}. Add one, such as:\n"
        '[jobs.daily]\nschedule = "0 6 * * *"\nsteps = [{ export = "posts", to = "exports/{date}.parquet" }]'
    )


@contextmanager
def errors_at(place: str) -> Iterator[None]:
    try:
        yield
    except ArchiveError as error:
        raise UsageError(f"{place}: {error}") from None


@cache
def definitions() -> dict[str, Json]:
    found: dict[str, Json] = orjson.loads(Path(__file__).with_name("jobs.schema.json").read_bytes())["$defs"]
    for kind in ("fetch", "export", "report", "notify"):
        found[kind]["properties"] |= found["filter"]["properties"]
    return found


def _job(name: str, given: Json, place: str) -> Job:
    if not re.fullmatch(r"[A-Za-z0-9]([\w.-]{0,99})", name, re.ASCII):
        raise UsageError(f"{place}: A job's name is made of letters, digits, - and _.")
    given = _as_keywords(given)
    _validate(given, "job", place)
    tz = given.pop("tz", "UTC")
    with errors_at(f"{place}.tz"):
        zone(tz)
    with errors_at(f"{place}.schedule"):
        timetable = Timetable.parse(given.get("schedule", "@daily"), tz)
    steps = [_step(step, f"{place}.steps[{number}]") for number, step in enumerate(given.pop("steps"))]
    return Job(name, steps, timetable, **given)


def _step(given: Json, place: str) -> Step:
    given = _as_keywords(given)
    kinds = [key for key in given if key in KINDS]
    if len(kinds) > 1:
        raise UsageError(f"{place}: A step does one thing. Give {kinds[0]} and {kinds[1]} a {{ }} each.")
    if not kinds:
        raise UsageError(f"{place}: {unknown('kind of step', next(iter(given), ''), KINDS)}")
    _validate(given, kinds[0], place)
    return Step(place, kinds[0], given)


def _as_keywords(given: Json) -> Json:
    """An option may be spelt as on the command line."""
    return {key.replace("-", "_").replace("pseudonymize", "pseudonymise"): value for key, value in given.items()}


def _plain(value: Any) -> Any:
    """A TOML value as JSON Schema can check it. A date becomes the text that means the same."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, float) and value.is_integer():  # which JSON Schema would take for an integer
        return int(value)
    if isinstance(value, float) and math.isnan(value):  # which would pass every limit
        return None
    return value.isoformat() if isinstance(value, date | time) else value


def _validate(value: Any, definition: str, place: str) -> None:
    """Check the value against a definition in jobs.schema.json. No message quotes it: it could hold a password."""
    import jsonschema

    schema = definitions()[definition]
    errors = jsonschema.Draft202012Validator({**schema, "$defs": definitions()}).iter_errors(value)
    # A misspelt key also leaves a required one missing, and is the better clue.
    error = min(errors, key=lambda each: each.validator != "additionalProperties", default=None)
    if not error:
        return
    rule: Any = error.validator_value
    place += "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in error.absolute_path)
    if error.validator == "additionalProperties":
        key = next(key for key in value if key not in schema["properties"])
        raise UsageError(f"{place}.{key}: {unknown('key', key, schema['properties'])}")
    if error.validator == "required":
        key = next(key for key in rule if key not in value)
        raise UsageError(f"{place}.{key} is missing. {schema['properties'][key].get('description', '')}")
    if error.validator == "enum":
        raise UsageError(f"{place}: {unknown('choice', str(error.instance), rule)}")
    if error.validator == "type":
        raise UsageError(f"{place} must be {' or '.join(map(_WANTED.__getitem__, as_list(rule)))}.")
    limits = {"minimum": f"at least {rule}", "exclusiveMinimum": f"more than {rule}", "maximum": f"at most {rule}"}
    limit = limits.get(str(error.validator))
    raise UsageError(f"{place} must be {limit}." if limit else f"{place} must not be empty.")


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
