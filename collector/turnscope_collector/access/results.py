"""Collects a query's result, and stops as soon as it is too large."""

from typing import NamedTuple

import pyarrow as pa

from turnscope_schemas.errors import QueryError


class ResultLimit(NamedTuple):
    rows: int
    mebibytes: int

    def collect(self, reader: pa.RecordBatchReader) -> pa.Table:
        batches, rows, size = [], 0, 0
        for batch in reader:
            rows += batch.num_rows
            size += batch.nbytes
            if rows > self.rows:
                raise QueryError(f"the result passed the limit of {self.rows:,} rows; add a LIMIT or a WHERE")
            if size > self.mebibytes * 2**20:
                raise QueryError(f"the result passed the limit of {self.mebibytes} MiB; select fewer rows or columns")
            batches.append(batch)
        return pa.Table.from_batches(batches, reader.schema)
