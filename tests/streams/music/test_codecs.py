import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from earsight.music.state import chunk_codec, count_codec
from earsight_models.music.counts import Counts, starts_of
from earsight_models.music.history import Histories

values = st.sampled_from([0, 1, 2, 4097]) | st.integers(-(2**63), 2**63 - 1)
row = st.tuples(st.integers(0, 2**32 - 1) | st.integers(0, 900), values, values, st.integers(0, 7), values)


def stacked(parts, columns):
    rows = np.array([row for part in parts for row in part], np.int64).reshape(-1, columns)
    return starts_of([len(part) for part in parts]), rows


@given(st.lists(st.lists(row, min_size=1, max_size=30).map(sorted), max_size=4))
def test_chunks_come_back_as_they_were(chunks):
    starts, rows = stacked(chunks, 5)
    decoded = chunk_codec.decode(chunk_codec.encode(Histories(starts, rows)))
    assert (decoded.starts.tolist(), decoded.rows.tolist()) == (starts.tolist(), rows.tolist())


@given(st.lists(st.lists(st.tuples(values, values, values), max_size=10), max_size=4))
def test_counts_come_back_as_they_were(owners):
    starts, table = stacked(owners, 3)
    decoded = count_codec.decode(count_codec.encode(Counts(starts, table)), columns=3)
    assert (decoded.starts.tolist(), decoded.table.tolist()) == (starts.tolist(), table.tolist())


def test_a_listen_with_ids_as_large_as_lfm_1bs_takes_under_twelve_bytes_even_without_repeats():
    rng, n = np.random.default_rng(0), 512
    times = np.cumsum(np.where(rng.random(n) < 0.8, 240, rng.integers(600, 10**6, n)))
    artists, tracks, albums = (rng.integers(most, size=n) for most in (3_200_000, 32_300_000, 16_000_000))
    rows = np.column_stack([times, artists, tracks, np.zeros(n, int), albums])
    assert len(chunk_codec.encode(Histories(np.array([0, n]), rows))[0]) / n < 11
