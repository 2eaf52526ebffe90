"""The export step, which is skipped if it would write what is already there."""

import hashlib
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from bson import json_util

from archiver import buckets
from archiver.archive import Archive
from archiver.errors import plural
from archiver.export import module_for
from archiver.export.destination import OPTIONS, Destination
from archiver.jobs.records import JobRecord
from archiver.mongo.errors import plain_errors
from archiver.post import SCORES, Json
from archiver.query.aggregation import Aggregation


class Export:
    """Making one checks the request, and touches neither the database nor the destination."""

    def __init__(self, archive: Archive, query: str | Path, to: str, options: Json) -> None:
        self._archive, self._query, self._options = archive, query, options
        self._destination = Destination(to, **{key: options[key] for key in OPTIONS if key in options})
        is_of_files = query == "media" and self._destination.is_plain_folder
        self._module = "media" if is_of_files else module_for(self._destination)

    def run(self, force: bool) -> str:
        asked = {key: value for key, value in self._options.items() if key not in (*OPTIONS, "pseudonymise", "engine")}
        destination, aggregation = self._destination, self._archive.aggregation(self._query, **asked)
        # One record for each destination, whichever job writes there.
        table = destination.table or aggregation.query.name if self._module in ("sqlite", "postgres") else None
        record = JobRecord(self._archive.state, f"exports/{_digest(destination.shown, table)}")
        request = self._request(aggregation)
        if not force and request and record.read() == {"request": request, "written": self._written(table)}:
            return f"{destination.shown} is up to date."
        record.update(request=None)  # whatever happens next, the destination may no longer be what was recorded
        exported = self._archive.export(self._query, destination.to, **self._options)
        record.update(request=request, written=self._written(table))
        return " ".join([f"Wrote {plural(exported.rows, 'row')} to {exported.to}.", *exported.notes])

    def _request(self, aggregation: Aggregation) -> str | None:
        """A hash of the data's version, the query and the options. None if the query may read the clock or a file."""
        if aggregation.query.sql is not None or aggregation.filter.has_lists:
            return None
        stages = json_util.dumps(aggregation.stages)
        if "$$NOW" in stages:
            return None
        data = [self._archive.version()]
        columns = aggregation.columns
        if "sentiment" not in aggregation.query.needs and (not columns or any(s.name in columns for s in SCORES)):
            with plain_errors():  # another query may have scored the posts since
                data.append(self._archive.database().metadata().get("scores", ""))
        # The record's name leaves out a URI's options, though they can pick the host, the database or the schema.
        address = [pair for pair in parse_qsl(self._destination.to.partition("?")[2]) if "password" not in pair[0]]
        return _digest(data, aggregation.collection, stages, columns, sorted(self._options.items()), *address)

    def _written(self, table: str | None) -> str | None:
        """A value that changes if the export is deleted or replaced. A table in a database server is not looked at."""
        to, path = self._destination.to, self._destination.path
        if scheme := buckets.scheme_of(to):
            return _digest(buckets.Bucket(to).objects()) if scheme in buckets.SCHEMES else None
        if self._module == "sqlite" and table:  # the file's time also changes with its other tables
            from archiver.export.sqlite import has_table

            return str(path.stat().st_ino) if has_table(path, table) else None  # a new file may get an old inode
        files = filter(Path.is_file, [path, *sorted(path.rglob("*"))])
        return _digest([(file.stat().st_size, file.stat().st_mtime_ns) for file in files])


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json_util.dumps(parts).encode()).hexdigest()[:32]
