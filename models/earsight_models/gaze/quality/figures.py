"""What an evaluation finds. Every figure is of held-out workers, none of whose labels were used."""

import msgspec

UNSEEN = "combined, new tasks"


class Point(msgspec.Struct, frozen=True):
    """One method at one window size. `gain` is the mean rate's error less this one's.

    Its bounds are a 95% bootstrap interval over workers. A method that the data cannot support has a `note`.
    """

    method: str
    window: int
    windows: int
    mae: float | None = None
    gain: float | None = None
    gain_low: float | None = None
    gain_high: float | None = None
    note: str | None = None


class Verdict(msgspec.Struct, frozen=True):
    """One method at the window served. It `has_skill` if it beats the mean rate by more than chance."""

    method: str
    mae: float
    auroc: float | None
    coverage: float
    width: float
    interval_score: float
    has_skill: bool


class Difference(msgspec.Struct, frozen=True):
    """How much lower the error of `method` is than that of `over`, with a 95% bootstrap interval."""

    method: str
    over: str
    gain: float
    low: float
    high: float


class CalibrationBin(msgspec.Struct, frozen=True):
    predicted: float
    observed: float
    tasks: int


class TrackerGroup(msgspec.Struct, frozen=True):
    """The served method's windows, by how their tracker did. `bias` is estimate less truth."""

    tracker: str
    windows: int
    mae: float
    bias: float
    coverage: float
    width: float


class Evaluation(msgspec.Struct, frozen=True):
    method: str
    window: int
    workers: int
    folds: int
    tasks: int
    labelled: int
    curve: list[Point]
    verdicts: list[Verdict]
    differences: list[Difference]
    constant_interval_score: float
    calibration: list[CalibrationBin]
    trackers: list[TrackerGroup]

    def verdict(self, method: str) -> Verdict:
        return next(verdict for verdict in self.verdicts if verdict.method == method)
