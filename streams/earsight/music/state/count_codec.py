"""Counts as bytes: zigzag varints, each artist's key as the step from the one before."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from earsight_models.kernel import Bytes, Ints, kernel
from earsight_models.music.counts import Counts, starts_of


def encode(counts: Counts) -> list[bytes]:
    """One string for each owner; an empty one for an owner without rows."""
    return split(*_encode(*counts))


def decode(strings: Sequence[bytes | None], columns: int = 2) -> Counts:
    return Counts(*_decode(*join(strings), columns))


def split(offsets: Ints, buffer: Bytes) -> list[bytes]:
    whole = buffer.tobytes()
    return [whole[first:end] for first, end in pairwise(offsets.tolist())]


def join(strings: Sequence[bytes | None]) -> tuple[Ints, Bytes]:
    present = [string or b"" for string in strings]
    return starts_of([len(string) for string in present]), np.frombuffer(b"".join(present), np.uint8)


@kernel
def _encode(starts: Ints, table: Ints) -> tuple[Ints, Bytes]:
    offsets, buffer, n = np.zeros_like(starts), np.empty(10 * table.size, np.uint8), 0
    for owner in range(len(starts) - 1):
        previous = 0
        for row in range(starts[owner], starts[owner + 1]):
            for column in range(table.shape[1]):
                signed = table[row, column] - (previous if column == 0 else 0)
                value = np.uint64((signed << 1) ^ (signed >> 63))
                while value >= np.uint64(128):
                    buffer[n], value, n = value | np.uint64(128), value >> np.uint64(7), n + 1
                buffer[n], n = value, n + 1
            previous = table[row, 0]
        offsets[owner + 1] = n
    return offsets, buffer[:n]


@kernel
def _decode(offsets: Ints, buffer: Bytes, columns: int) -> tuple[Ints, Ints]:
    starts, values, n = np.zeros_like(offsets), np.empty(len(buffer), np.int64), 0
    for owner in range(len(offsets) - 1):
        first, value, shift = n, np.uint64(0), np.uint64(0)
        for byte in buffer[offsets[owner] : offsets[owner + 1]]:
            value |= np.uint64(byte & 127) << shift
            values[n] = np.int64(value >> np.uint64(1)) ^ -np.int64(value & np.uint64(1))
            more = np.uint64(byte >> 7)  # no branch: lengths are too irregular to predict
            n, value, shift = n + (byte < 128), value * more, (shift + np.uint64(7)) * more
        for key in range(first + columns, n, columns):
            values[key] += values[key - columns]
        starts[owner + 1] = n // columns
    return starts, values[:n].reshape(n // columns, columns)
