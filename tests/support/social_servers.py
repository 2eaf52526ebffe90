"""Stand-ins for Bluesky's Jetstream and public API, and for a Mastodon server, written from their documented behaviour."""

import json
import threading
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.support.servers import Answer, StandIn, Streamed

POSTS, REPOSTS = "app.bsky.feed.post", "app.bsky.feed.repost"
XRPC = "/xrpc/network.bsky.jetstream.subscribeEvents"
MASTODON_TOKEN = "dummy-mastodon-token-0123456789"


class Jetstream:
    """Replays `events` from the cursor, or all of them, and then sends new ones as they are added.

    `drops` says after how many events each connection is cut. Events before `floor` have been forgotten. Those from
    `open_segment` on are all replayed for any time among them, as the rewritten server has done.
    """

    def __init__(self):
        self.events, self.queries, self.drops, self.floor = [], [], [], 0
        self.open_segment = None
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

    def repost(self, uri, did="did:plc:birch"):
        record = {"$type": REPOSTS, "subject": {"uri": uri, "cid": "bafy"}, "createdAt": "2026-03-04T06:00:00.000Z"}
        key = f"3k{len(self.events):011}"
        self._add(did, {"operation": "create", "collection": REPOSTS, "rkey": key, "record": record})
        return f"at://{did}/{REPOSTS}/{key}"

    def delete(self, uri):
        _, _, did, collection, key = uri.split("/")
        self._add(did, {"operation": "delete", "collection": collection, "rkey": key})

    def close_account(self, did, status="deleted"):
        self._add(did, {"did": did, "active": False, "status": status}, "account")

    def rename(self, did, handle):
        self._add(did, {"did": did, "handle": handle}, "identity")

    def _add(self, did, content, kind="commit"):
        self.time_us += 1000
        self.events.append({"did": did, "time_us": self.time_us, "kind": kind, kind: content})

    def _check(self, connection, request):
        path, query = urlsplit(request.path).path, parse_qs(urlsplit(request.path).query)
        self.queries.append(query)
        if path not in ("/subscribe", XRPC):
            return connection.respond(404, "not found")
        return connection.respond(400, "InvalidRequest") if path == XRPC and "wantedCollections" in query else None

    def _send(self, connection):
        query, is_v2 = self.queries[-1], connection.request.path.startswith(XRPC)
        start = max(min(int(query.get("cursor", [0])[0]), self.open_segment or 1 << 63), self.floor)
        collections = query.get("collections" if is_v2 else "wantedCollections")
        dids, left = query.get("dids" if is_v2 else "wantedDids"), self.drops.pop(0) if self.drops else -1
        place = 0
        while left and not self._closing.is_set():
            if place == len(self.events):
                time.sleep(0.01)
                continue
            event, place = self.events[place], place + 1
            is_of_collection = "commit" not in event or not collections or event["commit"]["collection"] in collections
            if event["time_us"] >= start and is_of_collection and (not dids or event["did"] in dids):
                left -= 1
                try:
                    connection.send(json.dumps(_v2(event, place) if is_v2 else event))
                except ConnectionClosed:
                    return


def _v2(event, seq):
    at = (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=event["time_us"])).isoformat()
    kind = event["kind"]
    payload = {"$type": f"network.bsky.jetstream.subscribeEvents#{kind}", "seq": seq, "did": event["did"], "time": at}
    return {"$type": "message", "payload": payload | (event[kind] if kind == "commit" else {kind: event[kind]})}


def _stamp(seconds):
    return f"{datetime(2026, 3, 4) + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%S}.000Z"


class BlueskyApi(StandIn):
    """Each account NAME has the handle NAME.bsky.social. A thread is given no deeper than `deepest`."""

    NAMES = ("alder", "birch")

    def __init__(self):
        super().__init__()
        self.views, self.items, self.deleted, self.deepest = {}, [], set(), 6
        self.env = {"BLUESKY_API_URL": self.url}

    def post(self, name="alder", reply_to=None):
        """Returns the post's URI."""
        at, uri = _stamp(len(self.items)), f"at://did:plc:{name}/{POSTS}/3k{len(self.items):011}"
        record = {"$type": POSTS, "text": f"Post {len(self.items)}", "createdAt": at}
        if reply_to:
            parent = self.views[reply_to]
            root = parent["record"].get("reply", {}).get("root", {"uri": reply_to})
            record["reply"] = {"root": root, "parent": {"uri": reply_to}}
            parent["replyCount"] += 1
        author = {"did": f"did:plc:{name}", "handle": f"{name}.bsky.social"}
        self.views[uri] = {"uri": uri, "author": author, "record": record, "replyCount": 0, "indexedAt": at}
        self.items.append((author["did"], {"post": self.views[uri]}))
        return uri

    def repost(self, original, name="alder"):
        uri, by = f"at://did:plc:{name}/{REPOSTS}/3k{len(self.items):011}", {"handle": f"{name}.bsky.social"}
        reason = {"by": by | {"did": f"did:plc:{name}"}, "uri": uri, "indexedAt": _stamp(len(self.items))}
        self.items.append((f"did:plc:{name}", {"post": self.views[original], "reason": reason}))
        return uri

    def answer(self, request):
        query, method = request.query, request.path.rpartition(".")[2]
        if "Authorization" in request.headers or not 1 <= int(query.get("limit", 50)) <= 100:
            return Answer({"error": "InvalidRequest"}, 400)
        if method == "resolveHandle" and query["handle"] in (f"{name}.bsky.social" for name in self.NAMES):
            return Answer({"did": f"did:plc:{query['handle'].partition('.')[0]}"})
        if method == "getAuthorFeed" and query["actor"].removeprefix("did:plc:") in self.NAMES:
            return Answer(self._feed(query["actor"], int(query.get("cursor", 1 << 30)), int(query["limit"])))
        if method == "getPostThread" and query["uri"] in self.views.keys() - self.deleted:
            below, above = min(int(query["depth"]), self.deepest), min(int(query["parentHeight"]), self.deepest)
            return Answer({"thread": self._node(query["uri"], below, above)})
        return Answer({"error": "NotFound", "message": "Not found"}, 400)

    def _feed(self, did, before, limit):
        """What is deleted is left out after paging, so a page can be short."""
        numbers = [number for number, (by, _) in enumerate(self.items) if by == did and number < before][::-1][:limit]
        feed = [item for number in numbers if (item := self.items[number][1])["post"]["uri"] not in self.deleted]
        return {"feed": feed} | ({"cursor": str(numbers[-1])} if numbers else {})

    def _node(self, uri, below, above):
        if uri in self.deleted:
            return {"$type": "app.bsky.feed.defs#notFoundPost", "uri": uri, "notFound": True}
        node = {"$type": "app.bsky.feed.defs#threadViewPost", "post": self.views[uri]}
        if above and (parent := self._parent(uri)):
            node["parent"] = self._node(parent, 0, above - 1)
        if below:
            node["replies"] = [self._node(each, below - 1, 0) for each in self.views if self._parent(each) == uri]
        return node

    def _parent(self, uri):
        return self.views[uri]["record"].get("reply", {}).get("parent", {}).get("uri")


def event(name, data):
    text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
    return f"event: {name}\ndata: {text}\n\n".encode()


class MastodonServer(StandIn):
    """`connections` holds, by hashtag, an answer for each connection to the stream.

    `access` is who may read the hashtag feeds. Every post is by the account ash, whose id is 1.
    """

    def __init__(self):
        super().__init__()
        self.statuses, self.connections, self.is_private = [], {}, False
        self.access = {"local": "public", "remote": "public"}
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

    def reply(self, parent):
        (status,) = self.add(1)
        status["in_reply_to_id"], parent["replies_count"] = parent["id"], parent.get("replies_count", 0) + 1
        return status

    def uris(self):
        return {status["uri"] for status in self.statuses}

    def answer(self, request):
        query = request.query
        if request.path == "/api/v2/instance":
            urls = {"streaming": self.url.replace("http", "ws")}
            return Answer({"configuration": {"urls": urls, "timelines_access": {"hashtag_feeds": self.access}}})
        if request.path == "/api/v1/streaming/hashtag":
            if request.headers.get("Authorization") != f"Bearer {MASTODON_TOKEN}":
                return Answer({"error": "Missing access token"}, 401)
            waiting = self.connections.get(query["tag"])
            return waiting.pop(0) if waiting else Streamed([b":)\n"])
        if self.is_private:
            return Answer({"error": "This method requires an authenticated user"}, 422)
        _, _, _, kind, key, *rest = request.path.split("/")
        if kind == "timelines":
            is_open = self.access["remote"] in ("public", "Authorization" in request.headers and "authenticated")
            return self._page([s for s in self.statuses if s["tags"][0]["name"] == rest[0] and is_open], query)
        if key == "lookup" and query["acct"] in ("ash", "ash@far.example"):
            return Answer({"id": "1", "acct": query["acct"]})
        if (kind, key) == ("accounts", "1"):
            return self._page(self.statuses, query)
        if kind == "statuses" and (status := self._status(key)):
            return Answer(self._context(status) if rest else status)
        return Answer({"error": "Record not found"}, 404)

    def _page(self, statuses, query):
        limit, after, before = (
            min(40, int(query["limit"])),
            int(query.get("min_id", 0)),
            int(query.get("max_id", 1 << 64)),
        )
        found = [status for status in statuses if after < int(status["id"]) < before]
        return Answer((found[:limit] if after else found[-limit:])[::-1])

    def _status(self, key):
        return next((status for status in self.statuses if status["id"] == key), None)

    def _context(self, status):
        """As it is without a login: the 40 nearest ancestors, and the first 60 descendants, to a depth of 20."""

        def below(parent, depth):
            for reply in self.statuses:
                if depth and reply.get("in_reply_to_id") == parent["id"]:
                    yield reply
                    yield from below(reply, depth - 1)

        above = [status]
        while parent := self._status(above[0].get("in_reply_to_id")):
            above.insert(0, parent)
        return {"ancestors": above[:-1][-40:], "descendants": list(below(status, 20))[:60]}
