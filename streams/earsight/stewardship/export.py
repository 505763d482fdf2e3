"""All that is held about one person, as JSON Lines."""

from collections.abc import Iterator

import msgspec

from earsight.errors import NotFound
from earsight.music import listeners, listens
from earsight.music.events import Listen
from earsight.music.keys import listener_name
from earsight.music.state import catalogue, profiles
from earsight.store.connection import Store


def listen_lines(store: Store, name: str) -> Iterator[bytes]:
    """ListenBrainz's format, oldest first. Plays from a table of counts have no times, and so are not among them."""
    key = listeners.find(store, name)
    return (_line(_as_listenbrainz(listen)) for listen in listens.spelt_out(store, key, listens.plays_of(store, key)))


def play_lines(store: Store, name: str) -> Iterator[bytes]:
    key = listeners.find(store, name)
    artists, plays = profiles.read(store, [key]).table.T
    return (
        _line({"listener": listener_name(key), **msgspec.structs.asdict(label), "plays": count})
        for label, count in zip(catalogue.labels(store, artists), plays.tolist(), strict=True)
    )


def untimed_plays(store: Store, name: str) -> int:
    key = listeners.find(store, name)
    return int(profiles.read(store, [key]).table[:, 1].sum()) - len(listens.plays_of(store, key))


def recording_lines(store: Store, worker: str) -> Iterator[bytes]:
    from earsight.gaze import scanpaths, stored
    from earsight.gaze.batches import PIPELINE

    if not stored.heads_of(store.shard_of(PIPELINE, worker), worker):
        raise NotFound(f"There is no worker {worker} in namespace {store.settings.namespace}.")
    return map(_line, scanpaths.export(store, worker))


def _as_listenbrainz(listen: Listen) -> dict[str, object]:
    optional = {"release_name": listen.release, "additional_info": listen.details}
    metadata = {"artist_name": listen.artist, "track_name": listen.track} | {k: v for k, v in optional.items() if v}
    return {"listened_at": listen.listened_at, "user_name": listen.listener, "track_metadata": metadata}


def _line(value: object) -> bytes:
    return msgspec.json.encode(value) + b"\n"
