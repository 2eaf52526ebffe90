"""Who gets an answer. A request needs a known Host header, must not come from another site, and may need the token."""

import hashlib
import hmac
import ipaddress
import socket
from collections.abc import Iterable
from urllib.parse import parse_qs, urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from archiver.reporting.page import policy, sign_in

HEALTH = "/health"

_NOT_PAGES = ("/api/", "/download/", "/media/", "/record", HEALTH)
_LONGEST_BODY = 10_000  # bytes; a request sends a token or one label


class Access:
    """Middleware in front of every route."""

    def __init__(self, app: ASGIApp, *, is_local: bool, names: Iterable[str], token: str | None, port: int) -> None:
        self._app, self._is_local = app, is_local
        self._names = {name.lower() for name in ("localhost", *names, *(() if is_local else [socket.gethostname()]))}
        self._proof = _proof(token) if token else None
        self._cookie = f"archive_{port}"  # cookies ignore ports, and one machine may serve several archives
        self._headers = {
            "Content-Security-Policy": f"{policy(True)}; frame-ancestors 'none'",
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "same-origin",
            "Cache-Control": "no-store",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in self._headers.items():
                    headers.setdefault(name, value)
            await send(message)

        await (await self._refusal(Request(scope, receive)) or self._app)(scope, receive, send_with_headers)

    async def _refusal(self, request: Request) -> Response | None:
        path = request.scope["path"]
        is_page = not path.startswith(_NOT_PAGES)
        if not self._knows(request.headers.get("host", "")):
            return refusal("This server does not go by that name. If it should, start it with --allow-host NAME.", 400)
        follows_link = is_page and request.method == "GET" and request.headers.get("sec-fetch-mode") == "navigate"
        if _is_from_another_site(request) and not follows_link:
            return refusal("Another site may only link to the dashboard's pages.", 403)
        length = request.headers.get("content-length", "0")
        if "transfer-encoding" in request.headers or int(length) > _LONGEST_BODY:
            return refusal(f"A request must state its length, which is at most {_LONGEST_BODY:,} bytes.", 413)
        if not self._proof or path == HEALTH:
            return None
        if is_page and request.method == "POST":
            token = parse_qs((await request.body()).decode(errors="replace")).get("token", [""])[0]
            is_right = self._accepts(_proof(token))
            return self._sign_in(request, token) if is_right else HTMLResponse(sign_in(was_wrong=True), 401)
        if is_page and "token" in request.query_params:
            return self._sign_in(request, request.query_params["token"])
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if self._accepts(_proof(token) if scheme.lower() == "bearer" else request.cookies.get(self._cookie, "")):
            return None
        if is_page:
            return HTMLResponse(sign_in(was_wrong=False), 401)
        return refusal("This needs the server's token. Reload the page, or send it as `Authorization: Bearer`.", 401)

    def _knows(self, host: str) -> bool:
        """This stops DNS rebinding: a hostile site can point its own name at this machine, but not an IP address."""
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        try:
            return ipaddress.ip_address(name).is_loopback or not self._is_local or name in self._names
        except ValueError:
            return name.lower() in self._names

    def _accepts(self, proof: str) -> bool:
        return hmac.compare_digest(proof.encode(), str(self._proof).encode())

    def _sign_in(self, request: Request, token: str) -> Response:
        """Go on to the page that was asked for. Right or wrong, the token does not stay in the address bar."""
        here = "./" + request.scope["raw_path"].decode("latin-1").rpartition("/")[2]
        rest = urlencode([(name, value) for name, value in request.query_params.multi_items() if name != "token"])
        response = RedirectResponse(f"{here}?{rest}" if rest else here, 303)
        if self._accepts(_proof(token)):
            response.set_cookie(self._cookie, str(self._proof), httponly=True, secure=request.url.scheme == "https")
        return response


def _is_from_another_site(request: Request) -> bool:
    """Browsers omit Sec-Fetch-Site over plain HTTP beyond loopback. A request that writes still has an Origin."""
    if site := request.headers.get("sec-fetch-site"):
        return site in ("cross-site", "same-site")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def refusal(message: str, status: int) -> Response:
    return JSONResponse({"error": message}, status)


def _proof(token: str) -> str:
    """What the cookie holds, so that the browser does not keep the token itself."""
    return hashlib.sha256(b"tweet-archive " + token.encode(errors="replace")).hexdigest()
