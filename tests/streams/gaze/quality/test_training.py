import gzip
import subprocess
import sys

import msgspec
import pytest

from earsight.errors import NotEnoughData
from earsight.gaze.events import RecordingStart, decode_event
from earsight.gaze.quality import training
from earsight.gaze.quality.simulated import events
from earsight.gaze.recording import tasks_of
from earsight_models.gaze.quality import crossfit
from earsight_models.gaze.simulate import Crowd
from tests.streams.gaze.scripts import replay


def test_practice_never_trains(store):
    practising = {"worker-000", "worker-001"}
    replay(
        store,
        [
            msgspec.structs.replace(each, practice=each.worker in practising) if type(each) is RecordingStart else each
            for each in events(Crowd(workers=4, tasks_per_worker=12))
        ],
    )
    with pytest.raises(NotEnoughData, match="there are 24 from 2"):
        training.QualityJob().fit(store)


def test_past_its_limit_the_trainer_keeps_recordings_with_labels(trained, monkeypatch):
    monkeypatch.setattr(training, "MAX_TASKS", 13 * 30)
    tasks = training.training_tasks(trained)
    assert (len(tasks), sum(task.correct is not None for task in tasks)) == (13 * 30, 12 * 30)


def test_the_commands_evaluate_with_a_report_and_estimate(store, cli, tmp_path):
    assert "needs 20 labelled tasks" in cli("gaze", "train", check=False).stderr
    replay(store, events(Crowd(workers=5, tasks_per_worker=12), labelled_workers=4))
    rows = cli.json("gaze", "evaluate", "--report", tmp_path / "report.html")
    assert [row["window"] for row in rows if row["method"] == "f256"] == [*range(1, 11), 12]
    assert "Error by tracker quality" in (tmp_path / "report.html").read_text()

    result = cli("gaze", "quality", "--window", 4, "--csv")
    assert result.stdout.startswith("worker,recording,tasks,estimate,low,high,model,known,")
    assert result.stdout.count(",4,") >= 5 and "no model yet" in result.stderr


def test_queries_import_nothing_heavy(trained):
    script = (
        "import sys\nfrom earsight.cli.main import main\n"
        "try: main()\nfinally: print(sorted({'torch', 'sklearn', 'scipy', 'river', 'numba'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", script, "gaze", "quality"]
    result = subprocess.run(command, env=trained.settings.environment(), capture_output=True, text=True, check=True)
    assert "worker-015" in result.stdout and result.stdout.endswith("[]\n")


def test_on_webqamgaze_the_served_method_beats_difficulty_and_its_intervals_hold(real_data, monkeypatch):
    monkeypatch.setattr(crossfit, "MAX_IMAGES", 200)
    files = sorted((real_data / "gaze" / "webqamgaze").glob("*.jsonl.gz"))
    tasks = tasks_of(decode_event(line) for file in files for line in gzip.decompress(file.read_bytes()).splitlines())
    _, result = training.cross_fit(tasks)
    served = result.verdict(result.method)
    assert served.mae < 0.16 < result.verdict("difficulty").mae < result.verdict("mean").mae
    assert 0.87 < served.coverage < 0.95 and served.interval_score < result.constant_interval_score
    assert [point.note for point in result.curve if point.method == "f5+f6"] == ["unavailable: no confidence"]
