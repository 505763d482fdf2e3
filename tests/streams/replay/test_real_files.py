"""The awkward files that people have, through the command and the agents."""

import gzip
import json
import unicodedata

import pytest

from earsight.replay import applying, reading
from tests.streams.files.replayed import as_csv, as_tsv, written

START = 1_616_000_020
HEADER = ("user", "artist", "track", "timestamp")
STEADY = [(10 * n, 500, 300) for n in range(100)]


@pytest.fixture
def replay(store):
    """What the command does, without the seconds that a new process takes."""
    return lambda path, **options: applying.replay(store, reading.read([path], reading.ReadOptions(**options)))


def listens(cli):
    return cli.json("status")["listens"]


def chart(cli):
    return {row["artist"]: int(row["plays"]) for row in cli.csv("music", "top")}


def test_overlapping_exports_count_a_play_once_and_two_tracks_in_a_second_twice(cli, replay, tmp_path):
    plays = [("ann", "Air", track, time) for track, time in [("A", START), ("B", START), ("A", START + 900)]]
    replay(written(tmp_path / "first", as_csv([HEADER, *plays[:2]])))
    later = [(*play[:3], play[3] * 1000) for play in plays[1:]]
    report = cli.json("replay", written(tmp_path / "second", as_csv([HEADER, *later, ("ann", "Air", "C", "")])))
    assert (report["accepted"], report["duplicates"], report["skipped"]) == (1, 1, {"no time": 1})
    assert listens(cli) == 3


@pytest.mark.parametrize("order", [1, -1], ids=["exact first", "exact last"])
def test_one_play_known_to_four_services_is_one_play(cli, replay, tmp_path, order):
    extended = {"master_metadata_album_artist_name": "Air", "master_metadata_track_name": "A"}
    exports = [
        json.dumps({"listener": "ann", "artist": "Air", "track": "A", "listened_at": START}) + "\n",
        json.dumps([{"ts": "2021-03-17T16:57:02Z", "ms_played": 200_000, **extended}]),
        json.dumps([{"endTime": "2021-03-17 16:57", "msPlayed": 200_000, "artistName": "Air", "trackName": "A"}]),
        "Air,Moon Safari,A,17 Mar 2021 16:53\n",
    ]
    paths = [written(tmp_path / str(number), text) for number, text in enumerate(exports)]
    reports = [replay(path, listener="ann") for path in paths[::order]]
    assert [(report.accepted, report.duplicates) for report in reports] == [(1, 0)] + [(0, 1)] * 3
    assert listens(cli) == 1


def test_a_count_table_replayed_again_gives_its_latest_counts_once(cli, replay, tmp_path):
    header, rows = ("listener", "artist", "plays"), [("ann", "Air", 5), ("ann", "Elbow", 2), ("bob", "Air", 1)]
    replay(written(tmp_path / "counts", as_csv([header, *rows])))
    replay(written(tmp_path / "reordered", as_csv([header, *rows[::-1]], ";")))
    assert chart(cli) == {"Air": 6, "Elbow": 2}
    replay(written(tmp_path / "updated", as_csv([header, ("ann", "Air", 9)])))
    assert chart(cli) == {"Air": 9}


def test_spellings_of_an_artist_are_one_artist_and_odd_names_stay_text(cli, replay, tmp_path):
    artists = ["Björk", "\ufeffBjörk", "BJÖRK", unicodedata.normalize("NFD", "björk"), "NA", "311", '"Open', "=1+1"]
    rows = [("ann", artist, "A", START + 900 * number) for number, artist in enumerate(artists)]
    replay(written(tmp_path / "listens", as_tsv([HEADER, *rows])))
    assert chart(cli) == {"Björk": 4, "NA": 1, "311": 1, '"Open': 1, "'=1+1": 1}


def test_a_data_sets_files_may_come_one_at_a_time(cli, replay, tmp_path):
    replay(written(tmp_path / "names", "7\tAir\n8\tElbow\n"))
    replay(written(tmp_path / "plays", "1 7 5\n1 8 2\n2 7 1\n"))
    assert chart(cli) == {"Air": 6, "Elbow": 2}


def test_a_truncated_archive_fails_and_its_mended_copy_completes_the_data(cli, replay, tmp_path):
    rows = [(n // 1000, n % 977, 1, n, START + n) for n in range(400_000)]
    whole = gzip.compress(as_tsv(rows).encode(), 1)
    failed = cli("replay", written(tmp_path / "events.gz", whole[:-1000]), check=False)
    assert failed.returncode and "events.gz" in failed.stderr and "truncated" in failed.stderr
    replay(written(tmp_path / "events.gz", whole))
    assert listens(cli) == len(rows)


def test_an_empty_or_unknown_file_writes_nothing(cli, tmp_path):
    good = written(tmp_path / "good", as_csv([HEADER, ("ann", "Air", "A", START)]))
    for name, text, cause in [("void", "", "empty"), ("diary", "Dear diary\n", "unknown")]:
        failed = cli("replay", good, written(tmp_path / name, text), check=False)
        assert failed.returncode and name in failed.stderr and cause in failed.stderr
    assert listens(cli) == 0


def test_recordings_with_one_file_name_stay_two_however_often_they_are_replayed(cli, tmp_path):
    for day, shift in (("monday", 0), ("tuesday", 200)):
        rows = [(t_ms, x + shift, y) for t_ms, x, y in STEADY] + [("", 9, 9)] * 20
        written(tmp_path / day / "gaze.csv", as_csv([("t_ms", "x", "y"), *rows]))
    for pace in ((), ("--speed", 1000)):
        assert cli.json("replay", tmp_path, "--worker", "w", *pace)["skipped"] == {"sample without a time": 40}
        fixations = cli.csv("gaze", "fixations")
        assert sorted(float(fixation["x"]) for fixation in fixations) == [500, 700]
        assert len({fixation["recording"] for fixation in fixations}) == 2
