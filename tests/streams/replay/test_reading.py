import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from earsight.errors import BadInput
from earsight.replay.reading import read
from tests.streams.files.replayed import Replayed, written

COUNTS = "user,artist,plays\nann,Air,3\n"
PEAK_MEMORY = """
import sys, tracemalloc, pathlib, pyarrow
from earsight.files import lines
from earsight.replay import pacing, reading
lines.BLOCK_BYTES = pacing._MERGE_BYTES = 1 << 19
pacing._PAGE_BYTES = 1 << 12
pyarrow.array([1])
for path in sys.argv[2:]:
    tracemalloc.start()
    items = reading.read([pathlib.Path(path)])
    for item in pacing.paced(items, 1e12) if sys.argv[1] == "paced" else items:
        pass
    print(tracemalloc.get_traced_memory()[1] + pyarrow.default_memory_pool().max_memory())
    tracemalloc.stop()
"""


def test_an_unknown_file_fails_before_anything_is_given(tmp_path):
    with pytest.raises(BadInput, match="second: its layout is unknown"):
        next(read([written(tmp_path / "first", COUNTS), written(tmp_path / "second", "Dear diary\n")]))


def test_a_folder_says_what_it_passed_over_and_why(tmp_path):
    written(tmp_path / "LICENCE", "Use it well\n")
    written(tmp_path / "feedback.jsonl", "")
    with pytest.raises(BadInput, match=r"holds no listens or gaze.*LICENCE"):
        Replayed(tmp_path)
    written(tmp_path / "plays.csv", COUNTS)
    written(tmp_path / ".git/plays.csv", COUNTS)
    notes = [(note.format, note.detail[:17]) for note in Replayed(tmp_path).notes]
    assert notes == [(None, "its layout is unk"), (None, "the file is empty"), ("listen-table", "table of listens,")]
    written(tmp_path / "more.csv.gz", "")
    with pytest.raises(BadInput, match=r"more\.csv\.gz: the file is empty"):
        Replayed(tmp_path)


def test_a_format_can_be_insisted_on(tmp_path):
    path = written(tmp_path / "three", "1\t2\t3\n2\t2\t4\n")
    with pytest.raises(BadInput, match="layout is unknown"):
        Replayed(path)
    assert Replayed(path, format="audioscrobbler").counts == [(1, 2, 3), (2, 2, 4)]
    with pytest.raises(BadInput, match=r"no format 'vinyl'.*spotify"):
        Replayed(path, format="vinyl")


def test_progress_rises_to_the_size_of_the_files_that_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr("earsight.files.lines.BLOCK_BYTES", 100_000)
    size = written(tmp_path / "plays.csv", COUNTS + "ann,Air,3\n" * 50_000).stat().st_size
    written(tmp_path / "README", "Plays\n")
    calls = []
    list(read([tmp_path], progress=lambda *call: calls.append(call)))
    assert calls == sorted(calls) and len(set(calls)) > 3
    assert (calls[0], calls[-1]) == ((0, size), (size, size))


@pytest.mark.parametrize(
    ("header", "mode"), [("user_id,artist_id,time", "read"), ("user_id,artist_id,time", "paced"), ("x,y,t_ms", "read")]
)
def test_memory_is_flat_at_ten_times_the_size(tmp_path, header, mode):
    paths = []
    for rows in (150_000, 1_500_000):
        times = 1_300_000_000 + np.arange(rows)
        times = times if "t_ms" in header else np.random.default_rng(0).permutation(times)
        paths.append(tmp_path / str(rows))
        pyarrow.csv.write_csv(pa.table([times % 977, times % 613, times], names=header.split(",")), paths[-1])
    peaks = subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, mode, *paths], text=True)
    small, large = map(int, peaks.split())
    assert large < 1.5 * small
