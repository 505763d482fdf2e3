"""From Arrow tables of names and ids to arrays of keys. Python sees each distinct value once."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from earsight.music import keys
from earsight.music.batches import HAS_TEXT, TEXT_SEPARATOR, Listens
from earsight.music.tables import Precision
from earsight.names import tidy
from earsight.packing import narrowed
from earsight.store.connection import partition_of
from earsight_models.kernel import Ints
from earsight_models.music.counts import starts_of
from earsight_models.music.history import ARTIST, COLUMNS, KIND, RELEASE, TIME, TRACK

_TEXT_FIELDS = ("artist", "track", "release", "details")


class Grouping(NamedTuple):
    """Rows `order[starts[i] : starts[i + 1]]` are those of `listeners[i]`, in the order they came."""

    listeners: list[str]
    starts: Ints
    order: Ints

    def between(self, first: int, end: int) -> "Grouping":
        """The part made of `order[first:end]`, which may cut a listener's rows at either end."""
        low, high = np.searchsorted(self.starts, first, "right") - 1, np.searchsorted(self.starts, end)
        starts = self.starts[low : high + 1].clip(first, end) - first
        return Grouping(self.listeners[low:high], starts, self.order[first:end])


def group_by_listener(rows: pa.Table, partitions: int) -> list[Grouping]:
    """For each partition, its listeners in the order of their keys."""
    by_id = "listener_id" in rows.column_names
    encoded = _whole(rows["listener_id" if by_id else "listener"].dictionary_encode())
    written = [f"{keys.DATASET}{v}" if by_id else keys.listener_key(v) for v in encoded.dictionary.to_pylist()]
    members: list[list[str]] = [[] for _ in range(partitions)]
    for listener in sorted(set(written)):
        members[partition_of(listener, partitions)].append(listener)
    listeners = [listener for part in members for listener in part]
    rank = dict(zip(listeners, range(len(listeners)), strict=True))
    order = np.array([rank[listener] << 32 for listener in written], np.int64)[encoded.indices.to_numpy()]
    order |= np.arange(len(order))
    order.sort()  # several times faster than a stable argsort
    starts = np.searchsorted(order, np.arange(len(listeners) + 1) << 32)
    order &= 0xFFFF_FFFF
    whole = Grouping(listeners, starts, order)
    return [whole.between(a, b) for a, b in pairwise(starts[starts_of([len(part) for part in members])])]


def artist_keys(rows: pa.Table) -> tuple[Ints, dict[int, str]]:
    """Each row's artist, and the text of those whose key is a hash."""
    spellings: dict[int, str] = {}
    key_of = keys.id_key if "artist_id" in rows.column_names else keys.name_key

    def spell(written: str) -> int:
        if keys.is_spelt(key := key_of(written)):
            spellings.setdefault(key, tidy(written))
        return key

    column = field(rows, "artist")
    return (column.to_numpy() if pa.types.is_integer(column.type) else mapped(column, spell)), spellings


def listens_batch(table: pa.Table, grouping: Grouping, precision: Precision) -> Listens:
    """The grouping's rows of a table whose texts have been joined by `with_texts`."""
    part = table.select([name for name in table.column_names if "listener" not in name]).take(grouping.order)
    rows = np.zeros((len(part), COLUMNS), np.int64)
    rows[:, TIME], rows[:, KIND] = part["listened_at"].to_numpy(), precision
    rows[:, ARTIST], spellings = artist_keys(part)
    if "track_id" in part.column_names:
        rows[:, TRACK] = _ids_plus_one(part["track_id"])
    elif "track" in part.column_names:
        rows[:, TRACK] = mapped(part["track"].fill_null(""), keys.track_key)
    texts = []
    if "text" in part.column_names:
        encoded = _whole(part["text"].dictionary_encode())
        rows[:, RELEASE], texts = encoded.indices.to_numpy(), encoded.dictionary.cast(pa.binary()).to_pylist()
        rows[:, KIND] |= HAS_TEXT
    elif "release_id" in part.column_names:
        rows[:, RELEASE] = _ids_plus_one(part["release_id"])
    return Listens(grouping.listeners, grouping.starts, narrowed(rows), spellings, texts)


def with_texts(table: pa.Table) -> pa.Table:
    """Join all that is to be kept as written into one column. A table of plain ids needs none."""
    fields = [field(table, name) for name in _TEXT_FIELDS]
    if all(f is None or pa.types.is_integer(f.type) for f in fields):
        return table
    clean = ["" if f is None else pc.replace_substring(f.cast(pa.string()), TEXT_SEPARATOR, "") for f in fields]
    text = pc.binary_join_element_wise(*clean, TEXT_SEPARATOR, null_handling="replace")
    return table.select([n for n in table.column_names if n not in ("release", "details")]).append_column("text", text)


def field(table: pa.Table, name: str) -> pa.ChunkedArray:
    """The column of ids, else that of names, else None."""
    return next((table[column] for column in (f"{name}_id", name) if column in table.column_names), None)


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def mapped(column: pa.ChunkedArray, key_of: Callable[[str], int]) -> Ints:
    encoded = _whole(column.dictionary_encode())
    found: Ints = np.array([key_of(v) for v in encoded.dictionary.to_pylist()], np.int64)[encoded.indices.to_numpy()]
    return found


def _ids_plus_one(column: pa.ChunkedArray) -> Ints:
    if pa.types.is_integer(column.type):
        ids: Ints = (column.fill_null(-1) if column.null_count else column).to_numpy()
        return ids + 1
    return mapped(column.fill_null(""), lambda written: keys.id_key(written) + 1 if written else 0)
