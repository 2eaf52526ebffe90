"""One request to an address that a stranger chose.

requests-hardened resolves the host, refuses it unless it is public, and connects to the very address that it checked.
Requests go straight to its adapters, with no session, so no cookie, ~/.netrc or proxy is used and no redirect is
followed unseen.
"""

import logging
import os
import re
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urljoin, urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests_hardened.ip_filter import InvalidIPAddress
from requests_hardened.ip_filter_adapter import IPFilterAdapter

from archiver.errors import UsageError
from archiver.formats.dialects.values import as_time

CONNECTIONS = 2  # to one host at once
TIMEOUT = (10, 30)  # seconds to connect, and between two parts of an answer

_HEADERS = {"User-Agent": "tweet-archive", "Accept": "*/*", "Accept-Encoding": "identity"}
_PORTS = {"http": 80, "https": 443}
_OPEN_HOSTS = 64  # whose connections are kept
_CHUNK = 1 << 18
_GRACE_SECONDS, _LEAST_RATE = 120, 5_000  # after which a download must have kept up this many bytes a second
_LONGEST_ADDRESS = 8000

logging.getLogger("requests_hardened").addHandler(logging.NullHandler())  # it logs each refusal before it raises

Host = tuple[str, int | None]  # a name or an address, and a port if only that one is meant


class Failure(Exception):
    """A request gave nothing to keep."""


class Refused(Failure):
    """One of our own rules forbids the request, such as that against private addresses."""


class Gone(Failure):
    """The host says that there is nothing there, or nothing for us."""


class Transient(Failure):
    """Another try may work."""


class NoAnswer(Transient):
    """The host is down, or no longer exists."""


class RateLimited(Transient):
    def __init__(self, seconds: float | None) -> None:
        super().__init__("HTTP 429, too many requests")
        self.seconds = seconds


class Redirect(Exception):
    def __init__(self, to: str) -> None:
        self.to = to


def allowed_hosts(names: Iterable[str]) -> set[Host]:
    """Each may be written as a name, with a port, or as the start of an address."""
    hosts = set()
    for name in map(str.strip, names):
        written = f"[{name}]" if name.count(":") > 1 and not {"[", "/"} & {*name} else name
        parts = urlsplit("")
        with suppress(Refused):
            parts = urlsplit(_prepared(written if "://" in name else f"http://{written}").url or "")
        if not parts.hostname or not re.fullmatch(r"[\w.:-]+", parts.hostname):
            raise UsageError(f"--allow-host takes one host, such as media.example.org, and not {name!r}.")
        hosts.add((parts.hostname, parts.port))
    return hosts


def host_of(url: str) -> str:
    """The host and port, in lower case. Requests are spaced out by this."""
    with suppress(ValueError):
        return urlsplit(url).netloc.rpartition("@")[2].lower()
    return ""


class Client:
    """Any number of threads may use it."""

    def __init__(self, allowed: set[Host]) -> None:
        self._allowed, self._closed = allowed, threading.Event()
        self._unguarded = HTTPAdapter()
        self._guarded = {scheme: IPFilterAdapter(is_https_proto=scheme == "https") for scheme in _PORTS}
        self._authorities = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("SSL_CERT_FILE") or True
        for adapter in (self._unguarded, *self._guarded.values()):
            adapter.init_poolmanager(_OPEN_HOSTS, CONNECTIONS)

    def close(self) -> None:
        """Downloads that are under way end too."""
        self._closed.set()
        for adapter in (self._unguarded, *self._guarded.values()):
            adapter.close()

    @contextmanager
    def get(self, url: str) -> Iterator["Answer"]:
        """An answer of status 200. Any other raises `Redirect` or a `Failure`."""
        request = _prepared(url)
        parts = urlsplit(request.url or "")
        is_allowed = self._allowed & {(parts.hostname, None), (parts.hostname, parts.port or _PORTS[parts.scheme])}
        adapter = self._unguarded if is_allowed else self._guarded[parts.scheme]
        try:
            response = adapter.send(request, stream=True, timeout=TIMEOUT, verify=self._authorities)
        except InvalidIPAddress:
            raise Refused(f"{parts.hostname} is not a public address. If you trust it, give --allow-host") from None
        except requests.exceptions.SSLError:
            raise Failure(f"TLS failed, or the certificate of {parts.hostname} could not be verified") from None
        except requests.ReadTimeout:
            raise NoAnswer(f"{parts.hostname} did not answer in time") from None
        except ValueError:
            raise Refused("it is not a valid address") from None
        except (requests.RequestException, urllib3.exceptions.HTTPError):
            raise NoAnswer(f"{parts.hostname} could not be reached") from None
        with response:
            _raise_for(response, url)
            yield Answer(response, self._closed)


class Answer:
    def __init__(self, response: requests.Response, closed: threading.Event) -> None:
        self._raw, self._closed = response.raw, closed
        self.content_type = response.headers.get("Content-Type", "")
        self.length: int | None = response.raw.length_remaining
        self.marks_its_end: bool = self.length is not None or response.raw.chunked  # else a cut goes unseen

    def chunks(self) -> Iterator[bytes]:
        start, size = time.monotonic(), 0
        try:
            while chunk := self._raw.read1(_CHUNK, decode_content=True):
                size += len(chunk)
                if self._closed.is_set() or size < (time.monotonic() - start - _GRACE_SECONDS) * _LEAST_RATE:
                    raise Failure("the download was too slow")
                yield chunk
        except urllib3.exceptions.HTTPError:
            raise Transient("the download was cut short") from None

    def start(self, size: int) -> bytes:
        """The first bytes of the body. The rest is not read."""
        body = bytearray()
        for chunk in self.chunks():
            body += chunk
            if len(body) >= size:
                break
        return bytes(body[:size])


def _prepared(url: str) -> requests.PreparedRequest:
    """The request, without any user and password that the address holds."""
    try:
        parts = urlsplit(url.strip())
        if parts.scheme not in _PORTS:
            raise Refused("only http and https are fetched")
        if len(url) > _LONGEST_ADDRESS:
            raise Refused(f"it is longer than {_LONGEST_ADDRESS:,} characters")
        anonymous = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        return requests.Request("GET", anonymous, _HEADERS).prepare()
    except ValueError:
        raise Refused("it is not a valid address") from None


def _raise_for(response: requests.Response, url: str) -> None:
    status = response.status_code
    if response.is_redirect:
        location = response.headers["Location"]
        with suppress(UnicodeError):  # headers are read as Latin-1, but sent in UTF-8
            location = location.encode("latin-1").decode()
        try:
            raise Redirect(urljoin(url, location.strip()))
        except ValueError:
            raise Gone("it redirects to no valid address") from None
    if status == 429:
        raise RateLimited(_seconds_to_wait(response))
    if status == 408 or 500 <= status < 600:
        raise Transient(f"HTTP {status}")
    if status != 200:
        raise (Gone if status >= 400 else Failure)(f"HTTP {status}")


def _seconds_to_wait(response: requests.Response) -> float | None:
    """By the standard header, or else by Mastodon's or Bluesky's."""
    headers = response.headers
    with suppress(urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        return urllib3.Retry().parse_retry_after(headers.get("Retry-After", ""))
    reset = as_time(headers.get("X-RateLimit-Reset") or headers.get("RateLimit-Reset"))
    return reset / 1000 - time.time() if reset and reset / 1000 > time.time() else None
