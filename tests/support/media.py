"""Invented pictures, posts that show them, and a loopback site that serves them."""

import hashlib
import json
import time
import zipfile

from tests.support.invented import WHEN, post_id, tweet
from tests.support.servers import Answer, StandIn


def picture(name):
    return b"\xff\xd8\xff\xe0" + f"the picture called {name}. ".encode() * 20 + b"\xff\xd9"


def video(name):
    content = f"the video called {name}. ".encode() * 20
    return b"\0\0\0\x10ftypisom\0\0\0\0" + (8 + len(content)).to_bytes(4) + b"mdat" + content


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def shown(pictures=(), videos=(), links=()):
    """A tweet's entities. Each video is its still and its file."""
    media = [{"type": "photo", "media_url_https": url} for url in pictures]
    for still, file in videos:
        variants = [{"content_type": "video/mp4", "bitrate": 1000, "url": file}]
        media.append({"type": "video", "media_url_https": still, "video_info": {"variants": variants}})
    entities = {"hashtags": [], "user_mentions": [], "urls": [{"expanded_url": url} for url in links]}
    return {"entities": entities, **({"extended_entities": {"media": media}} if media else {})}


def showing(number, *pictures, videos=(), links=(), **fields):
    return tweet(number, f"post number {number}", **shown(pictures, videos, links), **fields)


def takeout_posts(posts):
    """data/tweets.js, from each post's number and its entities."""
    tweets = [
        {"tweet": {"id_str": post_id(number), "full_text": f"post {number}", "created_at": WHEN, "favorite_count": "0", **entities}}
        for number, entities in posts.items()
    ]  # fmt: skip
    return b"window.YTD.tweets.part0 = " + json.dumps(tweets, indent=1).encode()


def zipped(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def held(archive, **options):
    """What the query `media` says: each address, with its file's hash or None."""
    return {row["media"]: row["sha256"] for row in archive.query("media", **options)}


def files_in(folder):
    """The hashes of the pictures and videos in an archive's or a backup's folder."""
    found = list(folder.glob("raw/media/*/*"))
    assert all(path.name == sha256(path.read_bytes()) for path in found)
    return {path.name for path in found}


class Site(StandIn):
    """`pages` has each path's answer, or its bytes, or a list of answers to give in turn. Any other path is gone."""

    def __init__(self):
        super().__init__()
        self.pages, self.times, self.host = {}, [], self.url.removeprefix("http://")

    def answer(self, request):
        self.times.append(time.monotonic())
        page = self.pages.get(request.path, Answer(b"Not found", 404))
        page = page(request) if callable(page) else page.pop(0) if isinstance(page, list) else page
        return Answer(page) if isinstance(page, bytes) else page

    def serve(self, path, page):
        self.pages[path] = page
        return self.url + path

    @property
    def paths(self):
        return [request.path for request in self.requests]


def redirect(to, **headers):
    return Answer(b"", 301, {"Location": to, **headers})
