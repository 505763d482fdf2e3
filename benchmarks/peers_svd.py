"""Earsight's recommenders beside Surprise and implicit.

    python benchmarks/peers_svd.py                # SVD speed, on planted ratings
    python benchmarks/peers_svd.py HETREC_FOLDER  # also rating error and ranking on HetRec 2011

Speeds are CPU seconds of the fit alone: building Surprise's training set is not counted.
"""

import sys
import time
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import surprise
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_array, csr_matrix
from threadpoolctl import threadpool_limits

from earsight_models.kernel import Floats, Ints
from earsight_models.music.mainstreamness import mainstreamness
from earsight_models.music.measures import TERTILES, Measure
from earsight_models.music.recommend.experiment import folds, listener_means
from earsight_models.music.recommend.methods import Method, Scaling
from earsight_models.music.recommend.metrics import DEPTH, Interval, interval, ndcg
from earsight_models.music.recommend.pairs import listeners_of, only, row, with_values
from earsight_models.music.recommend.svd import SvdConfig, fit_svd, ratings_of
from earsight_models.music.recommend.training import train
from earsight_models.music.tertiles import tertiles

# Surprise's default step suits five stars and diverges on 0 to 1000, so it also gets ratings divided by these.
SURPRISE_DIVISORS = (1, 20, 50, 200)
ALS_GRID = [
    {"factors": factors, "regularization": regularisation, "alpha": alpha}
    for factors, regularisation, alpha in product((32, 64, 128), (10, 30, 100, 200), (1, 2, 4, 8))
]


class SvdSpeed(NamedTuple):
    rank: int
    ratings: int
    earsight_s: float
    surprise_s: float
    earsight_rmse: float
    surprise_rmse: float
    listener_mean_rmse: float


class RankingGap(NamedTuple):
    """nDCG@10. `lead` is Earsight's default less tuned ALS, paired by listener."""

    group: str
    listeners: int
    earsight: dict[str, float]
    implicit_defaults: float
    implicit_tuned: float
    lead: Interval


def planted_ratings(listeners: int = 12_000, artists: int = 6_000, pairs: int = 2_500_000) -> csr_array:
    """One to five stars of rank 8 plus noise, with some artists rated far more often than others."""
    rng = np.random.default_rng(0)
    drawn = rng.integers(listeners, size=pairs) * artists + (artists * rng.random(pairs) ** 2).astype(int)
    rows, columns = np.divmod(np.unique(drawn), artists)
    tastes, traits = rng.normal(size=(listeners, 8)), rng.normal(size=(artists, 8))
    stars = 3 + 0.25 * (tastes[rows] * traits[columns]).sum(axis=1) + rng.normal(0, 0.4, len(rows))
    return csr_array((np.clip(stars, 1, 5), (rows, columns)))


def svd_speed(rank: int = 100, ratings: csr_array | None = None) -> SvdSpeed:
    """Both at their default settings but for the rank; 100 is Surprise's default."""
    known, hidden = next(folds(planted_ratings() if ratings is None else ratings))
    fit_svd(known[:10], SvdConfig(rank))  # loads the compiled kernel
    start = time.process_time()
    model = fit_svd(known, SvdConfig(rank))
    earsight_s = time.process_time() - start
    theirs, surprise_s = _surprise(known, hidden, rank, (1, 5))
    guesses = (model.predict(listeners_of(hidden), hidden.indices), theirs)
    errors = [_rmse(guess, hidden) for guess in (*guesses, listener_means(known)[listeners_of(hidden)])]
    return SvdSpeed(rank, known.nnz, earsight_s, surprise_s, *errors)


def svd_errors(plays: csr_array, scaling: Scaling) -> dict[str, float]:
    """RMSE on the folds of `earsight music evaluate`."""
    by_fold = []
    for known, hidden in folds(ratings_of(plays, scaling)):
        listeners = listeners_of(hidden)
        guesses = {
            "Earsight": fit_svd(known).predict(listeners, hidden.indices),
            "listener's mean": listener_means(known)[listeners],
        }
        for divisor, rank in product(SURPRISE_DIVISORS, (SvdConfig().rank, 100)):
            scaled, _ = _surprise(known / divisor, hidden, rank, (0, 1000 / divisor))
            guesses[f"Surprise, rank {rank}, ratings / {divisor}"] = scaled * divisor
        by_fold.append([_rmse(guess, hidden) for guess in guesses.values()])
    return dict(zip(guesses, np.mean(by_fold, axis=0).tolist(), strict=True))


def read_hetrec(folder: Path) -> tuple[csr_array, csr_array]:
    """Plays without the pairs of `test_pairs.csv`, and the plays of those pairs."""
    listener, artist, plays = np.loadtxt(folder / "user_artists.dat", np.int64, skiprows=1, unpack=True)
    tested = np.loadtxt(folder / "test_pairs.csv", np.int64, delimiter=",", skiprows=1)
    (listeners, rows), (artists, columns) = (np.unique(ids, return_inverse=True) for ids in (listener, artist))
    matrix = csr_array((plays, (rows, columns)))
    hidden = np.isin(listeners[listeners_of(matrix)] << 32 | artists[matrix.indices], tested @ [1 << 32, 1])
    return only(matrix, ~hidden), only(matrix, hidden)


def tuned_als(known: csr_array) -> dict[str, int]:
    """The best of `ALS_GRID` on a fifth of the training pairs."""
    inner, validation = next(folds(known))
    return max(ALS_GRID, key=lambda settings: _implicit(_logs(inner), validation, settings).mean())


def ranking_gaps(known: csr_array, hidden: csr_array, als_settings: dict[str, int]) -> list[RankingGap]:
    recommender, _ = train(known)
    keys, tested = np.arange(known.shape[1]), _tested(hidden)
    groups = tertiles(mainstreamness(known)[:, Measure.RANK.index_])

    def earsight(method: Method | None) -> Floats:
        lists = [recommender.recommend(*row(known, u, keys), groups[u], method=method).artists for u in tested]
        return _ndcgs(lists, hidden)

    ours = {"default": earsight(None)} | {method.value: earsight(method) for method in Method}
    defaults, tuned = _implicit(known, hidden, {}), _implicit(_logs(known), hidden, als_settings)
    members = {name: groups[tested] == tertile for tertile, name in enumerate(TERTILES)}
    return [
        RankingGap(
            name,
            int(member.sum()),
            {model: float(scores[member].mean()) for model, scores in ours.items()},
            float(defaults[member].mean()),
            float(tuned[member].mean()),
            interval((ours["default"] - tuned)[member]),
        )
        for name, member in ({"all": np.ones(len(tested), bool)} | members).items()
    ]


def _surprise(known: csr_array, hidden: csr_array, rank: int, scale: tuple[float, float]) -> tuple[Floats, float]:
    """Its predictions for the hidden pairs, and the CPU seconds of its fit."""
    dataset = surprise.Dataset(surprise.Reader(rating_scale=scale))
    columns = (listeners_of(known).tolist(), known.indices.tolist(), known.data.tolist())
    training_set = dataset.construct_trainset([(*rating, None) for rating in zip(*columns, strict=True)])
    start = time.process_time()
    model = surprise.SVD(n_factors=rank, random_state=0).fit(training_set)
    seconds = time.process_time() - start
    pairs = zip(listeners_of(hidden).tolist(), hidden.indices.tolist(), strict=True)
    return np.array([model.predict(*pair).est for pair in pairs]), seconds


def _implicit(known: csr_array, hidden: csr_array, settings: dict[str, int]) -> Floats:
    confidences, tested = csr_matrix(known, dtype=np.float32), _tested(hidden)
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(**settings, random_state=0)
        model.fit(confidences, show_progress=False)
    return _ndcgs(list(model.recommend(tested, confidences[tested], DEPTH)[0]), hidden)


def _ndcgs(lists: list[Ints], hidden: csr_array) -> Floats:
    keys = np.arange(hidden.shape[1])
    return np.array([ndcg(best, row(hidden, u, keys)[0]) for best, u in zip(lists, _tested(hidden), strict=True)])


def _tested(hidden: csr_array) -> Ints:
    return np.flatnonzero(np.diff(hidden.indptr))


def _logs(plays: csr_array) -> csr_array:
    return with_values(plays, np.log1p(plays.data))


def _rmse(guesses: Floats, hidden: csr_array) -> float:
    return float(np.sqrt(np.mean((guesses - hidden.data) ** 2)))


def main(hetrec: Path | None) -> None:
    for rank in (SvdConfig().rank, 100):
        speed = svd_speed(rank)
        print(f"{speed.surprise_s / speed.earsight_s:.1f} times as fast: {speed}")
    if hetrec:
        known, hidden = read_hetrec(hetrec)
        for scaling in Scaling:
            for model, rmse in svd_errors(known + hidden, scaling).items():
                print(f"RMSE, scaled by {scaling}: {rmse:7.2f}  {model}")
        settings = tuned_als(known)
        print(f"implicit ALS, tuned on log counts: {settings}")
        print(*ranking_gaps(known, hidden, settings), sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else None)
