"""{date} and its like, and ${NAME} from the environment, in a step's paths and dates. Searches stay as written."""

import re
from collections.abc import Mapping
from datetime import timedelta

from archiver.errors import UsageError, unknown
from archiver.jobs.job import Job, Step, errors_at
from archiver.jobs.timetable import Occasion
from archiver.post import Json
from archiver.query.times import zone

_KEYS = ("import", "to", "report", "backup", "table", "since", "until")
_PLACEHOLDER = re.compile(r"(\$?)\{([^{}]*)\}")


def filled(job: Job, step: Step, occasion: Occasion, variables: Mapping[str, str]) -> Json:
    at, since, until = (time.astimezone(zone(job.timetable.tz)) for time in occasion)
    values = {
        "date": at.date().isoformat(),
        "yesterday": (at.date() - timedelta(days=1)).isoformat(),
        "time": f"{at:%H%M%S}",
        "since": since.isoformat(),
        "until": until.isoformat(),
    }

    def value(match: re.Match[str]) -> str:
        is_variable, name = match.groups()
        if is_variable and not variables.get(name):
            raise UsageError(f"The environment variable {name} is not set.")
        if not is_variable and name not in values:
            raise unknown("placeholder", name, values)
        return variables[name] if is_variable else values[name]

    given = dict(step.given)
    for key in filter(given.__contains__, _KEYS):
        with errors_at(f"{step.place}.{key}"):
            if isinstance(given[key], list):
                given[key] = [_PLACEHOLDER.sub(value, str(text)) for text in given[key]]
            elif isinstance(given[key], str):
                given[key] = _PLACEHOLDER.sub(value, given[key])
    return given
