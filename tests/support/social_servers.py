"""Stand-ins for Bluesky's Jetstream and for a Mastodon server, written from their documented behaviour."""

import json
import threading
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.support.servers import Answer, StandIn, Streamed

POSTS = "app.bsky.feed.post"
XRPC = "/xrpc/network.bsky.jetstream.subscribeEvents"
MASTODON_TOKEN = "dummy-mastodon-token-0123456789"


class Jetstream:
    """Replays `events` from the cursor, or all of them, and then sends new ones as they are added.

    `drops` says after how many events each connection is cut. Events before `floor` have been forgotten.
    """

    def __init__(self):
        self.events, self.queries, self.drops, self.floor = [], [], [], 0
        self.time_us = time.time_ns() // 1000
        self._server = serve(self._send, "127.0.0.1", 0, process_request=self._check, compression=None)
        self._closing = threading.Event()
        self.url = f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()

    def post(self, text, langs=("en",), did="did:plc:alder"):
        """Returns the post's URI."""
        record = {"$type": POSTS, "text": text, "langs": list(langs), "createdAt": "2026-03-04T05:06:07.000Z"}
        key = f"3k{len(self.events):011}"
        self._add(did, {"operation": "create", "collection": POSTS, "rkey": key, "record": record})
        return f"at://{did}/{POSTS}/{key}"

    def delete(self, uri):
        _, _, did, _, key = uri.split("/")
        self._add(did, {"operation": "delete", "collection": POSTS, "rkey": key})

    def _add(self, did, commit):
        self.time_us += 1000
        self.events.append({"did": did, "time_us": self.time_us, "kind": "commit", "commit": commit})

    def _check(self, connection, request):
        path, query = urlsplit(request.path).path, parse_qs(urlsplit(request.path).query)
        self.queries.append(query)
        if path not in ("/subscribe", XRPC):
            return connection.respond(404, "not found")
        return connection.respond(400, "InvalidRequest") if path == XRPC and "wantedCollections" in query else None

    def _send(self, connection):
        query, is_v2 = self.queries[-1], connection.request.path.startswith(XRPC)
        start = max(int(query.get("cursor", [0])[0]), self.floor)
        dids, left = query.get("dids" if is_v2 else "wantedDids"), self.drops.pop(0) if self.drops else -1
        place = 0
        while left and not self._closing.is_set():
            if place == len(self.events):
                time.sleep(0.01)
                continue
            event, place = self.events[place], place + 1
            if event["time_us"] >= start and (not dids or event["did"] in dids):
                left -= 1
                try:
                    connection.send(json.dumps(_v2(event, place) if is_v2 else event))
                except ConnectionClosed:
                    return


def _v2(event, seq):
    at = (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=event["time_us"])).isoformat()
    payload = {"$type": "network.bsky.jetstream.subscribeEvents#commit", "seq": seq, "did": event["did"], "time": at}
    return {"$type": "message", "payload": payload | event["commit"]}


class Handles(StandIn):
    def answer(self, request):
        if request.query["handle"] == "birch.bsky.social":
            return Answer({"did": "did:plc:birch"})
        return Answer({"error": "InvalidRequest", "message": "Unable to resolve handle"}, 400)


def event(name, data):
    text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
    return f"event: {name}\ndata: {text}\n\n".encode()


class MastodonServer(StandIn):
    """`connections` holds, by hashtag, an answer for each connection to the stream."""

    def __init__(self):
        super().__init__()
        self.statuses, self.connections, self.is_private = [], {}, False
        self.env = {"MASTODON_URL": self.url, "MASTODON_ACCESS_TOKEN": MASTODON_TOKEN}

    def add(self, count, tag="rain", text="Wet"):
        """Ids pass from three digits to four, as they would missort as text."""
        for number in range(len(self.statuses), len(self.statuses) + count):
            self.statuses.append({
                "id": str(990 + number),
                "uri": f"https://far.example/users/ash/statuses/{7000 + number}",
                "created_at": "2026-03-04T05:06:07.000Z",
                "content": f"<p>{text} {number}</p>",
                "account": {"id": "1", "acct": "ash@far.example", "url": "https://far.example/@ash"},
                "tags": [{"name": tag}],
            })  # fmt: skip
        return self.statuses[-count:]

    def uris(self):
        return {status["uri"] for status in self.statuses}

    def answer(self, request):
        query = request.query
        if request.path == "/api/v2/instance":
            return Answer({"configuration": {"urls": {"streaming": self.url.replace("http", "ws")}}})
        if request.path == "/api/v1/streaming/hashtag":
            if request.headers.get("Authorization") != f"Bearer {MASTODON_TOKEN}":
                return Answer({"error": "Missing access token"}, 401)
            waiting = self.connections.get(query["tag"])
            return waiting.pop(0) if waiting else Streamed([b":)\n"])
        if self.is_private:
            return Answer({"error": "This method requires an authenticated user"}, 422)
        tag, limit = request.path.removeprefix("/api/v1/timelines/tag/"), min(40, int(query["limit"]))
        after, before = int(query.get("min_id", 0)), int(query.get("max_id", 1 << 64))
        found = [s for s in self.statuses if s["tags"][0]["name"] == tag and after < int(s["id"]) < before]
        return Answer((found[:limit] if after else found[-limit:])[::-1])
