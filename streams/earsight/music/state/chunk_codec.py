"""A chunk of history as bits, at most about eleven bytes a listen for LFM-1b's ids.

After a header of the row count and each column's width, a row is the gap in time since the one before, its kind,
and how many of (artist, release, track) it shares with an earlier row: then that row's number, and the rest.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from earsight.music.state.count_codec import join, split
from earsight_models.kernel import Ints, kernel
from earsight_models.music.history import ARTIST, COLUMNS, KIND, RELEASE, TIME, TRACK, Histories

_Words = NDArray[np.uint64]
_SHARED = (ARTIST, RELEASE, TRACK)
_SHORT_GAP_BITS = 9  # most listens follow the last within the length of a track
_WIDTH_BITS = 7
_RECENT = 4096


def encode(chunks: Histories) -> list[bytes]:
    """Each chunk has at least one row, and is in order of time."""
    offsets, words = _encode(*chunks)
    return split(8 * offsets, words.astype("<u8", copy=False).view(np.uint8))


def decode(chunks: Sequence[bytes | None]) -> Histories:
    offsets, buffer = join([*chunks, bytes(16)])
    return Histories(*_decode(offsets[:-1] // 8, buffer.view("<u8")))


@kernel
def _put(words: _Words, at: int, value: int, width: int) -> int:
    bits, word, used = np.uint64(value), at >> 6, at & 63
    words[word] |= bits << np.uint64(used)
    words[word + 1] = (bits >> np.uint64(1)) >> np.uint64(63 - used)
    return at + width


@kernel
def _get(words: _Words, at: int, width: int) -> tuple[int, int]:
    """Without branches, which would keep numba from dropping its reference counting. It reads one word ahead."""
    word, used = at >> 6, at & 63
    bits = words[word] >> np.uint64(used) | (words[word + 1] << np.uint64(1)) << np.uint64(63 - used)
    mask = (np.uint64(1) << np.uint64(width & 63)) - np.uint64(1) - np.uint64(width >> 6)
    return int(np.int64(bits & mask)), at + width


@kernel
def _width(value: int) -> int:
    width = 0
    while width < 64 and value >> width:
        width += 1
    return width


@kernel
def _encode(starts: Ints, rows: Ints) -> tuple[Ints, _Words]:
    offsets, words = np.zeros_like(starts), np.empty(5 * len(rows) + 3 * len(starts), np.uint64)
    widths, by_track, by_artist = np.empty(COLUMNS, np.int64), np.full(_RECENT, -1), np.full(_RECENT, -1)
    for chunk in range(len(starts) - 1):
        first, end = starts[chunk], starts[chunk + 1]
        widths[:] = 0
        for row in range(first, end):
            widths[TIME] |= rows[row, TIME] - rows[max(first, row - 1), TIME]
            for column in range(TIME + 1, COLUMNS):
                widths[column] |= rows[row, column]
        words[offsets[chunk]] = 0
        at = _put(words, 64 * offsets[chunk], (rows[first, TIME] << 32) | (end - first), 64)
        for column in range(COLUMNS):
            widths[column] = _width(widths[column])
            at = _put(words, at, widths[column], _WIDTH_BITS)
        row_bits = _width(end - first - 1)
        for row in range(first, end):
            gap = rows[row, TIME] - rows[max(first, row - 1), TIME]
            long = gap >> _SHORT_GAP_BITS != 0
            at = _put(words, at, gap << 1 | long, 1 + (widths[TIME] if long else _SHORT_GAP_BITS))
            track, artist = rows[row, TRACK] & (_RECENT - 1), rows[row, ARTIST] & (_RECENT - 1)
            like = by_track[track]
            if like < first or rows[like, TRACK] != rows[row, TRACK] or rows[like, ARTIST] != rows[row, ARTIST]:
                like = by_artist[artist]
            by_track[track] = by_artist[artist] = row
            shared = 0
            while like >= first and shared < 3 and rows[like, _SHARED[shared]] == rows[row, _SHARED[shared]]:
                shared += 1
            at = _put(words, at, rows[row, KIND] << 2 | shared, 2 + widths[KIND])
            if shared:
                at = _put(words, at, like - first, row_bits)
            for rest in range(shared, 3):
                at = _put(words, at, rows[row, _SHARED[rest]], widths[_SHARED[rest]])
        offsets[chunk + 1] = (at + 63) >> 6
    return offsets, words[: offsets[-1]]


@kernel
def _decode(offsets: Ints, words: _Words) -> tuple[Ints, Ints]:
    starts = np.zeros_like(offsets)
    for chunk in range(len(offsets) - 1):
        present = offsets[chunk + 1] > offsets[chunk]
        starts[chunk + 1] = starts[chunk] + (_get(words, 64 * offsets[chunk], 32)[0] if present else 0)
    rows, widths = np.empty((starts[-1], COLUMNS), np.int64), np.empty(COLUMNS, np.int64)
    for chunk in range(len(offsets) - 1):
        first, end = starts[chunk], starts[chunk + 1]
        if first == end:
            continue
        time, at = _get(words, 64 * offsets[chunk] + 32, 32)
        for column in range(COLUMNS):
            widths[column], at = _get(words, at, _WIDTH_BITS)
        row_bits = _width(end - first - 1)
        for row in range(first, end):
            long, at = _get(words, at, 1)
            gap, at = _get(words, at, widths[TIME] if long else _SHORT_GAP_BITS)
            time += gap
            kind, at = _get(words, at, 2 + widths[KIND])
            rows[row, TIME], rows[row, KIND], shared = time, kind >> 2, kind & 3
            like, at = _get(words, at, row_bits if shared else 0)
            for position in range(3):
                column = _SHARED[position]
                if position < shared:
                    rows[row, column] = rows[first + like, column]
                else:
                    rows[row, column], at = _get(words, at, widths[column])
    return starts, rows
