"""Starting and stopping the server. It listens beyond loopback only if it has a token."""

import asyncio
import ipaddress
import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import uvicorn

from archiver.archive import Archive
from archiver.errors import ArchiveError, UsageError
from archiver.query.times import zone
from archiver.web.access import Access
from archiver.web.live import Live
from archiver.web.routes import Site, application
from archiver.web.view import View


def serve(
    archive: Archive, stop: threading.Event, *, host: str = "127.0.0.1", port: int = 8000, token: str | None = None,
    names: Iterable[str] = (), tz: str = "UTC", title: str | None = None, coder: str | None = None,
    include_deleted: bool = False,
) -> None:  # fmt: skip
    """Serve the dashboard until `stop` is set.

    `names` are further values of the Host header to answer to. With a `coder`, visitors can label posts in that name.
    """
    zone(tz)
    if coder is not None:
        if not coder.strip():
            raise UsageError("--coder takes the name that labels are to be kept under.")
        archive.stores.require_writable()
    token, names = (token or "").strip() or None, [name.partition(":")[0] for name in names]
    family, address = _resolve(host, port)
    is_local = ipaddress.ip_address(address).is_loopback
    if not token and (names or not is_local):
        cause = "--allow-host" if is_local else f"--host {host}"
        raise UsageError(f"With {cause}, other machines could read the archive. Set ARCHIVE_TOKEN to a long secret.")
    archive.version()  # an archive that cannot be read is reported now, and not to the first visitor
    try:
        listener = socket.create_server((address, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise ArchiveError(f"Cannot listen on port {port} of {host}: {cause}. Give another --port or --host.") from None
    with listener:
        # Accepted connections inherit this. Without it, a small answer waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port, live = listener.getsockname()[1], Live(archive)
        first = View(tz=tz, include_deleted=include_deleted)
        app = application(Site(live, title or archive.folder.name, first, coder and coder.strip()))
        guarded = Access(app, is_local=is_local, names=[host, *names], token=token, port=port)
        config = uvicorn.Config(
            guarded, lifespan="off", ws="none", log_level="error", access_log=False, server_header=False
        )
        archive.progress.say(f"Serving the dashboard at http://{_in_a_url(host, address)}:{port}/ until Ctrl-C.")
        asyncio.run(_run(_Server(config), listener, live, first, stop))


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the caller, who sets `stop`."""
        yield


def _resolve(host: str, port: int) -> tuple[socket.AddressFamily, str]:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise UsageError(f"{host!r} is not an address of this machine. Give one such as 127.0.0.1.") from None
    family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
    return family, str(address[0])


def _in_a_url(host: str, address: str) -> str:
    if ipaddress.ip_address(address).is_unspecified:
        return "localhost"
    return f"[{host}]" if ":" in host else host


async def _run(server: _Server, listener: socket.socket, live: Live, first: View, stop: threading.Event) -> None:
    serving, warming = asyncio.create_task(server.serve([listener])), asyncio.create_task(_warm_up(live, first))
    while not stop.is_set() and not serving.done():
        await asyncio.sleep(0.1)
    server.should_exit = True
    warming.cancel()
    await live.close()
    await serving


async def _warm_up(live: Live, view: View) -> None:
    """The top of the first page is worked out while its visitor is still opening a browser."""
    with suppress(ArchiveError):  # the page will meet the same error, and show it
        await asyncio.gather(*(live.part(name, view) for name in ("coverage", "volume")))
