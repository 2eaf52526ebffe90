"""What the stages work on: the archive's folders, raw/, the database and the mirror."""

import os
import threading
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import pymongo
import xxhash

from archiver import settings
from archiver.durable import replacing
from archiver.errors import ArchiveError, UsageError
from archiver.mirror.folder import Mirror
from archiver.mongo import install
from archiver.mongo.database import Database
from archiver.mongo.errors import plain_errors
from archiver.mongo.server import Server
from archiver.progress import Progress
from archiver.raw.store import RawStore

DEFAULT_FOLDER = "tweet-archive"
OWN_FOLDERS = ("raw", "db", "mirror", "state")

_CLOSING_SECONDS = 0.2


class Stores:
    def __init__(self, folder: Path, mongo: str | None, progress: Progress) -> None:
        self.folder, self.progress = folder, progress
        self.raw = RawStore(folder / "raw")
        self.state = folder / "state"
        self._mongo = mongo
        self._db: Database | None = None
        self._connecting = threading.Lock()

    @cached_property
    def external_uri(self) -> str | None:
        """None if the archive uses the embedded server."""
        uri = self._mongo or os.environ.get("ARCHIVE_MONGO_URI") or settings.read(self.folder).get("mongo")
        if uri and not uri.startswith(("mongodb://", "mongodb+srv://")):
            raise UsageError("A MongoDB URI starts with mongodb://, as in mongodb://localhost:27017/tweet_archive.")
        return uri or None

    @property
    def is_read_only(self) -> bool:
        return self.raw.exists() and not (self.raw.is_writable() and os.access(self.folder, os.W_OK))

    @property
    def working_folder(self) -> Path:
        """Where all that is derived from raw/ is kept: the archive's own folder, unless that cannot be written."""
        if not self.is_read_only:
            return self.folder
        self.cached_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.cached_folder

    @property
    def cached_folder(self) -> Path:
        """The working folder for the times when this archive is read-only."""
        place = xxhash.xxh3_64_hexdigest(os.fsencode(self.folder.resolve()))
        return install.cache_folder() / "read-only" / f"{self.raw.id()}-{place}"

    @property
    def server(self) -> Server:
        return Server(self.working_folder / "db")

    def create(self) -> None:
        """Make the archive if there is none, readable by its owner only."""
        self.require_writable()
        is_new = not self.raw.exists()
        if is_new:
            self._refuse_nesting()
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        if is_new:
            if not any(self.folder.iterdir()):
                self.folder.chmod(0o700)
            (self.folder / "queries").mkdir(exist_ok=True)
            if not (self.folder / settings.NAME).exists():
                with replacing(self.folder / settings.NAME) as draft:
                    draft.write_text(settings.TEMPLATE)
        self.raw.create()
        if is_new:
            self.progress.mention(f"Made a new archive in {self.folder}.")

    def require(self) -> None:
        """Raise unless the folder holds an archive in a format that we know."""
        if not self.raw.exists():
            self._refuse_nesting()
            raise ArchiveError(
                f"There is no archive in {self.folder}. Make one with `archive import FILE`, or name yours with --dir."
            )
        self.raw.id()

    def database(self) -> Database:
        """The connection. The embedded server is started if it is not running."""
        with self._connecting, plain_errors():
            if self._db and not self.external_uri and not self.server.serves(self._db.uri):
                self.close()
            self._db = self._db or Database(self.external_uri or self.server.start(self.progress))
            return self._db

    def external_uri_with_name(self) -> str:
        """With the database's name. If that is added, the login stays in the database that it defaulted to."""
        db = self.database()
        address, mark, options = db.uri.partition("?")
        scheme, _, rest = address.partition("://")
        if rest.rpartition("@")[2].partition("/")[2]:
            return db.uri
        if "@" in rest and "authsource=" not in options.lower() and scheme == "mongodb":
            mark, options = "?", "&".join(filter(None, (options, "authSource=admin")))
        return f"{address.rstrip('/')}/{db.name}{mark}{options}"

    def connect_meanwhile(self) -> None:
        """Start the embedded server while the caller does something else. If that fails, the next use says why."""

        def connect() -> None:
            with suppress(ArchiveError, OSError):
                self.database()

        if not self.external_uri and install.is_installed():
            threading.Thread(target=connect, daemon=True).start()

    def close(self) -> None:
        if self._db:
            # The driver first ends its sessions, for which it would wait ten seconds if the server has stopped.
            with pymongo.timeout(_CLOSING_SECONDS):
                self._db.client.close()
            self._db = None

    def mirror(self) -> Mirror:
        return Mirror(
            self.working_folder / "mirror", self.database(), self.progress, settings.query_memory(self.folder)
        )

    def require_writable(self) -> None:
        if self.is_read_only:
            raise ArchiveError(
                f"{self.folder} is read-only, so it can be queried, verified and backed up, not changed."
            )

    def refuse_within(self, path: Path, step: str) -> None:
        """Raise if writing to this path could spoil one of the archive's own files."""
        real, folder = path.expanduser().resolve(), self.folder.resolve()
        for name in (*OWN_FOLDERS, "queries", settings.NAME):
            if real.is_relative_to((folder / name).resolve()):
                raise UsageError(f"{name}{'/' if name != settings.NAME else ''} holds the archive's own record. {step}")

    def _refuse_nesting(self) -> None:
        if self.folder.name == DEFAULT_FOLDER and RawStore(self.folder.parent / "raw").exists():
            raise ArchiveError(f"{self.folder.parent} is an archive itself. Go up a folder, or give --dir . to use it.")
