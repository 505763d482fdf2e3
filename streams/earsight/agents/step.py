"""An agent's step: decode, call the pipeline, and commit its writes together with the next offset.

Faust acknowledges a record even when its agent fails, so exactly-once rests on that stored offset alone.
"""

import logging
import uuid
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
import redis

from earsight.agents.pipeline import Pipeline
from earsight.errors import BadInput, EarsightError
from earsight.store import progress
from earsight.store.commit import Commit, commit
from earsight.store.connection import is_outage
from earsight.store.progress import Source
from earsight.transport.batch import NO_RUN, Erasure, Forwarded, run_of, unseal

ERASURES = "erasures"
"""The shard's hash of people who have left the pipeline's state, but whose traces elsewhere have yet to go."""

log = logging.getLogger(__name__)

Refusals = dict[int, list[str]]
"""Reasons, by the offset of the record."""


class Record(NamedTuple):
    offset: int
    value: bytes
    acknowledge: Callable[[list[str]], object]


class OffsetGap(EarsightError):
    """Redis expects an earlier record than the ones in hand: it lost its tail, or the consumer skipped some."""

    def __init__(self, source: Source, expected: int) -> None:
        advice = "" if source.lasting else " Redis has lost writes that it acknowledged, so Earsight has stopped."
        super().__init__(f"Redis is at offset {expected} of {source.name}, and the agent is elsewhere.{advice}")


def apply_batches(source: Source, pipeline: Pipeline[Any, Any], records: Sequence[Record]) -> Refusals:
    """Apply consecutive records of one run, each exactly once. One that fails alone, twice, is a dead letter."""
    for _attempt in range(2):
        try:
            return commit(source.shard, lambda pending: _apply(pending, source, pipeline, records))
        except Exception as error:
            if not is_the_records_fault(error):
                raise
            fault = error
        if half := len(records) // 2:
            return apply_batches(source, pipeline, records[:half]) | apply_batches(source, pipeline, records[half:])
    log.error("Record %d of %s could not be applied.", records[0].offset, source.name, exc_info=fault)
    reason = f"could not be applied: {fault!r}"
    return commit(source.shard, lambda pending: _apply(pending, source, pipeline, records, reason))


def is_the_records_fault(error: Exception) -> bool:
    """Otherwise the machine or the installation is at fault, and the record must wait for it."""
    ours = EarsightError | redis.RedisError | OSError | MemoryError | ImportError | RuntimeError | SystemError
    return isinstance(error, BadInput | RecursionError) or not (is_outage(error) or isinstance(error, ours))


def _apply(
    pending: Commit, source: Source, pipeline: Pipeline[Any, Any], records: Sequence[Record], fault: str | None = None
) -> Refusals:
    batches, offsets, unreadable = [], [], {}
    for record in _fresh(pending, source, records):
        try:
            if fault:
                raise BadInput(fault)
            decoded = [pipeline.decode(body) for body in _bodies(pending, record)]
            batches += decoded
            offsets += [record.offset] * len(decoded)
        except (BadInput, msgspec.DecodeError) as error:
            unreadable[record.offset] = str(error)
    if batches:
        pipeline.apply(pending, batches)
    for offset, reason in unreadable.items():
        pending.refuse(len(offsets), reason, excerpt=f"offset {offset} of {source.name}")
        offsets.append(offset)
    if (run := run_of(records[0].value)) != NO_RUN:
        progress.credit(pending, run.hex())
    return {offsets[batch]: reasons for batch, reasons in pending.refusals.items()}


def _fresh(pending: Commit, source: Source, records: Sequence[Record]) -> list[Record]:
    """The offset check: drop what was applied before, refuse a gap, and move the offset on in the same commit."""
    if (expected := source.next_offset()) is None:
        expected = 0 if source.lasting else records[0].offset
    fresh = [record for record in records if record.offset >= expected]
    if fresh:
        if fresh[-1].offset != expected + len(fresh) - 1:
            raise OffsetGap(source, expected)
        source.advance(pending, fresh[-1].offset + 1)
    return fresh


def _bodies(pending: Commit, record: Record) -> list[memoryview]:
    match unseal(record.value, pending.shard.store.partitions):
        case Forwarded(origin, bodies):
            reached = pending.fields("forwarded")
            expected = int(reached.get([origin])[0] or 0)
            if fresh := [body for offset, body in bodies if offset >= expected]:
                reached.put({origin: b"%d" % (bodies[-1][0] + 1)})
            return fresh
        case Erasure(person, body):
            pending.writes.hset(pending.key(ERASURES), uuid.uuid4().hex, person)
            return [memoryview(body)]
        case body:
            return [body]
