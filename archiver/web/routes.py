"""The server's URLs. Only /api/label writes, and it exists only for a coder."""

import re
import shlex
import threading
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Any, NamedTuple
from urllib.parse import quote, urlencode

import msgspec
from anyio.to_thread import run_sync
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from archiver.archive import Archive
from archiver.errors import ArchiveError, UsageError, unknown
from archiver.mongo.errors import plain_errors
from archiver.post import Json
from archiver.query.lookup import handle_in
from archiver.query.rows import to_json
from archiver.reporting.page import page
from archiver.reporting.panels import PANELS
from archiver.web import downloads
from archiver.web.access import HEALTH, refusal
from archiver.web.live import Live
from archiver.web.parts import DOWNLOADS, account, coding, post
from archiver.web.view import ASKABLE, View


class Page(NamedTuple):
    name: str  # of its files in reporting/static/views/
    title: str
    first: tuple[str, ...] = ()  # the parts that the server starts on while the browser is still reading the page
    later: tuple[str, ...] = ()  # these, like the first, are sent with the page if they are ready


PAGES = {
    "/": Page("overview", "Overview", ("coverage", "timeline"), tuple(PANELS)),
    "/posts": Page("posts", "Posts", ("results",), ("matches", "facets")),
    "/post/{id:path}": Page("post", "Post", ("thread",)),
    "/account/{account:path}": Page("account", "Account", ("profile", "results")),
    "/compare": Page("compare", "Compare"),
    "/network": Page("network", "Network"),
    "/coordination": Page("coordination", "Coordination"),
    "/coding": Page("coding", "Coding"),
}

_IN_A_TITLE = {
    "id": "{}", "account": "{}", "label": "{}", "a": "{}", "b": "and {}", "by": "by {}", "kind": "{}",
    "cluster": "cluster {}", "where": "{}", "dataset": "in {}", "since": "since {}", "until": "before {}",
    "sort": "by {}", "page": "page {}",
}  # fmt: skip
_ID_OR_LINK = re.compile(r"\d{10,}|\S+/\S+")  # a shorter number is more likely a word


@dataclass
class Site:
    live: Live
    title: str
    first_view: View  # what an address that asks for nothing shows
    coder: str | None
    labelling: threading.Lock = field(default_factory=threading.Lock)


class _Labelling(msgspec.Struct, forbid_unknown_fields=True):
    id: str
    label: str
    value: Annotated[str, msgspec.Meta(min_length=1)] | None


def application(site: Site) -> Starlette:
    routes = [
        *(Route(path, partial(_page, shown)) for path, shown in PAGES.items()),
        Route(HEALTH, _health),
        Route("/api/panel/{name}", _panel),
        Route("/api/progress", _progress),
        Route("/api/version", _version),
        Route("/api/post", _post),
        Route("/record", _record),
        Route("/media/{sha256}", _media),
        Route("/download/{name}.{format}", _download),
    ]
    if site.coder:
        routes += [Route("/api/labels", _given_labels), Route("/api/label", _label, methods=["POST"])]
    app = Starlette(routes=routes, exception_handlers={ArchiveError: _failed, OSError: _failed, HTTPException: _failed})
    app.state.site = site
    return app


async def _page(shown: Page, request: Request) -> Response:
    site, status = _site(request), 200
    # Addresses are relative, so that a proxy can serve the site in a folder.
    root = "../" * (request.scope["raw_path"].count(b"/") - 1) or "./"
    server: Json = {"tz": site.first_view.tz, "coder": site.coder, "datasets": []}
    # The controls keep all that was typed, even if some of it is refused.
    typed = site.first_view.changed_by({name: value for name, value in _asked(request).items() if name in ASKABLE})
    state: Json = {"root": root, "server": server, "view": typed.as_json(), "data": {}}
    try:
        await site.live.refresh()
        server |= await run_sync(_about_archive, site)
        if path := await run_sync(_page_searched_for, site.live.archive, typed.where or ""):
            return RedirectResponse(f"{root}{path}?{urlencode({'tz': typed.tz})}", 303)
        view = await _view(request)
        state["data"] = await site.live.ready((*shown.first, *shown.later), view)
        for name in shown.first:
            site.live.begin(name, view)
        state["version"] = site.live.version
    except ArchiveError as error:
        state["error"], status = str(error), _status(error)
    return HTMLResponse(page(shown.name, site.title, _title(shown, typed), state), status)


def _title(shown: Page, view: View) -> str:
    asked = [_IN_A_TITLE[name].format(value) for name, value in view.params(*_IN_A_TITLE).items()]
    return f"{shown.title}: {' '.join(asked)}" if asked else shown.title


def _about_archive(site: Site) -> Json:
    archive = site.live.archive
    about: Json = {"datasets": sorted(archive.raw.catalog().datasets())}
    with plain_errors():
        is_empty = not archive.database()["all_posts"].find_one({}, ["_id"])
    if is_empty:
        # A URI that was given on the command line may hold a password, so the page only says that it is needed.
        mongo = "" if Archive(archive.folder).external_uri == archive.external_uri else " --mongo URI"
        about["import_command"] = f"archive --dir {shlex.quote(str(archive.folder))}{mongo} import FILE"
    return about


def _page_searched_for(archive: Archive, search: str) -> str | None:
    """If the whole search is the id or link of a held post, or the link of a held account, the path of its page."""
    if not _ID_OR_LINK.fullmatch(search):
        return None
    if found := post.held(archive, search):
        return f"post/{quote(found['id'], safe='')}"
    if "/" in search and account.is_held(archive, name := handle_in(search)):
        return f"account/{quote(name, safe='')}"
    return None


async def _health(request: Request) -> Response:
    try:
        await _site(request).live.refresh()
    except ArchiveError:  # anyone may ask, so the cause is left to the page
        return refusal("The archive cannot be read.", 503)
    return _json({"status": "ok"})


async def _panel(request: Request) -> Response:
    return _json(await _site(request).live.part(request.path_params["name"], await _view(request)))


async def _progress(request: Request) -> Response:
    return _json(_site(request).live.text_work.stage)


async def _version(request: Request) -> Response:
    await _site(request).live.refresh()
    return _json(_site(request).live.version)


async def _post(request: Request) -> Response:
    live, view = _site(request).live, await _view(request)
    return _json(await live.part("raw", view) | await live.part("counts", view))


async def _record(request: Request) -> Response:
    return await run_sync(downloads.record, _site(request).live.archive, await _view(request))


async def _media(request: Request) -> Response:
    return await run_sync(downloads.media, _site(request).live.archive, request.path_params["sha256"])


async def _download(request: Request) -> Response:
    live, view = _site(request).live, await _view(request)
    name, form = request.path_params["name"], request.path_params["format"]
    if form not in downloads.FORMATS:
        raise unknown("format", form, downloads.FORMATS)
    if name in PANELS:
        panel = replace(PANELS[name], limit=None, columns=())
        query = partial(panel.result, live.archive, await live.interval(name, view), view.filter)
    elif name in DOWNLOADS:
        query = partial(DOWNLOADS[name], live.archive, view)
    else:
        raise unknown("download", name, [*PANELS, *DOWNLOADS])
    return await run_sync(lambda: downloads.rows(live.archive, query(), name, form, view), abandon_on_cancel=True)


async def _given_labels(request: Request) -> Response:
    site = _site(request)
    view = await _view(request)
    ids = [card["id"] for card in await site.live.part("sample", view)]
    return _json(await run_sync(coding.given_values, site.live.archive, ids, view.label or "", str(site.coder)))


async def _label(request: Request) -> Response:
    """Only JSON is taken. Another site's page cannot send that without a CORS preflight, which is never granted."""
    site = _site(request)
    if request.headers.get("content-type", "").partition(";")[0] != "application/json":
        raise HTTPException(415, "Send the label as application/json.")
    try:
        asked = msgspec.json.decode(await request.body(), type=_Labelling)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise UsageError(f"Send a post's id, a label and a value: {error}.") from None

    def give() -> None:
        post_id = post.shown(site.live.archive, replace(site.first_view, id=asked.id))["id"]
        with site.labelling:
            coding.give(site.live.archive, post_id, asked.label, asked.value, str(site.coder))

    await run_sync(give)
    return _json({"saved": True})


def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


def _asked(request: Request) -> dict[str, str]:
    asked = {name: value for name, value in request.query_params.items() if name != "token"}
    asked |= {name: value.rstrip("/") for name, value in request.path_params.items() if name in ASKABLE}
    return asked | {"account": handle_in(asked.get("account", ""))}


async def _view(request: Request) -> View:
    """The view that the URL asks for. Its filter is checked here, so that a mistake is not repeated in each panel."""
    site = _site(request)
    view = site.first_view.changed_by(_asked(request))

    def check() -> None:
        for each in (replace(view, dataset=None, account=None), view):  # first the search alone, as it was typed
            site.live.archive.aggregation("ids", **each.filter)

    await run_sync(check)
    return view


def _json(value: Any) -> Response:
    return Response(to_json(value), media_type="application/json")


def _status(error: Exception) -> int:
    return 400 if isinstance(error, UsageError) else 503


def _failed(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.detail, error.status_code)
    return refusal(str(error), _status(error))
