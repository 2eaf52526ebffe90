"""When a job is due, and the period that each run is for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cronsim import CronSim, CronSimError

from archiver.errors import UsageError
from archiver.query.times import When, instant, zone

_NAMED = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class Occasion(NamedTuple):
    """The time that a run is for, and the last period of the timetable that was complete by then."""

    at: datetime
    since: datetime
    until: datetime


@dataclass(frozen=True)
class Timetable:
    """A crontab line, read as cron reads it. Times come out in UTC, so daylight saving cannot reorder them."""

    cron: str
    tz: str

    @classmethod
    def parse(cls, schedule: str, tz: str) -> "Timetable":
        timetable = cls(_NAMED.get(schedule.strip().lower(), " ".join(schedule.split())), tz)
        try:
            next(timetable.after(datetime.now(UTC)))
        except (CronSimError, StopIteration) as error:
            raise UsageError(
                f"{schedule!r} is not a crontab line ({str(error).lower() or 'it is never due'}). "
                'Give minute, hour, day, month and weekday, as in "0 6 * * *", or @daily.'
            ) from None
        return timetable

    def after(self, time: datetime) -> Iterator[datetime]:
        return self._times(time, reverse=False)

    def occasion(self, at: datetime) -> Occasion:
        earlier = self._times(at.astimezone(UTC).replace(microsecond=0) + timedelta(seconds=1), reverse=True)
        until, since = next(earlier), next(earlier)
        return Occasion(at, since, until)

    def occasion_at(self, when: When) -> Occasion:
        """For a time that a user typed. A bare date means that day's first run, if it has one."""
        at = instant(when, self.tz)
        if not 2000 <= at.year < 3000:
            raise UsageError(f"{when} is too far from now to run a job for.")
        if re.fullmatch(r"\d{4}-\d\d-\d\d", str(when)):
            first = next(self.after(at - timedelta(seconds=1)))
            at = first if first - at < timedelta(days=1) else at
        return self.occasion(at)

    def _times(self, start: datetime, reverse: bool) -> Iterator[datetime]:
        return (time.astimezone(UTC) for time in CronSim(self.cron, start.astimezone(zone(self.tz)), reverse))
