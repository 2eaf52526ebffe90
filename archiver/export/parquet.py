"""One Parquet file."""

import pyarrow as pa
import pyarrow.parquet as pq

from archiver.durable import replacing
from archiver.export.destination import Destination, Exported
from archiver.mirror.files import gathered
from archiver.query.result import Result

ROW_GROUP_BYTES = 32 << 20


def write(result: Result, destination: Destination, exported: Exported) -> None:
    with replacing(destination.path) as draft, pq.ParquetWriter(draft, result.schema, compression="zstd") as writer:
        for group in gathered(exported.batches(result), ROW_GROUP_BYTES):
            writer.write_table(pa.Table.from_batches(group))
