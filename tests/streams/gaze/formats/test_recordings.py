import gzip
import json

import pytest

from earsight.errors import BadInput
from earsight.gaze.events import Layout, Samples, decode_event
from earsight.gaze.formats import recordings
from earsight.replay.reading import GazeEvents, read
from tests.streams.files.replayed import Replayed, as_csv, written

STEADY = [(10 * n, 500 + n % 3, 300) for n in range(100)]


def table(path, rows, header=("t_ms", "x", "y")):
    return written(path, as_csv([header, *rows]))


def test_lund_replays_with_no_options(real_data):
    folder = real_data / "gaze/lund2013"
    replayed = Replayed(folder)
    assert [name.rpartition("-")[0] for name in replayed.recordings] == [p.stem for p in sorted(folder.iterdir())]
    assert len(replayed.samples) == sum(len(path.read_text().splitlines()) - 1 for path in folder.iterdir())
    assert not replayed.skipped


def test_own_events_pass_through_unchanged(real_data):
    path = real_data / "gaze/webqamgaze/r016.jsonl.gz"
    assert Replayed(path).events == [decode_event(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def test_null_times_cost_only_their_own_samples(tmp_path):
    event = {"type": "samples", "worker": "w", "recording": "r", "t_ms": [0, None, 20], "x": [1, 2, 3], "y": [4, 5, 6]}
    own = written(tmp_path / "own", json.dumps(event) + "\n" + json.dumps(event | {"x": []}) + "\n")
    replayed = Replayed(own)
    assert replayed.samples == [(0, 1, 4), (20, 3, 6)]
    assert replayed.skipped == {"sample without a time": 1, "invalid gaze event": 1}


def test_a_still_gaze_with_no_times_is_no_fixation(tmp_path):
    darting = [(10 * n, 100 + 500 * (n % 2), 300) for n in range(20)]
    replayed = Replayed(table(tmp_path / "gaze", darting[:10] + [("", 500, 500)] * 50 + darting[10:]))
    assert replayed.samples == darting
    assert replayed.skipped == {"sample without a time": 50}


@pytest.mark.parametrize(
    ("heading", "per_ms"), [("time", 1e-3), ("time", 1), ("ts", 1e3), ("timestamp", 1e6), ("Time (s)", 1e-3)]
)
def test_times_in_any_unit(tmp_path, heading, per_ms):
    path = table(tmp_path / "gaze", [(t * per_ms, x, y) for t, x, y in STEADY], (heading, "Gaze X", "Gaze Y"))
    assert Replayed(path).samples == STEADY


def test_shares_of_the_screen_need_its_size(tmp_path):
    path = table(tmp_path / "gaze", [(0, 0.5, 0.25), (10, 0, 0)])
    with pytest.raises(BadInput, match="--screen"):
        Replayed(path)
    assert Replayed(path, screen=(800, 400)).samples == [(0, 400, 100), (10, None, None)]


def test_a_plain_table_of_two_eyes(tmp_path):
    rows = [(0, 10, 10, 30, 50, 1), (10, "", "", 30, 50, 1), (20, 10, 10, 30, 50, 0)]
    path = table(tmp_path / "gaze", rows, ("t_ms", "left_x", "left_y", "right_x", "right_y", "right_valid"))
    assert Replayed(path).samples == [(0, 20, 30), (10, 30, 50), (20, 10, 10)]


def test_disorder_is_sorted_but_a_restarting_clock_is_refused(tmp_path):
    assert Replayed(table(tmp_path / "reversed", STEADY[::-1])).samples == STEADY
    slow = [(5 * t, x, y) for t, x, y in STEADY]
    with pytest.raises(BadInput, match="clock jumps back from 4950 ms to 0 ms"):
        Replayed(table(tmp_path / "two", slow + slow))


def test_rows_of_several_workers_and_trials_may_alternate(tmp_path):
    rows = [(*sample, worker, trial) for trial in "ab" for sample in STEADY for worker in ("ann", "bob")]
    tasks = Replayed(table(tmp_path / "all", rows, ("t_ms", "x", "y", "subject", "trial"))).tasks
    assert [(task.worker, task.task, task.gaze.samples) for task in tasks] == [
        (worker, trial, 100) for worker in ("ann", "bob") for trial in "ab"
    ]


def test_an_id_survives_a_move_but_not_a_change_of_gaze(tmp_path):
    first = table(tmp_path / "monday/gaze.csv", STEADY)
    table(tmp_path / "tuesday/gaze.csv", [*STEADY[:-1], (990, 7, 7)])
    both = Replayed(tmp_path).recordings
    assert len(both) == 2
    moved = written(tmp_path / "elsewhere/gaze.csv.gz", gzip.compress(first.read_bytes()))
    assert Replayed(moved).recordings == both[:1]


def test_a_truncated_file_sends_a_prefix_of_what_the_mended_one_sends(tmp_path, monkeypatch):
    monkeypatch.setattr(recordings, "ID_SAMPLES", 3000)
    monkeypatch.setattr("earsight.gaze.formats.native._BATCH_SAMPLES", 1000)
    whole = gzip.compress(as_csv([("t_ms", "x", "y"), *((n, n % 997, 7) for n in range(40_000))]).encode())
    mended = Replayed(written(tmp_path / "gaze.csv.gz", whole)).events
    monkeypatch.setattr("earsight.files.lines.BLOCK_BYTES", 30_000)
    sent = []
    with pytest.raises(BadInput, match="truncated"):
        for item in read([written(tmp_path / "gaze.csv.gz", whole[:-20_000])]):
            sent += item.events if isinstance(item, GazeEvents) else []
    assert sent and sent == mended[: len(sent)]
    assert max(len(event.t_ms) for event in mended if isinstance(event, Samples)) == 2000


def test_a_side_table_gives_tasks_areas_and_correctness(tmp_path):
    tasks = written(
        tmp_path / "tasks.csv",
        "recording,task,start_ms,end_ms,question,choices,correct\n"
        "gaze,q2,600,2000,,,FALSE\n"
        'gaze,q1,100,400,0 0 800 400,"[[0,400,400,200],[400,400,400,200]]",yes\n'
        "other,q3,0,50,,,1\n",
    )
    replayed = Replayed(table(tmp_path / "gaze.csv", STEADY), tasks=tasks)
    found = [(task.task, task.start_ms, task.end_ms, task.correct) for task in replayed.tasks]
    assert found == [("q1", 100, 400, True), ("q2", 600, 2000, False)]
    areas = {"question": [(0, 0, 800, 400)], "choices": [(0, 400, 400, 200), (400, 400, 400, 200)]}
    assert [layout.areas for layout in replayed.events_of(Layout)] == [areas, {}]


def test_a_side_table_without_times_describes_the_files_own_tasks(tmp_path):
    tasks = written(tmp_path / "key.csv", "trial;correct;question_x;question_y;question_w;question_h\nb;1;0;0;9,5;9\n")
    marked = table(tmp_path / "marked", [(*s, "ab"[s[0] > 500]) for s in STEADY], ("t_ms", "x", "y", "trial"))
    replayed = Replayed(marked, tasks=tasks)
    assert [(task.task, task.correct) for task in replayed.tasks] == [("a", None), ("b", True)]
    assert replayed.events_of(Layout)[0].areas == {"question": [(0, 0, 9.5, 9)]}
    with pytest.raises(BadInput, match="marks none of the tasks"):
        Replayed(table(tmp_path / "unmarked", STEADY), tasks=tasks)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,correct\nq,1\n", "no column named task"),
        ("task,correct\nq,perhaps\n", "'perhaps' for correct"),
        ("task,start_ms,end_ms\nq,5,1\n", "later end_ms"),
        ('task,start_ms,end_ms\nq,0,"1,900"\n', "'1,900' for end, which may be thousands"),
        ("task;question_x;question_y;question_w;question_h\nq;0;0;1.920;400\n", "'1.920' for question_w"),
        ("task,question\nq,1 2 3\n", "four numbers"),
    ],
)
def test_a_doubtful_side_table_is_refused(tmp_path, text, cause):
    with pytest.raises(BadInput, match=f"key.*{cause}"):
        Replayed(table(tmp_path / "gaze", STEADY), tasks=written(tmp_path / "key", text))
