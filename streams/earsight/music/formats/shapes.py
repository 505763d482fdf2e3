"""Other services' JSON for one listen, as a `Listen`.

Each conversion overlooks what does not matter, and raises `ValueError` with a short reason otherwise.
"""

import math
from typing import Any

from earsight.music.events import LAST_SECOND, Listen
from earsight.names import fold

NO_LISTENER = "no listener"
NO_ARTIST = "no artist"
NO_TIME = "no time"
BAD_TIME = "unreadable time"
TIME_OUT_OF_RANGE = "time out of range"


def from_listenbrainz(listen: object, listener: str, default_time: int | None = None) -> Listen:
    """`additional_info` becomes the details. `default_time` serves a `playing_now`, which has no time."""
    fields = _object(listen)
    metadata = _object(fields.get("track_metadata"))
    return _listen(
        listener,
        artist=metadata.get("artist_name"),
        track=metadata.get("track_name"),
        release=metadata.get("release_name"),
        time=next((fields[key] for key in ("listened_at", "timestamp") if fields.get(key)), default_time),
        details=_object(metadata.get("additional_info")),
    )


def from_lastfm(track: object, listener: str) -> Listen:
    """A track of `user.getRecentTracks`, plain or extended. The one now playing has no time."""
    fields = _object(track)
    artist, album, date = fields.get("artist"), fields.get("album"), fields.get("date")
    artist_mbid = _object(artist).get("mbid")
    details = {
        "artist_mbids": artist_mbid and [artist_mbid],
        "release_mbid": _object(album).get("mbid"),
        "lastfm_track_mbid": fields.get("mbid"),
    }
    return _listen(
        listener,
        artist=_label(artist),
        track=fields.get("name"),
        release=_label(album),
        time=date.get("uts") if isinstance(date, dict) else date,
        details={key: value for key, value in details.items() if value},
    )


def from_maloja(scrobble: object, listener: str) -> Listen:
    """The play goes to the first of the track's artists; the details keep them all."""
    fields = _object(scrobble)
    track = _object(fields.get("track"))
    artists = track.get("artists")
    artists = artists if isinstance(artists, list) else [artists]
    return _listen(
        listener,
        artist=next(iter(artists), None),
        track=track.get("title"),
        release=_object(track.get("album")).get("albumtitle"),
        time=fields.get("time"),
        details={"artist_names": artists} if len(artists) > 1 else {},
    )


def _listen(
    listener: str, *, artist: object, track: object, release: object, time: object, details: dict[str, Any]
) -> Listen:
    if not listener:
        raise ValueError(NO_LISTENER)
    if not fold(name := _text(artist)):
        raise ValueError(NO_ARTIST)
    return Listen(listener, name, _text(track), _seconds(time), _text(release) or None, details or None)


def _seconds(time: object) -> int:
    if time is None or time == "":
        raise ValueError(NO_TIME)
    try:
        seconds = math.floor(float(_text(time)))
    except (ValueError, OverflowError):
        raise ValueError(BAD_TIME) from None
    if seconds >= 10**11:  # milliseconds
        seconds //= 1000
    if not 0 <= seconds <= LAST_SECOND:
        raise ValueError(TIME_OUT_OF_RANGE)
    return seconds


def _object(value: object) -> dict[str, Any]:
    """PHP and Lua clients write an empty object as an empty array."""
    return value if isinstance(value, dict) else {}


def _label(value: object) -> object:
    return (value.get("#text") or value.get("name")) if isinstance(value, dict) else value


def _text(value: object) -> str:
    """A number counts as text: some clients send the artist 311 or the track 1979 as one."""
    if isinstance(value, str):
        return value.strip().encode(errors="replace").decode()
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else ""
