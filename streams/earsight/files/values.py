"""Cells into names, ids and numbers, a column at a time. A cell that is none of these becomes null."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from earsight.files.sources import Source

Floats = NDArray[np.float64]

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_PLAIN_ID = r"^(0|[1-9]\d{0,17})$"
_GROUPED_PIXELS = r"^(-?(\d{1,3}|[1-9]\d?[.,]\d{3})|\D*)$"
_YES = ("1", "1.0", "true", "t", "yes", "y", "valid", "correct")
_NO = ("0", "0.0", "false", "f", "no", "n", "invalid", "incorrect", "wrong")
_GROUP_MARKS = r"[\s'\x{2019}\x{a0}\x{202f}\x{2009}]"


def text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Trimmed text, null where blank. `NA` and `null` are text like any other."""
    trimmed = pc.utf8_trim_whitespace(column.cast(pa.string()))
    blank = pc.equal(pc.binary_length(trimmed), 0)
    return pc.if_else(blank, pa.scalar(None, pa.string()), trimmed) if pc.any(blank).as_py() else trimmed


def ids(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """int64 if every id is a plain decimal number, else text as written."""
    if pa.types.is_int64(column.type):
        ends = pc.min_max(column).as_py()
        if ends["min"] is None or (ends["min"] >= 0 and ends["max"] < 2**62):
            return column
    written = text(column)
    if not _all_match(written, _PLAIN_ID):
        # A spreadsheet or data frame turns the id 51 into 51.0.
        written = pc.replace_substring_regex(written, r"^(\d+)\.0$", r"\1")
    return written.cast(pa.int64()) if _all_match(written, _PLAIN_ID) else written


def numbers(column: pa.ChunkedArray, *, whole: bool = False) -> Floats:
    """NaN where there is no finite number. Takes decimal commas and grouped thousands.

    `1,234` is a thousand and more if the numbers are `whole`, or if the column has decimal points.
    """
    if not pa.types.is_string(column.type):
        return _finite(column)
    written = text(column)
    if not (whole and _any_match(written, r"\.")):
        with suppress(pa.ArrowInvalid):
            return _finite(written)
    bare = pc.replace_substring(pc.replace_substring_regex(written, _GROUP_MARKS, ""), "\u2212", "-")
    for mark in ",.":
        if _groups_thousands(bare, mark, whole):
            bare = pc.replace_substring(bare, mark, "")
    bare = pc.replace_substring(bare, ",", ".")
    return _finite(pc.if_else(pc.match_substring_regex(bare, _NUMBER), bare, pa.scalar(None, pa.string())))


def pixels(column: pa.ChunkedArray, *, whole: bool = False) -> Floats:
    """As `numbers`, but `1,033` and `1.033` are 1033 where the column has no other kind of fraction.

    Unless the pixels are known to be `whole`, that takes a plain number such as `987` beside them.
    """
    values = numbers(column)
    if not pa.types.is_string(column.type) or not ((np.abs(values) >= 1) & (np.abs(values) < 10)).any():
        return values
    written = text(column)
    if _all_match(written, _GROUPED_PIXELS) and (whole or _any_match(written, r"^-?\d{3}$")):
        return numbers(pc.replace_substring_regex(written, "[.,]", ""))
    return values


def ticks(column: pa.ChunkedArray, *, whole: bool = False) -> Floats:
    """As `numbers`, for a clock: after `984`, `1,001` is a thousand and one, since time does not run back."""
    likelier = numbers(column, whole=whole)
    if not (steps_back := (np.diff(likelier) < 0).sum()):
        return likelier
    other = numbers(column, whole=not whole)
    return other if (np.diff(other) < 0).sum() < steps_back else likelier


def flags(column: pa.ChunkedArray) -> Floats:
    """1 for yes, 0 for no and NaN for anything else."""
    word = pc.index_in(pc.utf8_lower(text(column)), pa.array([*_NO, *_YES]))
    return _finite(pc.greater_equal(word, len(_NO)))


def each_row(
    rows: pa.Table, numeric: Iterable[str], yes_or_no: Iterable[str], *, whole: bool = False
) -> Iterator[tuple[dict[str, str], dict[str, float]]]:
    """For a short table: each row's filled cells, and the numbers asked for, which are NaN where absent."""
    cells = {role: text(rows[role]).to_pylist() for role in rows.column_names}
    absent = np.full(rows.num_rows, np.nan)
    values = {role: numbers(rows[role], whole=whole) if role in cells else absent for role in numeric}
    values |= {role: flags(rows[role]) if role in cells else absent for role in yes_or_no}
    for row in range(rows.num_rows):
        yield (
            {role: column[row] for role, column in cells.items() if column[row]},
            {role: float(column[row]) for role, column in values.items()},
        )


def keep(source: Source, rows: pa.Table, wanted: pa.Array | NDArray[np.bool_], reason: str) -> pa.Table:
    """The rows where `wanted` is true; the others are counted under `reason`."""
    dropped = rows.num_rows - (pc.sum(wanted).as_py() or 0)
    source.skip(reason, dropped)
    return rows.filter(wanted) if dropped else rows


def without_blank_rows(rows: pa.Table) -> pa.Table:
    filled = pa.scalar(False)
    for column in rows.columns:
        if not pa.types.is_string(column.type) and not column.null_count:
            return rows
        filled = pc.or_(filled, pc.is_valid(text(column)))
        if pc.all(filled).as_py():
            return rows
    return rows.filter(filled)


def _groups_thousands(column: pa.ChunkedArray, mark: str, whole: bool) -> bool:
    other = "." if mark == "," else ","
    marked = column.filter(pc.match_substring(column, mark))
    if not _all_match(marked, rf"^[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{other}\d*)?$"):
        return False
    if whole:
        return not _all_match(column, rf"^\d+\{mark}000$")
    return _any_match(column, rf"\{other}|\{mark}.*\{mark}")


def _finite(column: pa.ChunkedArray) -> Floats:
    values = column.cast(pa.float64(), safe=False).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def _all_match(column: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(column, pattern), min_count=0).as_py())


def _any_match(column: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(column, pattern)).as_py())
