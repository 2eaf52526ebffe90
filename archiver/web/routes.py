"""The server's URLs. All are GET, and none changes a post."""

import tempfile
from collections.abc import Iterator
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, BinaryIO

import orjson
from anyio.to_thread import run_sync
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import Route

from archiver.archive import Archive
from archiver.errors import ArchiveError, UsageError, unknown
from archiver.formats.erased import Erased
from archiver.formats.redaction import record_without
from archiver.post import Json
from archiver.query.rows import to_json
from archiver.reporting.page import page
from archiver.reporting.panels import PANELS
from archiver.web.access import HEALTH, refusal
from archiver.web.live import Live, View

_ASKABLE = [field.name for field in fields(View)]
_DOWNLOADS = {"csv": "text/csv", "jsonl": "application/x-ndjson"}
_LONGEST_HISTORY = 500


def application(live: Live, title: str, tz: str) -> Starlette:
    routes = {
        "/": _page,
        HEALTH: _health,
        "/api/panel/{name}": _panel,
        "/api/progress": _progress,
        "/api/older": _older,
        "/api/post": _post,
        "/record": _record,
        "/download/{name}.{format}": _download,
    }
    app = Starlette(
        routes=[Route(path, endpoint) for path, endpoint in routes.items()],
        exception_handlers={ArchiveError: _failed, OSError: _failed, HTTPException: _failed},
    )
    app.state.live, app.state.title, app.state.tz = live, title, tz
    return app


async def _page(request: Request) -> Response:
    title = request.app.state.title
    try:
        view = _view(request)
        return HTMLResponse(page(title, asdict(view), await _live(request).ready(view), is_live=True))
    except ArchiveError as error:
        typed = {"where": request.query_params.get("where"), "tz": request.app.state.tz}
        return HTMLResponse(page(title, typed, {}, is_live=True, error=str(error)), _status(error))


async def _health(request: Request) -> Response:
    try:
        await _live(request).refresh()
    except ArchiveError:  # anyone may ask, so the cause is left to the page
        return refusal("The archive cannot be read.", 503)
    return _json({"status": "ok"})


async def _panel(request: Request) -> Response:
    return _json(await _live(request).part(request.path_params["name"], _view(request)))


async def _progress(request: Request) -> Response:
    return _json(_live(request).text_work.stage)


async def _older(request: Request) -> Response:
    """The matching posts that follow one, newest first. Those without a date come last."""
    view, last = _view(request), await _named_post(request)
    when = last["created_at"]
    older: list[Json] = [{"created_at": {"$lt": when}}, {"created_at": None}] if when else []
    after = {"$or": [*older, {"created_at": when, "_id": {"$lt": last["id"]}}]}
    return _json(await _live(request).rows("posts", None, {**view.filter, "match": after}))


async def _post(request: Request) -> Response:
    archive, post_id = _live(request).archive, (await _named_post(request))["id"]
    own = await run_sync(_own_json, archive, post_id)
    history = await run_sync(archive.history, post_id)
    step = len(history) // _LONGEST_HISTORY + 1
    # As text: a browser that parsed it would round the ids.
    text = own and orjson.dumps(orjson.loads(own), option=orjson.OPT_INDENT_2).decode()
    return _json({"json": text, "history": history[::-step][::-1], "observations": len(history)})


def _own_json(archive: Archive, post_id: str) -> bytes | None:
    """The post's document in `tweets`, without any deleted post that it quotes or answers."""
    for own in archive.query("tweets", match={"_id": post_id}):
        text = to_json(own).encode()
        post = archive.show(post_id)
        named = {"_id": {"$in": [post["quote_of_id"], post["reply_to_id"]]}}
        deleted = {each["id"] for each in archive.query("deleted", match=named, include_embedded=True)}
        return record_without(text, {}, Erased(deleted)) if deleted else text
    return None


async def _record(request: Request) -> Response:
    archive, post_id = _live(request).archive, (await _named_post(request))["id"]
    record = await run_sync(lambda: archive.record(post_id, without_deleted=True))
    return Response(record, media_type="application/octet-stream", headers=_attachment("record.txt"))


async def _download(request: Request) -> Response:
    """Every row of a panel's query. It is exported first, so that a failure is an error and not a short file."""
    live, view, name, form = _live(request), _view(request), request.path_params["name"], request.path_params["format"]
    if name not in PANELS or form not in _DOWNLOADS:
        raise unknown("panel", name, PANELS) if name not in PANELS else unknown("format", form, _DOWNLOADS)
    params = PANELS[name].parameters(await live.interval(name, view))

    def export() -> BinaryIO:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"rows.{form}")
            live.archive.export(PANELS[name].query, path, params, **view.filter)
            return path.open("rb")

    file = await run_sync(export, abandon_on_cancel=True)
    return StreamingResponse(_blocks(file), media_type=_DOWNLOADS[form], headers=_attachment(f"{name}.{form}"))


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(1 << 20), b"")


def _attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}


def _live(request: Request) -> Live:
    live: Live = request.app.state.live
    return live


def _view(request: Request) -> View:
    """Checked here, so that a mistake is one message and not one in each panel."""
    given = {name: value.strip() for name, value in request.query_params.items() if name not in ("id", "token")}
    for name in given.keys() - _ASKABLE:
        raise unknown("URL parameter", name, _ASKABLE)
    view = View(**{"tz": request.app.state.tz, **{name: value for name, value in given.items() if value}})
    _live(request).archive.aggregation("ids", **view.filter)
    return view


async def _named_post(request: Request) -> Json:
    if not (post_id := request.query_params.get("id")):
        raise UsageError("Name a post, as in ?id=20.")
    try:
        post = await run_sync(_live(request).archive.show, post_id)
    except ArchiveError:
        await _live(request).refresh()  # raises if it is the database that is at fault
        post = None
    if not post or post["deleted"]:
        raise HTTPException(404, "The archive has no such post, or it has been deleted.")
    return post


def _json(value: Any) -> Response:
    return Response(to_json(value), media_type="application/json")


def _status(error: Exception) -> int:
    return 400 if isinstance(error, UsageError) else 503


def _failed(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.detail, error.status_code)
    return refusal(str(error), _status(error))
