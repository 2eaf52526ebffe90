"""Fetching one picture or video: the original if its platform has one, and otherwise what the post shows."""

import re
import secrets
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import orjson

from archiver.fetching.client import Answer, Failure, Gone, Redirect, Refused, Transient
from archiver.fetching.schedule import MOST_REDIRECTS, Request, Steps
from archiver.formats.dialects.values import as_text, dig, objects
from archiver.raw import media_types
from archiver.raw.media import FILE, Draft, Fetched

X_PICTURES = "https://pbs.twimg.com"
BLUESKY_PICTURES, BLUESKY_VIDEOS = "https://cdn.bsky.app", "https://video.bsky.app"
DID_DIRECTORY = "https://plc.directory"

_X_PICTURE = re.compile(r"/media/([\w-]+)(?:\.(\w+)(?::\w+)?(?:\?.*)?|\?(?:.*&)?format=(\w+).*)")
_BLUESKY_PICTURE = re.compile(r"/img/\w+/plain/(did:[\w.:%-]+)/(\w+)(?:@\w+)?")
_BLUESKY_VIDEO = re.compile(r"/watch/(did:[\w.:%-]+)/(\w+)/playlist\.m3u8.*")
_LONGEST_DID_DOCUMENT = 1 << 16
_MOST_ACCOUNTS = 10_000  # whose servers are remembered


class Downloads:
    def __init__(self, folder: Path, most_bytes: int) -> None:
        self._folder, self._most_bytes = folder, most_bytes
        self._servers: dict[str, str] = {}  # of Bluesky's accounts; "" for one that has none

    def steps(self, address: str, post: str) -> Steps:
        """A lesser copy is taken only if the original is gone, and not because its host is down for the moment."""
        places, failure = places_on_x(address) or [address], Gone("the account has no server")
        if blob := blob_of(address):
            server = yield from self._server_of(blob[0])
            original = [f"{server}/xrpc/com.atproto.sync.getBlob?did={blob[0]}&cid={blob[1]}"] if server else []
            places = original if ".m3u8" in address else original + places  # a playlist is no file
        for place in places:
            try:
                origin, draft = yield from _following(Request(place, self._download))
                return draft.record(address, post, origin), draft
            except Gone as error:
                failure = error
        return Fetched(kind=FILE, address=address, post=post, failure=str(failure)), None

    def _server_of(self, did: str) -> Generator[Request, Any, str]:
        server, web_host = "", did.removeprefix("did:web:")
        url = f"{DID_DIRECTORY}/{did}" if web_host == did else f"https://{unquote(web_host)}/.well-known/did.json"
        with suppress(Gone):
            _, server = yield from _following(Request(url, _server_in, lambda: self._servers.get(did)))
        if len(self._servers) >= _MOST_ACCOUNTS:
            self._servers.clear()
        self._servers[did] = server
        return server

    def _download(self, answer: Answer) -> Draft:
        self._check_size(answer.length or 0)
        draft = Draft.write(self._folder / secrets.token_hex(8), self._checked(answer.chunks()))
        if draft.type == media_types.UNKNOWN or not (
            answer.marks_its_end or media_types.ends_properly(draft.path, draft.type)
        ):
            draft.path.unlink()
            raise _not_media() if draft.type == media_types.UNKNOWN else Transient("the download was cut short")
        return draft

    def _checked(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        size = 0
        for chunk in chunks:
            if not size and len(chunk) >= media_types.HEAD and media_types.type_of(chunk) == media_types.UNKNOWN:
                raise _not_media()
            size += len(chunk)
            self._check_size(size)
            yield chunk

    def _check_size(self, size: int) -> None:
        if size > self._most_bytes:
            raise Refused(f"it is larger than {self._most_bytes / 1e6:,g} MB. To keep it, raise --max-mb")


def places_on_x(address: str) -> list[str]:
    """Where to ask for a photo on X, the best first. Empty for any other address."""
    if not (photo := _X_PICTURE.fullmatch(_path_on(X_PICTURES, address))):
        return []
    return [f"{X_PICTURES}/media/{photo[1]}?format={photo[2] or photo[3]}&name={size}" for size in ("orig", "large")]


def blob_of(address: str) -> tuple[str, str] | None:
    """The account and the content id of a picture or a video on Bluesky, whose own addresses give re-encoded copies."""
    picture, video = _path_on(BLUESKY_PICTURES, address), unquote(_path_on(BLUESKY_VIDEOS, address))
    blob = _BLUESKY_PICTURE.fullmatch(picture) or _BLUESKY_VIDEO.fullmatch(video)
    return (blob[1], blob[2]) if blob else None


def _path_on(site: str, address: str) -> str:
    """What follows the site in the address, with either scheme; "" if the address is elsewhere."""
    start, rest = site.partition("://")[2], address.partition("://")[2]
    return rest.removeprefix(start) if rest.startswith(f"{start}/") else ""


def _following(request: Request) -> Generator[Request, Any, tuple[str, Any]]:
    """The address that answered at last, and what was read there."""
    for _ in range(MOST_REDIRECTS + 1):
        try:
            return request.url, (yield request)
        except Redirect as redirect:
            request = request._replace(url=redirect.to)
    raise Gone(f"it redirects more than {MOST_REDIRECTS} times")


def _server_in(answer: Answer) -> str:
    """The address of the server that a DID document names."""
    try:
        document = orjson.loads(answer.start(_LONGEST_DID_DOCUMENT))
    except orjson.JSONDecodeError:
        raise Failure("the account's DID document is not JSON") from None
    servers = (each for each in objects(dig(document, "service")) if as_text(each.get("id")).endswith("#atproto_pds"))
    return next((as_text(each.get("serviceEndpoint")).rstrip("/") for each in servers), "")


def _not_media() -> Failure:
    return Failure("the answer is not a picture, a video or a recording")
