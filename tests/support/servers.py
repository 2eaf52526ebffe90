"""What the stand-in services share: a loopback HTTP server whose answers can be scripted."""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: object


@dataclass
class Answer:
    body: object = None  # JSON, or bytes
    status: int = 200
    headers: dict = field(default_factory=dict)
    cut: bool = False  # send half of it and hang up


@dataclass
class Streamed:
    """Chunks to send, which may be a generator. Then: "hold" in silence, "close" properly, or "drop" the socket."""

    chunks: object = ()
    then: str = "hold"


class StandIn:
    """Use as a context manager. `script` holds answers that come before the service's own: None lets one through."""

    def __init__(self):
        self.requests, self.script, self.sent = [], [], []
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.service = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request):
        raise NotImplementedError

    def asked(self, ending):
        """The queries of the requests whose path ends so."""
        return [request.query for request in self.requests if request.path.endswith(ending)]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True

    def do_GET(self):
        service, parts = self.server.service, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        request = Request(self.command, parts.path, dict(parse_qsl(parts.query)), dict(self.headers), body)
        service.requests.append(request)
        answer = (service.script.pop(0) if service.script else None) or service.answer(request)
        if isinstance(answer, Streamed):
            self._stream(answer)
            return
        content = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        service.sent.append(content)
        self.send_response(answer.status)
        for name, value in {"Content-Length": len(content), **answer.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if answer.cut else content)
        self.close_connection = answer.cut

    do_POST = do_GET

    def _stream(self, answer):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        for chunk in answer.chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        if answer.then == "hold":
            self.server.service.closing.wait()
        elif answer.then == "close":
            self.wfile.write(b"0\r\n\r\n")
        self.close_connection = True


def until(condition):
    """Wait for something that another thread or process does. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value
