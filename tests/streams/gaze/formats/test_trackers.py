import csv
import json
from ast import literal_eval

import numpy as np
import pytest

from earsight.errors import BadInput
from earsight.gaze.events import Layout, RecordingStart, TaskEnd, TaskStart
from earsight.gaze.formats.eyes import gazepoint_sample, tobii_sample
from tests.streams.files.replayed import Replayed, as_csv, as_tsv, written

SCREEN = (1920, 1080)


@pytest.fixture
def samples_of(real_data):
    return real_data / "formats/gaze"


def as_array(samples):
    return np.array(samples, float)


@pytest.mark.parametrize(
    ("name", "samples", "tasks", "screen"),
    [
        ("eyelink_2khz.asc", 16, 5, (1280, 1024)),
        ("eyelink_binocular.asc", 368, 1, SCREEN),
        ("jspsych_webgazer.csv", 7649, 25, (1440, 900)),
        ("tobii_pro_lab.tsv", 1478, 1, SCREEN),
        ("gazepoint_wire.txt", 312, 1, None),
        ("tobii_sdk_4c.csv", 453, 1, None),
    ],
)
def test_real_samples_under_another_name(samples_of, tmp_path, name, samples, tasks, screen):
    path = written(tmp_path / "renamed.json", (samples_of / name).read_bytes())
    if screen is None:
        with pytest.raises(BadInput, match=r"renamed\.json.*--screen"):
            Replayed(path)
    replayed = Replayed(path, screen=None if screen else (800, 600), worker="w1")
    assert (len(replayed.samples), len(replayed.tasks)) == (samples, tasks)
    assert [(start.worker, start.screen) for start in replayed.events_of(RecordingStart)] == [
        ("w1", screen or (800, 600))
    ]


def test_pro_lab_gives_the_same_gaze_in_any_unit_and_locale(samples_of, tmp_path):
    original = Replayed(samples_of / "tobii_pro_lab.tsv")
    assert original.skipped == {"mouse or event row": 21}
    assert original.tasks[0].gaze.f1 is not None
    header, *rows = (line.split("\t") for line in (samples_of / "tobii_pro_lab.tsv").read_text().splitlines())
    x = header.index("Gaze point X [DACS px]")
    commas = [[f"{row[0]},0", *row[1:x], *(c and f"{c},00" for c in row[x : x + 6]), *row[x + 6 :]] for row in rows]
    micros = [[int(row[0]) * 1000, *row[1:]] for row in rows]
    without_units = [heading.replace(" [DACS px]", "").replace(" [ms]", "") for heading in header]
    for table in (
        [header, *commas],
        [["Recording timestamp [\u03bcs]", *header[1:]], *micros],
        [without_units, *micros],
        [without_units, *rows],
        [[*row[:2], *row[3:]] for row in (header, *rows)],
    ):
        assert Replayed(written(tmp_path / "export", as_csv(table, ";"))).events == original.events


@pytest.mark.parametrize("mark", ",.")
@pytest.mark.parametrize(
    ("header", "rows"),
    [
        (("Recording timestamp [ms]", "Gaze point X", "Gaze point Y"), [(1001, 1033, 1000), (1018, 1040, 1000)]),
        (("Recording timestamp [ms]", "Gaze point X", "Gaze point Y"), [(984, 987, 5), (1001, -1033, 1000)]),
        (("time", "x", "y"), [(967, 987, 5), (984, 1033, 999), (1001, -1200, 1000)]),
    ],
)
def test_thousands_separators_in_pixels_and_times_are_not_decimals(tmp_path, mark, header, rows):
    grouped = [[f"{value:,}".replace(",", mark) for value in row] for row in rows]
    assert Replayed(written(tmp_path / "export", as_tsv([header, *grouped]))).samples == rows


@pytest.mark.parametrize("mark", ",.")
def test_three_decimals_stay_decimals(tmp_path, mark):
    rows = [(0, 100, 1.125), (16.667, 150.125, 2.375), (33.333, 1.125, 3.625)]
    cells = [[str(value).replace(".", mark) for value in row] for row in rows]
    assert Replayed(written(tmp_path / "export", as_tsv([("t_ms", "x", "y"), *cells]))).samples == rows


def test_pro_lab_uses_the_valid_eye_and_splits_recordings_and_stimuli(tmp_path):
    points = [f"Gaze point {eye} {axis}" for eye in ("left", "right") for axis in "XY"]
    header = ["Recording timestamp [ms]", "Participant name", *points, "Validity left", "Validity right"]
    rows = [
        (0, "P1", 10, 10, 30, 50, "Valid", "Valid", "Eyetracker Calibration"),
        (10, "P1", 10, 10, 30, 50, "Invalid", "Valid", "page"),
        (20, "P1", 10, 10, "", "", "Valid", "Invalid", ""),
        (30, "P1", 10, 10, 30, 50, "Invalid", "Invalid", "page"),
        (0, "P2", 1, 1, 3, 3, "Valid", "Valid", "page"),
    ]
    replayed = Replayed(written(tmp_path / "export", as_tsv([[*header, "Presented Stimulus name"], *rows])))
    assert replayed.samples == [(0, 20, 30), (10, 30, 50), (20, 10, 10), (30, None, None), (0, 2, 2)]
    assert [(task.worker, task.task) for task in replayed.tasks] == [("P1", "page"), ("P1", "page#2"), ("P2", "page")]


def test_eyelink_follows_a_change_of_tracked_eyes(tmp_path):
    text = (
        "MSG\t90 DISPLAY_COORDS 0 0 1023 767\nMSG\t95 caf\xe9\nMSG\t99 TRIALID a\n"
        "START\t100 \tLEFT\tRIGHT\tSAMPLES\n"
        "100\t 10.0\t 10.0\t 900.0\t 30.0\t 50.0\t 900.0\t.....\n"
        "101\t .\t .\t 0.0\t 30.0\t 50.0\t 900.0\t.....\n"
        "102\t .\t .\t 0.0\t .\t .\t 0.0\t.....\n"
        "MSG\t103 TRIAL_RESULT 0\nMSG\t204 5 TRIALID a\n"
        "START\t200 \tRIGHT\tSAMPLES\n"
        "200\t 70.0\t 80.0\t 900.0\t 127.0\t 5.0\t...\n"
    )
    replayed = Replayed(written(tmp_path / "session", text.encode("latin-1")))
    assert replayed.samples == [(100, 20, 30), (101, 30, 50), (102, None, None), (200, 70, 80)]
    assert [(start.task, start.t_ms) for start in replayed.events_of(TaskStart)] == [("a", 99), ("a#2", 199)]


def test_gazepoint_uses_the_valid_eye_and_its_own_screen(tmp_path):
    record = '<REC TIME="{}" LPOGX="0.1" LPOGY="0.1" LPOGV="{}" RPOGX="0.3" RPOGY="0.5" RPOGV="{}" />\r\n'
    text = '<ACK ID="SCREEN_SIZE" X="0" Y="0" WIDTH="100" HEIGHT="200" />\r\n' + "".join(
        record.format(*fields) for fields in [(1, 1, 1), (2, 0, 1), (3, 1, 0), (4, 0, 0), ("", 1, 1)]
    )
    replayed = Replayed(written(tmp_path / "log", text + '<REC TIME="5" LPO'))
    assert replayed.samples == [(1000, 20, 60), (2000, 30, 100), (3000, 10, 20), (4000, None, None)]
    assert replayed.skipped == {"sample without a time": 1, "last record cut short": 1}


def test_gazepoint_analysis_export_has_a_task_for_each_medium(tmp_path):
    text = "MEDIA_NAME,TIME(2021/03/17 16:53:20.000),BPOGX,BPOGY,BPOGV,\na,0.0,0.5,0.5,1,\na,0.1,0,0,0,\nb,0.0,1,1,1,\n"
    replayed = Replayed(written(tmp_path / "all_gaze.csv", text), screen=SCREEN)
    assert replayed.samples == [(0, 960, 540), (100, None, None), (1100, 1920, 1080)]
    assert [task.task for task in replayed.tasks] == ["a", "b"]


def test_a_live_gazepoint_message_gives_what_the_file_gives(samples_of):
    path = samples_of / "gazepoint_wire.txt"
    live = [sample for line in path.read_text().splitlines() if (sample := gazepoint_sample(line, SCREEN))]
    assert live[0] == pytest.approx((712770.87, 0.58249 * 1920, 0.42488 * 1080))
    np.testing.assert_allclose(as_array(Replayed(path, screen=SCREEN).samples), as_array(live))


def test_a_live_tobii_sample_gives_what_a_log_of_it_gives(samples_of, tmp_path):
    with (samples_of / "tobii_sdk_4c.csv").open(newline="") as file:
        *rows, _cut = csv.DictReader(file, delimiter=";")
    dicts = [{key: literal_eval(cell.replace("nan", "None")) for key, cell in row.items()} for row in rows]
    live = as_array([tobii_sample(fields, SCREEN) for fields in dicts])
    one_eyed = next(
        n for n, row in enumerate(dicts) if row["left_gaze_point_validity"] > row["right_gaze_point_validity"]
    )
    np.testing.assert_allclose(live[one_eyed, 1:] / SCREEN, dicts[one_eyed]["left_gaze_point_on_display_area"])
    as_json = written(tmp_path / "log", "".join(json.dumps(row).replace("null", "NaN") + "\n" for row in dicts))
    for path in (samples_of / "tobii_sdk_4c.csv", as_json):
        np.testing.assert_allclose(as_array(Replayed(path, screen=SCREEN).samples), live)


def test_jspsych_json_with_two_people(tmp_path):
    box = {"x": 1, "y": 2, "width": 3, "height": 4}
    trials = [
        {"trial_type": "browser-check", "trial_index": 0, "time_elapsed": 50, "width": 800, "height": 600},
        {
            "trial_type": "html-button-response",
            "trial_index": 1,
            "time_elapsed": 1000,
            "rt": 400,
            "response": 2,
            "correct": False,
            "webgazer_data": [{"x": 5, "y": 6, "t": 10}, {"x": 7, "y": 8, "t": None}],
            "webgazer_targets": {"#jspsych-html-button-response-stimulus": box, "#btngroup": box},
        },
    ]
    rows = [trial | {"subject": name} for name in ("ann", "bob") for trial in trials]
    replayed = Replayed(written(tmp_path / "data", json.dumps(rows)))
    assert replayed.samples == [(610, 5, 6)] * 2
    assert replayed.events_of(Layout)[0].areas == {"question": [(1, 2, 3, 4)], "choices": [(1, 2, 3, 4)]}
    ends = [(end.worker, end.task, end.t_ms, end.answer, end.correct) for end in replayed.events_of(TaskEnd)]
    assert ends == [(name, "trial 1", 1000, "2", False) for name in ("ann", "bob")]


def test_a_marker_that_overtakes_samples_loses_none(tmp_path):
    text = "START\t100 \tLEFT\tSAMPLES\n100\t1\t1\t9\nMSG\t100 -5 TRIALID a\n101\t1\t1\t9\n106\t1\t1\t9\n"
    replayed = Replayed(written(tmp_path / "session", text))
    assert [sample[0] for sample in replayed.samples] == [100, 101, 106]
    assert [(task.start_ms, task.gaze.samples) for task in replayed.tasks] == [(105, 1)]
