"""What travels to the gaze agents, and how senders build it. A worker's events all go to one partition."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

import msgspec
import numpy as np
import xxhash

from earsight.gaze.events import GazeEvent, Label, Layout, RecordingEnd, RecordingStart, Samples, TaskEnd, TaskStart
from earsight.transport.batch import Batch
from earsight_models.gaze.measures import Detector
from earsight_models.kernel import Floats

if TYPE_CHECKING:
    from earsight.store.connection import Store

PIPELINE = "gaze"
SAMPLE_BYTES = 3 * 8
_BATCH_BYTES = 2**20
_encode = msgspec.msgpack.Encoder().encode

Marker = RecordingStart | TaskStart | Layout | TaskEnd | Label | RecordingEnd


class Entry(msgspec.Struct, tag=0, array_like=True, gc=False):
    """One event, with its samples packed."""

    worker: str
    recording: str
    seq: int | None
    digest: int
    """Of the content, without `seq`. Zero for a label that is known by its value alone."""
    event: Marker | bytes


class Pause(msgspec.Struct, tag=1, array_like=True):
    """A replay has ended without closing this recording."""

    worker: str
    recording: str


class Forget(msgspec.Struct, tag=2, array_like=True):
    worker: str


class Answers(msgspec.Struct, tag=3, array_like=True):
    """Part of the answer key: each task's accepted answers, or none to withdraw it."""

    accepted: dict[str, list[str]]


Item = Entry | Pause | Forget | Answers


class Bundle(msgspec.Struct, array_like=True):
    """A batch's body. It names the detector so that a refill of an empty Redis uses the same one."""

    detector: Detector | None
    replay: int
    """Tells one replay from another; zero for live events."""
    items: list[Item]


def pack_samples(event: Samples) -> bytes:
    return np.array([event.t_ms, event.x, event.y], dtype=np.float64).tobytes("F")


def unpack_samples(packed: bytes) -> Floats:
    """One row of `t_ms`, `x` and `y` for each sample."""
    return np.frombuffer(packed).reshape(-1, 3)


def digest_of(content: bytes, seed: int = 0) -> int:
    return xxhash.xxh3_64_intdigest(content, seed) >> 1 or 1


def entry_of(event: GazeEvent) -> Entry:
    if isinstance(event, Label):
        return Entry(event.worker, event.recording, None, 0, event)
    if isinstance(event, Samples):
        packed = pack_samples(event)
        return Entry(event.worker, event.recording, event.seq, digest_of(packed), packed)
    # Decoding again makes equal events equal bytes, whether a number came as 1 or as 1.0.
    bare = _markers.decode(_encode(msgspec.structs.replace(event, seq=None)))
    digest = digest_of(msgspec.msgpack.encode(bare, order="deterministic"))
    return Entry(event.worker, event.recording, event.seq, digest, bare)


def route(
    store: "Store", items: Iterable[Entry | Pause | Forget], detector: Detector | None = None, replay: int = 0
) -> Iterator[Batch]:
    by_partition: dict[int, list[Item]] = {}
    for item in items:
        by_partition.setdefault(store.shard_of(PIPELINE, item.worker).partition, []).append(item)
    for partition, routed in by_partition.items():
        for body in _bodies(routed, detector, replay):
            yield Batch(PIPELINE, partition, body)


def broadcast(store: "Store", accepted: Mapping[str, list[str]]) -> Iterator[Batch]:
    """Every partition keeps the whole answer key, so that a commit needs nothing outside its own."""
    bodies = list(_bodies([Answers({task: answers}) for task, answers in accepted.items()], None, 0))
    return (Batch(PIPELINE, partition, body) for partition in range(store.partitions) for body in bodies)


def _bodies(items: list[Item], detector: Detector | None, replay: int) -> Iterator[bytes]:
    encoded: list[msgspec.Raw] = []
    size = 0
    for item in map(_encode, items):
        if encoded and size + len(item) > _BATCH_BYTES:
            yield _encode((detector, replay, encoded))
            encoded, size = [], 0
        encoded.append(msgspec.Raw(item))
        size += len(item)
    if encoded:
        yield _encode((detector, replay, encoded))


_markers: msgspec.msgpack.Decoder[Marker] = msgspec.msgpack.Decoder(Marker)
