"""Live listens on their way in: from JSON to batches. Light to import, for the gateway."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from earsight.errors import BadInput
from earsight.music.batches import Scrobbles
from earsight.music.events import MAX_FUTURE_S, MAX_LISTEN_BYTES, Listen
from earsight.music.keys import listener_key
from earsight.store.connection import partition_of
from earsight.transport.batch import Batch

MAX_NESTING = 32
_LISTENS_PER_BATCH = 500
_DECODER = msgspec.json.Decoder(Listen)


def parse(record: bytes) -> Listen:
    if len(record) > MAX_LISTEN_BYTES:
        raise BadInput(f"a listen may take at most {MAX_LISTEN_BYTES:,} bytes")
    try:
        listen = _DECODER.decode(record)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadInput(f"not a listen: {error}") from error
    admit(listen)
    return listen


def admit(listen: Listen) -> None:
    """The limits on live listens, besides their size."""
    if listen.listened_at > time.time() + MAX_FUTURE_S:
        raise BadInput("listened_at is more than an hour in the future")
    level: list[Any] = [listen.details] if listen.details else []
    for _ in range(MAX_NESTING):
        inner = (value for outer in level for value in (outer.values() if isinstance(outer, dict) else outer))
        if not (level := [value for value in inner if isinstance(value, dict | list)]):
            return
    raise BadInput(f"details are nested more than {MAX_NESTING} deep")


def route(listens: Iterable[Listen], partitions: int) -> Iterator[Batch]:
    """Each listen is at most `MAX_LISTEN_BYTES` as JSON."""
    parts: defaultdict[int, list[Listen]] = defaultdict(list)
    for listen in listens:
        parts[partition_of(listener_key(listen.listener), partitions)].append(listen)
    for partition, own in parts.items():
        for low in range(0, len(own), _LISTENS_PER_BATCH):
            yield Scrobbles.of(own[low : low + _LISTENS_PER_BATCH]).to(partition)
