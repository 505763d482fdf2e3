import csv
import shutil
from collections import Counter

import pyarrow as pa
import pytest

from earsight.errors import BadInput
from earsight.files.options import parse_columns
from earsight.music.tables import CountryTable, CountTable, ListenTable, NameTable
from tests.streams.files.replayed import Replayed, as_tsv, written

MBID = "f1b1cf71-bd35-4e99-8624-24a6e15f133a"


def literal_rows(path, delimiter="\t"):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter=delimiter, quoting=csv.QUOTE_NONE))


def test_hetrec_as_downloaded(real_data):
    folder = real_data / "music/hetrec2011"
    replayed = Replayed(folder)
    assert replayed.counts == [tuple(map(int, row)) for row in literal_rows(folder / "user_artists.dat")[1:]]
    assert replayed.names == {int(row[0]): row[1].strip() for row in literal_rows(folder / "artists.dat")[1:]}
    assert replayed.formats == ["hetrec", None, None, None, "hetrec"]
    assert {(table.source, table.dataset) for table in replayed.of(CountTable)} == {("hetrec2011",) * 2}
    assert not replayed.skipped


def test_hetrecs_other_files_are_passed_over(tmp_path):
    written(tmp_path / "a.dat", "userID\tartistID\tweight\r\n2\t51\t13883\r\n")
    written(tmp_path / "readme.txt", "Data set\n\n1892 users\n17632 artists\n\nThe time, x and y of it\nis unknown\n")
    written(tmp_path / "tags.dat", "tagID\ttagValue\n1\tm\xe9tal\n".encode("latin-1"))
    written(tmp_path / "user_friends.dat", "userID\tfriendID\n2\t275\n2\t428\n")
    written(tmp_path / "user_tagged.dat", "userID\tartistID\ttagID\ttimestamp\n2\t52\t13\t1238536800000\n")
    replayed = Replayed(tmp_path, source="mine")
    assert replayed.formats == ["hetrec", None, None, None, None]
    assert [table.source for table in replayed.of(CountTable)] == ["mine"]


def test_an_archive_beside_its_unpacked_copy_counts_once(real_data, tmp_path):
    shutil.make_archive(tmp_path / "hetrec", "zip", real_data / "music/hetrec2011")
    shutil.unpack_archive(tmp_path / "hetrec.zip", tmp_path / "unpacked")
    assert len(Replayed(tmp_path).counts) == 92_834


def test_audioscrobbler_with_its_aliases_under_other_names(real_data, tmp_path):
    folder = real_data / "music/audioscrobbler2005"
    aliases = dict(literal_rows(folder / "artist_alias_small.txt"))
    expected = Counter()
    for listener, artist, plays in literal_rows(folder / "user_artist_data_small.txt", " "):
        expected[int(listener), int(aliases.get(artist, artist))] += int(plays)
    for name, path in zip("cba", sorted(folder.iterdir()), strict=True):
        shutil.copy(path, tmp_path / name)
    replayed = Replayed(tmp_path)
    found = Counter()
    for listener, artist, plays in replayed.counts:
        found[listener, artist] += plays
    assert found == expected
    assert len(replayed.names) == 30_537
    assert {table.dataset for table in replayed.of(NameTable)} == {"audioscrobbler2005"}
    assert {table.dataset for table in Replayed(tmp_path / "b").of(NameTable)} == {None}


def test_lfm_1b_with_its_side_files(tmp_path):
    events = [(31, 2, 4, 6, 1385212958), ("3x", 2, 4, 6, 5), (31, 2), (31, 3, "", 7, 1385212642), (31, 3, 5, 8, 9)]
    written(tmp_path / "LEs.txt", as_tsv(events))
    written(tmp_path / "albums.txt", as_tsv([(4, "Album", 2), (5, "1984", 3)]))
    written(tmp_path / "artists.txt", as_tsv([(2, "311"), (3, '"NA')]))
    header = ("user_id", "country", "age", "gender", "playcount", "registered_unixtime")
    written(tmp_path / "users.txt", as_tsv([header, *((n, c, 3, "m", 9, 1) for n, c in enumerate(["UK", "", "NA"]))]))
    replayed = Replayed(tmp_path)
    assert replayed.formats == ["lfm-1b", None, "artist-names", "lfm-1b-users"]
    assert replayed.listens == [(31, 2, 6, 1385212958), (31, 3, 7, 1385212642), (31, 3, 8, 9)]
    assert set(replayed.of(ListenTable)[0].rows.schema.types) == {pa.int64()}
    assert replayed.names == {2: "311", 3: '"NA'}
    assert replayed.rows(CountryTable, "listener", "country") == [(0, "GB"), (2, "NA")]
    assert replayed.skipped == {"unreadable id": 1, "no time": 1, "no country": 1}
    assert {item.dataset for item in replayed.items if hasattr(item, "dataset")} == {"lfm-1b"}


def test_lastfm_1k_and_360k_keep_names_as_names(tmp_path):
    artists = ['"Unbalanced', "NA", "null", "311", '"Heroes"']
    rows = [("user_000001", "2009-05-04T23:08:57Z", MBID * (n % 2), a, "", '7" mix') for n, a in enumerate(artists)]
    replayed = Replayed(written(tmp_path / "1k", as_tsv(rows)))
    assert replayed.listens == [("user_000001", artist, '7" mix', 1241478537) for artist in artists]
    rows = [("ab" * 20, MBID * (n % 2), artist, n + 1) for n, artist in enumerate(artists)]
    replayed = Replayed(written(tmp_path / "360k", as_tsv(rows)))
    assert replayed.counts == [(listener, artist, plays) for listener, _, artist, plays in rows]


@pytest.mark.parametrize("columns", ["user=Who,artist=Band,listened_at=When", "time,-,artist,listener"])
def test_columns_name_the_roles_of_another_table(tmp_path, columns):
    path = written(tmp_path / "other.csv", "When,Mood,Band,Who\n1616000000,fine,Air,ann\n")
    assert Replayed(path, columns=parse_columns(columns)).listens == [("ann", "Air", None, 1616000000)]
    with pytest.raises(BadInput, match="--columns needs"):
        Replayed(path, columns={"artist": "Group", "time": "When"})


def test_ids_in_a_table_are_labelled_by_its_names(tmp_path):
    replayed = Replayed(
        written(tmp_path / "t", "user_id,artist_id,artist_name,date,time\n1,7,Air,2021-03-17,16:53:20\n")
    )
    assert replayed.listens == [(1, 7, None, 1616000000)]
    assert replayed.names == {7: "Air"}


def test_a_table_with_both_times_and_counts_needs_a_choice(tmp_path):
    path = written(tmp_path / "t", "user,artist,plays,date\nann,Air,12,2021-03-17\n")
    with pytest.raises(BadInput, match="plays=plays"):
        Replayed(path)
    assert Replayed(path, columns={"plays": "plays"}).counts == [("ann", "Air", 12)]


def test_two_peoples_own_count_tables_are_two_sources(tmp_path):
    path = written(tmp_path / "top.csv", "artist,playcount\nAir,12\n")
    assert len({Replayed(path, listener=name).of(CountTable)[0].source for name in ("ann", "bob")}) == 2


def test_artists_go_by_name_where_some_have_no_id(tmp_path):
    text = f"user,artist_id,artist_name,track_id,time\nann,{MBID},Air,t1,5\nann,,Unsigned,t2,5\n"
    replayed = Replayed(written(tmp_path / "t", text))
    assert replayed.listens == [("ann", "Air", "t1", 5), ("ann", "Unsigned", "t2", 5)]
    assert replayed.of(ListenTable)[0].dataset is None
