import signal
import subprocess
from importlib.metadata import version
from pathlib import Path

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


def test_the_version_is_the_package_s(cli):
    assert cli("--version").stdout == f"earsight {version('earsight')}\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--kafka", "127.0.0.1:x", "status"), "--kafka takes HOST:PORT"),
        (("music", "listener", "caf\udce9"), "is not UTF-8 text"),
        (("replay", __file__, "--dry-run", "--detector", "busher"), "no detector 'busher'"),
    ],
)
def test_a_mistyped_argument_gets_one_line(cli, arguments, message):
    result = cli(*arguments, check=False)
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert message in line


def test_any_name_prints_in_any_locale(cli, tmp_path, monkeypatch):
    table = tmp_path / "plays.csv"
    table.write_text("listener,artist,plays\na,Bj\u00f6rk,1\n", encoding="utf-8")
    cli("replay", table)
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert cli.csv("music", "top")[0]["artist"] == "Bj\u00f6rk"
    assert cli("music", "listener", "a").stdout.startswith("a: 1 play of 1 artist\n")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_a_message(cli):
    with Path("/dev/full").open("w") as full:
        process = cli.start("status", stdout=full, stderr=subprocess.PIPE)
    errors = process.communicate()[1]
    assert process.returncode != 0
    assert "No space left" in errors
    assert "Traceback" not in errors


def test_an_interrupted_replay_says_that_it_is_incomplete(cli, tmp_path):
    table = tmp_path / "listens.csv"
    table.write_text("listener,artist,track,time\na,X,t,1700000000\na,X,t,1700009000\n")
    process = cli.start("replay", table, "--speed", 1, stderr=subprocess.PIPE)
    while process.poll() is None and not cli.json("status")["listens"]:
        pass
    process.send_signal(signal.SIGINT)
    assert "Stopped part way" in process.communicate()[1]
    assert process.returncode == 130
