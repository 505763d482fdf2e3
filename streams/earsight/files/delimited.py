"""CSV and its relatives: finding where the table starts, and parsing it with Arrow."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from earsight.files.lines import blocks
from earsight.files.quotes import Quoting
from earsight.files.sources import HEAD_BYTES, Source

DELIMITERS = "\t;,| "
HEAD_LINES = 130
_TAIL_ROWS = 20
_LINE = re.compile(rb"[^\r\n]+")
_REQUOTED = r'^"(?:[^"]*""[^"]*)+"$'


@dataclass(frozen=True)
class HeadRow:
    """A line near the top of a file, with the byte offsets of its two ends."""

    number: int
    start: int
    end: int
    cells: list[str]
    opens_quoted: bool

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def head_lines(head: bytes) -> list[re.Match[bytes]]:
    """The first whole lines that hold more than delimiters."""
    whole = (line for line in _LINE.finditer(head) if line.end() < HEAD_BYTES)
    return list(islice((line for line in whole if line[0].strip(DELIMITERS.encode())), HEAD_LINES))


def head_rows(lines: list[re.Match[bytes]], delimiter: str) -> list[HeadRow]:
    """The lines that have two cells or more, which leaves out titles and comments."""
    rows = []
    for number, line in enumerate(lines):
        text = line[0].decode("utf-8-sig", errors="replace")
        if delimiter not in text:
            continue
        try:
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            cells = text.split(delimiter)
        row = HeadRow(number, line.start(), line.end(), [cell.strip() for cell in cells], text.startswith('"'))
        if row.filled > 1:
            rows.append(row)
    return rows


def usual_width(rows: list[HeadRow]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0]


@dataclass(frozen=True)
class Delimited:
    """Where a table's rows start, how they are written, and the position of each role's column."""

    delimiter: str
    start: int
    width: int
    positions: Mapping[str, int]
    quoted: bool
    integers: bool = False

    def __call__(self, source: Source) -> Iterator[pa.Table]:
        """Tables of text; with `integers`, of int64 wherever a whole block allows it."""
        text = blocks(source, self.start)
        if self.delimiter == " ":
            text = map(_single_spaced, text)
        for block in Quoting(self.delimiter, self.width).mended(text) if self.quoted else text:
            if not block.endswith((b"\n", b"\r")) and self._ends_cut(block):
                source.ended_mid_record()
                block = block[: block.rfind(b"\n") + 1] + b"\n"
            rows, misfits = self._parse(block)
            if any(self._refit(line) != line for line in misfits):
                refits = {line.encode(): self._refit(line).encode() for line in misfits}
                rows, misfits = self._parse(b"\n".join(refits.get(row, row) for row in block.splitlines()))
            source.skip("wrong number of columns", sum(bool(line.strip(DELIMITERS)) for line in misfits))
            if not self.quoted and b'"' in block and b'""' in block:  # one byte is far quicker to seek
                rows = pa.table({role: _unquoted(rows[role]) for role in rows.column_names})
            yield rows

    def _parse(self, block: bytes) -> tuple[pa.Table, list[str]]:
        if self.integers:
            with suppress(pa.ArrowInvalid):
                return self._parse_as(block, pa.int64())
        return self._parse_as(block, pa.string())

    def _parse_as(self, block: bytes, kind: pa.DataType) -> tuple[pa.Table, list[str]]:
        misfits = []

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            misfits.append(row.text)
            return "skip"

        wanted = sorted({str(position) for position in self.positions.values()})
        rows = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(
                column_names=[str(position) for position in range(self.width)],
                block_size=len(block) + 1,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
                quote_char=self.quoted and '"',
                newlines_in_values=self.quoted,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(wanted, kind),
                include_columns=wanted,
                null_values=[""],
                check_utf8=False,
            ),
        )
        return pa.table({role: rows[str(position)] for role, position in self.positions.items()}), misfits

    def _ends_cut(self, block: bytes) -> bool:
        """Whether the last row lacks cells, or the end of a value that is as long in every row, like a time."""
        *above, last = block[-HEAD_BYTES:].decode(errors="replace").splitlines()[-_TAIL_ROWS:]
        starts_above = (self.quoted and last.count('"') % 2) or (not above and len(block) > HEAD_BYTES)
        if starts_above or not last.strip(DELIMITERS):
            return False
        lengths = {len(line.rpartition(self.delimiter)[2]) for line in above if line}
        fixed = lengths.pop() if len(lengths) == 1 and len(above) > 2 else 0
        cell = last.rpartition(self.delimiter)[2]
        return self._cells(last) < self.width or (fixed >= 10 and cell[:1].isdigit() and len(cell) < fixed)

    def _cells(self, line: str) -> int:
        return (re.sub(r'"[^"]*"', "", line) if self.quoted else line).count(self.delimiter) + 1

    def _refit(self, line: str) -> str:
        """The line with empty cells added to or taken from its end, if that is all it needs."""
        bare = line.rstrip(self.delimiter + " ")
        cells = self._cells(bare)
        return bare + self.delimiter * (self.width - cells) if 1 < cells <= self.width else line


def is_quoted(delimiter: str, rows: list[HeadRow]) -> bool:
    """Tab-separated data sets write quotes as they are, so there only a quote opening every row counts."""
    return delimiter != "\t" or all(row.opens_quoted for row in rows)


def _single_spaced(block: bytes) -> bytes:
    aligned = b"  " in block or b"\n " in block or block.startswith(b" ")
    return re.sub(rb"(?m)^ +| +(?= )", b"", block) if aligned else block


def _unquoted(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Undoes what a spreadsheet does to a tab-separated cell that holds a quote."""
    if not pa.types.is_string(column.type):
        return column
    inner = pc.replace_substring(pc.utf8_slice_codeunits(column, 1, -1), '""', '"')
    return pc.if_else(pc.match_substring_regex(column, _REQUOTED), inner, column)
