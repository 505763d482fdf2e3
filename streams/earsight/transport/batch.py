"""The unit that travels: events for one partition of one pipeline, in a versioned envelope."""

import enum
import struct
from typing import NamedTuple

import msgspec

from earsight.errors import BadInput, EarsightError, NewerFormat

BATCH_FORMAT = 1
MAX_BATCH_BYTES = 8 * 2**20
NO_RUN = bytes(16)
_MAGIC = b"EARS"
_HEADER = struct.Struct("<4sBBH16s")  # magic, format, kind, the sender's number of partitions, run


class Kind(enum.IntEnum):
    PLAIN = 0  # the body is the pipeline's own
    FORWARDED = 1
    ERASURE = 2


class Batch(NamedTuple):
    pipeline: str
    partition: int
    body: bytes
    kind: Kind = Kind.PLAIN


class Forwarded(msgspec.Struct, frozen=True, array_like=True):
    """Events from one partition of a public topic, each with its offset there, so that a repeat is known."""

    origin: str
    bodies: list[tuple[int, memoryview]]


class Erasure(msgspec.Struct, frozen=True, array_like=True):
    """A pipeline's own erasure, and a note of what else must go once that is committed."""

    person: bytes
    body: bytes


def seal(batch: Batch, partitions: int, run: bytes = NO_RUN) -> bytes:
    """`run` names a sender that wants a receipt."""
    if len(batch.body) > MAX_BATCH_BYTES:
        raise BadInput(f"A batch of events may take at most {MAX_BATCH_BYTES:,} bytes.")
    return _HEADER.pack(_MAGIC, BATCH_FORMAT, batch.kind, partitions, run) + batch.body


def run_of(record: bytes) -> bytes:
    return _HEADER.unpack_from(record)[-1] if _is_batch(record) else NO_RUN


def unseal(record: bytes, partitions: int) -> memoryview | Forwarded | Erasure:
    """Raises `BadInput` or `msgspec.DecodeError`."""
    if not _is_batch(record):
        raise BadInput("not an Earsight batch")
    _, found, kind, routed_for, _ = _HEADER.unpack_from(record)
    if found > BATCH_FORMAT:
        raise NewerFormat("A batch", found, BATCH_FORMAT)
    if routed_for != partitions:
        raise EarsightError(
            f"A batch was sent to a namespace of {routed_for} partitions, but this one has {partitions}, so Earsight "
            f"has stopped. Refill an empty Redis with --partitions {routed_for}."
        )
    body = memoryview(record)[_HEADER.size :]
    if kind == Kind.FORWARDED:
        return msgspec.msgpack.decode(body, type=Forwarded)
    return msgspec.msgpack.decode(body, type=Erasure) if kind == Kind.ERASURE else body


def _is_batch(record: bytes) -> bool:
    return len(record) >= _HEADER.size and record.startswith(_MAGIC)
