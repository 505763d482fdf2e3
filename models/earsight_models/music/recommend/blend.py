"""The blend: a small network that reorders the rankers' best candidates.

One network serves all tertiles and is told the listener's, so they share strength and can still differ.
It is trained with a softmax over each listener's candidates (ListNet, Cao et al. 2007).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from earsight_models.kernel import Floats, Ints
from earsight_models.music.recommend.rankers import Rankers, Singles, Taste

FEATURES = 21
_HIDDEN = 32
_EPOCHS = 10
_BATCH = 64
_STEP = 0.01
_TINY = 1e-9


class Example(NamedTuple):
    """One listener's candidates, and what each is worth: above 0 if the listener turned out to play them."""

    features: Singles
    gains: Singles


@dataclass(frozen=True)
class Blend:
    centre: Singles
    scale: Singles
    hidden: Singles  # the last row is the bias
    output: Singles

    def logits(self, features: Singles) -> Singles:
        return np.asarray(features[..., 0] + self._activations(self._inputs(features)) @ self.output)

    def _inputs(self, features: Singles) -> Singles:
        return np.clip((features - self.centre) / self.scale, -6, 6)

    def _activations(self, inputs: Singles) -> Singles:
        return np.asarray(np.maximum(inputs @ self.hidden[:-1] + self.hidden[-1], 0))


def describe(rankers: Rankers, taste: Taste, artists: Ints, als: Singles, votes: Floats) -> Singles:
    """Features of candidate `artists`, given the scores that ALS and the neighbours gave the whole catalogue.

    The first is a fixed mix of the two, which the network corrects: without examples, it is the blend.
    """
    listeners = rankers.catalogue.listeners
    popularity, own_popularity = np.log(listeners[-1, artists]), np.log(listeners[-1, taste.artists]).mean()
    als, votes = als[artists], votes[artists]
    als_share, votes_share = als / (np.abs(als).max() + _TINY), votes / (votes.max() + _TINY)
    candidate, own = (_unit_rows(rankers.als.factors[rows]) for rows in (artists, taste.artists))
    likeness = candidate @ own.T
    shares = taste.weights / taste.weights.sum()
    columns = (
        3 * als_share + votes_share,
        als,
        als_share,
        rankers.broad_als.factors[artists] @ rankers.broad_als.fold_in(taste),
        votes_share,
        np.log(votes / len(taste.artists) + 1e-3),
        *rankers.spectrum.bands(taste, artists).T,
        likeness.max(axis=1),
        likeness @ shares,
        likeness.mean(axis=1),
        np.log(np.exp(5 * likeness) @ shares),
        popularity,
        popularity - own_popularity,
        np.log((listeners[taste.tertile, artists] + 3) / (listeners[-1, artists] + 9)) * (taste.tertile >= 0),
        rankers.catalogue.devotion[artists],
        own_popularity,
        np.log(len(taste.played)),
        taste.tertile == 0,
        taste.tertile == 2,
    )
    features = np.empty((len(artists), FEATURES), np.float32)
    for column, values in enumerate(columns):
        features[:, column] = values
    return features


def fit_blend(examples: Sequence[Example]) -> Blend:
    """Adam (Kingma and Ba 2015) with a step that falls to nothing."""
    examples = [example for example in examples if example.gains.any()]
    rng = np.random.default_rng(0)
    hidden = rng.standard_normal((FEATURES + 1, _HIDDEN), np.float32) / FEATURES**0.5
    output = np.zeros(_HIDDEN, np.float32)
    if not examples:
        return Blend(np.zeros(FEATURES, np.float32), np.ones(FEATURES, np.float32), hidden, output)

    sizes = np.array([len(example.gains) for example in examples])
    real = np.arange(sizes.max()) < sizes[:, None]
    features, gains = np.zeros((*real.shape, FEATURES), np.float32), np.zeros(real.shape, np.float32)
    features[real], gains[real] = map(np.concatenate, zip(*examples, strict=True))
    blend = Blend(features[real].mean(axis=0), features[real].std(axis=0) + 1e-3, hidden, output)
    inputs, priors = blend._inputs(features), np.where(real, features[..., 0], -np.inf)

    parts = -(-len(examples) // _BATCH)
    batches = [batch for _ in range(_EPOCHS) for batch in np.array_split(rng.permutation(len(examples)), parts)]
    moments = [(np.zeros_like(weights), np.zeros_like(weights)) for weights in (hidden, output)]
    for done, batch in enumerate(batches):
        gradients = _gradients(blend, inputs[batch], priors[batch], gains[batch])
        step = _STEP * (1 - done / len(batches)) * (1 - 0.99 ** (done + 1)) ** 0.5 / (1 - 0.9 ** (done + 1))
        for weights, gradient, (mean, square) in zip((hidden, output), gradients, moments, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            weights -= step * mean / (np.sqrt(square) + _TINY)
    return blend


def _gradients(blend: Blend, inputs: Singles, priors: Singles, gains: Singles) -> tuple[Singles, Singles]:
    """Of `-sum(gains * log(softmax(logits)))`, by the hidden and the output weights."""
    activations = blend._activations(inputs)
    logits = priors + activations @ blend.output
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    errors = (odds * (gains.sum(axis=1) / odds.sum(axis=1))[:, None] - gains).ravel()
    activations = activations.reshape(-1, _HIDDEN)
    back = np.outer(errors, blend.output) * (activations > 0)
    return np.vstack((inputs.reshape(-1, FEATURES).T @ back, back.sum(axis=0))), errors @ activations


def _unit_rows(vectors: Singles) -> Singles:
    return np.asarray(vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + _TINY**2)[:, None])
