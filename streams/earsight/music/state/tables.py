"""What each play-count source last said of each listener, so that replaying it replaces rather than adds."""

import numpy as np

from earsight.music.batches import CountSlice
from earsight.music.state import count_codec
from earsight.music.state.profiles import write_counts
from earsight.store.commit import ACCEPTED, DUPLICATES, Commit
from earsight_models.music import counts
from earsight_models.music.counts import Counts


def replace(commit: Commit, piece: CountSlice) -> tuple[list[str], Counts]:
    """Returns the listeners concerned and what each gains. A row is a duplicate if its pair's count stays."""
    table = commit.fields(f"table:{piece.source}")
    covered = {name for name in table.names() if piece.first <= name and (piece.stop is None or name < piece.stop)}
    dropped = sorted(covered.difference(piece.listeners))
    listeners = piece.listeners + dropped
    starts = np.pad(piece.starts, (0, len(dropped)), mode="edge")
    latest = Counts(starts, piece.table[:, :2].astype(np.int64))
    earlier = count_codec.decode(table.get(listeners))
    gained, comparisons = counts.add(earlier.negated(), latest)
    write_counts(table, listeners, latest)
    commit.fields("sources").put({piece.source: b""})
    unchanged = comparisons[:, 2] < 0  # the pair was there, and cancelled out
    commit.count(DUPLICATES, piece.table[unchanged, 2].sum())
    commit.count(ACCEPTED, piece.table[~unchanged, 2].sum())
    return listeners, gained


def erase(commit: Commit, listener: str) -> None:
    for source in commit.fields("sources").names():
        commit.fields(f"table:{source}").delete([listener])
