"""The pictures and videos that come with an import: an export's, or those that another archive holds.

They wait until the import's posts are loaded, and a file is kept only if a post in the archive shows it. That one rule
keeps out the files of private messages, which Mastodon's export mixes with the rest, and those of erased posts.
"""

import secrets
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self

from archiver import fetched
from archiver.errors import plural
from archiver.formats.containers.streams import STEP, Stream
from archiver.importing import takeouts
from archiver.importing.inputs import Input, OtherArchive
from archiver.load.ledger import Ledger
from archiver.mongo.database import Database, chunks
from archiver.post import Json
from archiver.raw import journal, staging
from archiver.raw.media import FETCHED, FILE, Draft, Fetched, MediaStore, forgotten_in, name_of, records_in
from archiver.raw.sources import Source
from archiver.stores import Stores

_NO_POST = "no post in the archive shows it: its post is private, erased or not imported yet"
_NAMED = 4  # of the files and folders that were not stored


class _Waiting(NamedTuple):
    name: str
    place: takeouts.Attachment
    draft: Draft


@dataclass
class _Kept:
    files: int = 0  # also those that were held already
    skipped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


class Attachments:
    """Used in a `with` statement, it deletes at the end whatever has not been kept."""

    def __init__(self, stores: Stores, others: list[OtherArchive]) -> None:
        self._stores, self._store = stores, MediaStore(stores.raw)
        self._others = [other for other in others if FETCHED in other.raw]
        self._waiting: list[_Waiting] = []
        self._kept, self._stack, self._lock = _Kept(), ExitStack(), threading.Lock()
        self._folder: Path | None = None

    def __bool__(self) -> bool:
        return bool(self._waiting or self._others)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stack.close()

    def take(self, name: str, folder: str | None, stream: Stream, count: Callable[[int], None]) -> bool:
        """Write the file to a draft, if its path in an export shows that it is a post's. Any thread may call this."""
        if not (place := takeouts.attachment(f"{folder or ''}/{name}")):
            return False

        def content() -> Iterator[bytes]:
            while chunk := stream.read(STEP):
                count(len(chunk))
                yield chunk

        draft = Draft.write(self._draft_path(), content())
        if stream.damage:
            self._kept.problems.append(f"{name} {stream.damage}, so it was not stored. Import a sound copy.")
        elif not draft.size:
            self._kept.skipped[name] = "empty"
        else:
            self._waiting.append(_Waiting(name, place, draft))
        return True

    def keep(self, sources: list[Source], ledger: Ledger) -> None:
        """Once the import's posts are loaded, keep their files, and add to the ledger what was and was not kept."""
        if self:
            db = self._stores.database()
            with fetched.loading_turn(self._stores):
                self._keep_exported(db)
                for other in self._others:
                    self._adopt(db, other)
                fetched.catch_up(self._stores, db)
        kept = self._kept
        ledger.skipped |= kept.skipped
        ledger.problems += kept.problems
        if kept.files:
            ledger.notes.append(f"Pictures and videos kept with their posts: {kept.files:,}.")
        elif self._waiting and not sources:
            ledger.problems.append("No post in the archive shows those files. Import them together with their posts.")
        ledger.notes += kept.notes + _notes_on_exports(sources, ledger.skipped)

    def _draft_path(self) -> Path:
        with self._lock:
            self._folder = self._folder or self._stack.enter_context(staging.scratch(self._stores.raw.folder))
            return self._folder / secrets.token_hex(8)

    def _keep_exported(self, db: Database) -> None:
        on_mastodon = _on_mastodon(db, {each.place.ending for each in self._waiting if not each.place.post})
        fetched.catch_up(self._stores, db)
        for some in chunks(sorted(self._waiting), fetched.BATCH):
            named = {"_id": {"$in": [each.place.post for each in some]}}
            posts = {post["_id"]: post for post in db["all_posts"].find(named, fetched.ADDRESSES[FILE])}
            tied: list[tuple[Fetched, Draft]] = []
            for name, place, draft in some:
                if post := posts.get(place.post):
                    tied.append((draft.record(_address_on_x(post, place, draft), place.post, name), draft))
                elif shown := on_mastodon.get(place.ending):
                    tied.append((draft.record(*shown, name), draft))
                else:
                    self._kept.skipped[name] = _NO_POST
            self._store.add(fetched.new_entries(db, [record for record, _ in tied]), [draft for _, draft in tied])
            self._kept.files += len(tied)

    def _adopt(self, db: Database, other: OtherArchive) -> None:
        with other.raw[FETCHED].open() as file:
            theirs = journal.parse(file.read())
        self._kept.problems += [f"The other archive's {FETCHED} is damaged at line {line}." for line in theirs.damaged]
        records, forgotten = list(records_in(theirs.entries)), forgotten_in(journal.entries(self._store.list))
        # A backup drops every record whose id was forgotten, so a record that comes back needs a new id.
        tied = [
            each.renewed(each.post) if each.id in forgotten else each for each in fetched.tied_to_posts(db, records)
        ]
        self._store.add([entry for entry in theirs.entries if not forgotten.issuperset(entry.get("forgets", ()))], [])
        fetched.catch_up(self._stores, db)
        self._stores.progress.start("Storing pictures and links", len(tied), "records")
        for some in chunks(tied, fetched.BATCH):
            needed = {each.sha256 for each in some if each.sha256 and not self._store.is_intact(each.sha256)}
            drafts = [draft for each in needed if (draft := self._copy(each, other.raw.get(name_of(each))))]
            lost = needed - {draft.sha256 for draft in drafts}
            sound = [each for each in some if each.sha256 not in lost]
            self._store.add(fetched.new_entries(db, sound), drafts)
            self._kept.files += sum(bool(each.sha256) for each in sound)
            self._stores.progress.advance(len(some))
        if left := len(records) - len(tied):
            self._kept.notes.append(
                f"Of the other archive's pictures and links, {left:,} belong to no post here, and were not stored."
            )

    def _copy(self, sha256: str, file: Input | None) -> Draft | None:
        if file:
            with file.open() as opened:
                draft = Draft.write(self._draft_path(), iter(partial(opened.read, STEP), b""))
            if draft.sha256 == sha256:
                return draft
        self._kept.problems.append(f"The other archive's {name_of(sha256)} is {'damaged' if file else 'missing'}.")
        return None


def _notes_on_exports(sources: list[Source], skipped: dict[str, str]) -> list[str]:
    """Say which parts of each export were not stored, so that nobody deletes the export by mistake."""
    notes = []
    for root in sorted({PurePosixPath(each.name).parent for each in sources if takeouts.is_post_file(each.name)}):
        paths = (PurePosixPath(name) for name in skipped)
        within = [path.relative_to(root).parts for path in paths if path.is_relative_to(root) and path != root]
        folders = Counter(parts[0] for parts in within if len(parts) > 1)
        files = sorted(parts[0] for parts in within if len(parts) == 1)
        left = [f"{plural(count, 'file')} in {folder}/" for folder, count in sorted(folders.items())] + files[:_NAMED]
        if len(files) > _NAMED:
            left.append(f"and {plural(len(files) - _NAMED, 'more file')}")
        if left:
            notes.append(
                f"Only posts and their pictures and videos are stored from {root if root.name else 'this export'}. "
                f"Keep the export if you want the rest: {', '.join(left)}."
            )
    return notes


def _address_on_x(post: Json, place: takeouts.Attachment, draft: Draft) -> str:
    """The post's address for this file. If it has none, the file goes by its own name."""
    is_video = draft.type.startswith("video/") or place.ending.endswith(".mp4")
    addresses = post.get("videos" if is_video else "media") or []
    named = [address for address in addresses if _stem(address) == _stem(place.ending)]
    # An export may have another of a video's sizes than the best.
    is_only_video = is_video and len(addresses) == 1
    return str(named[0] if named else addresses[0] if is_only_video else f"{place.post}-{place.ending}")


def _stem(address: str) -> str:
    return address.partition("?")[0].rpartition("/")[2].partition(".")[0]


def _on_mastodon(db: Database, endings: set[str]) -> dict[str, tuple[str, str]]:
    """For those of these files that a post shows, its address there and the post's id."""
    found = {}
    for post in db["all_posts"].find({"platform": "mastodon"}, fetched.ADDRESSES[FILE]) if endings else ():
        for address in fetched.addresses_of(post, FILE):
            if (place := takeouts.attachment(address.partition("?")[0])) and place.ending in endings:
                found[place.ending] = address, post["_id"]
    return found
