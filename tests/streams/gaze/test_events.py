import json

import pytest

from earsight.errors import BadInput
from earsight.gaze.events import asserts_truth, decode_event, encode_event
from tests.streams.gaze.scripts import event, numbered, session


def test_events_survive_json():
    events = [*numbered(session()), event("label", task="q0", correct=False)]
    assert [decode_event(encode_event(each)) for each in events] == events


def test_unknown_fields_are_ignored():
    assert event("recording_end", t_ms=1, pupil_mm=3) == event("recording_end", t_ms=1)


@pytest.mark.parametrize(
    ("fields", "culprit"),
    [
        ({"type": "wink"}, "type"),
        ({"type": "samples", "t_ms": [0, 1], "x": [1], "y": [1, 2]}, "equal length"),
        ({"type": "samples", "t_ms": [None], "x": [1], "y": [1]}, "t_ms"),
        ({"type": "task_start", "t_ms": 1e300, "task": "q"}, "t_ms"),
        ({"type": "task_start", "t_ms": 0, "task": "q" * 257}, "task"),
        ({"type": "task_start", "t_ms": 0, "task": "q", "seq": -1}, "seq"),
        ({"type": "task_end", "t_ms": 0, "task": "q", "confidence": 1.5}, "confidence"),
        ({"type": "layout", "t_ms": 0, "areas": {"question": [[0, 0, -1, 5]]}}, "areas"),
        ({"type": "recording_start", "screen": [0, 768]}, "screen"),
        ({"type": "label", "task": "q", "correct": True, "worker": ""}, "worker"),
    ],
)
def test_a_refusal_names_what_is_wrong(fields, culprit):
    with pytest.raises(BadInput, match=culprit):
        decode_event(json.dumps({"worker": "w", "recording": "r", **fields}))


@pytest.mark.parametrize("data", [b"", b"[]", b"{", b'{"type":"label","worker":"\xff"}'])
def test_broken_json_is_bad_input(data):
    with pytest.raises(BadInput):
        decode_event(data)


def test_only_labels_and_marked_answers_assert_truth():
    assert not any(map(asserts_truth, session()))
    assert asserts_truth(event("label", task="q", correct=False))
    assert asserts_truth(event("task_end", t_ms=0, task="q", correct=False))
