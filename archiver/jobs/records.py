"""state/jobs/: what each job has done, and the lock that keeps its runs apart."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import NoReturn

import orjson

from archiver.durable import locked, replacing
from archiver.errors import ArchiveError
from archiver.post import Json
from archiver.raw.sources import now


class JobRecord:
    """A few facts about a job or an export, in a JSON file. If it is lost, some work is merely done again."""

    def __init__(self, state: Path, name: str) -> None:
        self._state, self._name, self._path = state, name, state / "jobs" / f"{name}.json"

    def read(self) -> Json:
        with suppress(FileNotFoundError, orjson.JSONDecodeError):
            if isinstance(facts := orjson.loads(self._path.read_bytes()), dict):
                return facts
        return {}

    def time(self, key: str) -> datetime | None:
        return datetime.fromisoformat(text) if (text := self.read().get(key)) else None

    def update(self, **facts: object) -> None:
        with locked(self._folder()), replacing(self._path) as draft:
            draft.write_bytes(orjson.dumps(self.read() | facts, option=orjson.OPT_INDENT_2))

    def fail(self, error: str, *, retry: bool = True) -> None:
        self.update(last_failure=now(), error=error, retry=retry)

    @contextmanager
    def running(self) -> Iterator[None]:
        def refuse() -> NoReturn:
            raise ArchiveError(f"The job {self._name} is already running, so it was not started again.")

        with locked(self._folder() / f"{self._name}.lock", on_wait=refuse):
            yield

    def _folder(self) -> Path:
        self._state.mkdir(mode=0o700, exist_ok=True)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        return self._path.parent
