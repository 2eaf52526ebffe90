"""One Parquet file."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from archiver.durable import replacing
from archiver.export.destination import Destination, Exported
from archiver.mirror.files import gathered
from archiver.query.result import Result
from archiver.workers import in_order

ROW_GROUP_BYTES = 32 << 20


def write(result: Result, destination: Destination, exported: Exported) -> None:
    # Readers skip row groups by their least and greatest values. For other text than ids that rarely helps, and
    # finding them would take a quarter of the time.
    with_statistics = [
        name
        for name, kind in result.columns.items()
        if kind not in ("string", "list", "json") or name in ("id", "author_id")
    ]
    groups = map(pa.Table.from_batches, gathered(exported.batches(result), ROW_GROUP_BYTES))
    with (
        replacing(destination.path) as draft,
        pq.ParquetWriter(draft, result.schema, compression="zstd", write_statistics=with_statistics) as writer,
        ThreadPoolExecutor(1) as thread,  # which writes one group while the next is read
    ):
        for _ in in_order(partial(thread.submit, writer.write_table), groups, ahead=1):
            pass
