"""Objects in Google Cloud Storage and Amazon S3, through fsspec."""

import io
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple

from archiver.errors import ArchiveError, UsageError, needs_extra, unknown

SCHEMES = ("gs", "s3")

_BLOCK = 8 << 20
_CREDENTIALS = {
    "gs": "GOOGLE_APPLICATION_CREDENTIALS, or `gcloud auth application-default login`",
    "s3": "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE",
}


class Object(NamedTuple):
    size: int
    version: str | None  # changes whenever the content does


def scheme_of(place: str) -> str | None:
    """In lower case. None for a local path."""
    if mistyped := re.match(rf"({'|'.join(SCHEMES)}):/(?!/)", place, re.IGNORECASE):  # as `Path` makes of a URL
        raise UsageError(f"Write a bucket with two slashes, as {mistyped[1].lower()}://BUCKET/PATH.")
    match = re.match(r"([a-z][a-z0-9+]*)://", place, re.IGNORECASE)
    return match[1].lower() if match else None


class Bucket:
    """What lies under one URL. Names are relative to it, and "" is the object at the URL itself."""

    def __init__(self, url: str) -> None:
        scheme, _, path = url.partition("://")
        self.scheme = scheme.lower()
        if self.scheme not in SCHEMES:
            raise unknown("bucket scheme", self.scheme, SCHEMES)
        self.name, _, self.key = path.rstrip("/").partition("/")
        if not re.fullmatch(r"\w[\w.-]*", self.name):  # not quoted, because it may hold a secret key
            raise UsageError(
                f"Write a bucket as {self.scheme}://BUCKET/PATH. Credentials come from {_CREDENTIALS[self.scheme]}."
            )
        self.url = f"{self.scheme}://{path.rstrip('/')}"

    def objects(self, within: str = "") -> dict[str, Object]:
        """The object of that name, and all under it. A bucket that does not exist has none."""
        root, start = self._path(""), self._path(within)
        with self._plain_errors():
            found = self._files.find(start, detail=True)
        return {
            path.removeprefix(root).removeprefix("/"): Object(facts["size"], facts.get("ETag") or facts.get("md5Hash"))
            for path, facts in sorted(found.items())
            # Web consoles make a folder as an empty object whose name ends in a slash.
            if facts["type"] == "file" and not path.endswith("/") and f"{path}/".startswith(f"{start}/")
        }

    def open(self, name: str) -> IO[bytes]:
        with self._plain_errors():
            return io.BufferedReader(_Download(self, self._files.open(self._path(name), "rb", block_size=_BLOCK)))

    def put(self, file: Path, name: str) -> None:
        """The object appears whole or not at all."""
        with self._plain_errors():
            self._files.put_file(str(file), self._path(name))

    def remove(self, name: str) -> None:
        with self._plain_errors(), suppress(FileNotFoundError):
            self._files.rm_file(self._path(name))

    def _path(self, name: str) -> str:
        return "/".join(filter(None, (self.name, self.key, name)))

    @cached_property
    def _files(self) -> Any:
        with needs_extra("cloud"):
            if self.scheme == "s3":
                from s3fs import S3FileSystem

                return S3FileSystem(use_listings_cache=False, skip_instance_cache=True)
            # The package's default class adds gRPC calls for zonal buckets, which go around an emulator.
            from gcsfs.core import GCSFileSystem

        os.environ.setdefault("GCSFS_NO_TELEMETRY", "1")
        logging.getLogger("gcsfs").addHandler(logging.NullHandler())  # it logs a traceback before it raises
        token = "anon" if os.environ.get("STORAGE_EMULATOR_HOST") else None
        return GCSFileSystem(token=token, consistency="md5", use_listings_cache=False, skip_instance_cache=True)

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except ArchiveError:
            raise
        except FileNotFoundError as error:
            raise ArchiveError(f"{self.url} was not found. Check that the bucket {self.name} exists.") from error
        except Exception as error:  # the two services' clients and their transports have no base class in common
            cause = " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__
            raise ArchiveError(
                f"{self.url} cannot be used: {cause}. "
                f"Check the connection and the credentials ({_CREDENTIALS[self.scheme]})."
            ) from error


class _Download(io.RawIOBase):
    """An open object. A failure while it is read becomes an `ArchiveError` too."""

    def __init__(self, bucket: Bucket, file: Any) -> None:
        self._bucket, self._file = bucket, file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with self._bucket._plain_errors():
            return int(self._file.readinto(buffer))

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return int(self._file.seek(offset, whence))

    def close(self) -> None:
        self._file.close()
        super().close()
