"""Exports that are a folder of files. A new one replaces an earlier export, and never anything else."""

import re
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from archiver.durable import locked, sync
from archiver.errors import ArchiveError
from archiver.export.destination import Destination

MARK = "_made_by_tweet_archive"  # an empty file in each such folder

_REPLACEABLE = re.compile(
    rf"""  {MARK}
         | _create_table\.sql | (day|month|year)=[^/]+/part-\d+\.parquet    # hive.py
         | nodes\.csv | relationships\.csv                                  # neo4j.py
         | media\.csv | [0-9a-f]{{64}}(\.\w+)?                              # media.py
         | (.*/)?(\.DS_Store | \._[^/]+ | Thumbs\.db | desktop\.ini)        # what a file manager leaves
    """,
    re.VERBOSE,
)


def files_in(folder: Path) -> set[str]:
    """Their paths within it, at any depth."""
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir()}


def check_replaceable(place: str, files: Collection[str]) -> None:
    """Raises ArchiveError unless the files at that place are all from an earlier export."""
    if files and MARK not in files:
        raise _not_an_export(place)
    if added := [name for name in files if not _REPLACEABLE.fullmatch(name)]:
        raise ArchiveError(
            f"{place} holds {min(added)}, which no export wrote, so it was left alone. "
            "Move that file away, or name another folder."
        )


@contextmanager
def new_folder(destination: Destination) -> Iterator[Path]:
    """A folder to fill, which then takes the place of an earlier export."""
    path = destination.path.resolve()
    # This is decided before its files are listed, since it could be a folder of millions.
    if path.exists() and not (path.is_dir() and ((path / MARK).exists() or not any(path.iterdir()))):
        raise _not_an_export(destination.to)
    draft, old = (path.with_name(f".{path.name}.{secrets.token_hex(4)}.folder") for _ in range(2))
    with locked(path.parent):
        check_replaceable(destination.to, files_in(path))
        _remove_leftovers(path)
        draft.mkdir()
        try:
            (draft / MARK).touch()
            yield draft
            for written in (*draft.rglob("*"), draft):
                sync(written)
            if path.exists():
                path.rename(old)
            draft.rename(path)
            sync(path.parent)
        finally:
            if old.exists() and not path.exists():  # it was stopped between the two renamings
                old.rename(path)
            shutil.rmtree(draft, ignore_errors=True)
            shutil.rmtree(old, ignore_errors=True)


def _remove_leftovers(path: Path) -> None:
    """Delete the drafts that killed exports left beside it."""
    for leftover in path.parent.glob(".*.folder"):
        if leftover.name.startswith(f".{path.name}.") and (leftover / MARK).exists():
            shutil.rmtree(leftover)


def _not_an_export(place: str) -> ArchiveError:
    return ArchiveError(f"{place} exists and is not an earlier export, so it was left alone. Name another.")
