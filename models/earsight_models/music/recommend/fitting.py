"""Fit the rankers to a matrix of plays. Time and memory stop growing at `_MOST_PAIRS` and `MOST_ARTISTS`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from implicit.nearest_neighbours import all_pairs_knn
from scipy.sparse import csr_array, csr_matrix
from sklearn.utils.extmath import randomized_svd

from earsight_models.kernel import Ints
from earsight_models.music.recommend.pairs import listeners_of, row, with_values
from earsight_models.music.recommend.rankers import (
    Als,
    Catalogue,
    Neighbours,
    Rankers,
    Spectrum,
    TertileSvd,
)
from earsight_models.music.recommend.svd import fit_svd, ratings_of

MOST_ARTISTS = 1 << 16
_FEWEST_ARTISTS = 1_000  # below this, artists with a single listener stay in the catalogue
_MOST_PAIRS = 15_000_000
_TASTE_SIZES = (50, 2_000)
_ALS_ITERATIONS = 10
_NEIGHBOURS = 100
_COSINE_SHRINKAGE = 3
_SPECTRUM_RANK = 64


class Tastes(NamedTuple):
    """Everyone's `Taste`, as matrices over the catalogue."""

    catalogue: Catalogue
    plays: csr_array
    weights: csr_array
    tertiles: Ints


def tastes_of(plays: csr_array, keys: Ints, tertiles: Ints) -> Tastes:
    """`keys` names the columns of `plays`, in ascending order. The catalogue is the artists with most listeners."""
    groups = np.repeat(tertiles.astype(np.int8), np.diff(plays.indptr))
    by_group = [np.bincount(plays.indices[groups == group], minlength=len(keys)) for group in (0, 1, 2, -1)]
    listeners = np.array([*by_group[:3], sum(by_group)], np.float32)
    size = np.clip(np.count_nonzero(listeners[-1] > 1), _FEWEST_ARTISTS, MOST_ARTISTS)
    columns = np.sort(np.argsort(-listeners[-1], kind="stable")[: min(size, np.count_nonzero(listeners[-1]))])
    taste_size = np.array(np.clip(_MOST_PAIRS // plays.shape[0], *_TASTE_SIZES))
    catalogue = Catalogue(keys[columns], listeners.take(columns, axis=1), np.empty(0, np.float32), taste_size)

    tastes = (catalogue.taste(*row(plays, listener, keys), tertile) for listener, tertile in enumerate(tertiles))
    artists, counts, weights = zip(*((t.artists.astype(np.int32), t.plays, t.weights) for t in tastes), strict=True)
    starts = np.cumsum([0, *map(len, artists)], dtype=np.int32)
    kept = csr_array((np.concatenate(counts), np.concatenate(artists), starts), (len(tertiles), len(columns)))
    weighted = with_values(kept, np.concatenate(weights))
    devotion = (weighted.sum(axis=0) + 3) / (np.bincount(kept.indices, minlength=len(columns)) + 3)
    return Tastes(replace(catalogue, devotion=devotion.astype(np.float32)), kept, weighted, tertiles)


def fit_rankers(tastes: Tastes, als: Als, shrinkage: float) -> Rankers:
    """`als` is `fit_als(tastes, shrinkage)`, which tuning has at hand."""
    played = with_values(tastes.weights, np.ones(tastes.weights.nnz, np.float32))
    broad_als = fit_als(tastes, shrinkage / 2, factors=32, confidence=50)
    return Rankers(tastes.catalogue, als, broad_als, _fit_neighbours(played), _fit_spectrum(played), _fit_svds(tastes))


def fit_als(tastes: Tastes, shrinkage: float, factors: int = 128, confidence: float = 10) -> Als:
    """The regularisation is `shrinkage` times the largest singular value that noise alone would give."""
    weights = tastes.weights
    regularisation = shrinkage * confidence * sum((weights.nnz / size) ** 0.5 for size in weights.shape)
    factors = min(factors, *weights.shape)
    model = AlternatingLeastSquares(factors, regularisation, confidence, iterations=_ALS_ITERATIONS, random_state=0)
    model.fit(csr_matrix(weights), show_progress=False)
    gram = model.item_factors.T @ model.item_factors + regularisation * np.eye(factors)
    return Als(model.item_factors, gram.astype(np.float32), np.array(confidence, np.float32))


def _fit_neighbours(played: csr_array) -> Neighbours:
    scaled = csr_matrix(played * (played.sum(axis=0) + _COSINE_SHRINKAGE) ** -0.5, dtype=np.float64)
    places = min(_NEIGHBOURS, played.shape[1])
    similar = csr_array(all_pairs_knn(scaled, places, show_progress=False))
    similar.eliminate_zeros()
    artist = listeners_of(similar)
    place = np.arange(similar.nnz) - similar.indptr[artist]
    shape = (played.shape[1], places)
    neighbours = Neighbours(np.zeros(shape, np.uint16), np.zeros(shape, np.float16))
    neighbours.nearest[artist, place], neighbours.cosines[artist, place] = similar.indices, similar.data
    return neighbours


def _fit_spectrum(played: csr_array) -> Spectrum:
    damping = np.maximum(played.sum(axis=0), 1) ** np.float32(-0.25)
    rank = min(_SPECTRUM_RANK, *played.shape)
    _, values, vectors = randomized_svd(csr_array(played * damping), rank, n_iter=4, random_state=0)
    gains = values**2 / (values**2 + values[-1] ** 2 + 1e-6)
    return Spectrum(np.ascontiguousarray(vectors.T), gains, damping)


def _fit_svds(tastes: Tastes) -> TertileSvd:
    """An empty tertile gets everyone's model."""
    ratings = ratings_of(tastes.plays)
    parts = [ratings[np.flatnonzero(tastes.tertiles == tertile)] for tertile in range(3)]
    models = [fit_svd(part if part.nnz else ratings) for part in (*parts, ratings)]
    return TertileSvd(
        np.array([model.artist_biases for model in models], np.float32),
        np.array([model.artist_factors * model.listener_factors.std() for model in models]),
    )
