"""What every destination is given, what it reports, and ways to publish that several share."""

import gzip
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import InitVar, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, cast

from archiver.durable import locked, replacing, sync
from archiver.errors import ArchiveError, UsageError
from archiver.progress import Progress
from archiver.query.coverage import Coverage
from archiver.query.result import Result
from archiver.zstd import zstd

if TYPE_CHECKING:
    import pyarrow as pa

OPTIONS = ("exact", "table", "replace", "partition_by")

FOLDER_MARK = "_made_by_tweet_archive"


@dataclass(frozen=True)
class Destination:
    to: str
    exact: bool = False  # no byte-order mark, and no apostrophe before what a spreadsheet would take for a formula
    table: str | None = None
    replace: bool = False  # even a table or folder that we did not make
    partition_by: str | None = None

    @property
    def path(self) -> Path:
        return Path(self.to)

    @property
    def extension(self) -> str:
        match = re.search(r"\.\w+(\.(gz|zst))?$", self.to.rstrip("/").lower())
        return match[0] if match else ""

    @property
    def is_plain_folder(self) -> bool:
        """Whether it names a local folder, and no format."""
        is_folder = not self.extension or self.to.endswith("/") or self.path.expanduser().is_dir()
        return is_folder and bool(self.to.strip()) and "://" not in self.to and not self.partition_by

    @property
    def shown(self) -> str:
        """Without any password."""
        return re.sub(r"(?<=://)([^:/@]*):.*@", r"\1@", self.to).partition("?")[0] if "://" in self.to else self.to


@dataclass
class Exported:
    to: str
    progress: InitVar[Progress]
    rows: int = 0
    notes: list[str] = field(default_factory=list)
    coverage: Coverage | None = None

    def __post_init__(self, progress: Progress) -> None:
        self._progress = progress
        # The ids, as the rows have them, of erased and deleted posts, for a destination that keeps its earlier rows.
        self.withdrawn: Callable[[], Iterator[str]] = lambda: iter(())

    def count(self, rows: int) -> None:
        self.rows += rows
        self._progress.advance(rows)

    def batches(self, result: Result) -> Iterator["pa.RecordBatch"]:
        for batch in result.arrow_batches():
            yield batch
            self.count(batch.num_rows)


def python_rows(batch: "pa.RecordBatch") -> Iterator[tuple[Any, ...]]:
    return zip(*(column.to_pylist() for column in batch.columns), strict=True)


def require(result: Result, columns: tuple[str, ...], example: str) -> None:
    if not result.columns.keys() >= set(columns):
        raise UsageError(f"This format needs the columns {' and '.join(columns)}, as the query `{example}` gives.")


@contextmanager
def new_file(destination: Destination) -> Iterator[BinaryIO]:
    """A stream that is compressed as the extension says, and is published when it is complete."""
    with ExitStack() as stack:
        file: Any = stack.enter_context(stack.enter_context(replacing(destination.path)).open("wb"))
        if destination.extension.endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", 3, file, mtime=0))
        elif destination.extension.endswith(".zst"):
            file = stack.enter_context(zstd.ZstdFile(file, "wb", options={zstd.CompressionParameter.checksum_flag: 1}))
        yield cast(BinaryIO, file)


@contextmanager
def new_folder(destination: Destination) -> Iterator[Path]:
    """A folder to fill, which then takes the place of an earlier export's."""
    path = destination.path.absolute()
    is_free = not path.exists() or (path.is_dir() and ((path / FOLDER_MARK).exists() or not any(path.iterdir())))
    if not is_free:
        raise ArchiveError(f"{destination.to} exists and is not an earlier export, so it was left alone. Name another.")
    draft, old = (path.with_name(f".{path.name}.{secrets.token_hex(4)}.folder") for _ in range(2))
    with locked(path.parent):
        for leftover in path.parent.glob(".*.folder"):
            if leftover.name.startswith(f".{path.name}.") and (leftover / FOLDER_MARK).exists():
                shutil.rmtree(leftover)
        draft.mkdir()
        try:
            (draft / FOLDER_MARK).touch()
            yield draft
            for written in draft.rglob("*"):
                sync(written)
            if path.exists():
                path.rename(old)
            draft.rename(path)
            sync(path.parent)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            shutil.rmtree(old, ignore_errors=True)
