"""Each listener's listens, in chunks that divide time between them, so that a commit touches only a few.

`timelines` holds, for each listener, the end of their texts and the first second of each chunk. `chunks` holds
the chunks, under that second and the listener.
"""

import math
import struct
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from earsight.music.batches import HAS_TEXT, Listens
from earsight.music.state import chunk_codec, texts
from earsight.store.commit import Commit
from earsight.store.connection import Shard
from earsight_models.kernel import Ints
from earsight_models.music.counts import Counts, starts_of
from earsight_models.music.history import KIND, RELEASE, TIME, Histories, Merged, merge

_CHUNK_ROWS = 512
_MARGIN_S = 12 * 3600  # matches of rough times can chain, for as long as one short track stays on repeat
_CHUNKS_PER_READ = 2000
_TEXT_END = struct.Struct("<Q")


def add(commit: Commit, listens: Listens) -> Counts:
    """Store the listens that are new, and return the plays that each listener gains."""
    listeners, timelines = listens.listeners, commit.fields("timelines").get(listens.listeners)
    times = listens.rows[:, TIME]
    earliest = (np.minimum.reduceat(times, listens.starts[:-1]) - _MARGIN_S).tolist()
    latest = (np.maximum.reduceat(times, listens.starts[:-1]) + _MARGIN_S).tolist()
    seconds = [_seconds(timeline) for timeline in timelines]
    spans = [
        slice(max(0, bisect_right(own, low) - 1), bisect_right(own, high) or 1)
        for own, low, high in zip(seconds, earliest, latest, strict=True)
    ]
    loaded = [own[span] for own, span in zip(seconds, spans, strict=True)]
    stored = _joined(commit.fields("chunks").get(_fields(listeners, loaded)), loaded)
    merged = merge(stored, Histories(listens.starts, listens.rows))

    text_ends = [_TEXT_END.unpack_from(timeline)[0] if timeline else 0 for timeline in timelines]
    if listens.texts:
        _store_texts(commit, listens, merged, text_ends)
    grown = np.flatnonzero(np.diff(merged.histories.starts) > np.diff(stored.starts)).tolist()
    if grown:
        written = _write_chunks(commit, listeners, merged.histories, grown)
        gone, changed = list[str](), {}
        for i, own in zip(grown, written, strict=True):
            gone += (f"{second}:{listeners[i]}" for second in loaded[i] if second not in own)
            seconds[i][spans[i]] = array("I", own)
            if (timeline := _TEXT_END.pack(text_ends[i]) + seconds[i].tobytes()) != timelines[i]:
                changed[listeners[i]] = timeline
        commit.fields("chunks").delete(gone)
        commit.fields("timelines").put(changed)
    return merged.gained


def erase(commit: Commit, listener: str) -> None:
    if timeline := commit.fields("timelines").get([listener])[0]:
        commit.fields("chunks").delete(_fields([listener], [_seconds(timeline)]))
        commit.fields("timelines").delete([listener])
        texts.erase(commit, listener, _TEXT_END.unpack_from(timeline)[0])


def read(shard: Shard, listeners: Sequence[str]) -> Histories:
    while True:
        seconds = [_seconds(timeline) for timeline in shard.redis.hmget(shard.key("timelines"), listeners)]
        fields = _fields(listeners, seconds)
        reads = shard.redis.pipeline().hmget(shard.key("timelines"), listeners)
        timelines, *chunks = (reads.hmget(shard.key("chunks"), fields) if fields else reads).execute()
        if [_seconds(timeline) for timeline in timelines] == seconds:  # or a commit cut the chunks anew meanwhile
            return _joined(chunks[0] if fields else [], seconds)


def scan(shard: Shard) -> Iterator[tuple[list[str], Histories]]:
    """Every history of the shard, about a million listens at a time."""
    listeners: list[str] = []
    chunks = 0
    for listener, timeline in shard.redis.hgetall(shard.key("timelines")).items():
        listeners.append(listener.decode())
        chunks += len(_seconds(timeline))
        if chunks >= _CHUNKS_PER_READ:
            yield listeners, read(shard, listeners)
            listeners, chunks = [], 0
    if listeners:
        yield listeners, read(shard, listeners)


def _seconds(timeline: bytes | None) -> "array[int]":
    return array("I", timeline[_TEXT_END.size :] if timeline else b"")


def _fields(listeners: Sequence[str], seconds: Sequence[Iterable[int]]) -> list[str]:
    return [f"{second}:{listener}" for listener, own in zip(listeners, seconds, strict=True) for second in own]


def _joined(chunks: list[bytes | None], seconds: Sequence[Sequence[int]]) -> Histories:
    starts, rows = chunk_codec.decode(chunks)
    return Histories(starts[starts_of([len(own) for own in seconds])], rows)


def _store_texts(commit: Commit, listens: Listens, merged: Merged, text_ends: list[int]) -> None:
    """Append the texts of the rows that were kept, and point those rows at them."""
    starts, rows = merged.histories
    fresh = np.flatnonzero((merged.arrival >= 0) & (rows[:, KIND] & HAS_TEXT > 0))
    numbers, references = rows[fresh, RELEASE].tolist(), []
    for i, (low, high) in enumerate(pairwise(np.searchsorted(fresh, starts).tolist())):
        own = [listens.texts[number] for number in numbers[low:high]]
        placed, text_ends[i] = texts.append(commit, listens.listeners[i], text_ends[i], own)
        references += placed
    rows[fresh, RELEASE] = references


def _write_chunks(commit: Commit, listeners: list[str], histories: Histories, grown: list[int]) -> list[list[int]]:
    """Cut and write the given listeners' rows, and return the first second of each chunk."""
    times, starts = histories.rows[:, TIME], histories.starts.tolist()
    cuts = [_cuts(times, starts[i], starts[i + 1]) for i in grown]
    firsts = [first for own in cuts for first in own]
    bounds = np.union1d(firsts, histories.starts)
    encoded = chunk_codec.encode(Histories(bounds, histories.rows))
    first_seconds = iter(times[firsts].tolist())
    seconds = [[next(first_seconds) for _ in own] for own in cuts]
    chunks = [encoded[position] for position in np.searchsorted(bounds, firsts).tolist()]
    commit.fields("chunks").put(dict(zip(_fields([listeners[i] for i in grown], seconds), chunks, strict=True)))
    return seconds


def _cuts(times: Ints, first: int, end: int) -> list[int]:
    """The first rows of chunks of equal size. A second is never split, since it names its chunk."""
    if end - first <= _CHUNK_ROWS:
        return [first]
    own, pieces = times[first:end], math.ceil((end - first) / _CHUNK_ROWS)
    return sorted({first + bisect_right(own, own[len(own) * piece // pieces] - 1) for piece in range(pieces)})
