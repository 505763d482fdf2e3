"""The unit that travels: events for one partition of one pipeline, in a versioned envelope."""

import struct
from typing import NamedTuple

from earsight.errors import BadInput, NewerFormat

BATCH_FORMAT = 1
MAX_BATCH_BYTES = 8 * 2**20
NO_RUN = bytes(16)
_MAGIC = b"EARS"
_HEADER = struct.Struct("<4sB16s")


class Batch(NamedTuple):
    pipeline: str
    partition: int
    body: bytes


def seal(body: bytes, run: bytes = NO_RUN) -> bytes:
    """`run` names a sender that wants a receipt."""
    if len(body) > MAX_BATCH_BYTES:
        raise BadInput(f"A batch of events may take at most {MAX_BATCH_BYTES:,} bytes.")
    return _HEADER.pack(_MAGIC, BATCH_FORMAT, run) + body


def run_of(record: bytes) -> bytes:
    return record[_HEADER.size - len(NO_RUN) : _HEADER.size] if record.startswith(_MAGIC) else NO_RUN


def body_of(record: bytes) -> memoryview:
    if len(record) < _HEADER.size or not record.startswith(_MAGIC):
        raise BadInput("not an Earsight batch")
    if (found := _HEADER.unpack_from(record)[1]) > BATCH_FORMAT:
        raise NewerFormat("A batch", found, BATCH_FORMAT)
    return memoryview(record)[_HEADER.size :]
