import csv
import gzip
import json
import tempfile
from pathlib import Path
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earsight.errors import BadInput
from earsight.files import lines, quotes
from tests.streams.files.replayed import Replayed, as_csv, as_tsv, written

ARTISTS = ["NA", "null", "311", "Björk", "Crosby, Stills; Nash", '"Weird Al" Yankovic', "=1+1", "Sigur Rós"]
LISTENS = [("ann", artist, f"Song {n}", 1_616_000_000 + 60 * n) for n, artist in enumerate(ARTISTS)]
COUNTS = [(2, 51 + n, 7**n) for n in range(8)]
SAMPLES = [(11.0 * n, 500.5 + n, 300.25) for n in range(8)]
TABLES = {
    "listens": ([("user", "artist", "track", "timestamp"), *LISTENS], LISTENS),
    "counts": ([("userID", "artistID", "weight"), *COUNTS], COUNTS),
    "samples": ([("t_ms", "x", "y"), *SAMPLES], SAMPLES),
}
SAVINGS = {
    "commas": as_csv,
    "semicolons": lambda rows: as_csv(rows, ";"),
    "tabs": as_tsv,
    "tabs from a spreadsheet": lambda rows: as_csv(rows, "\t"),
    "all quoted": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL),
    "all quoted with tabs": lambda rows: as_csv(rows, "\t", quoting=csv.QUOTE_ALL),
    "CRLF": lambda rows: as_csv(rows, lineterminator="\r\n"),
    "CR": lambda rows: as_csv(rows, lineterminator="\r"),
    "no final newline": lambda rows: as_csv(rows).rstrip(),
    "byte-order mark": lambda rows: "\ufeff" + as_csv(rows, quoting=csv.QUOTE_ALL),
    "header case": lambda rows: as_csv([[f" {name.upper()} " for name in rows[0]], *rows[1:]]),
    "blank rows": lambda rows: "\n" + as_csv(rows[:3]) + f"\n  \n{',' * (len(rows[0]) - 1)}\n" + as_csv(rows[3:]),
    "title rows": lambda rows: "My data, exported in 2024\nAll of it,,,\n\n" + as_csv(rows),
    "trailing commas": lambda rows: as_csv([rows[0], *([*row, ""] for row in rows[1:])]),
    "other columns and order": lambda rows: as_csv([["note", *row[::-1]] for row in rows]),
    "JSON Lines": lambda rows: "".join(json.dumps(record) + "\n" for record in records(rows)),
    "JSON": lambda rows: "\ufeff" + json.dumps({"data": records(rows)}, indent=1),
    "JSON, a record a line": lambda rows: '{"data": [\n' + ",\n".join(map(json.dumps, records(rows))) + "\n]}",
    "Parquet": lambda rows: parquet(rows),
    "gzipped Parquet": lambda rows: gzip.compress(parquet(rows)),
}


def records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def parquet(rows):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(records(rows)), sink)
    return sink.getvalue().to_pybytes()


@pytest.mark.parametrize("save", SAVINGS.values(), ids=SAVINGS)
@pytest.mark.parametrize("kind", TABLES)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, kind, save):
    rows, expected = TABLES[kind]
    replayed = Replayed(written(tmp_path / "table", save(rows)))
    assert getattr(replayed, kind) == expected
    assert not replayed.skipped


@pytest.mark.parametrize("saving", ["semicolons", "CRLF", "byte-order mark", "blank rows", "title rows"])
@pytest.mark.parametrize(
    "rows",
    [
        [(7, 100 + n, 3, n, 1_300_000_000 + n) for n in range(6)],
        [(artist, "Album", "Song", "15 Aug 2017 21:19") for artist in ARTISTS],
        [("user_000001", "2009-05-04T23:08:57Z", "", artist, "", "Song") for artist in ARTISTS],
    ],
    ids=["LFM-1b", "four columns", "Last.fm 1K"],
)
def test_so_does_one_with_no_header(tmp_path, rows, saving):
    replayed = Replayed(written(tmp_path / "saved", SAVINGS[saving](rows)), listener="ann")
    assert replayed.listens == Replayed(written(tmp_path / "plain", as_tsv(rows)), listener="ann").listens
    assert len(replayed.listens) == len(rows)
    assert not replayed.skipped


@pytest.mark.parametrize("delimiter", "\t,")
def test_an_unbalanced_quote_swallows_no_row(tmp_path, delimiter):
    artists = ['"Open', "Between", 'Close"', '12" Singles', '"Weird Al" Yankovic', '"Last']
    rows = [("user", "artist", "plays"), *(("ann", artist, 1) for artist in artists)]
    replayed = Replayed(written(tmp_path / "table", as_tsv(rows).replace("\t", delimiter)))
    assert replayed.counts == rows[1:]


@given(st.lists(st.text('ab,"\n é', max_size=8).map("<{}>".format), min_size=1, max_size=30), st.integers(90, 200))
def test_well_formed_csv_survives_any_block_size(tracks, block_bytes):
    rows = [("ann", track, "Air", 1_616_000_000) for track in tracks]
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(lines, "BLOCK_BYTES", block_bytes),
        patch.object(quotes, "BLOCK_BYTES", block_bytes),
    ):
        path = written(Path(folder) / "table", as_csv([("user", "track", "artist", "time"), *rows]))
        assert [listen[2] for listen in Replayed(path).listens] == tracks


def test_malformed_rows_are_counted_and_the_rest_read(tmp_path):
    text = "user,artist,plays\nann,Air,1\nann,Air,1,2,3\n,Air,1\nann,\u200b,1\nann,Air,lots\nann,Air,0\nann,Elbow,2\n"
    replayed = Replayed(written(tmp_path / "table", text))
    assert replayed.counts == [("ann", "Air", 1), ("ann", "Elbow", 2)]
    reasons = ["wrong number of columns", "no listener", "no artist", "unreadable play count", "no plays"]
    assert replayed.skipped == dict.fromkeys(reasons, 1)


def test_malformed_json_lines_are_counted_even_at_the_top(tmp_path):
    good = '{"listener": "ann", "artist": 311, "track": "Amber", "listened_at": 1616000000}\n'
    replayed = Replayed(written(tmp_path / "lines", "# listens\n" + good + '{"listener": \n\n7\n' + good))
    assert replayed.listens == [("ann", "311", "Amber", 1_616_000_000)] * 2
    assert replayed.skipped == {"malformed JSON": 2, "not a JSON object": 1}


def test_a_cut_inside_quotes_is_no_shorter_name(tmp_path):
    with pytest.raises(BadInput, match="truncated"):
        Replayed(written(tmp_path / "cut", '"time","user","artist","track"\n"5","ann","Radioh'))
    whole = Replayed(written(tmp_path / "whole", 'track,user,artist,time\n"Two\nlines",ann,Air,5'))
    assert whole.listens == [("ann", "Air", "Two\nlines", 5)]


def test_columns_aligned_with_spaces(tmp_path):
    path = written(tmp_path / "aligned", "  t_ms      x     y\n     0  500.5   300\n    10     12  1300\n")
    assert Replayed(path).samples == [(0, 500.5, 300), (10, 12, 1300)]


@pytest.mark.parametrize("example", ["707\tMetallica\n", "userID\tartistID\tweight\n2\t51\t13883\n"])
def test_a_readme_that_shows_some_rows_is_not_a_table(tmp_path, example):
    with pytest.raises(BadInput, match="layout is unknown"):
        Replayed(written(tmp_path / "README", "About this data set.\n" * 40 + example))
