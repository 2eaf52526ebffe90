"""Sorting rows by one column of bytes, on disk. DuckDB's own sort takes over 200 MB a core for whole posts."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from archiver.mirror.files import gathered

_RUN_BYTES, _PAGE_BYTES, _MERGE_BYTES = 20 << 20, 1 << 19, 8 << 20


def in_order(batches: Iterable[pa.RecordBatch], key: str, folder: Path) -> Iterator[pa.Table]:
    """Every batch has been taken when this returns."""
    runs = gathered(batches, _RUN_BYTES)
    if not (run := next(runs, [])) or sum(batch.nbytes for batch in run) < _RUN_BYTES:  # the only one
        return iter([_sorted(run, key)] if run else [])
    spool = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
    firsts: list[bytes] = []
    with pa.ipc.new_file(spool, run[0].schema) as writer:
        while run:
            rows = _sorted(run, key)
            for page in rows.to_batches(max(1, _PAGE_BYTES * len(rows) // rows.nbytes)):
                firsts.append(page[key][0].as_py())
                writer.write_batch(page)
            del rows, page
            run.clear()
            run = next(runs, [])
    return _merged(pa.ipc.open_file(spool), firsts, key)


def _merged(pages: pa.ipc.RecordBatchFileReader, firsts: list[bytes], key: str) -> Iterator[pa.Table]:
    """Pages are read in the order of their first keys, so a row before the next page's first is in its place."""
    numbers, read = sorted(range(len(firsts)), key=firsts.__getitem__), 0
    held: list[pa.RecordBatch] = []
    for some in gathered(map(pages.get_batch, numbers), _MERGE_BYTES):
        rows, read = _sorted([*held, *some], key), read + len(some)
        ready = (
            pc.less(rows[key], firsts[numbers[read]]).combine_chunks().true_count if read < len(numbers) else len(rows)
        )
        held = rows[ready:].to_batches()
        yield rows[:ready]


def _sorted(batches: list[pa.RecordBatch], key: str) -> pa.Table:
    rows = pa.Table.from_batches(batches)
    return rows.take(pc.sort_indices(rows[key].combine_chunks()))
