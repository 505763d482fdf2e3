"""A listener's listens as they were sent, one for each play."""

from collections.abc import Iterator

import msgspec

from earsight.music.batches import HAS_TEXT, PIPELINE, TEXT_SEPARATOR
from earsight.music.events import Listen
from earsight.music.keys import listener_name
from earsight.music.state import catalogue, history, texts
from earsight.store.connection import Store
from earsight_models.kernel import Ints
from earsight_models.music.history import ARTIST, KIND, RELEASE, TIME, TRACK, plays_among

_ROWS_PER_READ = 5000


def plays_of(store: Store, listener: str) -> Ints:
    """The rows of their history that count, oldest first; the time is in column `TIME`. None from count tables."""
    own = history.read(store.shard_of(PIPELINE, listener), [listener])
    return own.rows[plays_among(own)]


def spelt_out(store: Store, listener: str, rows: Ints) -> Iterator[Listen]:
    """Rows of `plays_of`, with their names and details. Where a data set gave only an id, that stands in."""
    shard = store.shard_of(PIPELINE, listener)
    for low in range(0, len(rows), _ROWS_PER_READ):
        part = rows[low : low + _ROWS_PER_READ]
        written = iter(texts.read(shard, listener, part[part[:, KIND] & HAS_TEXT > 0, RELEASE].tolist()))
        for row, label in zip(part.tolist(), catalogue.labels(store, part[:, ARTIST]), strict=True):
            if row[KIND] & HAS_TEXT:
                artist, track, release, details = next(written).decode().split(TEXT_SEPARATOR)
            else:
                artist, details = "", ""
                track, release = (str(row[column] - 1) if row[column] else "" for column in (TRACK, RELEASE))
            if row[ARTIST] >= 0:
                artist = label.artist or label.artist_id
            extra = msgspec.json.decode(details) if details else None
            yield Listen(listener_name(listener), artist, track, row[TIME], release or None, extra)
