"""How recordings lie in a partition's shard. Key names hold hashes, never the names that people gave.

- `heads`: a hash from recording id to `Head`
- `open`: a hash from recording id to the time of its last event, while it holds raw samples
- `workers`: a hash with a field for each worker; `recordings:WORKER`: the list of their recording ids
- `state:ID`: the snapshot of a `Recording`; `backlog:ID`: the list of samples and layouts since then
- `seen:ID` and `prints:ID`: what has been applied, for `ledger`
- `tasks:ID`, `ink:ID` and `layouts:ID`: hashes by task index
- `fixations:ID`: a hash from "index:part" to rows of four float64
- `labels:ID`: a hash from task to 0 or 1
"""

from collections.abc import Iterable, Mapping

import msgspec
import xxhash

from earsight.gaze.events import Layout
from earsight.gaze.task import Task
from earsight.store.connection import Shard
from earsight_models.gaze.measures import Screen

HEADS, OPEN, WORKERS = "heads", "open", "workers"
TASKS, RECORDINGS, REVISION = "tasks", "recordings", "revision"
"""Counters. `REVISION` rises whenever the tasks that models learn from, or their truth, change."""
RECORDING_KEYS = ("state", "backlog", "seen", "prints", "tasks", "ink", "layouts", "fixations", "labels")

Deferred = Layout | bytes


class Head(msgspec.Struct, array_like=True, gc=False):
    """All that a commit reads and writes back for a message of samples."""

    worker: str
    recording: str
    events: int = 0
    tasks: int = 0
    active_at: float = 0.0
    closed: bool = False
    practice: bool = False
    screen: tuple[float, float] | None = None
    tracker: str | None = None

    backlog_bytes: int = 0
    awaits_samples: bool = False

    highest_seq: int = -1
    unbroken_seq: int | None = None
    start_digest: int = 0
    first_sample_ms: float | None = None
    latest_sample_ms: float = float("-inf")
    latest_marker_ms: float = float("-inf")
    replay: int = 0
    """The replay that has come as far as the latest event."""
    refused_replay: int = 0
    """The replay that brought different data under this name."""


encode = msgspec.msgpack.Encoder().encode
decode_head = msgspec.msgpack.Decoder(Head).decode
decode_task = msgspec.msgpack.Decoder(Task).decode
decode_layouts = msgspec.msgpack.Decoder(list[Screen]).decode
_deferred: msgspec.msgpack.Decoder[Deferred] = msgspec.msgpack.Decoder(Deferred)


def recording_id(worker: str, recording: str) -> str:
    return xxhash.xxh3_128_hexdigest(encode((worker, recording)))


def key_of(shard: Shard, head: Head, kind: str) -> str:
    return shard.key(f"{kind}:{recording_id(head.worker, head.recording)}")


def worker_key(shard: Shard, worker: str) -> str:
    return shard.key(f"recordings:{xxhash.xxh3_128_hexdigest(worker.encode())}")


def decode_backlog(stored: Iterable[bytes]) -> Iterable[Deferred]:
    return map(_deferred.decode, stored)


def decode_labels(stored: Mapping[bytes, bytes]) -> dict[str, bool]:
    return {task.decode(): correct == b"1" for task, correct in stored.items()}


def heads_of(shard: Shard, worker: str) -> list[Head]:
    ids = shard.redis.lrange(worker_key(shard, worker), 0, -1)
    return [decode_head(head) for head in shard.redis.hmget(shard.key(HEADS), ids) if head] if ids else []
