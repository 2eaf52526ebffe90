"""Writing stored files out again."""

import filecmp
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from archiver.durable import remove_drafts, replacing
from archiver.errors import DamageError
from archiver.progress import Progress
from archiver.raw.content import ContentReader
from archiver.raw.sources import Source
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
    the newer file merely grew from it.
    """
    versions: dict[str, dict[str, Source]] = {}
    for source in reversed(list(sources)):
        versions.setdefault(safe_name(source.shown_name), {}).setdefault(source.content, source)
    progress.start("Restoring", sum(source.length or 0 for group in versions.values() for source in group.values()))
    restored, reader = Restored(), ContentReader(raw)
    folder.mkdir(parents=True, exist_ok=True)
    remove_drafts(folder)
    for name, group in sorted(versions.items()):
        written: list[Path] = []
        for age, source in enumerate(group.values()):
            if any(_grew_from(path, source) for path in written):
                continue
            path = folder / name
            if age:
                path = path.with_stem(f"{path.stem}~{PurePosixPath(source.content).name[:8]}")
            try:
                _write(raw, reader, source, path, folder, restored, progress)
                written.append(path)
            except (DamageError, OSError) as error:
                restored.problems.append(f"{name} was not restored from raw/{_unsound(raw, source)}: {error}.")
    return restored


def safe_name(name: str) -> str:
    """A relative path that cannot leave the folder that it is joined to."""
    parts = [part for part in name.replace("\\", "/").replace("\0", "").split("/") if part not in ("", ".", "..")]
    return "/".join(part.encode()[-200:].decode(errors="ignore") for part in parts) or "unnamed"


def _write(
    raw: RawStore, reader: ContentReader, source: Source, path: Path, folder: Path, restored: Restored,
    progress: Progress,
) -> None:  # fmt: skip
    if not path.parent.resolve().is_relative_to(folder.resolve()):
        raise OSError("a link leads out of the output folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    lacks_start = source.pieces[0].line > 1
    if lacks_start or not all(piece.member or raw.is_intact(piece.segment) for piece in source.pieces):
        path = path.with_name(f"{path.name}.damaged")
    try:
        with replacing(path) as draft:
            with draft.open("wb") as out:
                for data in reader.read(source.pieces):
                    progress.advance(out.write(data))
            if path.exists() or path.is_symlink():
                raise _Unwanted(path.is_file() and filecmp.cmp(draft, path, shallow=False))
    except _Unwanted as same:
        if not same.args[0]:
            raise FileExistsError(f"{path} exists and differs; it was left alone") from None
    restored.files.append(str(path))
    if reader.is_redacted:
        restored.redacted.append(str(path))
    if reader.damaged or lacks_start:
        restored.problems.append(
            f"raw/{reader.damaged[0] if reader.damaged else 'sources.jsonl'} is damaged, so {path.name} lacks some of "
            f"{source.shown_name}. Import the original file again to mend it."
        )


def _unsound(raw: RawStore, source: Source) -> str:
    """The segment to name when the source cannot be restored."""
    return next((segment for segment in source.segments if not raw.is_intact(segment)), source.segments[0])


def _grew_from(path: Path, older: Source) -> bool:
    if older.length is None or not path.exists():
        return False
    digest, left = hashlib.sha256(), older.length
    with path.open("rb") as file:
        while chunk := file.read(min(left, 1 << 20)):
            digest.update(chunk)
            left -= len(chunk)
    return digest.hexdigest() == older.content
