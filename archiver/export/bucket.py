"""Any file format in Cloud Storage or S3: written to a temporary folder, then uploaded."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from archiver.buckets import Bucket
from archiver.export import folders
from archiver.export.destination import Destination, Exported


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
        folders.check_replaceable(bucket.url, before.keys())
        names = folders.files_in(local)
        # The mark goes first, so that the next export may replace what an interrupted one left.
        for name in sorted(names, key=lambda name: (name != folders.MARK, name)):
            bucket.put(local / name, name)
        for name in before.keys() - names:
            bucket.remove(name)
