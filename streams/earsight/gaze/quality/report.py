"""The HTML page of `earsight gaze evaluate --report`."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
from plotly.graph_objects import Figure, Scatter

from earsight.gaze.quality.summary import CurveRow, conclusion, curve_rows, served_rows
from earsight.reports.page import Section, Table, write_report
from earsight_models.gaze.quality.figures import Evaluation

_SERVED_COLUMNS = ("method", "mae", "gain", "gain_low", "gain_high", "auroc", "coverage", "interval_score", "note")


def write(path: Path, evaluation: Evaluation) -> None:
    sections = [
        Section(
            "Error by window size",
            [
                "Figure 5 of Islam et al. (2021), on this data. The methods f5 to f256 are the paper's SVR on "
                "answering time, gaze counts, time with confidence, and the CNN's features.",
                _curve(evaluation),
                _table(curve_rows(evaluation), CurveRow.__struct_fields__),
            ],
        ),
        Section(
            f"Windows of {evaluation.window} tasks",
            [
                "Gain is how much lower the error is than the mean rate's, with a 95% bootstrap interval over workers.",
                _table(served_rows(evaluation), _SERVED_COLUMNS),
                "What each kind of signal adds. An interval that includes zero shows nothing.",
                _table(evaluation.differences),
            ],
        ),
        Section(
            "Calibration",
            ["How often answers were right, by the probability given to them.", _calibration(evaluation)],
        ),
        Section(
            "Error by tracker quality",
            ["A negative bias means that these workers were underrated.", _table(evaluation.trackers)],
        ),
    ]
    write_report(path, "Crowdwork quality on held-out workers", conclusion(evaluation), sections)


def _table(rows: Sequence[msgspec.Struct], columns: Sequence[str] = ()) -> Table:
    columns = columns or rows[0].__struct_fields__
    return Table(
        [name.replace("_", " ") for name in columns], [[getattr(row, name) for name in columns] for row in rows]
    )


def _curve(evaluation: Evaluation) -> Figure:
    figure = Figure(layout={"xaxis_title": "Tasks in the window", "yaxis_title": "Mean absolute error"})
    for verdict in evaluation.verdicts:
        points = [point for point in evaluation.curve if point.method == verdict.method]
        line = {"dash": "dash"} if verdict.method == "mean" else {}
        windows, errors = [point.window for point in points], [point.mae for point in points]
        figure.add_trace(Scatter(x=windows, y=errors, name=verdict.method, mode="lines+markers", line=line))
    return figure


def _calibration(evaluation: Evaluation) -> Figure:
    bins = evaluation.calibration
    perfect = Scatter(x=[0, 1], y=[0, 1], name="perfect", mode="lines", line={"dash": "dash"})
    found = Scatter(
        x=[each.predicted for each in bins],
        y=[each.observed for each in bins],
        text=[f"{each.tasks:,} tasks" for each in bins],
        name="p_correct",
        mode="lines+markers",
    )
    return Figure([perfect, found], layout={"xaxis_title": "Probability given", "yaxis_title": "Share correct"})
