"""Mends stray quotes in CSV, which would otherwise swallow the rows that follow them."""

import re
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from earsight.files.lines import BLOCK_BYTES

_QUOTED = rb'"[^"]*(?:""[^"]*)*"'


class Quoting:
    """A quote is syntax only where it encloses a whole cell; anywhere else it is part of the text."""

    def __init__(self, delimiter: str, width: int) -> None:
        self._delimiter = delimiter.encode()
        self._width = width
        mark = re.escape(self._delimiter)
        cell = rb'(?:%s|(?:[^" %s][^%s]*| +(?:[^" %s][^%s]*)?)?)' % (_QUOTED, mark, mark, mark, mark)
        self._sound_line = (rb"^%s(?:%s%s)*\r*$" % (cell, mark, cell)).decode()
        self._cell = re.compile(rb" *(%s) *(?=%s|\r*\n|\r*\Z)|[^%s\r\n]*" % (_QUOTED, mark, mark))

    def mended(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """The same rows as well-formed CSV, with no row split between two blocks."""
        rest = b""
        for block in blocks:
            whole, rest = self._mend(rest + block, more=len(block) > BLOCK_BYTES // 2)
            if whole:
                yield whole
        if rest:
            yield self._mend(rest, more=False)[0]

    def _mend(self, block: bytes, more: bool) -> tuple[bytes, bytes]:
        if b'"' not in block:
            return block, b""
        lines = pc.split_pattern(pa.array([block], pa.large_binary()), b"\n").flatten()
        starts = pc.subtract(pc.cumulative_sum(sizes := pc.add(pc.binary_length(lines), 1)), sizes)
        pieces, done = [], 0
        for start in starts.filter(pc.invert(pc.match_substring_regex(lines, self._sound_line))).to_pylist():
            if start < done:
                continue
            pieces.append(block[done:start])
            if more and start > len(block) // 2:
                return b"".join(pieces), block[start:]
            row, done = self._row(block, start)
            pieces.append(row)
        return b"".join([*pieces, block[done:]]), b""

    def _row(self, block: bytes, start: int) -> tuple[bytes, int]:
        """The row at `start`, which spans lines only if that, and not its first line, makes it whole."""
        line_end = _line_end(block, start)
        line = self._cells(block, start, line_end)
        spanning = self._cells(block, start, len(block))
        following = self._cells(block, line_end + 1, _line_end(block, line_end + 1))
        stray = len(line[0]) == len(following[0]) == self._width or len(spanning[0]) != self._width
        cells, end = line if stray else spanning
        return self._delimiter.join(cells), end

    def _cells(self, block: bytes, at: int, end: int) -> tuple[list[bytes], int]:
        cells = []
        while cell := self._cell.match(block, at, end):
            cells.append(cell[1] or b'"%s"' % cell[0].replace(b'"', b'""'))
            at = cell.end()
            if block[at : at + 1] != self._delimiter:
                break
            at += 1
        return cells, at


def _line_end(block: bytes, start: int) -> int:
    end = block.find(b"\n", start)
    return len(block) if end < 0 else end
