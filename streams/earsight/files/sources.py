"""Turns paths into streams of plain bytes, through folders, archives and compression."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

from earsight.errors import BadInput

HEAD_BYTES = 1 << 17
MAX_WRAPPINGS = 6
MAX_EXPANSION = 500
FREE_EXPANSION_BYTES = 1 << 28

_COMPRESSIONS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}
_NEVER_EMPTY = (".gz", ".tgz", ".bz2", ".xz", ".zst", ".zip", ".tar", ".parquet")
# zipfile raises RuntimeError for an encrypted member or an unknown method.
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
MEND = "Download or copy it again, then replay it: what was already read counts once"


@dataclass
class Disk:
    """A file on disk, and how many more bytes may come out of it."""

    file: IO[bytes]
    allowance: int


class Source(io.RawIOBase):
    """One file's bytes, which can be read once. `head` shows their start without using it up.

    `alone` says that the user named this very file, not a folder or archive that holds it. A reader sets
    `is_log` for a file written as its events happened, which ends wherever its program was stopped.
    """

    def __init__(self, name: str, stream: IO[bytes], *, alone: bool, disk: Disk) -> None:
        self.name = name
        self.alone = alone
        self.disk = disk
        self.is_log = False
        self.skipped: Counter[str] = Counter()
        self._stream = stream
        self._copy: IO[bytes] | None = None
        self.bytes_read = 0
        self.head = self._unread = self._pull(HEAD_BYTES)

    @property
    def stem(self) -> str:
        """The file's name without its folders and extensions."""
        name = PurePosixPath(self.name).name.encode(errors="replace").decode()
        return re.sub(r"(?i)(\.[a-z]{3,7})?(\.(gz|bz2|xz|zst))*$", "", name)

    def error(self, cause: str) -> BadInput:
        return BadInput(f"{self.name}: {cause}")

    def skip(self, reason: str, count: int = 1) -> None:
        if count:
            self.skipped[reason] += count

    def ended_mid_record(self) -> None:
        if not self.is_log:
            raise self.error(f"the file is truncated: it ends in the middle of a record. {MEND}")
        self.skip("last record cut short")

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        if size < 0:
            raise ValueError("a source is read in bounded pieces")
        start, self._unread = self._unread[:size], self._unread[size:]
        return start + self._pull(size - len(start))

    def random_access(self) -> IO[bytes]:
        """The same bytes, seekable: the file itself if it lies on disk, else a temporary copy."""
        if self._stream is self.disk.file:
            return self._stream
        if self._copy is None:
            self._copy = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the source)
            shutil.copyfileobj(self, self._copy)
        return self._copy

    def close(self) -> None:
        if self._copy:
            self._copy.close()
        super().close()

    def _pull(self, size: int) -> bytes:
        with _damage_reported(self.name):
            data = self._stream.read(size) if size else b""
        self.bytes_read += len(data)
        self.disk.allowance -= len(data)
        if self.disk.allowance < 0:
            raise self.error(f"expands to over {MAX_EXPANSION} times its size. Unpack it first")
        return data


@contextmanager
def _damage_reported(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise BadInput(f"{name}: the file is truncated or damaged ({error}). {MEND}") from None


def disk_files(paths: Iterable[Path]) -> dict[Path, bool]:
    """Each file at or under `paths`, once and in order of name, and whether it was named itself."""
    files: dict[Path, bool] = {}
    seen: set[Path] = set()

    def visit(path: Path, named: bool) -> None:
        if path.resolve() in seen:
            return
        seen.add(path.resolve())
        if path.is_dir():
            for child in sorted(path.iterdir()):
                if not _hidden(child.name):
                    visit(child, named=False)
        elif path.is_file():
            files[path] = named
        elif named and path.exists():
            raise BadInput(f"{path}: is a pipe or a device. Save its data to a file first")
        elif named:
            raise BadInput(f"{path}: no such file or folder")

    for path in paths:
        try:
            visit(path, named=True)
        except OSError as error:
            raise BadInput(f"{error.filename}: cannot be read ({error.strerror})") from None
    return files


def sources(path: Path, *, named: bool = True) -> Iterator[Source]:
    """The plain files inside one file on disk. Each can be read until the next is asked for."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise BadInput(f"{path}: cannot be read ({error.strerror})") from None
    with file:
        size = path.stat().st_size
        if not size and path.suffix.lower() in _NEVER_EMPTY:
            raise BadInput(f"{path}: the file is empty. {MEND}")
        disk = Disk(file, max(FREE_EXPANSION_BYTES, MAX_EXPANSION * size))
        yield from _unwrap(Source(str(path), file, alone=named, disk=disk), depth=0)


def _unwrap(source: Source, depth: int) -> Iterator[Source]:
    if depth > MAX_WRAPPINGS:
        raise source.error(f"has over {MAX_WRAPPINGS} layers of archives and compression. Unpack it first")
    with source:
        members = _members(source)
        if members is None:
            yield source
        for name, stream in members or ():
            inner = Source(name, stream, alone=source.alone and name == source.name, disk=source.disk)
            yield from _unwrap(inner, depth + 1)


def _members(source: Source) -> Iterable[tuple[str, IO[bytes]]] | None:
    for magic, decompress in _COMPRESSIONS.items():
        if re.match(magic, source.head):
            return [(source.name, decompress(source))]
    if source.head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        members = _zip_members(source)
    elif source.head[257:263] in (b"ustar\0", b"ustar "):
        members = _tar_members(source)
    else:
        return None
    return (
        (f"{source.name}/{name}", member)
        for name, member in members
        if not any(_hidden(part) for part in PurePosixPath(name).parts)
    )


def _zip_members(source: Source) -> Iterator[tuple[str, IO[bytes]]]:
    with _damage_reported(source.name), zipfile.ZipFile(source.random_access()) as archive:
        if "xl/workbook.xml" in archive.namelist() and source.alone:
            raise source.error("is an Excel workbook. Save its sheet as CSV UTF-8")
        for entry in archive.infolist():
            if not entry.is_dir():
                with archive.open(entry) as member:
                    yield entry.filename, member


def _tar_members(source: Source) -> Iterator[tuple[str, IO[bytes]]]:
    with _damage_reported(source.name), tarfile.open(fileobj=source, mode="r|", bufsize=1 << 16) as archive:
        for entry in archive:
            if entry.isfile() and (member := archive.extractfile(entry)):
                yield entry.name, member
    # A checksum, and so the sign of a cut, comes only at the very end of a compressed stream.
    while source.read(HEAD_BYTES):
        pass


def _hidden(name: str) -> bool:
    return name == "__MACOSX" or (name.startswith(".") and name != "..")
