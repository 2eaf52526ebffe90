"""Writing stored files out again."""

import filecmp
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from archiver.durable import remove_drafts, replacing
from archiver.errors import DamageError
from archiver.progress import Progress
from archiver.raw.segment import outline, read_frame
from archiver.raw.sources import Source, imported
from archiver.raw.store import RawStore, belongs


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
        versions.setdefault(safe_name(source.name), {}).setdefault(source.segment, source)
    progress.start("Restoring", sum(source.length or 0 for group in versions.values() for source in group.values()))
    restored = Restored()
    folder.mkdir(parents=True, exist_ok=True)
    remove_drafts(folder)
    for name, group in sorted(versions.items()):
        written: list[Path] = []
        for age, source in enumerate(group.values()):
            if any(_grew_from(path, source) for path in written):
                continue
            path = folder / name
            if age:
                path = path.with_stem(f"{path.stem}~{PurePosixPath(source.segment).name[:8]}")
            try:
                _write(raw, source, path, folder, restored, progress)
                written.append(path)
            except (DamageError, OSError) as error:
                restored.problems.append(f"{name} was not restored from raw/{source.segment}: {error}.")
    return restored


def safe_name(name: str) -> str:
    """A relative path that cannot leave the folder that it is joined to."""
    parts = [part for part in name.replace("\\", "/").replace("\0", "").split("/") if part not in ("", ".", "..")]
    return "/".join(part.encode()[-200:].decode(errors="ignore") for part in parts) or "unnamed"


def _write(raw: RawStore, source: Source, path: Path, folder: Path, restored: Restored, progress: Progress) -> None:
    if not path.parent.resolve().is_relative_to(folder.resolve()):
        raise OSError("a link leads out of the output folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    with raw.open(source.segment) as file:
        found = outline(file)
        if not belongs(source.segment, found.header, found.seal):
            raise DamageError("another file has taken its place")
        is_intact = not found.damage and raw.is_intact(source.segment)
        if not is_intact:
            path = path.with_name(f"{path.name}.damaged")
            restored.problems.append(
                f"raw/{source.segment} is damaged, so {path.name} lacks some of {source.name}. "
                "Import the original file again to mend it."
            )
        try:
            with replacing(path) as draft:
                with draft.open("wb") as out:
                    for frame in found.frames:
                        try:
                            progress.advance(out.write(read_frame(file, frame)))
                        except DamageError:
                            if is_intact:
                                raise
                if path.exists() or path.is_symlink():
                    raise _Unwanted(path.is_file() and filecmp.cmp(draft, path, shallow=False))
        except _Unwanted as same:
            if not same.args[0]:
                raise FileExistsError(f"{path} exists and differs; it was left alone") from None
    restored.files.append(str(path))
    if found.header and found.header.get("redacted"):
        restored.redacted.append(str(path))


def _grew_from(path: Path, older: Source) -> bool:
    if older.length is None or not path.exists():
        return False
    digest, left = hashlib.sha256(), older.length
    with path.open("rb") as file:
        while chunk := file.read(min(left, 1 << 20)):
            digest.update(chunk)
            left -= len(chunk)
    return imported(digest.hexdigest()) == older.segment
