"""The files of an account takeout: which may be stored, and what each needs to know of the others.

A takeout also holds private messages, addresses and contacts. Only its post files are ever written to raw/.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from archiver.formats.containers import frames
from archiver.formats.dialects.values import as_id, as_text, dig
from archiver.post import Json
from archiver.raw.store import Source

POSTS, NOTES, ACCOUNT, PRIVATE = "posts", "notes", "account", "private"

_PREFIX = re.compile(rb"\W*window\.YTD\.(\w+)\.part\d+|\W*var (user_details)\b|\W*\"?tweet_id\"?[,;\t]")
_ROLES = {
    **dict.fromkeys(("tweet", "tweets", "community_tweet", "deleted_tweet", "deleted_tweets"), POSTS),
    **dict.fromkeys(("note_tweet", "deleted_note_tweet"), NOTES),
    **dict.fromkeys(("account", "user_details"), ACCOUNT),
}
_POST_FILE = re.compile(r"(?:deleted-|community-)?tweets?(?:-part\d+)?\.js")


def role(head: bytes, layout: Json) -> str | None:
    """What a file that starts so is to a takeout; None if it is no part of one."""
    match = _PREFIX.match(frames.as_utf8(head[:1000], layout))
    if not match:
        return None
    kind = match[1] or match[2]
    return _ROLES.get(kind.decode(), PRIVATE) if kind else POSTS


def companions(path: Path) -> list[Path]:
    """The files beside a takeout's post file that hold its author and its long texts."""
    if not _POST_FILE.fullmatch(path.name):
        return []
    return [other for name in ("account.js", "note-tweet*.js") for other in path.parent.glob(name)]


@dataclass
class Takeouts:
    """What has been seen of each takeout, by folder. The post files wait here until all of it is known."""

    owners: dict[PurePosixPath, Json] = field(default_factory=dict)
    notes: dict[PurePosixPath, list[str]] = field(default_factory=dict)
    waiting: list[Source] = field(default_factory=list)

    def add_account(self, name: str, data: bytes, layout: Json) -> None:
        for record in frames.records(frames.as_utf8(data, layout), layout):
            account = dig(record.value, "account") or record.value
            owner = {
                "id": as_id(dig(account, "accountId") or dig(account, "id")),
                "handle": as_text(dig(account, "username") or dig(account, "screen_name")),
                "name": as_text(dig(account, "accountDisplayName") or dig(account, "full_name")),
            }
            if owner["handle"] or owner["id"]:
                folder = PurePosixPath(name).parent
                # The older archives keep this in data/js/, and tweets.csv at the top.
                self.owners[folder if "account" in record.value else folder.parent.parent] = owner

    def add_notes(self, source: Source) -> None:
        self.notes.setdefault(PurePosixPath(source.name).parent, []).append(source.segment)

    def finish(self) -> list[Source]:
        for source in self.waiting:
            folder = PurePosixPath(source.name).parent
            if folder in self.owners:
                source.context["owner"] = self.owners[folder]
            if folder in self.notes:
                source.context["notes"] = sorted(self.notes[folder])
        return self.waiting
