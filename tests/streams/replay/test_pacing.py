import numpy as np
import pyarrow as pa
import pytest

from earsight.errors import BadInput
from earsight.gaze.events import Samples
from earsight.gaze.recording import tasks_of
from earsight.music.tables import ListenTable, Precision
from earsight.replay import pacing
from earsight.replay.reading import GazeEvents, Skipped
from tests.streams.files.replayed import Replayed


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(pacing, "_PAGE_BYTES", 400)
    monkeypatch.setattr(pacing, "_MERGE_BYTES", 1)


def released(items, speed):
    """Each item with the time at which it came, on a clock that only sleeping moves."""
    now = [0.0]

    def sleep(seconds):
        now[0] += seconds

    return [(now[0], item) for item in pacing.paced(items, speed, lambda: now[0], sleep)]


def test_listens_come_in_time_order_when_they_are_due():
    times = 1_600_000_000 + np.random.default_rng(0).integers(0, 3000, 2000)
    tables = [
        ListenTable(pa.table({"artist_id": part, "listened_at": times[part]}), "set", Precision(n % 2))
        for n, part in enumerate(np.split(np.arange(2000), 8))
    ]
    first, *rest = released([*tables, Skipped("no time", 1)], speed=10)
    assert first == (0, Skipped("no time", 1))
    rows = [(at, table, row) for at, table in rest for row in table.rows.to_pylist()]
    assert sorted(row["artist_id"] for *_, row in rows) == list(range(2000))
    assert np.all(np.diff([row["listened_at"] for *_, row in rows]) >= 0)
    for at, table, row in rows:
        assert row == {"artist_id": row["artist_id"], "listened_at": times[row["artist_id"]]}
        assert (table.dataset, table.precision) == ("set", row["artist_id"] // 250 % 2)
        assert at == pytest.approx((row["listened_at"] - times.min()) / 10, abs=pacing.TICK_S)


def test_recordings_play_side_by_side_and_give_the_same_tasks(real_data):
    replayed = Replayed(*(real_data / f"gaze/webqamgaze/r00{n}.jsonl.gz" for n in (3, 6)))
    timed = [(at, event) for at, item in released(replayed.of(GazeEvents), 50) for event in item.events]
    assert tasks_of(event for _, event in timed) == replayed.tasks
    for at, event in timed:
        if isinstance(event, Samples):
            assert -1e-6 <= at - event.t_ms[-1] / 1000 / 50 <= pacing.TICK_S + 1e-6
            assert event.t_ms[-1] - event.t_ms[0] < pacing.SAMPLES_MS


@pytest.mark.parametrize("speed", [0, -1, float("nan")])
def test_speed_must_be_positive(speed):
    with pytest.raises(BadInput, match="--speed"):
        released([], speed)
