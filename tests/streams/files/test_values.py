from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest

from earsight.errors import BadInput
from earsight.files.options import DateOrder, parse_columns, parse_screen
from earsight.files.values import ids, numbers
from earsight.music.tables import ListenTable, Precision
from tests.streams.files.replayed import Replayed, as_csv, written

INSTANT = int(datetime(2021, 3, 24, 21, 5, 9, tzinfo=UTC).timestamp())
EXACT = [
    INSTANT,
    f"{INSTANT}.7",
    INSTANT * 1000 + 250,
    INSTANT * 10**6,
    INSTANT * 10**9,
    "2021-03-24T21:05:09Z",
    "2021-03-24 21:05:09",
    "2021-03-24T21:05:09.123456Z",
    "2021-03-25T02:35:09+05:30",
    "2021-03-24 17:35:09 -0330",
    "2021-03-24 21:05:09 UTC",
    "2021/03/24 21:05:09",
    "24/03/2021 21:05:09",
    "3/24/21 9:05:09 PM",
    "24.03.2021 21:05:09",
    "Wed, 24 Mar 2021 21:05:09 GMT",
    "March 24, 2021 9:05:09 pm",
]


def history(tmp_path, times, **options):
    rows = [("user", "artist", "time"), *(("ann", "Air", time) for time in times)]
    return Replayed(written(tmp_path / "history.csv", as_csv(rows)), **options)


def seconds(replayed):
    return [listen[3] for listen in replayed.listens]


@pytest.mark.parametrize("time", EXACT)
def test_every_spelling_is_the_same_instant(tmp_path, time):
    assert seconds(history(tmp_path, [time])) == [INSTANT]


def test_spellings_may_be_mixed_and_keep_their_precision(tmp_path):
    replayed = history(tmp_path, [*EXACT[:12], "24 Mar 2021, 21:05", "", "soon", "31 Feb 2021 10:00", "-5"])
    by_precision = {table.precision: table.rows["listened_at"].to_pylist() for table in replayed.of(ListenTable)}
    assert by_precision == {Precision.EXACT: [INSTANT] * 12, Precision.MINUTE: [INSTANT - 9]}
    assert replayed.skipped == {"no time": 1, "unreadable time": 2, "time out of range": 1}


def test_an_ambiguous_date_is_named_unless_something_settles_it(tmp_path):
    april, march = (int(datetime(2021, *day, tzinfo=UTC).timestamp()) for day in ((4, 3), (3, 4)))
    with pytest.raises(BadInput, match=r"history\.csv: the date 03/04/2021 is ambiguous.*--date-order"):
        history(tmp_path, ["05/05/2021 10:00", "03/04/2021 10:00"])
    assert seconds(history(tmp_path, ["03/04/2021"], date_order=DateOrder.DAY_FIRST)) == [april]
    assert seconds(history(tmp_path, ["03/04/2021"], date_order=DateOrder.MONTH_FIRST)) == [march]
    assert seconds(history(tmp_path, ["03/04/2021", "04/13/2021"]))[0] == march


def test_a_date_far_down_the_file_settles_the_first(tmp_path, monkeypatch):
    monkeypatch.setattr("earsight.files.lines.BLOCK_BYTES", 1000)
    read = seconds(history(tmp_path, ["03/04/2021"] * 500 + ["13/04/2021"]))
    assert read[-1] - read[0] == 10 * 86400


@pytest.mark.parametrize(("time", "cause"), [("44272.70", "spreadsheet"), ("3:45", "'3:45', are neither")])
def test_a_column_that_holds_no_instants_is_refused(tmp_path, time, cause):
    with pytest.raises(BadInput, match=cause):
        history(tmp_path, [time])


@pytest.mark.parametrize(
    ("cells", "whole", "expected"),
    [
        (["1,5", "783,250", "", "n/a", "inf"], False, [1.5, 783.25, np.nan, np.nan, np.nan]),
        (["1,234", "12.5"], False, [1234, 12.5]),
        (["1.234,5", "\u22123"], False, [1234.5, -3]),
        (["1.234", "5"], False, [1.234, 5]),
        (["1,234", "5"], True, [1234, 5]),
        (["1.000", "5"], True, [1000, 5]),
        (["1.000", "5.000"], True, [1, 5]),
        (["1\u00a0234", "12.0"], True, [1234, 12]),
    ],
)
def test_numbers(cells, whole, expected):
    np.testing.assert_array_equal(numbers(pa.chunked_array([cells]), whole=whole), expected)


def test_ids_stay_as_written():
    assert ids(pa.chunked_array([["7", " 51.0"]])).to_pylist() == [7, 51]
    assert ids(pa.chunked_array([["7", "007"]])).to_pylist() == ["7", "007"]
    assert ids(pa.chunked_array([[7, 2**62]])).to_pylist() == ["7", str(2**62)]


def test_options_as_typed():
    assert parse_columns("Artist = Band Name,time=3") == {"artist": "Band Name", "time": "3"}
    assert parse_columns("time,-,artist") == {"time": "1", "artist": "3"}
    assert parse_screen("1920x1080") == (1920, 1080)
    for parse, text in ((parse_columns, "artist=,time"), (parse_columns, "x,x"), (parse_screen, "0x5")):
        with pytest.raises(BadInput, match="Write it like"):
            parse(text)
