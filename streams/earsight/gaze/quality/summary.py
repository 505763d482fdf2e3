"""An evaluation in words and rows, for the terminal and the report."""

import msgspec

from earsight_models.gaze.quality.figures import UNSEEN, Evaluation

_IN_ORDER = ("mean", "f5", "f1-f4", "f5+f6", "f256", "difficulty", "no-gaze", "combined", UNSEEN)


class FigureRow(msgspec.Struct, frozen=True):
    """A `Point` of the curve; at the window served, with its method's `Verdict`."""

    method: str
    window: int
    windows: int
    mae: float | None
    gain: float | None
    gain_low: float | None
    gain_high: float | None
    note: str | None
    auroc: float | None = None
    coverage: float | None = None
    width: float | None = None
    interval_score: float | None = None
    has_skill: bool | None = None
    serving: bool = False


class CurveRow(msgspec.Struct, frozen=True):
    """Each method's mean absolute error at one window size."""

    window: int
    mean: float | None
    f5: float | None
    f1_f4: float | None
    f5_f6: float | None
    f256: float | None
    difficulty: float | None
    no_gaze: float | None
    combined: float | None
    new_tasks: float | None


def figure_rows(evaluation: Evaluation) -> list[FigureRow]:
    verdicts = {(each.method, evaluation.window): msgspec.structs.asdict(each) for each in evaluation.verdicts}
    return [
        FigureRow(
            **verdicts.get((point.method, point.window), {}) | msgspec.structs.asdict(point),
            serving=point.method == evaluation.method,
        )
        for point in sorted(evaluation.curve, key=lambda point: _IN_ORDER.index(point.method))
    ]


def served_rows(evaluation: Evaluation) -> list[FigureRow]:
    return [row for row in figure_rows(evaluation) if row.window == evaluation.window]


def curve_rows(evaluation: Evaluation) -> list[CurveRow]:
    errors = {(point.method, point.window): point.mae for point in evaluation.curve}
    windows = sorted({window for _, window in errors})
    return [CurveRow(window, *(errors.get((method, window)) for method in _IN_ORDER)) for window in windows]


def conclusion(evaluation: Evaluation) -> str:
    best, mean = evaluation.verdict(evaluation.method), evaluation.verdict("mean")
    data = f"{evaluation.labelled:,} labelled tasks of {evaluation.workers:,} workers, in {evaluation.folds} folds"
    if best is mean:
        return f"No method beats the mean rate by more than chance, so the mean rate serves ({data})."
    return (
        f"The best method is {best.method}: on held-out workers its mean absolute error over {evaluation.window} "
        f"tasks is {best.mae:.3f}, against {mean.mae:.3f} for the mean rate ({data}). Its 90% intervals cover "
        f"{best.coverage:.0%} and score {best.interval_score:.3f}, against {evaluation.constant_interval_score:.3f} "
        "for the best constant interval (lower is better)."
    )
