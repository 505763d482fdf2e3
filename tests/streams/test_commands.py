import pytest

from tests.streams.gaze.scripts import replay, session


def test_an_answer_key_file_marks_answers(cli, store, tmp_path):
    replay(store, session())
    key = tmp_path / "key.json"
    key.write_text('{"q0": "a", "q1": ["C", 2], "q2": null}', encoding="utf-8-sig")
    cli("gaze", "answer-key", key)
    assert [row["correct"] for row in cli.json("gaze", "tasks")] == [True, False, None]


@pytest.mark.parametrize(("content", "cause"), [(None, "No such file"), (b"q0,a", "is not an answer key")])
def test_a_bad_answer_key_is_named(cli, tmp_path, content, cause):
    key = tmp_path / "key.json"
    if content:
        key.write_bytes(content)
    result = cli("gaze", "answer-key", key, check=False)
    assert result.returncode == 1
    assert result.stderr.startswith(f"earsight: {key}: {cause}")


def test_replay_says_what_it_counts_of_gaze(cli, tmp_path):
    table = tmp_path / "gaze.csv"
    table.write_text("t_ms,x,y\n0,50,50\n20,50,50\n,50,50\n40,50,50\n")
    lines = cli("replay", table, "--dry-run").stdout.splitlines()
    assert lines[0] == "3 read: 2 valid (nothing was written), 1 skipped"
    assert "events: 2, which hold 3 samples" in lines[1]
