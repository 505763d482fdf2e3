"""Releases a replay's events in time order, at a multiple of the speed at which they happened."""

import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import IO

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from earsight.errors import BadInput
from earsight.gaze.events import GazeEvent, Label, RecordingStart, Samples
from earsight.gaze.formats.native import part
from earsight.music.tables import ListenTable
from earsight.replay.reading import GazeEvents, Item

TICK_S = 0.02
SAMPLES_MS = 250
_PAGE_BYTES = 1 << 15
_EVENTS_AT_ONCE = 2000
_MERGE_BYTES = 1 << 23
_decoder: msgspec.msgpack.Decoder[GazeEvent] = msgspec.msgpack.Decoder(GazeEvent)


def paced(
    items: Iterable[Item],
    speed: float,
    clock: Callable[[], float] = time.monotonic,
    sleep: Callable[[float], None] = time.sleep,
) -> Iterator[Item]:
    """Passes on at once what has no time, and then each listen and gaze event when it is due.

    The first listen and the start of every recording fall due together, since each has its own clock.
    """
    if not speed > 0:
        raise BadInput("--speed must be above 0")
    with tempfile.TemporaryFile() as file:
        runs = _Runs(file)
        recordings = _RecordingClocks()
        for item in items:
            if isinstance(item, ListenTable):
                runs.add(item.rows.append_column("due_s", item.rows["listened_at"].cast(pa.float64())), item)
            elif isinstance(item, GazeEvents):
                runs.add(recordings.timed(item.events), None)
            else:
                yield item
        started = clock()
        for tables in runs.merged():
            dues = {kind: rows["due_s"].to_numpy() for kind, rows in tables.items()}
            done = dict.fromkeys(tables, 0)
            while waiting := [due[done[kind]] for kind, due in dues.items() if done[kind] < len(due)]:
                next_s = min(waiting)
                if (wait_s := next_s / speed - (clock() - started)) > 0:
                    sleep(max(wait_s, TICK_S))
                now_s = max(next_s, (clock() - started) * speed)
                for kind, due in dues.items():
                    start, done[kind] = done[kind], int(np.searchsorted(due, now_s, side="right"))
                    if done[kind] > start:
                        yield from kind.items(tables[kind][start : done[kind]])


@dataclass(frozen=True, eq=False)
class _Kind:
    """Rows that can share a table: listens of one schema, data set and precision, or gaze events."""

    schema: pa.Schema
    listens: ListenTable | None

    def items(self, rows: pa.Table) -> Iterator[Item]:
        if self.listens:
            yield replace(self.listens, rows=rows.drop_columns("due_s"))
        else:
            for batch in rows.to_batches(_EVENTS_AT_ONCE):
                yield GazeEvents([_decoder.decode(event) for event in batch["event"].to_pylist()])


@dataclass(frozen=True, slots=True)
class _Page:
    kind: _Kind
    first_s: float
    offset: int
    size: int


class _Runs:
    """An external sort. Each table is sorted and written in pages; a page is read back just before its
    first row is due, so memory holds about one page for each table that spans the present moment."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._kinds: dict[object, _Kind] = {}
        self._pages: list[_Page] = []

    def add(self, rows: pa.Table, listens: ListenTable | None) -> None:
        template = listens and replace(listens, rows=None)
        kind = self._kinds.setdefault((rows.schema, template), _Kind(rows.schema, template))
        for page in _sorted(rows).to_batches(_PAGE_BYTES * rows.num_rows // rows.nbytes + 1):
            offset = self._file.tell()
            self._pages.append(_Page(kind, page["due_s"][0].as_py(), offset, self._file.write(page.serialize())))

    def merged(self) -> Iterator[dict[_Kind, pa.Table]]:
        """Sorted tables, each no earlier than those before, with `due_s` counted from the replay's start."""
        first_listen_s = min((page.first_s for page in self._pages if page.kind.listens), default=0.0)

        def since_start(kind: _Kind, due_s: float) -> float:
            return due_s - first_listen_s if kind.listens else due_s

        pages = sorted(self._pages, key=lambda page: since_start(page.kind, page.first_s))
        held: dict[_Kind, list[pa.Table]] = {}
        kept = added = 0
        for page, following in pairwise([*pages, None]):
            assert page is not None
            self._file.seek(page.offset)
            batch = pa.ipc.read_record_batch(pa.py_buffer(self._file.read(page.size)), page.kind.schema)
            due_s = pa.array(since_start(page.kind, batch["due_s"].to_numpy()))
            rows = pa.table(batch).drop_columns("due_s").append_column("due_s", due_s)
            held.setdefault(page.kind, []).append(rows)
            added += page.size
            # Waiting until the new bytes outweigh the old keeps the total cost of sorting n log n.
            if following is None or added >= max(kept, _MERGE_BYTES):
                horizon_s = since_start(following.kind, following.first_s) if following else np.inf
                ready = {}
                for kind, tables in held.items():
                    rows = _sorted(pa.concat_tables(tables))
                    count = int(np.searchsorted(rows["due_s"].to_numpy(), horizon_s))
                    ready[kind], held[kind] = rows[:count], [rows[count:]]
                kept, added = sum(tables[0].nbytes for tables in held.values()), 0
                yield ready


class _RecordingClocks:
    """When each gaze event is due. That never falls, so a recording's events keep their order."""

    def __init__(self) -> None:
        self._first_ms: dict[tuple[str, str], float] = {}
        self._due_s: dict[tuple[str, str], float] = {}
        self._count = 0

    def timed(self, events: list[GazeEvent]) -> pa.Table:
        dues, encoded = [], []
        for event in (piece for whole in events for piece in _as_sent_live(whole)):
            key = event.worker, event.recording
            due_s = self._due_s.get(key, 0.0)
            if not isinstance(event, RecordingStart | Label):
                times = event.t_ms if isinstance(event, Samples) else [event.t_ms]
                if times:
                    due_s = max(due_s, (times[-1] - self._first_ms.setdefault(key, times[0])) / 1000)
            self._due_s[key] = due_s
            dues.append(due_s)
            encoded.append(msgspec.msgpack.encode(event))
        self._count += len(dues)
        order = np.arange(self._count - len(dues), self._count)
        return pa.table({"event": pa.array(encoded, pa.large_binary()), "order": order, "due_s": dues})


def _as_sent_live(event: GazeEvent) -> list[GazeEvent]:
    if not isinstance(event, Samples) or event.seq is not None or not event.t_ms:
        return [event]
    cuts = np.flatnonzero(np.diff(np.array(event.t_ms) // SAMPLES_MS)) + 1
    return [part(event, start, stop) for start, stop in pairwise([0, *cuts.tolist(), len(event.t_ms)])]


def _sorted(rows: pa.Table) -> pa.Table:
    keys = [(name, "ascending") for name in ("due_s", "order") if name in rows.column_names]
    return rows.take(pc.sort_indices(rows, keys)).combine_chunks()
