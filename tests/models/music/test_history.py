from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from earsight_models.music import counts
from earsight_models.music.counts import Counts, KeyIndex, consolidate, starts_of
from earsight_models.music.history import TOLERANCE_S, Histories, merge, plays_among

NOTHING = Histories(np.zeros(2, np.int64), np.zeros((0, 5), np.int64))
keys = st.sampled_from([-(2**62), -1, 0, 1, 7, 2**40, 2**63 - 1])


def records(precisions):
    return st.lists(
        st.tuples(st.integers(0, 400), st.integers(0, 1), st.integers(0, 1), st.sampled_from(precisions), st.just(0)),
        max_size=40,
    )


def one_listener(rows):
    return Histories(np.array([0, len(rows)]), np.array(rows, np.int64).reshape(-1, 5))


def plays_by_largest_matching(rows):
    exact, rough = ([row for row in set(rows) if bool(row[3]) == kind] for kind in (False, True))
    plays = Counter(row[1] for row in set(rows))
    if exact and rough:
        alike = [[a[1:3] == b[1:3] and abs(a[0] - b[0]) <= TOLERANCE_S for b in exact] for a in rough]
        plays -= Counter(exact[i][1] for i, j in enumerate(maximum_bipartite_matching(csr_array(alike))) if j >= 0)
    return plays


def merged_in_pieces(rows, size):
    history, plays = NOTHING, Counter()
    for low in range(0, len(rows), size):
        history, _, gained = merge(history, one_listener(rows[low : low + size]))
        plays.update(dict(gained.table.tolist()))
    return history, +plays


@given(records([0, 2]), st.integers(1, 40))
def test_plays_are_the_distinct_records_less_a_largest_matching(rows, size):
    history, plays = merged_in_pieces(rows, size)
    assert plays == plays_by_largest_matching(rows)
    assert history.rows.tolist() == sorted(map(list, set(rows)))


@given(records([0, 1, 2, 3]), st.integers(1, 40), st.randoms())
def test_order_and_chunking_do_not_matter(rows, size, random):
    _, plays = merged_in_pieces(rows, 100)
    assert merged_in_pieces(random.sample(rows, len(rows)), size)[1] == plays


def test_the_most_precise_record_stands_for_a_play():
    rows = [(60, 1, 1, 2, 0), (75, 1, 1, 0, 0), (80, 1, 1, 1, 0), (300, 1, 1, 2, 0)]
    assert plays_among(one_listener(rows)).tolist() == [False, True, False, True]


def as_counts(owners):
    return Counts(starts_of([len(rows) for rows in owners]), np.array(sum(owners, []), np.int64).reshape(-1, 2))  # noqa: RUF017


def literal_sum(rows):
    total = Counter()
    for key, count in rows:
        total[key] += count
    return sorted([key, count] for key, count in total.items() if count)


@given(st.lists(st.tuples(*[st.lists(st.tuples(keys, st.integers(-2, 2)), max_size=12)] * 2), max_size=4))
def test_counts_add_up(owners):
    before, change = (consolidate(as_counts([pair[side] for pair in owners])) for side in (0, 1))
    after, gains = counts.add(before, change)
    assert [after.of(i).tolist() for i in range(len(owners))] == [literal_sum(a + b) for a, b in owners]
    assert gains[:, 2].sum() == len(after.table) - len(before.table)


@given(st.lists(keys, unique=True), st.lists(keys))
def test_keys_are_found(held, wanted):
    found = KeyIndex(np.array(held, np.int64)).find(np.array(wanted, np.int64))
    assert found.tolist() == [held.index(key) if key in held else -1 for key in wanted]
