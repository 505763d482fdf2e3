"""The three mainstreamness scores of Schedl and Bauer (2017), equations 1 to 3.

>>> plays = [[5, 3, 1, 0], [1, 0, 2, 2], [9, 0, 0, 0]]  # listeners by artists
>>> mainstreamness(plays).round(3)[0].tolist()  # distance, rank, fraction
[9.571, 0.816, 0.698]

A listener with k artists costs O(k log k) in either scope: the artists they have not played are one tie
group, whose part in each score follows from sums over the whole population.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from earsight_models.kernel import Floats, Ints, in_parallel, kernel
from earsight_models.music.measures import Measure, Scope

__all__ = ["Measure", "Population", "Scope", "mainstreamness", "score_profiles"]

_TABLED_PLAYS = 1 << 16


class Population(NamedTuple):
    """All that the scores need to know about a population, beyond the plays of a listener's own artists."""

    artists: int
    plays: int
    sum_log_q: float
    sum_q_log_q: float
    tied_pairs: int
    levels: Ints  # the distinct play counts, ascending
    balance: Ints  # for each level: artists with fewer plays, less artists with more
    tabled_balance: Ints  # the same, indexed by play count, for small counts

    @classmethod
    def of(cls, plays: Ints) -> "Population":
        """Summarise plays by artist. An artist whom nobody has played is not in the catalogue."""
        levels, sizes = np.unique(plays[plays > 0].astype(np.int64), return_counts=True)
        artists, total = int(sizes.sum()), int(levels @ sizes)
        q = levels / max(total, 1)
        balance = np.append(2 * np.cumsum(sizes) - sizes - artists, artists)
        tabled = np.arange(min(_TABLED_PLAYS, total + 1))
        return cls(
            artists,
            total,
            float(sizes @ np.log(q)),
            float(sizes @ (q * np.log(q))),
            int((sizes * (sizes - 1) // 2).sum()),
            levels,
            balance,
            balance[np.searchsorted(levels, tabled)],
        )


def mainstreamness(plays: Any, scope: Scope | str = Scope.OWN, reference: Ints | None = None) -> Floats:
    """Distance, rank and fraction for each row of a matrix of listeners by artists; NaN where undefined.

    `plays` is anything that `scipy.sparse.csr_array` takes. `reference` is the population's weight for each
    artist: by default the column sums. It must be positive for every artist that a row has played.
    """
    from scipy.sparse import csr_array

    matrix = csr_array(plays)
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    counts = matrix.data.astype(np.int64, copy=False)
    if counts.min(initial=1) < 0 or (counts is not matrix.data and (counts != matrix.data).any()):
        raise ValueError("plays must be whole numbers, none negative")
    if reference is None:
        reference = _column_sums(matrix.indices, counts, matrix.shape[1])
    elif len(reference) != matrix.shape[1] or not (reference > 0)[matrix.indices].all():
        raise ValueError("the reference needs a weight for each artist, positive for those played")
    reference = reference.astype(np.int64, copy=False)
    population = Population.of(reference)
    return score_profiles(matrix.indptr, matrix.indices, counts, reference, population, [Scope(scope)])[:, 0]


def score_profiles(
    starts: Ints,
    columns: Ints,
    plays: Ints,
    reference: Ints,
    population: Population,
    scopes: Sequence[Scope] = tuple(Scope),
) -> Floats:
    """Scores indexed by listener, scope and measure, for profiles in compressed sparse rows."""
    scores = np.full((len(starts) - 1, len(Scope), len(Measure)), np.nan)
    wanted = Scope.OWN in scopes, Scope.CATALOG in scopes
    in_parallel(
        lambda low, high: _score(
            starts[low : high + 1], columns, plays, reference, population, *wanted, scores[low:high]
        ),
        len(scores),
        grain=512,
    )
    return scores[:, [scope.index_ for scope in scopes]]


@kernel
def _column_sums(columns: Ints, plays: Ints, width: int) -> Ints:
    sums = np.zeros(width, np.int64)
    for i in range(len(columns)):
        sums[columns[i]] += plays[i]
    return sums


@kernel
def _score(
    starts: Ints,
    columns: Ints,
    plays: Ints,
    reference: Ints,
    population: Population,
    own: bool,
    catalog: bool,
    scores: Floats,
) -> None:
    work = np.empty((5, np.diff(starts).max() + 1), np.int64)
    for row in range(len(scores)):
        first, k = starts[row], starts[row + 1] - starts[row]
        if k == 0:
            continue
        c, g = plays[first : first + k], work[0, :k]
        for i in range(k):
            g[i] = reference[columns[first + i]]
        total = c.sum()
        overlap = distance = 0.0
        for i in range(k):
            p, q = c[i] / total, g[i] / population.plays
            overlap += min(p, q) / max(p, q)
            if own:
                distance += (p - q) * np.log(p / q)
        balance = 0
        if catalog:
            scores[row, 1, 0] = _invert(_catalog_divergence(c, g, total, population))
            scores[row, 1, 2] = overlap / population.artists
            balance = _balance(g, population)
        agreement, tied_c, tied_g = _count_pairs(c, work)  # reorders g, so it comes last
        if own:
            scores[row, 0, 0] = _invert(distance)
            scores[row, 0, 1] = _tau(agreement, k, tied_c, tied_g)
            scores[row, 0, 2] = overlap / k
        if catalog:
            tied_c += _pairs(population.artists - k)
            scores[row, 1, 1] = _tau(agreement + balance, population.artists, tied_c, population.tied_pairs)


@kernel
def _invert(divergence: float) -> float:
    return 2 / divergence if divergence > 0 else np.nan


@kernel
def _pairs(n: int) -> int:
    return n * (n - 1) // 2


@kernel
def _tau(agreement: int, n: int, tied_c: int, tied_g: int) -> float:
    untied = float(_pairs(n) - tied_c) * float(_pairs(n) - tied_g)
    return min(1.0, max(-1.0, agreement / np.sqrt(untied))) if untied > 0 else np.nan


@kernel
def _catalog_divergence(c: Ints, g: Ints, total: int, population: Population) -> float:
    """Sum of (p - q) ln(p / q) over all artists: as if none were played, then corrected for those that were."""
    n, smoothing = population.artists, 1 / population.artists
    floor = smoothing / (total + 1)
    divergence = 0.0
    if len(c) < n:
        divergence = (n * floor - 1) * np.log(floor) - floor * population.sum_log_q + population.sum_q_log_q
    for i in range(len(c)):
        p, q = (c[i] + smoothing) / (total + 1), g[i] / population.plays
        divergence += (p - q) * np.log(p / q)
        if len(c) < n:
            divergence -= (floor - q) * np.log(floor / q)
    return divergence


@kernel
def _balance(g: Ints, population: Population) -> int:
    """Concordant less discordant pairs of a played and an unplayed artist; pairs of played ones cancel out."""
    balance = 0
    for plays in g:
        if plays < len(population.tabled_balance):
            balance += population.tabled_balance[plays]
        else:
            balance += population.balance[np.searchsorted(population.levels, plays)]
    return balance


@kernel
def _count_pairs(plays: Ints, work: Ints) -> tuple[int, int, int]:
    """Knight's (1966) count for tau-b: concordant less discordant pairs, ties in c, ties in g (`work[0]`)."""
    k = len(plays)
    g, c, spare_key, spare_value, tree = work[0, :k], work[1, :k], work[2, :k], work[3, :k], work[4]
    for i in range(k):
        c[i] = plays[i]
    c, g, spare_key, spare_value = _radix_sort(c, g, spare_key, spare_value)
    tied_c = run = ranks = 0
    previous = -1
    for i in range(k):
        same = c[i] == previous
        previous = c[i]
        run = (run + 1) * same
        tied_c += run
        ranks += 1 - same
        c[i] = ranks
    g, c, _, _ = _radix_sort(g, c, spare_key, spare_value)  # stable, so now ordered by g and then by c

    tree[: ranks + 1] = 0  # a Fenwick tree over the ranks of c, highest first
    discordant = tied_g = tied_both = run_g = run_both = 0
    for i in range(k):
        same = i > 0 and g[i] == g[i - 1]
        run_g = (run_g + 1) * same
        run_both = (run_both + 1) * (same & (c[i] == c[i - 1]))
        tied_g += run_g
        tied_both += run_both
        node = ranks - c[i]
        while node > 0:
            discordant += tree[node]
            node &= node - 1
        node = ranks - c[i] + 1
        while node <= ranks:
            tree[node] += 1
            node += node & -node
    return _pairs(k) - tied_c - tied_g + tied_both - 2 * discordant, tied_c, tied_g


@kernel
def _radix_sort(keys: Ints, values: Ints, spare_keys: Ints, spare_values: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """Stable sort by non-negative key. Returns the sorted pair of arrays, then the pair that is now spare."""
    slots = np.empty(256, np.uint32)
    largest, shift = keys.max(), 0
    while shift < 64 and largest >> shift:
        slots[:] = 0
        for key in keys:
            slots[(key >> shift) & 255] += 1
        position = 0
        for digit in range(256):
            position, slots[digit] = position + slots[digit], position
        for i in range(len(keys)):
            digit = (keys[i] >> shift) & 255
            slot = slots[digit]
            slots[digit] = slot + 1
            spare_keys[slot], spare_values[slot] = keys[i], values[i]
        keys, values, spare_keys, spare_values = spare_keys, spare_values, keys, values
        shift += 8
    return keys, values, spare_keys, spare_values
