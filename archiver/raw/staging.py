"""Where an import's new segments wait until their sources are listed, so that a killed one leaves nothing behind."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from archiver.durable import abandoned, locked, sync_all
from archiver.post import Json
from archiver.raw.segment import SegmentWriter
from archiver.raw.sources import imported

STAGING = "staging"

_LOCK, _PUBLISHED = "lock", "published"


class Staging:
    """A folder of one import's own, whose lock it holds for as long as it lives."""

    def __init__(self, raw_folder: Path, folder: Path) -> None:
        self._raw_folder, self.folder = raw_folder, folder

    @contextmanager
    def drafting(self, segment: str | None = None, marks: Json | None = None) -> Iterator[SegmentWriter]:
        """A new segment, which is deleted unless it is kept. Without a name, it will be named by its content."""
        header = ({"segment": segment} if segment else {}) | (marks or {})
        with SegmentWriter(self.folder / secrets.token_hex(8), header).discarding() as writer:
            yield writer

    def keep(self, writer: SegmentWriter, segment: str | None = None) -> str:
        writer.seal(sync=False)
        writer.path.replace(self._path(segment := segment or imported(writer.sha256)))
        return segment

    def holds(self, segment: str) -> bool:
        return self._path(segment).exists()

    def has_company(self) -> bool:
        """Whether another writer is staging files now. The caller holds the lists' lock."""
        return bool({*self.folder.parent.iterdir()} - {self.folder, *_dead(self._raw_folder)})

    def publish(self, segments: set[str]) -> None:
        """Move these segments into raw/, if they are staged here.

        The caller holds the lists' lock, and lists their sources next.
        """
        if not (waiting := sorted(filter(self.holds, segments))):
            return
        with (self.folder / _PUBLISHED).open("a") as record:
            record.writelines(f"{segment}\n" for segment in waiting if not (self._raw_folder / segment).exists())
        sync_all([self.folder / _PUBLISHED, *map(self._path, waiting)])
        for segment in waiting:
            self._path(segment).replace(self._raw_folder / segment)

    def _path(self, segment: str) -> Path:
        return self.folder / segment.rpartition("/")[2]


@contextmanager
def opened(raw_folder: Path) -> Iterator[Staging]:
    """A new staging folder. If the import fails, the folder is left for `abandoned_segments` to clear up."""
    folder = raw_folder / STAGING / secrets.token_hex(8)
    with ExitStack() as stack:
        with locked(raw_folder / "lists.lock"):
            folder.mkdir(parents=True)
            stack.enter_context(locked(folder / _LOCK))
        yield Staging(raw_folder, folder)
        with locked(raw_folder / "lists.lock"):
            _delete(folder)


@contextmanager
def scratch(raw_folder: Path) -> Iterator[Path]:
    """A folder for files that may go into raw/. It is deleted afterwards or, if its writer is killed, by the next."""
    with opened(raw_folder) as staged:
        try:
            yield staged.folder
        except BaseException:
            shutil.rmtree(staged.folder, ignore_errors=True)
            raise


@contextmanager
def abandoned_segments(raw_folder: Path) -> Iterator[set[str]]:
    """The segments that dead imports put in place and may not have listed.

    Their staging folders are deleted afterwards. The caller holds the lists' lock.
    """
    dead = _dead(raw_folder)
    records = (folder / _PUBLISHED for folder in dead)
    published = {segment for record in records if record.exists() for segment in record.read_text().split()}
    yield published
    for folder in dead:
        _delete(folder)


def has_abandoned(raw_folder: Path) -> bool:
    return bool(_dead(raw_folder))


def _dead(raw_folder: Path) -> list[Path]:
    def is_dead(folder: Path) -> bool:
        with abandoned(folder / _LOCK) as is_free:
            return is_free or not (folder / _LOCK).exists()

    return list(filter(is_dead, (raw_folder / STAGING).glob("*")))


def _delete(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):  # another import is using it
        folder.parent.rmdir()
