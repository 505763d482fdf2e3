from dataclasses import replace

import numpy as np
import pytest

from earsight.packing import pack, unpack
from earsight_models.gaze.quality import crossfit
from earsight_models.gaze.quality.crossfit import CrossFit
from earsight_models.gaze.quality.evaluation import best_constant_interval_score, bootstrap, evaluate
from earsight_models.gaze.quality.model import Folds, QualityModel
from earsight_models.gaze.simulate import PAPER, Crowd
from tests.models.gaze.quality.crowds import blank, noise, simulated

SMALL = Crowd(workers=6, tasks_per_worker=40, failed_tracker_share=0)


@pytest.fixture(scope="module")
def fitted():
    return CrossFit(*simulated(SMALL))


def test_at_the_papers_size_its_methods_recover_the_planted_signal_and_error_falls(monkeypatch):
    monkeypatch.setattr(crossfit, "WINDOWS", (10, 102))
    monkeypatch.setattr(crossfit, "MAX_IMAGES", 800)
    monkeypatch.setattr(crossfit, "MAX_SVR_TASKS", 1900)
    result = evaluate(CrossFit(*simulated(PAPER), sweep=True))
    curves = {name: [point.mae for point in result.curve if point.method == name] for name in crossfit.METHODS}
    assert (result.workers, result.folds) == (10, 10)
    for name in ("f5", "f1-f4", "f5+f6", "f256", "combined"):
        assert curves[name][1] < 0.9 * curves[name][0], name
        assert np.all(np.less(curves[name], curves["mean"])), name
    assert result.verdict(result.method).mae < 0.7 * result.verdict("mean").mae


def test_no_stage_sees_a_held_out_worker(fitted):
    """Change all of one worker's labels, measures and images: the fits that score them stay as they were."""
    tasks, images = simulated(SMALL)
    own = tasks.recording == 2
    changed = replace(
        tasks, correct=np.where(own, 1 - tasks.correct, tasks.correct), measures=tasks.measures + own[:, None]
    )
    refitted = CrossFit(changed, lambda rows: np.where(own[rows, None, None, None], blank(rows), images(rows)))
    fold = fitted.fold[own][0]
    assert pack(refitted.networks[fold % 2]) == pack(fitted.networks[fold % 2])
    for name in crossfit.METHODS:
        assert pack(refitted.methods[name].fits[fold]) == pack(fitted.methods[name].fits[fold]), name
        assert pack(refitted.methods[name].fits[fold - 2]) != pack(fitted.methods[name].fits[fold - 2]), name


@pytest.mark.parametrize("method", crossfit.METHODS)
def test_any_method_can_be_stored_and_serves_with_the_error_that_was_measured(fitted, method):
    model = unpack(pack(fitted.model(method), finite=True), QualityModel)
    tasks = fitted.tasks
    hidden = replace(tasks, correct=tasks.correct * np.nan, reading=tasks.reading[:, : model.reading_width])
    estimate, low, high = model.estimate(hidden, tasks.window_ends(10), 10).T
    assert np.abs(estimate - tasks.correct_rates(10)).mean() == pytest.approx(evaluate(fitted).verdict(method).mae)
    assert np.all((low >= 0) & (low <= estimate) & (estimate <= high) & (high <= 1))


@pytest.mark.parametrize("seed", range(2))
def test_shuffled_labels_show_no_skill(seed):
    tasks, images = simulated(SMALL)
    shuffled = replace(tasks, correct=np.random.default_rng(seed).permutation(tasks.correct))
    assert evaluate(CrossFit(shuffled, images)).method == "mean"


AWKWARD = {
    "three workers": lambda: noise([8, 8, 8]),
    "one task a recording": lambda: noise([1] * 25),
    "one long recording": lambda: noise([60, 2, 1]),
    "no gaze": lambda: noise([12] * 4).untracked(),
    "all correct": lambda: replace(noise([12] * 4), correct=np.ones(48)),
    "no task repeats": lambda: replace(noise([12] * 4), ids=np.arange(48 * 3).reshape(48, 3)),
    "one task id": lambda: replace(noise([12] * 4), ids=np.tile([4, -1, -1], (48, 1))),
    "gold tasks only": lambda: replace(noise([30] * 4), correct=np.resize([1, np.nan, np.nan, 0, np.nan], 120)),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_data_gives_a_finite_model_that_claims_nothing(name):
    fitted = CrossFit(AWKWARD[name](), blank, sweep=True)
    result = evaluate(fitted)
    assert result.method == "mean"
    assert all(np.isfinite(verdict.interval_score) for verdict in result.verdicts)
    assert np.isfinite(fitted.model("combined").p_correct(fitted.tasks)).all()


def test_folds_are_even_and_take_in_workers_never_seen():
    workers = np.random.default_rng(0).integers(2**62, size=95)
    assert set(np.bincount(Folds.balance(workers, 10).of(workers))) == {9, 10}
    few = Folds.balance(np.array([7, 7, 8, 100]), 10)
    assert few.of(np.array([7, 8, 100, 0, 2**62])).tolist() == [0, 1, 2, 0, 2]


def test_the_bootstrap_resamples_workers_rather_than_windows():
    values = np.random.default_rng(0).normal(size=50)
    _, low, high = bootstrap(np.repeat(values, 30), np.repeat(np.arange(50), 30))
    assert high - low == pytest.approx(2 * 1.96 * values.std() / np.sqrt(50), rel=0.1)


def test_no_constant_interval_scores_better_than_the_best():
    truth, grid = np.random.default_rng(0).binomial(10, 0.6, 300) / 10, np.arange(21) / 20
    scores = [
        np.mean(high - low + 20 * (low - truth) * (truth < low) + 20 * (truth - high) * (truth > high))
        for low in grid
        for high in grid[grid >= low]
    ]
    assert best_constant_interval_score(truth) == pytest.approx(min(scores))
