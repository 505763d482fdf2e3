import csv
import io
import json

import msgspec
import pytest

from earsight.cli.output import show


class Row(msgspec.Struct):
    name: str
    score: float | None


@pytest.mark.parametrize("name", ["=1+1", "+44", "-M-", "@x", "\t=1", " =1"])
def test_a_name_stays_text_in_a_spreadsheet(capsys, name):
    show(Row, [Row(name, -0.5)], as_csv=True)
    assert list(csv.reader(io.StringIO(capsys.readouterr().out)))[1] == ["'" + name, "-0.5"]


def test_undefined_is_an_empty_cell_or_null(capsys):
    rows = [Row("a", None), Row("b", float("nan"))]
    show(Row, rows, as_csv=True)
    assert capsys.readouterr().out == "name,score\na,\nb,\n"
    show(Row, rows, as_json=True)
    assert [row["score"] for row in json.loads(capsys.readouterr().out)] == [None, None]


def test_a_name_cannot_steer_the_terminal(capsys):
    show(Row, [Row("\x1b[2J", 1.0)])
    assert "\x1b" not in capsys.readouterr().out


def test_global_options_may_follow_the_command(cli):
    assert cli.json("status", "--namespace", "elsewhere")["namespace"] == "elsewhere"
