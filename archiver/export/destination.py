"""Where an export goes, what it reports afterwards, and the steps that several formats share."""

import gzip
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import InitVar, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, cast

from archiver.durable import replacing
from archiver.errors import UsageError
from archiver.progress import Progress
from archiver.query.coverage import Coverage
from archiver.query.result import Result
from archiver.zstd import zstd

if TYPE_CHECKING:
    import pyarrow as pa

OPTIONS = ("exact", "table", "replace", "partition_by")


@dataclass(frozen=True)
class Destination:
    """A path or a URL, with the options for writing there."""

    to: str
    exact: bool = False  # no byte-order mark, and no apostrophe before what a spreadsheet would take for a formula
    table: str | None = None
    replace: bool = False  # whether to replace even a table that no export made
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
        """The destination as messages show it, without any password."""
        return re.sub(r"(?<=://)([^:/@]*):.*@", r"\1@", self.to).partition("?")[0] if "://" in self.to else self.to


@dataclass
class Exported:
    """What an export wrote, with notes for the user."""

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
        """The result in Arrow. A batch is counted once the caller has written it."""
        for batch in result.arrow_batches():
            yield batch
            self.count(batch.num_rows)


def python_rows(batch: "pa.RecordBatch") -> Iterator[tuple[Any, ...]]:
    return zip(*(column.to_pylist() for column in batch.columns), strict=True)


def require(result: Result, columns: tuple[str, ...], example: str) -> None:
    """Raises UsageError unless the result has these columns. `example` is a query that has them."""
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
