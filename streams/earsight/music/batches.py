"""What travels to a music agent. Listeners are keys, and all of a batch belongs to one partition."""

import re
from typing import Any

import msgspec
from numpy.typing import NDArray

from earsight.errors import BadInput
from earsight.music.events import Listen
from earsight.packing import pack
from earsight.store.connection import partition_of
from earsight.transport.batch import Batch

PIPELINE = "music"
HAS_TEXT = 0b100  # in a row's KIND: the row has a text, and once stored its RELEASE says where
TEXT_SEPARATOR = "\0"
MAX_TEXT_BYTES = 2**16 - 1
NAME_BUCKETS = 4093
_LISTENS = msgspec.json.Decoder(list[Listen])


class _Batch(msgspec.Struct, frozen=True, array_like=True, tag=True):
    def to(self, partition: int) -> Batch:
        return Batch(PIPELINE, partition, pack(self))


class Scrobbles(_Batch, frozen=True):
    """Live listens, whose listeners are rescored at once."""

    json: bytes  # not MessagePack, which has no room for all that JSON details may hold

    @classmethod
    def of(cls, listens: list[Listen]) -> "Scrobbles":
        return cls(msgspec.json.encode(listens))

    def listens(self) -> list[Listen]:
        return _LISTENS.decode(self.json)


class Listens(_Batch, frozen=True):
    """Listens in bulk, as rows of `earsight_models.music.history`. Ids of tracks and releases are stored plus one."""

    listeners: list[str]
    starts: NDArray[Any]
    rows: NDArray[Any]
    spellings: dict[int, str]
    texts: list[bytes]  # artist, track, release and details, separated by NUL; RELEASE indexes them


class CountSlice(_Batch, frozen=True):
    """All that a play-count table says of the listeners from `first` up to, but not including, `stop`."""

    source: str
    first: str
    stop: str | None
    listeners: list[str]
    starts: NDArray[Any]
    table: NDArray[Any]  # artist, plays, and the number of the file's rows that add up to them
    spellings: dict[int, str]


class Names(_Batch, frozen=True):
    """Labels of a data set's artists."""

    names: dict[int, str]


class Countries(_Batch, frozen=True):
    countries: dict[str, str | None]


class Dataset(_Batch, frozen=True):
    """Whose ids the namespace holds, so that a refill from Kafka restores that too."""

    name: str


class Erasure(_Batch, frozen=True):
    listener: str


MusicBatch = Scrobbles | Listens | CountSlice | Names | Countries | Dataset | Erasure


def name_bucket(artist: int) -> int:
    """Neighbouring ids share a bucket, so a sorted artists file writes each about once."""
    return (artist >> 9) % NAME_BUCKETS


def country_setting(listener: str, code: str | None, partitions: int) -> Batch:
    if code is not None and not re.fullmatch("[A-Za-z]{2}", code):
        raise BadInput(f"{code!r} is not a two-letter country code, such as AT or JP.")
    code = code and code.upper().replace("UK", "GB")
    return Countries({listener: code}).to(partition_of(listener, partitions))


def erasure(listener: str, partitions: int) -> Batch:
    return Erasure(listener).to(partition_of(listener, partitions))
