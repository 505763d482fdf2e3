"""JSON and JSON Lines: finding the records in a file, and streaming them."""

import codecs
import io
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import ijson
import msgspec
import numpy as np

from earsight.files.lines import BLOCK_BYTES, NOT_UTF8, blocks
from earsight.files.sources import MEND, Source

MAX_DEPTH = 64
_BATCH_RECORDS = 1 << 14
_OUTLINE_TOKENS = 3000
_OUTLINE_LINES = 10
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))

Record = dict[str, Any]


@dataclass(frozen=True)
class Records:
    """The objects at one place in a JSON file. `path` is in ijson's notation; None means one to a line."""

    path: str | None

    def __call__(self, source: Source) -> Iterator[Record]:
        for value in json_lines(source) if self.path is None else _items(source, self.path):
            if isinstance(value, dict):
                yield value
            else:
                source.skip("not a JSON object")

    def batches(self, source: Source) -> Iterator[list[Record]]:
        """Bounded in bytes too, since one record may hold a whole trial's gaze."""
        batch: list[Record] = []
        start = source.bytes_read
        for record in self(source):
            batch.append(record)
            if len(batch) == _BATCH_RECORDS or source.bytes_read - start > 2 * BLOCK_BYTES:
                yield batch
                batch, start = [], source.bytes_read
        if batch:
            yield batch


def outline(head: bytes) -> dict[Records, list[str]]:
    """The keys that a file's first objects have, by place, outermost first. Empty unless it is JSON."""
    text = head.removeprefix(codecs.BOM_UTF8).lstrip()
    lines = [line.rstrip() for line in text.split(b"\n", _OUTLINE_LINES)[:_OUTLINE_LINES]]
    objects = [line for line in lines if line.startswith(b"{") and line.endswith(b"}")]
    in_array = any(line.startswith(b"[") or line.endswith((b"[", b"},")) for line in lines)
    by_line = bool(objects) and not in_array
    if not by_line and not text.startswith((b"{", b"[")):
        return {}
    keys: dict[str, dict[str, None]] = {}
    budget = _OUTLINE_TOKENS // len(objects) if by_line else _OUTLINE_TOKENS
    for piece in objects if by_line else [text]:
        # The head ends anywhere, so the parser is expected to run out.
        with suppress(ijson.JSONError, UnicodeDecodeError):
            plain = piece.decode(errors="replace").replace("NaN", "null").encode()
            tokens = ijson.parse(io.BytesIO(plain), multiple_values=True, use_float=True, buf_size=1024)
            for path, token, value in islice(tokens, budget):
                if token == "map_key":
                    keys.setdefault(path, {})[value] = None
    return {Records(None if by_line and not path else path): list(found) for path, found in keys.items()}


def json_lines(source: Source, decode: Callable[[bytes], Any] | None = None) -> Iterator[Any]:
    """Each line's value. A line that `decode` refuses with a `ValueError` is skipped and counted."""
    for block in blocks(source):
        values = []
        lines = block.splitlines()
        for line in lines:
            try:
                values.append((decode or loads)(line))
            except (ValueError, RecursionError):
                if line is lines[-1] and line.strip() and block.endswith(line):
                    source.ended_mid_record()
                elif line.strip():
                    source.skip("malformed JSON")
        yield from values


def loads(text: bytes | str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        # Python programs write NaN for a lost sample, and only Python's own parser takes that.
        return msgspec.json.decode(msgspec.json.encode(json.loads(text)))


def _items(source: Source, path: str) -> Iterator[Any]:
    try:
        yield from ijson.items(_Shallow(source), path, multiple_values=True, use_float=True)
    except (ijson.JSONError, UnicodeDecodeError) as error:
        cause = str(error).splitlines()[0]
        if "premature EOF" in cause:
            source.ended_mid_record()
            return
        if "utf8" in cause.lower().replace("-", ""):
            raise source.error(NOT_UTF8) from None
        raise source.error(f"the JSON is damaged ({cause}). {MEND}") from None


class _Shallow:
    """Refuses deep nesting, for which ijson needs memory that grows with the square of the depth."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._depth = 0
        self._in_string = False
        self._escape = b""
        if source.head.startswith(codecs.BOM_UTF8):
            source.read(len(codecs.BOM_UTF8))

    def read(self, size: int) -> bytes:
        data = self._source.read(size)
        bare = (self._escape + data).replace(b"\\\\", b"").replace(b'\\"', b"")
        self._escape = b"\\" if bare.endswith(b"\\") else b""
        marks = np.frombuffer(bare.translate(None, _NOT_STRUCTURE), np.uint8)
        if marks.size:
            quotes = marks == ord('"')
            inside = np.logical_xor.accumulate(quotes) ^ self._in_string
            opens = (marks == ord("[")) | (marks == ord("{"))
            depths = self._depth + np.cumsum(np.where(inside | quotes, 0, np.where(opens, 1, -1)))
            if depths.max() > MAX_DEPTH:
                raise self._source.error(f"its JSON is nested more than {MAX_DEPTH} deep")
            self._depth, self._in_string = int(depths[-1]), bool(inside[-1])
        return data
