"""Sparse counts by artist key, for many listeners at once."""

from typing import NamedTuple

import numpy as np

from earsight_models.kernel import Bools, Ints, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Counts(NamedTuple):
    """Rows `starts[i]` to `starts[i + 1]` of `table` are owner i's: an artist's key, then its counts."""

    starts: Ints
    table: Ints

    @classmethod
    def single(cls, table: Ints) -> "Counts":
        return cls(np.array([0, len(table)]), np.ascontiguousarray(table))

    def of(self, owner: int) -> Ints:
        return self.table[self.starts[owner] : self.starts[owner + 1]]

    def negated(self) -> "Counts":
        table = -self.table
        table[:, 0] = self.table[:, 0]
        return Counts(self.starts, table)

    def sums(self) -> Ints:
        """Each owner's total of the first count."""
        return np.diff(starts_of(self.table[:, 1])[self.starts])


def starts_of(sizes: Ints | Bools | list[int]) -> Ints:
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def consolidate(counts: Counts) -> Counts:
    """One row for each of an owner's artists, in order of key, without rows that add up to nothing."""
    return Counts(*_consolidate(*counts))


def add(counts: Counts, change: Counts) -> tuple[Counts, Ints]:
    """The sum of two consolidated counts, and a row for each change: artist, plays gained, listeners gained."""
    starts, table, gains = _add(*counts, *change)
    return Counts(starts, table), gains


class KeyIndex:
    """Finds keys among many, several times faster than a binary search does."""

    def __init__(self, keys: Ints) -> None:
        self._keys = np.ascontiguousarray(keys)
        self._slots = _index(self._keys)

    def find(self, keys: Ints) -> Ints:
        """The position of each key, or -1."""
        return _find(self._slots, self._keys, np.ascontiguousarray(keys))


@kernel
def _slots_for(keys: int) -> int:
    slots = 4
    while slots < 2 * keys:
        slots *= 2
    return slots


@kernel
def _probe(slots: Ints, keys: Ints, key: int) -> int:
    """Linear probing: the slot that holds the key's position, or the empty one where it belongs."""
    mask = len(slots) - 1
    slot = int(np.int64((np.uint64(key) * _GOLDEN) >> np.uint64(32))) & mask
    while slots[slot] >= 0 and keys[slots[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@kernel
def _index(keys: Ints) -> Ints:
    slots = np.full(_slots_for(len(keys)), -1)
    for position in range(len(keys)):
        slots[_probe(slots, keys, keys[position])] = position
    return slots


@kernel
def _find(slots: Ints, keys: Ints, wanted: Ints) -> Ints:
    positions = np.empty(len(wanted), np.int64)
    for i in range(len(wanted)):
        positions[i] = slots[_probe(slots, keys, wanted[i])]
    return positions


@kernel
def _consolidate(starts: Ints, table: Ints) -> tuple[Ints, Ints]:
    out_starts, out, n = np.zeros_like(starts), np.empty_like(table), 0
    keys, sums = np.empty(len(table), np.int64), np.empty_like(table)
    for owner in range(len(starts) - 1):
        slots, distinct = np.full(_slots_for(starts[owner + 1] - starts[owner]), -1), 0
        for row in range(starts[owner], starts[owner + 1]):
            slot = _probe(slots, keys, table[row, 0])
            if slots[slot] < 0:
                slots[slot], keys[distinct] = distinct, table[row, 0]
                sums[distinct] = 0
                distinct += 1
            for column in range(1, table.shape[1]):
                sums[slots[slot], column] += table[row, column]
        for key in np.sort(keys[:distinct]):
            position, anything = slots[_probe(slots, keys, key)], False
            out[n, 0] = key
            for column in range(1, table.shape[1]):
                out[n, column] = sums[position, column]
                anything |= out[n, column] != 0
            n += anything
        out_starts[owner + 1] = n
    return out_starts, out[:n]


@kernel
def _add(starts: Ints, table: Ints, change_starts: Ints, change: Ints) -> tuple[Ints, Ints, Ints]:
    out_starts, n = np.zeros_like(starts), 0
    out, gains = np.empty((len(table) + len(change), table.shape[1]), np.int64), np.empty((len(change), 3), np.int64)
    for owner in range(len(starts) - 1):
        i, j, end, change_end = starts[owner], change_starts[owner], starts[owner + 1], change_starts[owner + 1]
        while i < end or j < change_end:
            held = i < end and (j == change_end or table[i, 0] <= change[j, 0])
            changed = j < change_end and (i == end or change[j, 0] <= table[i, 0])
            out[n, 0] = table[i, 0] if held else change[j, 0]
            for column in range(1, table.shape[1]):
                out[n, column] = (table[i, column] if held else 0) + (change[j, column] if changed else 0)
            kept = out[n, 1] != 0 or out[n, -1] != 0
            if changed:
                gains[j, 0], gains[j, 1], gains[j, 2] = change[j, 0], change[j, 1], int(kept) - int(held)
            i, j, n = i + held, j + changed, n + kept
        out_starts[owner + 1] = n
    return out_starts, out[:n], gains
