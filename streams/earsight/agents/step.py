"""An agent's step: decode, call the pipeline, and commit its writes together with the next offset.

Faust acknowledges a record even when its agent fails, so exactly-once rests on that stored offset alone.
"""

import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
import redis

from earsight.agents.pipeline import Pipeline
from earsight.errors import BadInput, EarsightError
from earsight.store import progress
from earsight.store.commit import Commit, commit
from earsight.store.connection import is_outage
from earsight.store.dead_letters import EXCERPT_CHARS
from earsight.store.progress import Source
from earsight.transport.batch import NO_RUN, Batch, body_of, run_of

log = logging.getLogger(__name__)

Refusals = dict[int, list[str]]
"""Reasons, by the offset of the record."""


class Record(NamedTuple):
    offset: int
    value: bytes
    acknowledge: Callable[[list[str]], object]


class OffsetGap(Exception):
    """Redis expects an earlier record than the ones in hand: it lost its tail, or Kafka skipped some."""


def apply_batches(source: Source, pipeline: Pipeline[Any, Any], records: Sequence[Record]) -> Refusals:
    """Apply consecutive records of one run, each exactly once."""
    try:
        return commit(source.shard, lambda pending: _apply(pending, source, pipeline, records))
    except Exception as error:
        if not _is_the_records_fault(error):
            raise
        if len(records) > 1:
            half = len(records) // 2
            return apply_batches(source, pipeline, records[:half]) | apply_batches(source, pipeline, records[half:])
        log.exception("Record %d of %s could not be applied.", records[0].offset, source.name)
        reason = f"could not be applied: {error!r}"
        return commit(source.shard, lambda pending: _apply(pending, source, pipeline, records, reason))


def forward_events(
    source: Source, pipeline: Pipeline[Any, Any], records: Sequence[Record], send: Callable[[Iterable[Batch]], None]
) -> Refusals:
    """Move a public topic's events to their partitions. A crash repeats some, and the agents drop repeats."""
    events, malformed, start = [], {}, source.next_offset() or 0
    for record in records:
        try:
            if record.offset >= start:
                events.append(pipeline.parse(record.value))
        except BadInput as error:
            malformed[record] = str(error)
    send(pipeline.route(events))

    def note(pending: Commit) -> None:
        for record in _fresh(pending, source, records):
            if record in malformed:
                excerpt = record.value[:EXCERPT_CHARS].decode(errors="replace")
                pending.refuse(0, malformed[record], excerpt=excerpt)

    commit(source.shard, note)
    return {}


def _apply(
    pending: Commit, source: Source, pipeline: Pipeline[Any, Any], records: Sequence[Record], fault: str | None = None
) -> Refusals:
    batches, offsets, unreadable = [], [], {}
    for record in _fresh(pending, source, records):
        try:
            if fault:
                raise BadInput(fault)
            batches.append(pipeline.decode(body_of(record.value)))
            offsets.append(record.offset)
        except (BadInput, msgspec.DecodeError) as error:
            unreadable[record.offset] = str(error)
    if batches:
        pipeline.apply(pending, batches)
    for offset, reason in unreadable.items():
        pending.refuse(
            len(offsets), reason, excerpt=f"{source.name}, partition {source.shard.partition}, offset {offset}"
        )
        offsets.append(offset)
    if (run := run_of(records[0].value)) != NO_RUN:
        progress.credit(pending, run.hex())
    return {offsets[batch]: reasons for batch, reasons in pending.refusals.items()}


def _fresh(pending: Commit, source: Source, records: Sequence[Record]) -> list[Record]:
    """The offset check: drop what was applied before, refuse a gap, and move the offset on in the same commit."""
    expected = source.next_offset() or 0
    fresh = [record for record in records if record.offset >= expected]
    if fresh:
        if source.lasting and not source.public and fresh[-1].offset != expected + len(fresh) - 1:
            raise OffsetGap(f"{source.name} partition {source.shard.partition} is at offset {expected} in Redis")
        source.advance(pending, fresh[-1].offset + 1)
    return fresh


def _is_the_records_fault(error: Exception) -> bool:
    ours = EarsightError | OffsetGap | redis.RedisError | OSError | MemoryError | ImportError
    return isinstance(error, BadInput) or not (is_outage(error) or isinstance(error, ours))
