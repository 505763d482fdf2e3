"""SVD as Schedl and Bauer (2017) use the word: probabilistic matrix factorisation, by gradient descent.

A rating is `level + unit * (artist bias + spread * p . q)`. `level` is the listener's usual rating, and `unit`
that of listeners with about as many artists. The factors `p` and `q` (Salakhutdinov and Mnih 2007) so see
numbers of unit spread whatever the ratings' scale, and one step size fits all data.
"""

from dataclasses import dataclass

import numba
import numpy as np
from scipy.sparse import csr_array

from earsight_models.kernel import Floats, Ints
from earsight_models.music.recommend.methods import Scaling
from earsight_models.music.recommend.pairs import listeners_of, with_values
from earsight_models.music.recommend.rankers import Singles

_CHECKED_SHARE = 0.1
_MOST_CHECKED = 10_000
_LARGEST_ERROR = 4.0  # in spreads: play counts have tails that would throw a step far off


class Diverged(ArithmeticError):
    """Training ended with numbers that are not finite."""


@dataclass(frozen=True)
class SvdConfig:
    rank: int = 16
    epochs: int = 7
    step: float = 0.11
    regularisation: float = 0.03
    seed: int = 0


@dataclass(frozen=True)
class Svd:
    levels: Floats
    units: Floats
    artist_biases: Floats
    spread: float
    listener_factors: Singles
    artist_factors: Singles
    highest: float

    def predict(self, listeners: Ints, artists: Ints) -> Floats:
        taste = np.einsum("ij,ij->i", self.listener_factors[listeners], self.artist_factors[artists])
        above = self.units[listeners] * (self.artist_biases[artists] + self.spread * taste)
        return np.asarray(np.clip(self.levels[listeners] + above, 0, self.highest))


def ratings_of(plays: csr_array, scaling: Scaling = Scaling.SUM) -> csr_array:
    """Plays scaled to [0, 1000] for each listener (the paper's section 4.1)."""
    wholes = plays.sum(axis=1) if scaling is Scaling.SUM else plays.max(axis=1).toarray().ravel()
    return with_values(plays, np.repeat(1000 / np.maximum(wholes, 1), np.diff(plays.indptr)) * plays.data)


def fit_svd(ratings: csr_array, config: SvdConfig | None = None) -> Svd:
    """Factorise positive ratings. Raises `Diverged` rather than return a model that is not finite."""
    config = config or SvdConfig()
    if ratings.nnz == 0 or not ratings.data.min() > 0:
        raise ValueError("SVD needs at least one rating, and every rating above zero")
    listeners, artists = listeners_of(ratings), ratings.indices
    levels, units = _shrunk_means(listeners, ratings.data, ratings.shape[0])
    relative = (ratings.data - levels[listeners]) / units[listeners]
    biases, _ = _shrunk_means(artists, relative, ratings.shape[1])
    relative -= biases[artists]
    spread = float(relative.std()) or 1.0
    p, q = _factorise(ratings, listeners, (relative / spread).astype(np.float32), config)
    if not all(np.isfinite(part).all() for part in (levels, biases, p, q)):
        raise Diverged(f"SVD diverged with {config}")
    return Svd(levels, units, biases, spread, p, q, float(ratings.data.max()))


def _shrunk_means(groups: Ints, values: Floats, count: int) -> tuple[Floats, Floats]:
    """Each group's mean, drawn towards its peers' as far as chance explains the difference; and the peers' mean.

    This is the empirical Bayes estimate of a one-way random effects model, fitted to the peers in each
    octave of group sizes. An empty group is taken to be like the smallest ones.
    """
    sizes = np.bincount(groups, minlength=count)
    sums = np.bincount(groups, values, count)
    squares = np.bincount(groups, values * values, count)
    octaves = np.frexp(sizes)[1]
    shrunk, usual = np.empty(count), np.empty(count)
    for octave in np.unique(octaves[sizes > 0])[::-1]:
        peers = octaves == octave
        n, means = sizes[peers], sums[peers] / sizes[peers]
        kept = 0.0
        if octave > 1:
            chance = max(0, (squares[peers] - n * means**2).sum()) / (n - 1).sum() / n
            real = max(0, means.var() - chance.mean())
            kept = real / (real + chance + np.finfo(float).tiny)
        usual[peers] = means.mean()
        shrunk[peers] = means.mean() + kept * (means - means.mean())
    shrunk[sizes == 0] = usual[sizes == 0] = means.mean()
    return shrunk, usual


def _factorise(pairs: csr_array, listeners: Ints, targets: Singles, config: SvdConfig) -> tuple[Singles, Singles]:
    """Some pairs sit out all but the last epoch, to show how much of what the factors learnt is real."""
    rng = np.random.default_rng(config.seed)
    width = np.float32(0.5 / config.rank**0.25)
    p, q = ((rng.random((size, config.rank), np.float32) - 0.5) * width for size in pairs.shape)
    p[np.diff(pairs.indptr) == 0] = 0
    q[np.bincount(pairs.indices, minlength=len(q)) == 0] = 0

    def descend(epoch: int) -> None:
        step = np.float32(config.step * (1 - epoch / config.epochs) ** 1.5)
        decay = np.float32(1 - step * config.regularisation)
        _descend(pairs.indptr, pairs.indices, targets, rng.permutation(len(p)), p, q, step, decay)

    checked = rng.choice(pairs.nnz, min(int(_CHECKED_SHARE * pairs.nnz), _MOST_CHECKED), replace=False)
    truth, targets[checked] = targets[checked], np.nan
    for epoch in range(config.epochs - 1):
        descend(epoch)
    guess = np.einsum("ij,ij->i", p[listeners[checked]], q[pairs.indices[checked]])
    # The least-squares weight of the factors, less one standard error.
    evidence = guess @ truth - np.linalg.norm(guess * truth)
    trust = np.clip(evidence / (guess @ guess + np.finfo(np.float32).tiny), 0, 1)
    targets[checked] = truth
    descend(config.epochs - 1)
    return p, q * trust


# Not `kernel`: the dot product uses vector instructions only if its sum may be reordered.
@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz"})  # type: ignore[untyped-decorator]
def _descend(
    starts: Ints,
    artists: Ints,
    targets: Singles,
    order: Ints,
    p: Singles,
    q: Singles,
    step: np.float32,
    decay: np.float32,
) -> None:
    """One epoch, a listener at a time so that their factors stay in cache. A NaN target is passed over."""
    limit = np.float32(_LARGEST_ERROR)
    for listener in order:
        for pair in range(starts[listener], starts[listener + 1]):
            if np.isnan(targets[pair]):
                continue
            artist = artists[pair]
            guess = np.float32(0)
            for f in range(p.shape[1]):
                guess += p[listener, f] * q[artist, f]
            pull = step * min(max(targets[pair] - guess, -limit), limit)
            for f in range(p.shape[1]):
                taste, trait = p[listener, f], q[artist, f]
                p[listener, f] = decay * taste + pull * trait
                q[artist, f] = decay * trait + pull * taste
