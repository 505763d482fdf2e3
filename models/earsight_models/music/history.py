"""Listening histories: which records are repeats, and which are the same play seen by different routes.

A history keeps every distinct record, and its plays are a function of that set. So the count does not depend
on the order in which records arrive.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from earsight_models.kernel import Bools, Ints, kernel
from earsight_models.music.counts import Counts, consolidate

TIME, ARTIST, TRACK, KIND, RELEASE = range(5)  # the first four identify a record
COLUMNS = 5
PRECISION_BITS = 0b11  # of KIND; 0 is an exact time. Its higher bits are the caller's.
TOLERANCE_S = 90


class Histories(NamedTuple):
    """Rows `starts[i]` to `starts[i + 1]` are listener i's records."""

    starts: Ints
    rows: Ints


class Merged(NamedTuple):
    histories: Histories  # in order of time
    arrival: Ints  # for each row, its position among the incoming rows, or -1 if it was there before
    gained: Counts  # plays, by listener and artist


def merge(stored: Histories, incoming: Histories) -> Merged:
    """Add records in any order to histories that are in order, dropping repeats."""
    starts, rows, arrival = _merge(*stored, *incoming)
    merged = Histories(starts, rows)
    gains = plays_among(merged).astype(np.int64)
    gains[arrival < 0] -= plays_among(stored)
    return Merged(merged, arrival, consolidate(Counts(*_weighed_artists(*merged, gains))))


def months(times_s: Ints) -> Ints:
    """UTC months since January 1970."""
    return times_s.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)


def plays_by_period(histories: Histories, periods: Ints) -> Iterator[tuple[int, Ints, Counts]]:
    """For each period, the listeners who played in it and their plays. Rows of a negative period are left out."""
    owners = np.repeat(np.arange(len(histories.starts) - 1), np.diff(histories.starts))
    kept = np.flatnonzero(plays_among(histories) & (periods >= 0))
    kept = kept[np.argsort(periods[kept], kind="stable")]
    distinct, firsts = np.unique(periods[kept], return_index=True)
    for period, rows in zip(distinct.tolist(), np.split(kept, firsts[1:]), strict=False):
        listeners, starts = np.unique(owners[rows], return_index=True)
        table = np.column_stack([histories.rows[rows, ARTIST], np.ones_like(rows)])
        yield period, listeners, consolidate(Counts(np.append(starts, len(rows)), table))


def plays_among(histories: Histories) -> Bools:
    """Mark one record of each play, the most precise.

    Records of one track, of different precision and within `TOLERANCE_S`, are one play. Each joins the earliest
    play that lacks its precision, which for two precisions is a largest one-to-one matching.
    """
    return _plays_among(*histories)


@kernel
def _weighed_artists(starts: Ints, rows: Ints, weights: Ints) -> tuple[Ints, Ints]:
    out_starts, table, n = np.zeros_like(starts), np.empty((len(rows), 2), np.int64), 0
    for listener in range(len(starts) - 1):
        for row in range(starts[listener], starts[listener + 1]):
            table[n, 0], table[n, 1] = rows[row, ARTIST], weights[row]
            n += weights[row] != 0
        out_starts[listener + 1] = n
    return out_starts, table[:n]


@kernel
def _plays_among(starts: Ints, rows: Ints) -> Bools:
    counted = np.ones(len(rows), np.bool_)
    for listener in range(len(starts) - 1):
        first, end, present = starts[listener], starts[listener + 1], 0
        for row in range(first, end):
            present |= 1 << (rows[row, KIND] & PRECISION_BITS)
        if present & (present - 1) == 0:  # a single precision has nothing to match
            continue
        precisions = np.zeros(end - first, np.int64)  # at a play's first record, those that it has
        best, earliest = np.arange(first, end), first
        for row in range(first, end):
            while rows[earliest, TIME] < rows[row, TIME] - TOLERANCE_S:
                earliest += 1
            bit = 1 << (rows[row, KIND] & PRECISION_BITS)
            for play in range(earliest, row):
                has = precisions[play - first]
                same = rows[play, ARTIST] == rows[row, ARTIST] and rows[play, TRACK] == rows[row, TRACK]
                if same and has and not has & bit:
                    precisions[play - first] |= bit
                    if has & (bit - 1):
                        counted[row] = False
                    else:
                        counted[best[play - first]], best[play - first] = False, row
                    break
            else:
                precisions[row - first] = bit
    return counted


@kernel
def _compare(a: Ints, i: int, b: Ints, j: int) -> int:
    for column in range(KIND):
        if a[i, column] != b[j, column]:
            return -1 if a[i, column] < b[j, column] else 1
    return int((a[i, KIND] & PRECISION_BITS) - (b[j, KIND] & PRECISION_BITS))


@kernel
def _order(rows: Ints, first: int, end: int) -> Ints:
    """A merge sort that is linear on rows already nearly in order, oldest or newest first."""
    n = end - first
    newest_first = n > 1 and rows[first, TIME] > rows[end - 1, TIME]
    order, left = np.empty(n, np.int64), np.empty(n, np.int64)
    for i in range(n):
        order[i] = end - 1 - i if newest_first else first + i
    width = 1
    while width < n:
        for low in range(0, n - width, 2 * width):
            j, high = low + width, min(low + 2 * width, n)
            if _compare(rows, order[j - 1], rows, order[j]) <= 0:
                continue
            for i in range(width):
                left[i] = order[low + i]
            i = 0
            while i < width:
                if j < high and _compare(rows, order[j], rows, left[i]) < 0:
                    order[i + j - width], j = order[j], j + 1
                else:
                    order[i + j - width], i = left[i], i + 1
        width *= 2
    return order


@kernel
def _merge(starts: Ints, stored: Ints, incoming_starts: Ints, incoming: Ints) -> tuple[Ints, Ints, Ints]:
    out_starts, n = np.zeros_like(starts), 0
    out = np.empty((len(stored) + len(incoming), COLUMNS), np.int64)
    arrival = np.empty(len(out), np.int64)
    for listener in range(len(starts) - 1):
        order = _order(incoming, incoming_starts[listener], incoming_starts[listener + 1])
        i, end, j = starts[listener], starts[listener + 1], 0
        while i < end or j < len(order):
            if j == len(order) or (i < end and _compare(stored, i, incoming, order[j]) <= 0):
                for column in range(COLUMNS):
                    out[n, column] = stored[i, column]
                arrival[n], i, n = -1, i + 1, n + 1
                continue
            if n == out_starts[listener] or _compare(out, n - 1, incoming, order[j]) != 0:
                for column in range(COLUMNS):
                    out[n, column] = incoming[order[j], column]
                arrival[n], n = order[j], n + 1
            j += 1
        out_starts[listener + 1] = n
    return out_starts, out[:n], arrival[:n]
