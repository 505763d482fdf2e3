"""Times as people write them, into Unix seconds. A time with no zone is UTC."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from earsight.files.options import DateOrder
from earsight.files.sources import Source
from earsight.files.values import Floats, numbers, text

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_PARTS = (
    r"(?i)^(?P<day>[^:]*?[^:\s,])(?:(?:T|,?\s+|\s+at\s+)(?P<hour>\d\d?):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>(?:[0-5]\d|60)(?:[.,]\d+)?))?[\s\x{202f}]*(?P<half>[ap]m)?\s*(?:Z|UTC|GMT)?"
    r"(?:(?P<zone_hour>[+-]\d\d?):?(?P<zone_minute>\d\d)?)?)?$"
)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)")
_NAMED = re.compile(r"(?i)(?:[a-z]+,? )??(?:(\d\d?)\.?[ -]([a-z]+)|([a-z]+)\.? (\d\d?))[.,]?[ -](\d{4}|\d\d)")
_SERIAL_DAYS = (30_000, 60_000)


@dataclass(frozen=True)
class Instants:
    """`seconds` is NaN where a cell holds no time; `rough` is true where it gives no seconds."""

    seconds: Floats
    rough: NDArray[np.bool_]


def instants(source: Source, column: pa.ChunkedArray, order: DateOrder | None = None) -> Instants:
    """Reads Unix times in s, ms, µs or ns (told apart by size), ISO 8601 and written dates."""
    exact = np.zeros(len(column), np.bool_)
    if pa.types.is_timestamp(column.type):
        per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[column.type.unit]
        return Instants(numbers(column.cast(pa.int64())) / per_second, exact)
    if not pa.types.is_string(column.type) or not pc.any(pc.match_substring_regex(column, "[-:/ ]")).as_py():
        return Instants(_epoch_seconds(source, column), exact)
    written = text(column)
    if pc.all(pc.match_substring_regex(written, r":\d\d:\d\d(\.\d+)?Z$")).as_py():
        with suppress(pa.ArrowInvalid):
            return instants(source, written.cast(pa.timestamp("us", "UTC")))
    day, hour, minute, second, half, zone_hour, zone_minute = pc.extract_regex(written, _PARTS).flatten()
    hours = np.nan_to_num(numbers(hour))
    afternoon = _true(pc.starts_with(half, "p", ignore_case=True))
    hours = np.where(_true(pc.not_equal(half, "")), hours % 12 + 12 * afternoon, hours)
    west = np.where(_true(pc.starts_with(zone_hour, "-")), -1, 1)
    zone_s = west * (3600 * np.abs(np.nan_to_num(numbers(zone_hour))) + 60 * np.nan_to_num(numbers(zone_minute)))
    clock_s = 3600 * hours + 60 * np.nan_to_num(numbers(minute)) + np.nan_to_num(numbers(second))
    seconds = np.where(hours <= 24, _midnights(source, day, order) + clock_s - zone_s, np.nan)
    dated = ~np.isnan(seconds)
    if not dated.all():
        seconds[~dated] = _epoch_seconds(source, written.filter(~dated))
    return Instants(seconds, dated & _true(pc.equal(second, "")))


def settle_order(source: Source, columns: Iterable[pa.ChunkedArray]) -> DateOrder | None:
    """The order of day and month, from the first date that can be read only one way."""
    example = None
    for column in columns:
        if not pa.types.is_string(column.type):
            break
        found = pc.extract_regex(column, r"(?P<day>(?:^|\s)\d\d?[-/]\d\d?[-/]\d{2,4})").flatten()[0]
        for written in pc.unique(text(found)).drop_null().to_pylist():
            first, second = map(int, re.split("[-/]", written)[:2])
            if max(first, second) > 12 >= min(first, second):
                return DateOrder.DAY_FIRST if first > 12 else DateOrder.MONTH_FIRST
            example = example or (written if first != second else None)
        if example is None:
            break
    if example:
        _day(source, example, None)
    return None


def _epoch_seconds(source: Source, column: pa.ChunkedArray) -> Floats:
    values = numbers(column, whole=True)
    serial = (values > _SERIAL_DAYS[0]) & (values < _SERIAL_DAYS[1])
    if serial.any() and (serial | np.isnan(values)).all() and (values[serial] % 1).any():
        raise source.error(
            f"the time {values[serial][0]} looks like a spreadsheet's day number. "
            "Format the column as a date and time, and save it again"
        )
    per_second: Floats = np.select([values < 1e11, values < 1e14, values < 1e17], [1, 1e3, 1e6], 1e9)
    return values / per_second


def _midnights(source: Source, days: pa.ChunkedArray, order: DateOrder | None) -> Floats:
    """Parses each distinct date once: a history has far fewer days than rows."""
    coded = days.combine_chunks().dictionary_encode()
    parsed = [_day(source, written, order) for written in coded.dictionary.to_pylist()]
    return numbers(pa.chunked_array([pa.array(parsed, pa.date32()).take(coded.indices).cast(pa.int32())])) * 86400


def _day(source: Source, written: str, order: DateOrder | None) -> date | None:
    if found := _YEAR_FIRST.fullmatch(written):
        year, month, day = map(int, found.groups())
    elif found := _YEAR_LAST.fullmatch(written):
        day, month, year = int(found[1]), int(found[3]), int(found[4])
        if order is None and found[2] != "." and day != month and max(day, month) <= 12:
            raise source.error(
                f"the date {written} is ambiguous: nothing settles whether the day or the month comes first. "
                "Pass --date-order dmy or --date-order mdy"
            )
        if order is DateOrder.MONTH_FIRST or (order is None and month > 12):
            day, month = month, day
    elif (found := _NAMED.fullmatch(written)) and (name := (found[2] or found[3])[:3].lower()) in _MONTHS:
        day, month, year = int(found[1] or found[4]), _MONTHS.index(name) + 1, int(found[5])
    else:
        return None
    if year < 100:
        year += 2000 if year < 70 else 1900
    try:
        return date(year, month, day)
    except ValueError:
        return None


def _true(mask: pa.ChunkedArray) -> NDArray[np.bool_]:
    return np.asarray(mask.fill_null(False))
