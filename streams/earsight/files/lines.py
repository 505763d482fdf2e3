"""Text in blocks of whole lines, so that a library can parse each block in one call."""

import codecs
from collections.abc import Iterator

import pyarrow as pa

from earsight.files.sources import Source

BLOCK_BYTES = 1 << 23
MAX_LINE_BYTES = 1 << 25
NOT_UTF8 = "it is not UTF-8 text. If it holds data, save it as UTF-8"


def blocks(source: Source, start: int = 0, *, utf8: bool = True) -> Iterator[bytes]:
    """The lines from byte `start` on. Only the last block may lack a line ending."""
    source.read(start)
    rest = b""
    while data := source.read(BLOCK_BYTES):
        if len(data) < BLOCK_BYTES:
            # Reading on to the end here lets a damaged ending fail before this block is used.
            rest += data
            continue
        end = (data.rfind(b"\n") if b"\n" in data else data.rfind(b"\r")) + 1
        if len(rest) + (0 if end else len(data)) > MAX_LINE_BYTES:
            raise source.error(f"has a line of over {MAX_LINE_BYTES >> 20} MiB")
        if end:
            yield _checked(source, b"".join((rest, memoryview(data)[:end])), utf8)
        rest = data[end:] if end else rest + data
    if rest:
        yield _checked(source, rest, utf8)


def _checked(source: Source, block: bytes, utf8: bool) -> bytes:
    if utf8 and not block.isascii():
        try:
            pa.array([block], pa.large_binary()).cast(pa.large_string())
        except pa.ArrowInvalid:
            raise source.error(NOT_UTF8) from None
    return (block if b"\n" in block else block.replace(b"\r", b"\n")).removeprefix(codecs.BOM_UTF8)
