"""Moves a public topic's events to the partitions of their listeners and workers.

A crash or a stale worker sends some twice. Each carries its public offset, by which the agent drops the repeat.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

import msgspec

from earsight.agents.pipeline import Pipeline
from earsight.agents.step import OffsetGap, Record, is_the_records_fault
from earsight.errors import BadInput
from earsight.store.commit import Commit, commit
from earsight.store.dead_letters import EXCERPT_CHARS
from earsight.store.progress import Source
from earsight.transport.batch import MAX_BATCH_BYTES, Batch, Forwarded, Kind, seal
from earsight.transport.brokers import Brokers, Place

_PIECE_BYTES = 2**20
_MAX_EVENT_BYTES = MAX_BATCH_BYTES - 1024

_Bodies = list[tuple[int, memoryview]]


def forward_events(brokers: Brokers, place: Place, pipeline: Pipeline[Any, Any], records: Sequence[Record]) -> None:
    source = brokers.source(place)
    start = source.next_offset() or 0
    if not (fresh := [record for record in records if record.offset >= start]):
        return
    end = fresh[-1].offset + 1
    # Transactions and compaction leave offsets without a record, so only Kafka knows whether a gap is a loss.
    if end != start + len(fresh) and brokers.may_hold_records(place, start, end, but={r.offset for r in fresh}):
        raise OffsetGap(source, start)
    routed, malformed = _route(pipeline, fresh)
    origin, topic = brokers.origin(place), brokers.topics.batches(source.pipeline)
    pieces = (_pieces(source.pipeline, partition, origin, bodies) for partition, bodies in routed.items())
    for turn in zip_longest(*pieces):  # a piece that overtook a failed one would have its retry dropped as a repeat
        brokers.produce_all(
            (topic, batch.partition, seal(batch, source.shard.store.partitions)) for batch in turn if batch
        )
    move_on(source, end, malformed)


def move_on(source: Source, offset: int, malformed: Sequence[tuple[Record, str]] = ()) -> None:
    """Note that a public partition has been forwarded up to `offset`."""

    def note(pending: Commit) -> None:
        stored = source.next_offset() or 0
        for record, reason in malformed:
            if record.offset >= stored:
                pending.refuse(0, reason, excerpt=record.value[:EXCERPT_CHARS].decode(errors="replace"))
        if offset > stored:
            source.advance(pending, offset)

    commit(source.shard, note)


def _route(
    pipeline: Pipeline[Any, Any], records: Sequence[Record]
) -> tuple[dict[int, _Bodies], list[tuple[Record, str]]]:
    routed, malformed = defaultdict[int, _Bodies](list), []
    for record in records:
        try:
            [batch] = pipeline.route([pipeline.parse(record.value)])
            if len(batch.body) > _MAX_EVENT_BYTES:
                raise BadInput(f"an event may take at most {_MAX_EVENT_BYTES:,} bytes")
            routed[batch.partition].append((record.offset, memoryview(batch.body)))
        except Exception as error:
            if not is_the_records_fault(error):
                raise
            malformed.append((record, str(error)))
    return routed, malformed


def _pieces(pipeline: str, partition: int, origin: str, bodies: _Bodies) -> Iterator[Batch]:
    pieces: list[_Bodies] = [[]]
    size = 0
    for offset, body in bodies:
        if pieces[-1] and size + len(body) > _PIECE_BYTES:
            pieces.append([])
            size = 0
        pieces[-1].append((offset, body))
        size += len(body)
    return (Batch(pipeline, partition, msgspec.msgpack.encode(Forwarded(origin, p)), Kind.FORWARDED) for p in pieces)
