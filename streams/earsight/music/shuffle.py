"""Gathers the rows of each listener from a long stretch of a file, on disk, as a database does for a large join."""

import tempfile
from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa

from earsight.music import columns

_BUCKETS = 32
_FULL_BYTES = 2**30


class Shuffle:
    """Takes tables of one schema, and gives them back as buckets that each hold all the rows of some listeners."""

    def __init__(self) -> None:
        self._file: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
        self._extents: list[list[tuple[int, int]]] = [[] for _ in range(_BUCKETS)]

    @property
    def is_full(self) -> bool:
        return self._file.tell() >= _FULL_BYTES

    def add(self, rows: pa.Table) -> None:
        self._schema, listeners = rows.schema, columns.field(rows, "listener")
        numbers = listeners.to_numpy() if pa.types.is_integer(listeners.type) else columns.mapped(listeners, hash)
        buckets = (numbers % 65_521 % _BUCKETS).astype(np.uint8)  # by way of a prime, for ids that share a stride
        (ordered,) = rows.take(np.argsort(buckets, kind="stable")).combine_chunks().to_batches()
        first = 0
        for extents, size in zip(self._extents, np.bincount(buckets).tolist(), strict=False):
            if size:
                extents.append((self._file.tell(), self._file.write(ordered.slice(first, size).serialize())))
                first += size

    def buckets(self) -> Iterator[pa.Table]:
        with self._file:
            for extents in filter(None, self._extents):
                yield pa.Table.from_batches([self._read(*extent) for extent in extents])

    def _read(self, position: int, size: int) -> pa.RecordBatch:
        self._file.seek(position)
        return pa.ipc.read_record_batch(pa.py_buffer(self._file.read(size)), self._schema)
