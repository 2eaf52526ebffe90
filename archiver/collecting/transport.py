"""HTTP for collectors: time-outs, and the failures that are worth another try."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import orjson
import requests
import urllib3

from archiver.collecting.retrying import RATE_LIMITED, Outage
from archiver.collecting.run import Run
from archiver.formats.dialects.values import as_time

TIMEOUT = (10, 60)  # seconds to connect, and between two parts of an answer

_CHUNK = 1 << 20
_RESET_HEADERS = ("x-rate-limit-reset", "x-ratelimit-reset", "ratelimit-reset")  # X, Mastodon, Bluesky


class HttpSession(requests.Session):
    """It always has a time-out. It follows no redirect, since that could send the token to another host."""

    def __init__(self, token: str = "") -> None:
        super().__init__()
        self.headers["User-Agent"] = "tweet-archive"

        def authorise(request: requests.PreparedRequest) -> requests.PreparedRequest:
            if token:
                request.headers["Authorization"] = f"Bearer {token}"
            return request

        self.auth = authorise  # as a plain header, it would give way to ~/.netrc

    def request(self, method: str, url: str, **options: Any) -> requests.Response:  # type: ignore[override]
        with _network():
            return super().request(method, url, **{"timeout": TIMEOUT, **options, "allow_redirects": False})


def raise_if_transient(response: requests.Response) -> None:
    """Raise Outage for a rate limit or a server's failure."""
    status, headers = response.status_code, response.headers
    if status == RATE_LIMITED:
        reset = as_time(next((headers[name] for name in _RESET_HEADERS if name in headers), None))
        if headers.get("x-rate-limit-remaining", "0") != "0":  # another limit was met, such as one connection at a time
            reset = None
        ends = reset / 1000 if reset else None
        with suppress(urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
            ends = ends or time.time() + urllib3.Retry().parse_retry_after(headers.get("retry-after", ""))
        raise Outage("HTTP 429, too many requests", status, ends)
    if status >= 500 or status == 408:
        raise Outage(f"HTTP {status}", status)


def body_of(response: requests.Response) -> Any:
    """The answer's JSON; None if it is anything else."""
    with _network(), suppress(orjson.JSONDecodeError):
        return orjson.loads(response.content)
    return None


@contextmanager
def streaming(run: Run, response: requests.Response) -> Iterator[Iterator[bytes]]:
    """The body's bytes as they arrive. They end, or raise Outage, when the connection or the run does."""

    def chunks() -> Iterator[bytes]:
        with _network():
            while not run.ended and (chunk := response.raw.read1(_CHUNK, decode_content=True)):
                yield chunk

    def shut_down() -> None:
        with suppress(OSError, ValueError, RuntimeError):  # it has just closed by itself
            response.raw.shutdown()

    with run.interrupting(shut_down):
        yield chunks()


@contextmanager
def _network() -> Iterator[None]:
    try:
        yield
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise Outage(cause_of(error)) from None


def cause_of(error: BaseException) -> str:
    """The system's short description of a network failure, without the libraries' wrapping."""
    while not isinstance(error, TimeoutError) and (inner := error.__cause__ or error.__context__):
        error = inner
    if isinstance(error, TimeoutError):
        return "it went silent"
    return (error.strerror if isinstance(error, OSError) else None) or "the connection broke"
