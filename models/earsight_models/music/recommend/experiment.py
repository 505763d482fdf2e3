"""The experiment of Schedl and Bauer (2017, table 2), with controls, and the ranking figures that it lacks.

Scores and tertiles always come from the training part of a fold.
"""

from collections import defaultdict
from collections.abc import Iterator

import msgspec
import numpy as np
from scipy.sparse import csr_array

from earsight_models.kernel import Floats, Ints
from earsight_models.music.mainstreamness import mainstreamness
from earsight_models.music.measures import TERTILES, Measure, Scope
from earsight_models.music.recommend.methods import Method, Scaling
from earsight_models.music.recommend.metrics import DEPTH, interval, ndcg, recall
from earsight_models.music.recommend.pairs import deal, listeners_of, only, row
from earsight_models.music.recommend.svd import fit_svd, ratings_of
from earsight_models.music.tertiles import tertiles

FOLDS = 5
_MOST_RANKED = 5_000


class Errors(msgspec.Struct, frozen=True):
    """A row of the table: the group's own SVD, then two controls on the same test pairs. Means over folds."""

    measure: str  # "complete" for the whole matrix
    group: str  # "all", a tertile, or the "average" of the three
    pairs: int
    rmse: float
    mae: float
    global_rmse: float
    global_mae: float
    listener_mean_rmse: float
    listener_mean_mae: float


class RankingQuality(msgspec.Struct, frozen=True):
    """Top-ten lists for one group of listeners, by one method or by the one that training chose ("default")."""

    group: str
    model: str
    listeners: int
    ndcg: float
    ndcg_low: float
    ndcg_high: float
    recall: float
    coverage: float  # the share of the training part's artists that appear in some list
    popularity_bias: float  # 0.5: recommended artists have half as many listeners again as the group's own


def filtered(plays: csr_array, min_listeners: int = 1, min_artists: int = 1) -> csr_array:
    """Drop artists with too few listeners, and then listeners with too few artists."""
    plays = only(plays, (np.bincount(plays.indices, minlength=plays.shape[1]) >= min_listeners)[plays.indices])
    return plays[np.flatnonzero(np.diff(plays.indptr) >= max(min_artists, 1))]


def folds(matrix: csr_array, seed: int = 0) -> Iterator[tuple[csr_array, csr_array]]:
    """Training and test pairs. Matrices with the same pairs split alike."""
    dealt = deal(matrix, FOLDS, seed)
    return ((only(matrix, dealt != fold), only(matrix, dealt == fold)) for fold in range(FOLDS))


def listener_means(ratings: csr_array) -> Floats:
    """The mean of all ratings stands in for a listener who has none."""
    sizes, sums = np.diff(ratings.indptr), ratings.sum(axis=1)
    return np.asarray(np.where(sizes > 0, sums / np.maximum(sizes, 1), ratings.data.mean()))


def rating_errors(
    plays: csr_array, scaling: Scaling = Scaling.SUM, scope: Scope = Scope.OWN, seed: int = 0
) -> list[Errors]:
    """The paper's table 2, for at least `FOLDS` pairs. A group without test pairs has NaN for its errors."""
    summaries: defaultdict[tuple[str, str], list[Floats]] = defaultdict(list)
    splits = zip(folds(plays, seed), folds(ratings_of(plays, scaling), seed), strict=True)
    for (known_plays, _), (known, hidden) in splits:
        listeners = listeners_of(hidden)
        overall = fit_svd(known).predict(listeners, hidden.indices)
        guesses = np.array([overall, overall, listener_means(known)[listeners]])
        summaries["complete", "all"].append(_summary(guesses - hidden.data))
        for measure, scores in zip(Measure, mainstreamness(known_plays, scope).T, strict=True):
            groups = tertiles(scores)
            for tertile, name in enumerate(TERTILES):
                members, tested = np.flatnonzero(groups == tertile), groups[listeners] == tertile
                if tested.any():
                    rows = np.searchsorted(members, listeners[tested])
                    guesses[0, tested] = fit_svd(known[members]).predict(rows, hidden.indices[tested])
                    summaries[measure, name].append(_summary(guesses[:, tested] - hidden.data[tested]))

    table = {("complete", "all"): _pooled(summaries["complete", "all"])}
    for measure in Measure:
        thirds = {(measure.value, name): _pooled(summaries[measure, name]) for name in TERTILES}
        table |= thirds | {(measure.value, "average"): _pooled(list(thirds.values()))}
    return [Errors(*names, int(values[0]), *values[1:].tolist()) for names, values in table.items()]


def ranking_quality(
    known: csr_array, hidden: csr_array, by: Measure = Measure.RANK, scope: Scope = Scope.OWN, niche: float = 0
) -> list[RankingQuality]:
    """Train on `known` as the trainer does, and rank for listeners with a pair in `hidden` (at most 5,000)."""
    from earsight_models.music.recommend.training import train  # slow to import, and table 2 needs none of it

    recommender, _ = train(known, by=by, scope=scope)
    groups = tertiles(mainstreamness(known, scope)[:, by.index_])
    keys = np.arange(known.shape[1])
    audiences = np.bincount(known.indices, minlength=len(keys))
    tested = np.random.default_rng(0).permutation(np.flatnonzero(np.diff(hidden.indptr)))[:_MOST_RANKED]
    profiles = [row(known, listener, keys) for listener in tested]
    relevant = [row(hidden, listener, keys)[0] for listener in tested]
    lists = {
        method.value: [
            recommender.recommend(*profile, groups[listener], DEPTH, method=method, niche=niche).artists
            for listener, profile in zip(tested, profiles, strict=True)
        ]
        for method in Method
    }
    chosen = [recommender.method_for(tertile) for tertile in groups[tested]]
    lists = {"default": [lists[method][place] for place, method in enumerate(chosen)], **lists}

    def audience(artist_lists: list[Ints]) -> float:
        means = [audiences[artists].mean() for artists in artist_lists if len(artists)]
        return float(np.mean(means)) if means else np.nan

    def quality(group: str, model: str, places: Ints) -> RankingQuality:
        ranked, truth = [lists[model][place] for place in places], [relevant[place] for place in places]
        return RankingQuality(
            group,
            model,
            len(places),
            *interval(np.array(list(map(ndcg, ranked, truth)))),
            float(np.mean(list(map(recall, ranked, truth)))),
            len(np.unique(np.concatenate(ranked))) / int(np.count_nonzero(audiences)),
            audience(ranked) / audience([profiles[place][0] for place in places]) - 1,
        )

    members = {name: np.flatnonzero(groups[tested] == tertile) for tertile, name in enumerate(TERTILES)}
    members = {"all": np.arange(len(tested)), **members}
    return [quality(name, model, places) for name, places in members.items() if len(places) for model in lists]


def _summary(residuals: Floats) -> Floats:
    """The number of pairs, then RMSE and MAE for each row of residuals."""
    errors = np.column_stack((np.sqrt(np.mean(residuals**2, axis=1)), np.mean(np.abs(residuals), axis=1)))
    return np.append(residuals.shape[1], errors)


def _pooled(summaries: list[Floats]) -> Floats:
    """The sum of the pairs and the mean of each error."""
    if not summaries:
        return np.array([0, *[np.nan] * 6])
    return np.append(np.sum(summaries, axis=0)[0], np.mean(summaries, axis=0)[1:])
