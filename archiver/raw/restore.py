"""Writing stored files out again."""

import filecmp
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path, PurePosixPath

from archiver.durable import remove_drafts, replacing
from archiver.errors import DamageError
from archiver.progress import Progress
from archiver.raw.content import ContentReader
from archiver.raw.media import MediaStore, name_of
from archiver.raw.media_types import extension_of
from archiver.raw.sources import Piece, Source
from archiver.raw.store import RawStore


@dataclass
class Restored:
    files: list[str] = field(default_factory=list)
    redacted: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


class _Unwanted(Exception):
    """Abandons a draft, because its name is taken."""


def restore(raw: RawStore, sources: Iterable[Source], folder: Path, progress: Progress) -> Restored:
    """Write each source under its own name, overwriting nothing.

    Of several versions the newest takes the name. An older one is written too, with its hash in its name, unless
    the newer file merely grew from it. An export's pictures and videos come with its posts.
    """
    versions: dict[str, dict[str, Source]] = {}
    for source in reversed(chosen := list(sources)):
        versions.setdefault(safe_name(source.shown_name), {}).setdefault(source.content, source)
    progress.start("Restoring", sum(source.length or 0 for group in versions.values() for source in group.values()))
    restored, reader = Restored(), ContentReader(raw)
    folder.mkdir(parents=True, exist_ok=True)
    remove_drafts(folder)
    for name, group in sorted(versions.items()):
        written: dict[Path, dict[Piece, int]] = {}
        for age, source in enumerate(group.values()):
            if any(_grew_from(source, path, starts, reader) for path, starts in written.items()):
                continue
            path = folder / name
            if age:
                path = path.with_stem(f"{path.stem}~{PurePosixPath(source.content).name[:8]}")
            try:
                written[path] = _write(raw, reader, source, path, folder, restored, progress)
            except (DamageError, OSError) as error:
                restored.problems.append(f"{name} was not restored from raw/{_unsound(raw, source)}: {error}.")
    _restore_media(raw, chosen, folder, restored, progress)
    return restored


def _restore_media(raw: RawStore, chosen: list[Source], folder: Path, restored: Restored, progress: Progress) -> None:
    """An export's files get their names back. Fetched ones go to media/, if all of the archive is restored."""
    store, is_everything = MediaStore(raw), len(chosen) == len(raw.sources())
    homes = {PurePosixPath(source.name).parent for source in chosen}
    named: dict[str, str] = {}
    for record in store.records():
        origin = PurePosixPath(record.origin)
        if (
            record.is_from_export
            and record.origin
            and named.get(safe_name(record.origin), record.sha256) == record.sha256
        ):
            if is_everything or not homes.isdisjoint(origin.parents):
                named[safe_name(record.origin)] = record.sha256
        elif record.sha256 and is_everything:
            named[f"media/{record.sha256}{extension_of(record.type)}"] = record.sha256
    if named:
        progress.start("Restoring pictures and videos", len(named), "files")
    for name, sha256 in named.items():
        try:
            if not store.is_intact(sha256):
                raise DamageError("it is damaged or missing")
            with _new_file(folder / name, folder) as draft:
                shutil.copyfile(store.path(sha256), draft)
            restored.files.append(str(folder / name))
        except (DamageError, OSError) as error:
            restored.problems.append(f"{name} was not restored from raw/{name_of(sha256)}: {error}.")
        progress.advance(1)


@contextmanager
def _new_file(path: Path, folder: Path) -> Iterator[Path]:
    """A draft that takes this name if it is free. Raises if a file with other content has it."""
    if not path.parent.resolve().is_relative_to(folder.resolve()):
        raise OSError("a link leads out of the output folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(_Unwanted), replacing(path) as draft:
        yield draft
        if path.is_file() and filecmp.cmp(draft, path, shallow=False):
            raise _Unwanted
        if path.exists() or path.is_symlink():
            raise FileExistsError(f"{path} exists and differs; it was left alone")


def safe_name(name: str) -> str:
    """A relative path that cannot leave the folder that it is joined to."""
    parts = [part for part in name.replace("\\", "/").replace("\0", "").split("/") if part not in ("", ".", "..")]
    return "/".join(part.encode()[-200:].decode(errors="ignore") for part in parts) or "unnamed"


def _write(
    raw: RawStore, reader: ContentReader, source: Source, path: Path, folder: Path, restored: Restored,
    progress: Progress,
) -> dict[Piece, int]:  # fmt: skip
    """Write one source to a file, and return where in the file each piece starts."""
    starts: dict[Piece, int] = {}
    lacks_start = source.pieces[0].line > 1
    if lacks_start or not all(piece.member or raw.is_intact(piece.segment) for piece in source.pieces):
        path = path.with_name(f"{path.name}.damaged")
    with _new_file(path, folder) as draft, draft.open("wb") as out:
        for piece, data in reader.read(source.pieces):
            starts.setdefault(piece, out.tell())
            progress.advance(out.write(data))
    restored.files.append(str(path))
    if reader.is_redacted:
        restored.redacted.append(str(path))
    if reader.damaged or lacks_start:
        restored.problems.append(
            f"raw/{reader.damaged[0] if reader.damaged else 'sources.jsonl'} is damaged, so {path.name} lacks some of "
            f"{source.shown_name}. Import the original file again to mend it."
        )
    return starts


def _unsound(raw: RawStore, source: Source) -> str:
    """The segment to name when the source cannot be restored."""
    return next((segment for segment in source.segments if not raw.is_intact(segment)), source.segments[0])


def _grew_from(older: Source, path: Path, starts: dict[Piece, int], reader: ContentReader) -> bool:
    """Whether a restored file starts with an older version. Of the pieces that they share, only the last is read."""
    shared = len(list(takewhile(starts.__contains__, older.pieces)))
    if shared == len(older.pieces):
        return True
    with suppress(DamageError, FileNotFoundError), path.open("rb") as file:
        file.seek(starts[older.pieces[shared - 1]] if shared else 0)
        return all(file.read(len(data)) == data for _, data in reader.read(older.pieces[max(0, shared - 1) :]))
    return False
