"""A post's pictures and videos: which are held, and how each is described."""

import base64
from collections.abc import Iterator
from typing import TYPE_CHECKING

from archiver.fetched import HeldFile, held_file, held_files
from archiver.mongo.errors import plain_errors
from archiver.post import Json

if TYPE_CHECKING:
    from archiver.archive import Archive

_ROOM_IN_A_REPORT = 10 << 20  # bytes of pictures, so that the report can still be sent by e-mail


def kind_of(media_type: str) -> str:
    """How to show a held file. Its type was detected from its bytes, and is never one that a browser would run."""
    return {"image": "picture", "video": "video", "audio": "sound"}.get(media_type.partition("/")[0], "file")


def attachments(archive: "Archive", posts: list[Json]) -> dict[str, Json]:
    """By post id: its `files`, and its `other_alt_texts`, which could not be matched to a file."""
    with plain_errors():
        held = held_files(archive.raw, archive.database(), [post["id"] for post in posts])
    return {post["id"]: _of_post(post, held.get(post["id"], [])) for post in posts}


def _of_post(post: Json, held: list[HeldFile]) -> Json:
    pictures, videos, alt_texts = (post[name] or [] for name in ("media", "videos", "alt_texts"))
    is_paired = len(alt_texts) == len(pictures)
    described = dict(zip(pictures, alt_texts, strict=True)) if is_paired else {}
    files = {url: {"url": url, "kind": "picture", "alt": described.get(url)} for url in pictures}
    files |= {url: {"url": url, "kind": "video"} for url in videos}
    for file in held:
        known = files.get(file.address, {"url": file.address})
        files[file.address] = known | {"sha256": file.sha256, "kind": kind_of(file.type)}
    # If the numbers agree, each picture is a video's still. A still is shown only if it is held and its video is not.
    if len(pictures) == len(videos):
        for still, video in zip(pictures, videos, strict=True):
            if still != video and ("sha256" in files[video] or "sha256" not in files[still]):
                files[video]["alt"] = files.pop(still)["alt"]
    return {"files": list(files.values()), "other_alt_texts": [] if is_paired else alt_texts}


def embed_pictures(archive: "Archive", cards: list[Json]) -> None:
    """Put each held picture into its card as a `data` URL while there is room, since a report has no server."""
    room = _ROOM_IN_A_REPORT
    for picture in _held_pictures(cards):
        file = held_file(archive.raw, archive.database(), picture["sha256"])
        if file and file.size <= room and file.path.is_file():
            picture["data"] = f"data:{file.type};base64,{base64.b64encode(file.path.read_bytes()).decode()}"
            room -= file.size


def _held_pictures(cards: list[Json]) -> Iterator[Json]:
    for card in cards:
        yield from (file for file in card.get("files", ()) if file["kind"] == "picture" and "sha256" in file)
        yield from _held_pictures([card[name] for name in ("retweeted", "quoted") if card.get(name)])
