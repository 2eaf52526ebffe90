"""The files of an account takeout: which may be stored, and what each needs to know of the others.

A takeout also holds private messages, addresses and contacts. Only the posts, their pictures, the likes and the
public profile go into raw/.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from archiver.formats.containers import frames
from archiver.formats.dialects.values import as_id, as_text, as_time, dig
from archiver.post import Json
from archiver.raw.sources import Source

# What a file can be to a takeout. Notes are stored, and read together with its posts: the long texts and the profile.
POSTS, NOTES, LIKES, ACCOUNT, PRIVATE = "posts", "notes", "likes", "account", "private"

_ASSIGNMENT = rb"window\.YTD\.(\w+)\.part\d+ *= *\["
_PREFIX = re.compile(rb"\W*" + _ASSIGNMENT + rb"|\W*var (user_details)\b|\W*tweet_id\"?[,;\t]")
_COUNT_AS_TEXT = re.compile(rb'"favorite_count"\s*:\s*"')  # how a post file is known once its prefix is taken off
_ROLES = {
    **dict.fromkeys(("tweet", "tweets", "community_tweet", "twitter_circle_tweet"), POSTS),
    **dict.fromkeys(("deleted_tweet", "deleted_tweets"), POSTS),
    **dict.fromkeys(("note_tweet", "deleted_note_tweet", "profile"), NOTES),
    **dict.fromkeys(("account", "user_details"), ACCOUNT),
    "like": LIKES,
}
_POST_FILE = re.compile(r"(?:deleted-|community-|twitter-circle-)?tweets?(?:-part\d+)?\.js(?:on)?(?:\.\w+)?")
_OUTBOX = "outbox.json"
_ON_X = re.compile(r"(?:^|/)(?:deleted_|community_|twitter_circle_)?tweets?_media/(?P<post>\d+)-(?P<file>[^/]+)$")
_ON_MASTODON = re.compile(r"(?:^|/)(?P<file>media_attachments/files/(?:\d+/)+original/[^/.][^/]*)$")
_PART = re.compile(r"part\W?\d+|-\d{3}(?=\.zip)", re.IGNORECASE)


class Attachment(NamedTuple):
    post: str  # its id, if the file's name gives it
    ending: str  # of the address by which its post shows it


class Mixed(Exception):
    """One file joins a takeout's posts and its private files."""


def role(head: bytes, layout: Json) -> str | None:
    """What a file that starts so is to a takeout; None if it is no part of one."""
    text = frames.as_utf8(head[:6000], layout)
    if match := _PREFIX.match(text):
        return _role(kind) if (kind := match[1] or match[2]) else POSTS
    return POSTS if _COUNT_AS_TEXT.search(text) else None


def _role(kind: bytes) -> str:
    return _ROLES.get(kind.decode(), PRIVATE)


def unmixed(pieces: Iterator[tuple[bytes, Json]], own_role: str | None) -> Iterator[tuple[bytes, Json]]:
    """Yields the same frames, but raises if a file of another role starts in one, as after `cat *.js`."""
    for data, layout in pieces:
        kinds = re.findall(_ASSIGNMENT, frames.as_utf8(data, layout)) if own_role else []
        if any(_role(kind) != own_role for kind in kinds):
            raise Mixed("it joins several files of a takeout, which may be private. Import the takeout as it came.")
        yield data, layout


def attachment(name: str) -> Attachment | None:
    """None unless a file of this name is where an export keeps its posts' pictures and videos."""
    if on_x := _ON_X.search(name):
        return Attachment(on_x["post"], on_x["file"])
    on_mastodon = _ON_MASTODON.search(name)
    return Attachment("", on_mastodon["file"]) if on_mastodon else None


def is_post_file(name: str) -> bool:
    """Whether it has the name that X's or Mastodon's export gives to a file of posts."""
    base = name.rpartition("/")[2]
    return base == _OUTBOX or (base.endswith(".js") and bool(_POST_FILE.fullmatch(base)))


def companions(path: Path) -> list[Path]:
    """The files beside a takeout's post file that hold its author, its long texts and its pictures."""
    pictures = (path.parent.glob(pattern) for pattern in ("*_media/*", "media_attachments/files/*/*/*/original/*"))
    found = [file for files in pictures for file in files if attachment(str(file))] if is_post_file(path.name) else []
    return found + _account_and_notes(path)


def _account_and_notes(path: Path) -> list[Path]:
    if not _POST_FILE.fullmatch(path.name):
        return []
    return [
        other
        for name in ("account.js", "profile.js", "note-tweet*.js")
        for other in (*path.parent.glob(name), *path.parent.glob(f"{name}.*"))
    ]


@dataclass
class Takeouts:
    """What has been seen of each takeout, by folder. The post files wait here until all of it is known."""

    owners: dict[PurePosixPath, Json] = field(default_factory=dict)
    notes: dict[PurePosixPath, list[str]] = field(default_factory=dict)
    waiting: list[Source] = field(default_factory=list)

    def add_account(self, name: str, data: bytes, layout: Json) -> None:
        for record in frames.records(frames.as_utf8(data, layout), layout):
            account = dig(record.value, "account") or record.value
            owner: Json = {
                "id": as_id(dig(account, "accountId") or dig(account, "id")),
                "handle": as_text(dig(account, "username") or dig(account, "screen_name")),
                "name": as_text(dig(account, "accountDisplayName") or dig(account, "full_name")),
            }
            if made := as_time(dig(account, "createdAt") or dig(account, "created_at")):
                owner["created_at"] = made
            if owner["handle"] or owner["id"]:
                folder = PurePosixPath(name).parent
                # The older archives keep this in data/js/, and tweets.csv at the top.
                self.owners[folder if "account" in record.value else folder.parent.parent] = owner

    def add_notes(self, source: Source) -> None:
        self.notes.setdefault(PurePosixPath(source.name).parent, []).extend(source.segments)

    def finish(self) -> list[Source]:
        """Give each file of posts its owner and its notes."""
        homes: dict[str, list[PurePosixPath]] = {}
        for folder in self.owners:
            homes.setdefault(_without_part_number(folder), []).append(folder)

        def home_of(folder: PurePosixPath) -> PurePosixPath:
            """Where its account is. A large takeout comes as zips whose names differ only in a part number."""
            others = homes.get(_without_part_number(folder), [])
            return others[0] if folder not in self.owners and len(others) == 1 else folder

        notes: dict[PurePosixPath, set[str]] = {}
        for folder, segments in self.notes.items():
            notes.setdefault(home_of(folder), set()).update(segments)
        for source in self.waiting:
            home = home_of(PurePosixPath(source.name).parent)
            if home in self.owners:
                source.context["owner"] = self.owners[home]
            if home in notes:
                source.context["notes"] = sorted(notes[home])
        return self.waiting


def _without_part_number(folder: PurePosixPath) -> str:
    return _PART.sub("", str(folder))
