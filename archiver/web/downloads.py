"""The responses that are files: a query's rows, a post's record, and a held picture or video."""

import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, Response, StreamingResponse

from archiver import export
from archiver.archive import Archive
from archiver.export.destination import Destination
from archiver.fetched import held_file
from archiver.mongo.errors import plain_errors
from archiver.query.result import Result
from archiver.reporting.attachments import kind_of
from archiver.web.parts.post import shown
from archiver.web.view import View

FORMATS = {"csv": "text/csv", "jsonl": "application/x-ndjson"}

_LONGEST_NAME = 60  # characters, before the extension
# A held file comes from a stranger. If it is opened in a tab of its own, it can run nothing and has no origin.
_INERT = {"Content-Security-Policy": "sandbox; default-src 'none'; frame-ancestors 'none'"}


def rows(archive: Archive, result: Result, name: str, form: str, view: View) -> Response:
    """Every row, with times in the view's zone. The file is written first, so a failure cannot cut a download short."""
    # A column of the type "period" is written in the filter's zone, and a "timestamp" in UTC.
    columns = {column: "period" if kind == "timestamp" else kind for column, kind in result.columns.items()}
    result.shape = replace(result.shape, columns=columns)
    with tempfile.TemporaryDirectory() as folder, plain_errors():
        path = Path(folder, f"rows.{form}")
        export.export(archive.stores, result, Destination(str(path)), is_pseudonymised=False)
        file = path.open("rb")
    searched = view.params("account", "id", "where", "dataset", "since", "until", "by", "kind", "cluster").values()
    return StreamingResponse(_blocks(file), media_type=FORMATS[form], headers=_attachment([name, *searched], form))


def record(archive: Archive, view: View) -> Response:
    post_id = shown(archive, view)["id"]
    content = archive.record(post_id, without_deleted=not view.include_deleted)
    extension = "json" if content.lstrip().startswith(b"{") else "txt"
    headers = _attachment(["record", post_id.rpartition("/")[2]], extension)
    return Response(content, media_type="application/octet-stream", headers=headers)


def media(archive: Archive, sha256: str) -> Response:
    with plain_errors():
        file = held_file(archive.raw, archive.database(), sha256) if re.fullmatch("[0-9a-f]{64}", sha256) else None
    if not file or not file.path.is_file():
        raise HTTPException(404, "The archive holds no such file.")
    if kind_of(file.type) == "file":
        headers = _INERT | _attachment([sha256], "bin")
        return FileResponse(file.path, media_type="application/octet-stream", headers=headers)
    return FileResponse(file.path, media_type=file.type, headers=_INERT)


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(1 << 20), b"")


def _attachment(words: list[str], extension: str) -> dict[str, str]:
    """The header that names a download. A visitor typed the words, so only letters and digits are kept."""
    name = "-".join(re.findall(r"\w+", " ".join(words)))[:_LONGEST_NAME] + f".{extension}"
    given = f'filename="{name}"' if name.isascii() else f"filename*=UTF-8''{quote(name)}"
    return {"Content-Disposition": f"attachment; {given}"}
