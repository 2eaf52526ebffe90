"""Who gets an answer: a known Host header, and the token if there is one."""

import hashlib
import hmac
import ipaddress
import socket
from collections.abc import Iterable

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from archiver.reporting.page import policy, sign_in

HEALTH = "/health"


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
            "Referrer-Policy": "no-referrer",
            "Cache-Control": "no-store",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        await (self._refusal(Request(scope)) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        path = request.scope["path"]
        if not self._knows(request.headers.get("host", "")):
            return refusal("This server does not go by that name. If it should, start it with --allow-host NAME.", 400)
        site, mode = (request.headers.get(f"sec-fetch-{part}") for part in ("site", "mode"))
        if site in ("cross-site", "same-site") and (path, mode) != ("/", "navigate"):
            return refusal("Another site may only link to the dashboard's page.", 403)
        if not self._proof or path == HEALTH:
            return None
        if path == "/" and "token" in request.query_params:
            return self._sign_in(request)
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if self._accepts(_proof(token) if scheme.lower() == "bearer" else request.cookies.get(self._cookie, "")):
            return None
        if path == "/":
            return HTMLResponse(sign_in(was_wrong=False), 401)
        return refusal("This needs the server's token. Reload the page, or send it as `Authorization: Bearer`.", 401)

    def _knows(self, host: str) -> bool:
        """A hostile page can point a name of its own at this machine, but it cannot pose as a bare address."""
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        try:
            return ipaddress.ip_address(name).is_loopback or not self._is_local or name in self._names
        except ValueError:
            return name.lower() in self._names

    def _accepts(self, proof: str) -> bool:
        return hmac.compare_digest(proof.encode(), str(self._proof).encode())

    def _sign_in(self, request: Request) -> Response:
        """Trade the token for a cookie, so that it does not stay in the address bar or in a shared link."""
        if not self._accepts(_proof(request.query_params["token"])):
            return HTMLResponse(sign_in(was_wrong=True), 401)
        rest = request.url.remove_query_params("token").query
        response = RedirectResponse(f"./?{rest}" if rest else "./", 303)
        response.set_cookie(self._cookie, str(self._proof), httponly=True, secure=request.url.scheme == "https")
        return response


def refusal(message: str, status: int) -> Response:
    return JSONResponse({"error": message}, status)


def _proof(token: str) -> str:
    return hashlib.sha256(b"tweet-archive " + token.encode(errors="replace")).hexdigest()
