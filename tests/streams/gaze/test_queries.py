import csv
import json

import msgspec
import pytest

from earsight.errors import NotFound
from earsight.gaze import queries, scanpaths
from earsight.gaze.recording import tasks_of
from earsight.store.connection import open_store
from tests.services import Cli
from tests.streams.gaze.scripts import AREAS, CHOICE, QUESTION, event, looks, send, session

UNDER_WAY = [
    event("recording_start", worker="live", screen=[1000, 800]),
    event("task_start", worker="live", t_ms=0, task="q"),
    event("layout", worker="live", t_ms=0, areas=AREAS),
    looks(0, QUESTION, CHOICE, worker="live"),
]
FINISHED = [
    *session(1, worker="9", recording="a"),
    event("label", worker="9", recording="a", task="q1", correct=True),
    *session(2, tasks=2, worker="9", recording="b"),
    *session(3, worker="10", recording="a"),
]


@pytest.fixture(scope="module")
def store(new_settings):
    with open_store(new_settings()) as opened:
        send(opened, UNDER_WAY + FINISHED)
        yield opened


def test_recordings_are_listed_in_natural_order(store):
    rows = [(row.worker, row.recording, row.tasks, row.closed) for row in queries.recordings(store)]
    assert rows == [("9", "a", 3, True), ("9", "b", 2, True), ("10", "a", 3, True), ("live", "r", 0, False)]
    assert [row.recording for row in queries.recordings(store, "9", offset=1)] == ["b"]


@pytest.mark.parametrize("query", [queries.tasks, queries.task_rows, queries.recordings, scanpaths.fixations])
@pytest.mark.parametrize("limit", [1, 2, 7])
def test_pages_add_up_to_the_whole(store, query, limit):
    whole = list(query(store))
    offsets = range(0, len(whole) + limit, limit)
    assert [list(query(store, offset=at, limit=limit)) for at in offsets] == [whole[at:][:limit] for at in offsets]


def test_tasks_can_be_narrowed(store, monkeypatch):
    monkeypatch.setattr(queries, "_TASKS_PER_READ", 4)
    expected = tasks_of(FINISHED)
    assert list(queries.tasks(store, images=True)) == expected
    assert list(queries.tasks(store, "9", images=True, last=1)) == [expected[2], expected[4]]
    assert (queries.count_tasks(store, "9", "b"), queries.count_tasks(store, recording="a")) == (2, 6)


@pytest.mark.parametrize("names", [("nobody",), ("9", "nothing"), (None, "nothing")])
def test_unknown_names_are_not_found(store, names):
    with pytest.raises(NotFound, match=names[-1]):
        queries.tasks(store, *names)


def test_a_scanpath_has_its_areas_and_image(store):
    path, task = scanpaths.scanpath(store, "9", "a", 1), tasks_of(FINISHED)[1]
    assert (path.task, path.screen, len(path.fixations)) == ("q1", (1000, 800), task.gaze.fixations)
    assert msgspec.json.decode(msgspec.json.encode(path.layouts)) == [{"t_ms": 2200, "areas": AREAS}]
    assert path.ink == task.ink.tolist()
    with pytest.raises(NotFound):
        scanpaths.scanpath(store, "9", "a", 3)


def test_the_latest_scanpath_may_be_under_way(store):
    path = scanpaths.scanpath(store, "live", "r")
    assert (path.final, path.fixations) == (False, [[0, 180, *QUESTION], [200, 380, *CHOICE]])


def test_an_export_holds_one_workers_data_as_json(store):
    first, second = json.loads(msgspec.json.encode(list(scanpaths.export(store, "9"))))
    assert (first["labels"], second["recording"]["recording"]) == ({"q1": True}, "b")
    assert [task["gaze"]["f1"] for task in first["tasks"]] == [task.gaze.f1 for task in tasks_of(FINISHED)[:3]]
    assert [len(held.raw_samples) for held in scanpaths.export(store, "live")] == [20]
    assert list(scanpaths.export(store, "nobody")) == []


def test_the_commands_print_the_agreed_columns(store):
    cli = Cli(store.settings)
    assert cli("gaze", "fixations", "--worker", "live", "--csv").stdout.splitlines() == [
        "worker,recording,task,start_ms,end_ms,x,y",
        "live,r,q,0.0,180.0,200.0,100.0",
        "live,r,q,200.0,380.0,200.0,600.0",
    ]
    rows = cli.csv("gaze", "tasks")
    assert ",".join(rows[0]) == "worker,recording,task,f1,f2,f3,f4,f5,f6,correct,p_correct"
    assert [(row["f5"], row["f6"], row["correct"]) for row in rows[:2]] == [("2.0", "", ""), ("2.0", "", "true")]
    assert 80 < cli.json("gaze", "tasks", "--details")[0]["rate_hz"] < 100
    assert [row["tasks"] for row in cli.json("gaze", "recordings")] == [3, 2, 3, 0]


def test_auto_finds_the_fixations_that_tobii_pro_lab_found(cli, real_data):
    export = real_data / "formats/gaze/tobii_pro_lab.tsv"
    with export.open() as lines:
        rows = [row for row in csv.DictReader(lines, delimiter="\t") if row["Eye movement type"] == "Fixation"]
    theirs = {row["Eye movement type index"]: float(row["Fixation point X [DACS px]"]) for row in rows}
    cli("replay", export)
    assert [row["x"] for row in cli.json("gaze", "fixations")] == pytest.approx([*theirs.values()], abs=5)
