"""What file readers and simulators hand to the music pipeline: Arrow tables with agreed column names.

A column that ends in `_id` holds a data set's ids: `int64` where every value is a plain decimal number
below 2**62, otherwise strings as written. Its twin without `_id` holds names, as strings. A table has one
of the two. Listener, artist, time and plays are never null or blank.
"""

from dataclasses import dataclass
from enum import IntEnum

import pyarrow as pa


class Precision(IntEnum):
    """How a listen's start was learnt. Two records of one play differ in this; the lower is kept."""

    EXACT = 0
    END_LESS_DURATION = 1
    MINUTE = 2
    END_MINUTE_LESS_DURATION = 3


@dataclass(frozen=True)
class ListenTable:
    """`listener[_id]`, `artist[_id]`, `listened_at` (int64 Unix seconds, from 0 to below 2**32).

    Optional and nullable: `track[_id]`, `release[_id]` and `details` (a JSON object as text).
    """

    rows: pa.Table
    dataset: str | None = None
    precision: Precision = Precision.EXACT


@dataclass(frozen=True)
class CountTable:
    """`listener[_id]`, `artist[_id]`, `plays` (positive int64): part of the play-count table `source`."""

    rows: pa.Table
    source: str
    dataset: str | None = None


@dataclass(frozen=True)
class NameTable:
    """`artist_id`, `artist`: the labels of a data set's artists."""

    rows: pa.Table
    dataset: str | None = None  # None labels whichever data set the namespace has


@dataclass(frozen=True)
class CountryTable:
    """`listener[_id]`, `country` (a two-letter ISO 3166 code in upper case)."""

    rows: pa.Table
    dataset: str | None = None


MusicTable = ListenTable | CountTable | NameTable | CountryTable
