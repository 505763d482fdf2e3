import json
import shutil

import pytest

from earsight.errors import BadInput
from earsight.music.events import Listen
from earsight.music.formats.shapes import from_lastfm, from_listenbrainz
from earsight.music.tables import ListenTable, Precision
from tests.streams.files.replayed import Replayed, written

TRACK = {"artist": {"#text": "Air"}, "name": "Playground Love", "url": "", "date": {"uts": "1616000000"}}
PLAYING = {"artist": {"#text": "Air"}, "name": "Alpha", "url": "", "@attr": {"nowplaying": "true"}}
LISTEN = {"listened_at": 1616000000, "track_metadata": {"artist_name": "Air", "track_name": "Playground Love"}}


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("lastfm_recenttracks.json", 10, ("CHUU", "because I'm stupid?", 1749776100)),
        ("listenbrainz_export.zip", 5, ("OurR", "Desert", 1749780612)),
        ("maloja_export.json", 38, ("Kanade Ishihara", "伊吹", 1746434410)),
        ("spotify_extended.json", 17, ("fripSide", "Red Liberation", 1745874998 - 94)),
    ],
)
def test_real_exports_under_another_name(real_data, tmp_path, name, count, first):
    path = tmp_path / "renamed.csv"
    shutil.copy(real_data / "formats/music" / name, path)
    listens = Replayed(path, listener="ann").listens
    assert (len(listens), listens[0]) == (count, ("ann", *first))
    if name.startswith(("lastfm", "listenbrainz")):
        assert {listen[0] for listen in Replayed(path).listens} == {"listener1"}
    else:
        with pytest.raises(BadInput, match=r"renamed\.csv.*--listener"):
            Replayed(path)


def test_four_columns_with_an_undated_row(tmp_path):
    text = "Air,Moon Safari,Now Playing,\nAir,,Remember,15 Aug 2017 21:19\n311,Music,Freak Out,15 Aug 2017 21:15\n"
    replayed = Replayed(written(tmp_path / "scrobbles", text), listener="ann")
    assert replayed.listens == [("ann", "Air", "Remember", 1502831940), ("ann", "311", "Freak Out", 1502831700)]
    assert replayed.of(ListenTable)[0].precision == Precision.MINUTE
    assert replayed.skipped == {"no time": 1}


def test_eight_columns_use_the_exact_time(tmp_path):
    text = (
        "uts,utc_time,artist,artist_mbid,album,album_mbid,track,track_mbid\n"
        '"1502831959","15 Aug 2017, 21:19","Air","","Moon Safari","","Remember",""\n'
    )
    replayed = Replayed(written(tmp_path / "scrobbles", text), listener="ann")
    assert replayed.rows(ListenTable, "artist", "release", "listened_at") == [("Air", "Moon Safari", 1502831959)]


def test_spotify_skips_by_reason(tmp_path):
    play = {"ts": "2021-03-17T16:56:40Z", "ms_played": 200_000, "master_metadata_album_artist_name": "Air"}
    silent = play | {"master_metadata_album_artist_name": None}
    rows = [silent, silent | {"episode_name": "Talk"}, play | {"ms_played": 29_999}, play | {"ip_addr": "192.0.2.1"}]
    replayed = Replayed(written(tmp_path / "history", json.dumps(rows)), listener="ann")
    assert replayed.listens == [("ann", "Air", None, 1616000000)]
    assert replayed.of(ListenTable)[0].precision == Precision.END_LESS_DURATION
    assert replayed.skipped == {"no artist": 1, "podcast": 1, "played under 30 s": 1}
    assert "192.0.2.1" not in str(replayed.of(ListenTable)[0].rows.to_pylist())


def test_spotifys_one_year_folder(tmp_path):
    play = {"endTime": "2021-03-17 16:56", "artistName": "Air", "trackName": "Remember", "msPlayed": 160_000}
    files = {
        "Marquee.json": [{"artistName": "Air", "segment": "Light listeners"}],
        "Playlist1.json": {"playlists": [{"items": [{"track": {"artistName": "Air"}, "addedDate": "2021-01-01"}]}]},
        "StreamingHistory_music_0.json": [play],
        "StreamingHistory_podcast_0.json": [{"endTime": "2021-03-17 16:56", "podcastName": "P", "msPlayed": 1}],
        "YourLibrary.json": {"tracks": [{"artist": "Air", "album": "Moon Safari", "track": "Remember"}]},
    }
    for name, content in files.items():
        written(tmp_path / name, json.dumps(content, indent=2))
    replayed = Replayed(tmp_path, listener="ann")
    assert replayed.formats == [None, None, "spotify", None, None]
    assert replayed.listens == [("ann", "Air", "Remember", 1616000000)]
    assert replayed.of(ListenTable)[0].precision == Precision.END_MINUTE_LESS_DURATION


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"recenttracks": {"track": [PLAYING, TRACK], "@attr": {"user": "bob"}}}),
        json.dumps({"recenttracks": {"track": TRACK}}),
        json.dumps([{"track": [PLAYING]}, {"track": TRACK}]),
        json.dumps([TRACK | {"artist": {"name": "Air", "url": ""}}]),
        json.dumps([[TRACK]]),
        json_lines(PLAYING, TRACK),
        json.dumps([LISTEN | {"user_name": "bob"}]),
        json.dumps({"payload": {"count": 1, "listens": [LISTEN]}}, indent=1),
        json_lines({"listener": "ann", "artist": "Air", "track": "Playground Love", "listened_at": 1616000000}),
    ],
)
def test_one_listen_in_each_json_shape(tmp_path, text):
    replayed = Replayed(written(tmp_path / "export", text), listener="ann")
    assert replayed.listens == [("ann", "Air", "Playground Love", 1616000000)]


def test_a_dump_keeps_its_own_listeners(tmp_path):
    older = {"user_name": "cy", "timestamp": 1616000001, "track_metadata": LISTEN["track_metadata"]}
    path = written(tmp_path / "3.listens", json_lines(LISTEN | {"user_name": "bob"}, older, LISTEN))
    replayed = Replayed(path, listener="ann")
    assert replayed.rows(ListenTable, "listener", "listened_at") == [("bob", 1616000000), ("cy", 1616000001)]
    assert replayed.skipped == {"no listener": 1}


def test_own_events_keep_release_and_details(tmp_path):
    bare = {"listener": "ann", "artist": "Air", "track": "Remember", "listened_at": 5}
    path = written(tmp_path / "own", json_lines(*[bare] * 20, bare | {"release": "R", "details": {"a": [1]}}))
    assert Replayed(path).rows(ListenTable, "release", "details")[-2:] == [(None, None), ("R", '{"a":[1]}')]


def test_conversions_overlook_what_does_not_matter():
    metadata = {"artist_name": 311, "track_name": "Amber & Co ft. X", "additional_info": []}
    assert from_listenbrainz({"listened_at": "1616000000", "track_metadata": metadata}, "ann") == Listen(
        "ann", "311", "Amber & Co ft. X", 1616000000
    )
    assert from_listenbrainz({"track_metadata": metadata}, "ann", default_time=7).listened_at == 7


@pytest.mark.parametrize(
    ("convert", "record", "reason"),
    [
        (from_lastfm, PLAYING, "no time"),
        (from_lastfm, TRACK | {"artist": {"#text": "\u200b"}}, "no artist"),
        (from_listenbrainz, [], "no artist"),
        (from_listenbrainz, LISTEN | {"listened_at": "soon"}, "unreadable time"),
        (from_listenbrainz, LISTEN | {"listened_at": 1e400}, "unreadable time"),
        (from_listenbrainz, LISTEN | {"listened_at": -1}, "time out of range"),
    ],
)
def test_conversions_say_why_they_refuse(convert, record, reason):
    with pytest.raises(ValueError, match=reason):
        convert(record, "ann")
