"""How the predictions fare as late labels arrive, and whether that has changed enough to refit.

Agents only append errors to a capped list. River's state is rebuilt from the lists whenever it is wanted, so it
needs no storing, survives any restart and covers all partitions.
"""

import time

import msgspec

from earsight.gaze.batches import PIPELINE
from earsight.gaze.quality.serving import assessor
from earsight.store.commit import Commit, counters
from earsight.store.connection import Store

ROLLING_LABELS = 200
_KEPT_PER_PARTITION = 1_000
_JUDGED = "judged"


class _Outcome(msgspec.Struct, frozen=True, array_like=True):
    at: float
    version: int
    error: float


class LiveError(msgspec.Struct, frozen=True):
    """Mean absolute errors of `p_correct` against single labels, which are far larger than those of windows."""

    late_labels: int
    rolling_error: float | None
    held_out_error: float | None
    drifted: bool


def record(commit: Commit, version: int, errors: list[float]) -> None:
    if errors:
        key, now = commit.key("errors"), time.time()
        commit.writes.rpush(key, *(msgspec.msgpack.encode(_Outcome(now, version, error)) for error in errors))
        commit.writes.ltrim(key, -_KEPT_PER_PARTITION, -1)
        commit.count(_JUDGED, len(errors))


def late_labels(store: Store) -> int:
    return counters(store, PIPELINE)[_JUDGED]


def live_error(store: Store) -> LiveError:
    """Drift is a rise that ADWIN finds in the serving version's errors, following on from its held-out ones."""
    serving = assessor(store)
    held_out = serving.published.held_out_errors.tolist() if serving.published else []
    expected = sum(held_out) / len(held_out) if held_out else None
    lists = (shard.redis.lrange(shard.key("errors"), 0, -1) for shard in store.shards(PIPELINE))
    outcomes = [msgspec.msgpack.decode(entry, type=_Outcome) for entries in lists for entry in entries]
    if not outcomes:
        return LiveError(0, None, expected, drifted=False)

    from river import drift, metrics, utils  # slow to import, so only once there is a label to judge by

    rolling, detector, drifted = utils.Rolling(metrics.MAE, window_size=ROLLING_LABELS), drift.ADWIN(), False
    for error in held_out:
        detector.update(error)
    for outcome in sorted(outcomes, key=lambda outcome: outcome.at):
        rolling.update(0.0, outcome.error)
        if outcome.version == serving.version:
            before = detector.estimation
            detector.update(outcome.error)
            drifted |= detector.drift_detected and detector.estimation > before
    return LiveError(late_labels(store), rolling.obj.get(), expected, drifted)
