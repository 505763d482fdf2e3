"""Brings the listens of one commit together, by listener."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from earsight.music import keys
from earsight.music.batches import HAS_TEXT, TEXT_SEPARATOR, Listens, Scrobbles
from earsight.music.events import Listen
from earsight.names import tidy
from earsight_models.kernel import Ints
from earsight_models.music.counts import starts_of
from earsight_models.music.history import COLUMNS, RELEASE


def gather(batches: Sequence[Listens | Scrobbles]) -> Listens:
    """One batch, in which each listener comes once."""
    bulk = [batch for batch in batches if isinstance(batch, Listens)]
    if live := [listen for batch in batches if isinstance(batch, Scrobbles) for listen in batch.listens()]:
        bulk.append(_columnar(live))
    parts, spellings, texts = [], dict[int, str](), list[bytes]()
    for batch in bulk:
        rows = batch.rows
        if batch.texts and texts:
            rows = rows + len(texts) * (np.arange(COLUMNS) == RELEASE)
        parts.append((batch.listeners, np.diff(batch.starts), rows))
        spellings = batch.spellings | spellings
        texts += batch.texts
    return Listens(*regroup(parts), spellings, texts)


def regroup(parts: Sequence[tuple[list[str], Ints, NDArray[Any]]]) -> tuple[list[str], Ints, Ints]:
    """Join parts of (listeners, their numbers of rows, rows) into the listeners in order, their starts and rows."""
    names = [listener for listeners, _, _ in parts for listener in listeners]
    sizes = np.concatenate([sizes for _, sizes, _ in parts])
    rows = np.concatenate([rows for _, _, rows in parts], dtype=np.int64)
    listeners = sorted(set(names))
    if listeners == names:
        return listeners, starts_of(sizes), rows
    rank = dict(zip(listeners, range(len(listeners)), strict=True))
    owners = np.repeat([rank[name] for name in names], sizes)
    starts = starts_of(np.bincount(owners, minlength=len(listeners)))
    return listeners, starts, rows.take(np.argsort(owners, kind="stable"), axis=0)


def _columnar(listens: list[Listen]) -> Listens:
    """Live listens are too few at a time to repay Arrow's cost per call."""
    rows, spellings, texts = [], dict[int, str](), list[bytes]()
    for listen in listens:
        artist = keys.name_key(listen.artist)
        spellings.setdefault(artist, tidy(listen.artist))
        rows.append((listen.listened_at, artist, keys.track_key(listen.track), HAS_TEXT, len(texts)))
        details = msgspec.json.encode(listen.details).decode() if listen.details else ""
        fields = (listen.artist, listen.track, listen.release or "", details)
        texts.append(TEXT_SEPARATOR.join(field.replace(TEXT_SEPARATOR, "") for field in fields).encode())
    listeners = [keys.listener_key(listen.listener) for listen in listens]
    return Listens(listeners, np.arange(len(listens) + 1), np.array(rows, np.int64), spellings, texts)
