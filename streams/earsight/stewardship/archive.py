"""The backup file: a line that names the format, then frames of MessagePack, each with its length and checksum.

A checksum is seeded with the frame's position, so one that is missing, repeated or moved shows too.
"""

import os
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal

import msgspec
import xxhash

from earsight.errors import BadInput, EarsightError, NewerFormat

BACKUP_FORMAT = 1
MAGIC = b"Earsight backup "
_FRAME = struct.Struct("<IQ")


class Header(msgspec.Struct, frozen=True, tag=0, array_like=True):
    namespace: str
    created_at: float
    state_format: int
    partitions: int


class Piece(msgspec.Struct, frozen=True, tag=1, array_like=True):
    """All or part of one key."""

    shard: str
    name: bytes
    kind: Literal["string", "list", "hash"]
    expires_at_ms: int | None
    values: list[bytes]  # a hash's fields and values take turns


class End(msgspec.Struct, frozen=True, tag=2, array_like=True):
    pass


_frames: msgspec.msgpack.Decoder[Header | Piece | End] = msgspec.msgpack.Decoder(Header | Piece | End)


def write_frame(file: IO[bytes], frame: Header | Piece | End) -> None:
    packed = msgspec.msgpack.encode(frame)
    file.write(_FRAME.pack(len(packed), xxhash.xxh3_64_intdigest(packed, file.tell())))
    file.write(packed)


@contextmanager
def writing(path: Path, header: Header) -> Iterator[IO[bytes]]:
    with private_file(path) as file:
        file.write(b"%s%d\n" % (MAGIC, BACKUP_FORMAT))
        write_frame(file, header)
        yield file
        write_frame(file, End())


@contextmanager
def private_file(path: Path) -> Iterator[IO[bytes]]:
    """A file that only its owner can read, and that appears whole or not at all."""
    try:
        if path.exists() and not path.is_file():
            raise BadInput(f"{path} is not a file.")
        with tempfile.TemporaryDirectory(prefix=".earsight-", dir=path.parent) as beside:
            draft = Path(beside) / "draft"
            draft.touch(0o600)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise EarsightError(f"Cannot write {path}: {error.strerror}.") from error


def is_backup(path: Path) -> bool:
    with _reading(path) as file:
        return file.read(len(MAGIC)) == MAGIC


def verified_header(path: Path) -> Header:
    """Reads the whole file."""
    headers = [frame for frame in _read(path) if isinstance(frame, Header)]
    if len(headers) != 1:
        raise _damaged(path)
    return headers[0]


def pieces(path: Path) -> Iterator[Piece]:
    return (frame for frame in _read(path) if isinstance(frame, Piece))


def _read(path: Path) -> Iterator[Header | Piece]:
    with _reading(path) as file:
        line, size = file.readline(len(MAGIC) + 10), os.fstat(file.fileno()).st_size
        if not (line.startswith(MAGIC) and line[len(MAGIC) : -1].isdigit()):
            raise BadInput(f"{path} is not an Earsight backup.")
        if (found := int(line[len(MAGIC) :])) > BACKUP_FORMAT:
            raise NewerFormat(f"Backup {path}", found, BACKUP_FORMAT)
        while (at := file.tell()) + _FRAME.size <= size:
            length, checksum = _FRAME.unpack(file.read(_FRAME.size))
            if at + length > size or xxhash.xxh3_64_intdigest(packed := file.read(length), at) != checksum:
                break
            try:
                frame = _frames.decode(packed)
            except msgspec.DecodeError:
                break
            if not isinstance(frame, End):
                yield frame
            elif file.tell() == size:
                return
    raise _damaged(path)


@contextmanager
def _reading(path: Path) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from error


def _damaged(path: Path) -> BadInput:
    return BadInput(f"{path} is damaged or cut short. Nothing was restored.")
