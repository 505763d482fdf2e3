"""Fitted models that score artists for one listener.

Each holds numbers about artists only. The listener's side is worked out from their plays when asked, so a new
listen counts at once and nobody is stored. Answering needs numpy alone; `fitting` makes the arrays.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earsight_models.kernel import Floats, Ints

Singles = NDArray[np.float32]


class Taste(NamedTuple):
    """A listener as the rankers see them. Artists are positions in the catalogue."""

    played: Ints
    artists: Ints  # the most played of those
    plays: Ints
    weights: Singles  # 1 for an artist played as often as is usual for this listener; grows with the logarithm
    tertile: int  # indexes arrays of low, mid, high and everyone, so that unscored (-1) means everyone


@dataclass(frozen=True)
class Catalogue:
    """The artists that can be recommended."""

    keys: Ints  # ascending
    listeners: Singles  # by tertile and artist
    devotion: Singles  # the mean weight that an artist's listeners give them
    taste_size: Ints  # one number: how many of a listener's artists count

    def taste(self, keys: Ints, plays: Ints, tertile: int) -> Taste:
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        known = self.keys[places] == keys
        played = artists = places[known]
        plays = plays[known]
        if len(played) > self.taste_size:
            kept = np.sort(np.argsort(-plays, kind="stable")[: self.taste_size])
            artists, plays = played[kept], plays[kept]
        usual = np.exp(np.log(plays).sum() / max(len(plays), 1))
        return Taste(played, artists, plays, np.log2(1 + plays / usual).astype(np.float32), tertile)


@dataclass(frozen=True)
class Als:
    """Implicit-feedback matrix factorisation (Hu, Koren and Volinsky 2008)."""

    factors: Singles
    gram: Singles  # Y'Y + regularisation * I
    confidence: Singles  # one number: how much more a weight of 1 counts than an artist not played

    def fold_in(self, taste: Taste) -> Singles:
        """Their equation 4: the factors that training would give this listener."""
        return np.linalg.solve(self._normal(taste), self.confidence * taste.weights @ self.factors[taste.artists])

    def scores(self, taste: Taste) -> Singles:
        return self.factors @ self.fold_in(taste)

    def contributions(self, taste: Taste, artists: Ints) -> Singles:
        """Their equation 5: each score as a sum over the listener's own artists, which are the columns."""
        likeness = self.factors[taste.artists] @ np.linalg.solve(self._normal(taste), self.factors[artists].T)
        return np.asarray(likeness.T * (self.confidence * taste.weights))

    def _normal(self, taste: Taste) -> Singles:
        own = self.factors[taste.artists]
        return np.asarray(self.gram + (own.T * (self.confidence * taste.weights - 1)) @ own)


@dataclass(frozen=True)
class Neighbours:
    """Each artist's nearest artists by the cosine of their audiences (Deshpande and Karypis 2004)."""

    nearest: NDArray[np.uint16]  # by artist and place
    cosines: NDArray[np.float16]  # the same; 0 fills a short list

    def scores(self, taste: Taste) -> Floats:
        voted, votes = self.nearest[taste.artists].ravel(), self._votes(taste).ravel()
        return np.asarray(np.bincount(voted, votes, len(self.nearest)), np.float64)

    def contributions(self, taste: Taste, artists: Ints) -> Floats:
        rows = np.full(len(self.nearest), -1)
        rows[artists] = np.arange(len(artists))
        voted = rows[self.nearest[taste.artists]]
        voter, place = np.nonzero(voted >= 0)
        parts = np.zeros((len(artists), len(taste.artists)))
        np.add.at(parts, (voted[voter, place], voter), self._votes(taste)[voter, place])
        return parts

    def _votes(self, taste: Taste) -> Singles:
        return np.asarray(self.cosines[taste.artists] * np.sqrt(taste.weights)[:, None])


@dataclass(frozen=True)
class Spectrum:
    """A low-pass filter on the graph of listeners and artists (after Shen et al. 2021), for the blend alone."""

    vectors: Singles  # the leading right singular vectors, with artists scaled by `damping`
    gains: Singles
    damping: Singles

    def bands(self, taste: Taste, artists: Ints) -> Singles:
        """Scores from the broadest quarter of the spectrum, the next quarter and the rest, as columns."""
        signal = (taste.weights * self.damping[taste.artists]) @ self.vectors[taste.artists] * self.gains
        return np.asarray(self.vectors[artists] @ (self._bands * signal).T / self.damping[artists, None])

    @cached_property
    def _bands(self) -> Singles:
        band = np.minimum(4 * np.arange(len(self.gains)) // len(self.gains), 2)
        return np.asarray(band == np.arange(3)[:, None], np.float32)


@dataclass(frozen=True)
class TertileSvd:
    """The artists' side of `svd.Svd`, by tertile. Factors are scaled so that a listener's have unit variance."""

    biases: Singles
    factors: Singles

    def scores(self, taste: Taste) -> Singles:
        """Predicted ratings, as multiples of the listener's mean."""
        listener = self._pulls(taste).sum(axis=1)
        return np.asarray(1 + self.biases[taste.tertile] + self.factors[taste.tertile] @ listener)

    def contributions(self, taste: Taste, artists: Ints) -> Singles:
        return np.asarray(self.factors[taste.tertile, artists] @ self._pulls(taste))

    def _pulls(self, taste: Taste) -> Singles:
        """Columns that add up to the listener's factors, by ridge regression on their ratings."""
        own = self.factors[taste.tertile, taste.artists]
        residuals = taste.plays / taste.plays.mean() - 1 - self.biases[taste.tertile, taste.artists]
        normal = own.T @ own + np.eye(own.shape[1])
        return np.asarray(np.linalg.inv(normal) @ own.T * residuals, np.float32)


@dataclass(frozen=True)
class Rankers:
    catalogue: Catalogue
    als: Als
    broad_als: Als  # fewer factors and more confidence: it sees scenes rather than artists
    neighbours: Neighbours
    spectrum: Spectrum
    svd: TertileSvd
