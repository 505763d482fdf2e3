"""Recognition by content: the questions that a format can ask about a file's first bytes."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Generic, TypeVar

import pyarrow as pa

from earsight.files import documents, typed
from earsight.files.columns import Columns
from earsight.files.delimited import DELIMITERS, Delimited, HeadRow, head_lines, head_rows, is_quoted, usual_width
from earsight.files.documents import Records
from earsight.files.lines import NOT_UTF8
from earsight.files.sources import Source
from earsight.files.values import without_blank_rows

MAX_TITLE_ROWS = 30
_FEW_TITLES = 4

T_co = TypeVar("T_co", covariant=True)
Reader = Callable[[Source], Iterator[T_co]]


@dataclass(frozen=True)
class Format(Generic[T_co]):
    """`recognise` gives a reader for a file in this format and None for any other.

    It may use up the file's bytes only once it is sure; the reader is given them afresh.
    """

    name: str
    title: str
    recognise: Callable[["Probe"], Reader[T_co] | None]


class PassOver(Exception):
    """Raised by a format that knows a file, and knows that it adds nothing."""


class Copy(Exception):
    """Raised for a file whose data another file of the same replay already brings."""


@dataclass(frozen=True)
class Table:
    """A table found in a file: the heading of each role that it has, and its rows under those roles."""

    headings: Mapping[str, str]
    reader: Reader[pa.Table]

    def __contains__(self, role: str) -> bool:
        return role in self.headings

    def rows(self, source: Source) -> Iterator[pa.Table]:
        empty = True
        for rows in map(without_blank_rows, self.reader(source)):
            if rows.num_rows:
                empty = False
                yield rows
        if empty and source.alone and not source.skipped:
            raise source.error("is empty: it has a header but no rows")

    def first_rows(self, source: Source) -> pa.Table:
        """For a format that must see values to be sure how to read them."""
        for rows in self.rows(source):
            return rows
        raise PassOver("it has a header but no rows")


class Probe:
    """`remarks` gathers what a format wants the user to know about how it reads this file."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.remarks: list[str] = []
        self._rows: dict[str, list[HeadRow]] = {}

    @cached_property
    def json(self) -> dict[Records, list[str]]:
        return documents.outline(self.source.head)

    def records(self, *keys: str) -> Records | None:
        """The outermost JSON objects that have all these keys; `a|b` asks for either."""
        wanted = Columns({}, keys)
        return next((place for place, found in self.json.items() if wanted.met_by(found)), None)

    def table(self, columns: Columns) -> Table | None:
        """The CSV, JSON or Parquet table whose header has these columns."""
        if self._parquet and (at := columns.match(self._parquet)):
            headings = {role: self._parquet[position] for role, position in at.items()}
            return Table(headings, partial(typed.parquet_rows, headings))
        for place, keys in self.json.items():
            if (place.path or "").count("item") <= 1 and (at := columns.match(keys)):
                headings = {role: keys[position] for role, position in at.items()}
                return Table(headings, partial(typed.json_rows, place, columns))
        for delimiter in DELIMITERS:
            rows = self.head_rows(delimiter)
            for index, row in enumerate(rows):
                if row.number > MAX_TITLE_ROWS:
                    break
                if (at := columns.match(row.cells)) and _heads(row, rows[index + 1 :], delimiter):
                    layout = Delimited(delimiter, row.end, len(row.cells), at, is_quoted(delimiter, [row]))
                    return Table({role: row.cells[position] for role, position in at.items()}, layout)
        return None

    def headerless(self, patterns: Mapping[str, str], *, integers: bool = False) -> Table | None:
        """The table with no header where most rows match these patterns, one for each role in order."""
        matchers = [re.compile(pattern) for pattern in patterns.values()]

        def fits(row: HeadRow) -> bool:
            cells = row.cells + [""] * (len(matchers) - len(row.cells))
            matched = all(matcher.fullmatch(cell) for matcher, cell in zip(matchers, cells, strict=False))
            return matched and not any(cells[len(matchers) :])

        at = {role: position for position, role in enumerate(patterns) if not role.startswith("_")}
        for delimiter in DELIMITERS:
            rows = self.head_rows(delimiter)
            fitting = [row for row in rows if fits(row)]
            if self._most_lines(fitting, rows):
                above = rows[: rows.index(fitting[0])]
                width = max(usual_width(fitting), len(patterns))
                if not any(_is_header(row) and row.filled >= len(patterns) for row in above):
                    start = next((row for row in above if len(row.cells) >= min(3, width)), fitting[0]).start
                    layout = Delimited(delimiter, start, width, at, is_quoted(delimiter, rows), integers)
                    return Table(dict.fromkeys(at, ""), layout)
        return None

    def positional(self, positions: Mapping[str, int]) -> Table | None:
        """The delimited table whose columns the user gave by position."""
        for delimiter in DELIMITERS:
            rows = self.head_rows(delimiter)
            wide = [row for row in rows if len(row.cells) > max(positions.values())]
            if self._most_lines(wide, rows):
                start = wide[0].end if _is_header(wide[0]) else wide[0].start
                layout = Delimited(delimiter, start, usual_width(wide), positions, is_quoted(delimiter, wide))
                return Table(dict.fromkeys(positions, ""), layout)
        return None

    def chosen(self, columns: Columns, chosen: Mapping[str, str]) -> Table | None:
        """As `table`, but with the headings or positions that the user gave in `--columns`."""
        chosen = columns.by_role(chosen)
        if not set(chosen) <= set(columns.headings):
            return None
        if chosen and all(column.isdecimal() and int(column) > 0 for column in chosen.values()):
            positions = {role: int(column) - 1 for role, column in chosen.items()}
            return self.positional(positions) if columns.met_by(positions) else None
        return self.table(columns.renamed(chosen))

    def head_rows(self, delimiter: str) -> list[HeadRow]:
        if delimiter not in self._rows:
            self._rows[delimiter] = head_rows(self._lines, delimiter)
        return self._rows[delimiter]

    def why_unreadable(self) -> str | None:
        """Why no format at all could be in this file, if that is so."""
        if not self._text:
            return "the file is empty"
        return NOT_UTF8 if self._parquet is None and "\0" in self._text[:1024] else None

    def glimpse(self) -> str:
        if fields := self._parquet or next(iter(self.json.values()), None):
            return f"its fields are {', '.join(fields)[:100]!r}"
        return f"it starts {self._text.splitlines()[0][:60]!r}"

    def _most_lines(self, fitting: list[HeadRow], rows: list[HeadRow]) -> bool:
        """A README that shows a few rows as an example is not a table."""
        return bool(fitting) and 2 * len(fitting) >= max(len(rows), len(self._lines) - _FEW_TITLES)

    @cached_property
    def _lines(self) -> list[re.Match[bytes]]:
        is_text = not self.json and self._parquet is None and b"\0" not in self.source.head[:16]
        return head_lines(self.source.head) if is_text else []

    @cached_property
    def _text(self) -> str:
        return self.source.head.decode("utf-8-sig", errors="replace").strip()

    @cached_property
    def _parquet(self) -> list[str] | None:
        return typed.parquet_header(self.source) if self.source.head.startswith(b"PAR1") else None


def _is_header(row: HeadRow) -> bool:
    return not any(cell[:1].isdigit() for cell in row.cells)


def _heads(row: HeadRow, below: list[HeadRow], delimiter: str) -> bool:
    """Prose has spaces too, so words count as a header only above rows of the same width."""
    return delimiter != " " or (bool(below) and all(other.filled == row.filled for other in below))
