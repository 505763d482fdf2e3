"""The paper's experiment on a namespace's plays."""

import msgspec
from scipy.sparse import csr_array

from earsight.errors import NotEnoughData
from earsight_models.music.measures import Measure, Scope
from earsight_models.music.recommend import experiment
from earsight_models.music.recommend.experiment import FOLDS, Errors, RankingQuality
from earsight_models.music.recommend.methods import Scaling

__all__ = ["Design", "Errors", "Evaluation", "RankingQuality", "evaluate"]


class Design(msgspec.Struct, frozen=True):
    scaling: Scaling = Scaling.SUM
    scope: Scope = Scope.OWN
    by: Measure = Measure.RANK  # for the ranking figures; the rating errors cover all three measures
    min_listeners: int = 1
    min_artists: int = 1
    niche: float = 0
    seed: int = 0


class Evaluation(msgspec.Struct, frozen=True):
    design: Design
    listeners: int
    artists: int
    pairs: int
    errors: list[Errors]
    ranking: list[RankingQuality]


def evaluate(plays: csr_array, design: Design, *, errors: bool = True, ranking: bool = True) -> Evaluation:
    """Rating errors are means over all folds. Ranking, which trains every method, uses the first."""
    plays = experiment.filtered(plays, design.min_listeners, design.min_artists)
    if plays.nnz < FOLDS:
        raise NotEnoughData(
            f"{FOLDS} folds need at least {FOLDS} pairs of a listener and an artist, and there are {plays.nnz}. "
            "Replay more listens, or lower --min-listeners and --min-artists."
        )
    first_fold = next(experiment.folds(plays, design.seed))
    return Evaluation(
        design,
        listeners=plays.shape[0],
        artists=int((plays.sum(axis=0) > 0).sum()),
        pairs=plays.nnz,
        errors=experiment.rating_errors(plays, design.scaling, design.scope, design.seed) if errors else [],
        ranking=experiment.ranking_quality(*first_fold, design.by, design.scope, design.niche) if ranking else [],
    )
