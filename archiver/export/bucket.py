"""Any file format in Cloud Storage or S3: written to a temporary folder, then uploaded."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from archiver.buckets import Bucket
from archiver.errors import ArchiveError
from archiver.export.destination import FOLDER_MARK, Destination, Exported


def publish(write: Callable[[Destination], None], destination: Destination, exported: Exported) -> None:
    bucket = Bucket(destination.to)
    before = bucket.objects()  # which also finds out about the credentials before the work is done
    with tempfile.TemporaryDirectory() as folder:
        local = Path(folder) / f"export{destination.extension}"
        write(replace(destination, to=str(local)))
        exported.notes = [note.replace(str(local), bucket.url) for note in exported.notes]
        if local.is_file():
            bucket.put(local, "")
            return
        if before and FOLDER_MARK not in before:
            raise ArchiveError(f"{bucket.url} exists and is not an earlier export, so it was left alone. Name another.")
        names = {path.relative_to(local).as_posix() for path in local.rglob("*") if path.is_file()}
        for name in sorted(names, key=lambda name: (name != FOLDER_MARK, name)):
            bucket.put(local / name, name)
        for name in before.keys() - names:
            bucket.remove(name)
