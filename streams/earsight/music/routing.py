"""Turns a replay's tables into batches for their partitions."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import IO

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from earsight.music import batches, columns
from earsight.music.batches import CountSlice
from earsight.music.gathering import regroup
from earsight.music.shuffle import Shuffle
from earsight.music.tables import CountryTable, CountTable, ListenTable, MusicTable, NameTable, Precision
from earsight.packing import narrowed, pack, unpack
from earsight.transport.batch import Batch
from earsight_models.kernel import Ints
from earsight_models.music.counts import Counts, consolidate, starts_of

_BATCH_BYTES = 2 * 2**20
_ROW_BYTES = 32
_WINDOW_BYTES = 48 * 2**20
_ENOUGH_ROWS_PER_LISTENER = 100
_NAMES_PER_BATCH = 2000


class Router:
    """Gathers rows by listener, so that an agent reads and writes each one's state once for many of them."""

    def __init__(self, partitions: int) -> None:
        self.skipped: Counter[str] = Counter()
        self.used = False
        self._partitions = partitions
        self._window: list[pa.Table] = []
        self._precision = Precision.EXACT
        self._schema: pa.Schema = None
        self._shuffle: Shuffle | None = None
        self._spools: dict[str, _Spool] = {}

    def add(self, table: MusicTable) -> Iterator[Batch]:
        self.used = True
        match table:
            case ListenTable():
                yield from self._add_listens(table)
            case CountTable():
                self._spools.setdefault(table.source, _Spool(table.source, self._partitions)).add(table.rows)
            case NameTable():
                yield from self._names(table.rows)
            case CountryTable():
                yield from self._countries(table.rows)

    def flush(self) -> Iterator[Batch]:
        """The listens gathered so far."""
        window, shuffle, self._window, self._shuffle = self._window, self._shuffle, [], None
        if window:
            yield from self._listens(pa.concat_tables(window))
        for bucket in shuffle.buckets() if shuffle else ():
            yield from self._listens(bucket)

    def finish(self) -> Iterator[Batch]:
        """All that is left. Play counts wait for this, so a table that cannot be read whole replaces nothing."""
        yield from self.flush()
        for spool in self._spools.values():
            yield from spool.slices()

    def _add_listens(self, table: ListenTable) -> Iterator[Batch]:
        rows = columns.with_texts(table.rows)
        if "text" in rows.column_names:
            rows = rows.filter(pc.less_equal(pc.binary_length(rows["text"]), batches.MAX_TEXT_BYTES))
            if too_long := len(table.rows) - len(rows):
                self.skipped[f"longer than {batches.MAX_TEXT_BYTES:,} bytes"] += too_long
        if (rows.schema, table.precision) != (self._schema, self._precision):
            yield from self.flush()
            self._schema, self._precision = rows.schema, table.precision
        if len(rows):
            self._window.append(rows)
        if sum(part.nbytes for part in self._window) < _WINDOW_BYTES:
            return
        window = pa.concat_tables(self._window)
        if self._shuffle or _is_scattered(window):
            self._shuffle, self._window = self._shuffle or Shuffle(), []
            self._shuffle.add(window)
        if not self._shuffle or self._shuffle.is_full:
            yield from self.flush()

    def _listens(self, window: pa.Table) -> Iterator[Batch]:
        window = window.combine_chunks()
        pieces = [
            (turn, partition, grouping.between(first, end))
            for partition, grouping in enumerate(columns.group_by_listener(window, self._partitions))
            for turn, (first, end) in enumerate(pairwise(_cuts(_sizes(window, grouping))))
        ]
        for _, partition, piece in sorted(pieces, key=lambda piece: piece[:2]):  # partitions work side by side
            yield columns.listens_batch(window, piece, self._precision).to(partition)

    def _names(self, rows: pa.Table) -> Iterator[Batch]:
        parts: defaultdict[int, dict[int, str]] = defaultdict(dict)
        for artist, name in zip(columns.artist_keys(rows)[0].tolist(), rows["artist"].to_pylist(), strict=True):
            partition = batches.name_bucket(artist) % self._partitions
            parts[partition][artist] = name
            if len(parts[partition]) == _NAMES_PER_BATCH:
                yield batches.Names(parts.pop(partition)).to(partition)
        yield from (batches.Names(names).to(partition) for partition, names in parts.items())

    def _countries(self, rows: pa.Table) -> Iterator[Batch]:
        for low in range(0, len(rows), 10 * _NAMES_PER_BATCH):
            part = rows.slice(low, 10 * _NAMES_PER_BATCH)
            for partition, grouping in enumerate(columns.group_by_listener(part, self._partitions)):
                if grouping.listeners:
                    latest = part["country"].take(grouping.order[grouping.starts[1:] - 1]).to_pylist()
                    yield batches.Countries(dict(zip(grouping.listeners, latest, strict=True))).to(partition)


class _Spooled(msgspec.Struct, array_like=True):
    listeners: list[str]
    sizes: Ints
    table: Ints


class _Spool:
    """A play-count table on disk by partition, since rows that add up may be anywhere in it."""

    def __init__(self, source: str, partitions: int) -> None:
        self._source, self._partitions = source, partitions
        self._file: IO[bytes] | None = None
        self._extents: list[list[tuple[int, int]]] = [[] for _ in range(partitions)]
        self._spellings: dict[int, str] = {}

    def add(self, rows: pa.Table) -> None:
        file = self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        artists, spellings = columns.artist_keys(rows)
        for artist, spelling in spellings.items():
            self._spellings.setdefault(artist, spelling)
        table = np.column_stack([artists, rows["plays"].to_numpy(), np.ones_like(artists)])
        for extents, grouping in zip(self._extents, columns.group_by_listener(rows, self._partitions), strict=True):
            packed = pack(_Spooled(grouping.listeners, np.diff(grouping.starts), narrowed(table[grouping.order])))
            extents.append((file.tell(), file.write(packed)))

    def slices(self) -> Iterator[Batch]:
        """Every partition gets slices that cover all possible keys, so listeners no longer in the table lose theirs."""
        assert self._file
        with self._file as file:
            for partition, extents in enumerate(self._extents):
                parts = []
                for position, size in extents:
                    file.seek(position)
                    parts.append(unpack(file.read(size), _Spooled))
                yield from (piece.to(partition) for piece in self._cut(parts))

    def _cut(self, parts: list[_Spooled]) -> Iterable[CountSlice]:
        listeners, starts, table = regroup([(p.listeners, p.sizes, p.table) for p in parts])
        counts = consolidate(Counts(starts, table))
        cuts = _cuts(np.diff(counts.starts) * _ROW_BYTES * (3 if self._spellings else 1)) if listeners else [0, 0]
        for low, high in pairwise(cuts):
            rows = counts.table[counts.starts[low] : counts.starts[high]]
            spelt = self._spellings.keys() & rows[:, 0].tolist() if self._spellings else ()
            yield CountSlice(
                self._source,
                listeners[low] if low else "",
                listeners[high] if high < len(listeners) else None,
                listeners[low:high],
                counts.starts[low : high + 1] - counts.starts[low],
                narrowed(rows),
                {artist: self._spellings[artist] for artist in spelt},
            )


def _is_scattered(window: pa.Table) -> bool:
    """As a file in time order is: each listener has so few rows in it that they would cost more than their rows."""
    return bool(len(window) < _ENOUGH_ROWS_PER_LISTENER * pc.count_distinct(columns.field(window, "listener")).as_py())


def _sizes(window: pa.Table, grouping: columns.Grouping) -> Ints:
    """About what each of the grouping's rows adds to a batch, in bytes."""
    sizes = np.full(len(grouping.order), _ROW_BYTES)
    sizes[grouping.starts[:-1]] += np.array([len(listener) for listener in grouping.listeners], np.int64)
    if "text" in window.column_names:
        sizes += pc.binary_length(window["text"]).to_numpy()[grouping.order]
    return sizes


def _cuts(sizes: Ints) -> list[int]:
    """Boundaries of runs of about `_BATCH_BYTES`."""
    ends = starts_of(sizes)
    return sorted({*np.searchsorted(ends, np.arange(0, ends[-1], _BATCH_BYTES)).tolist(), len(sizes)})
