"""`earsight gaze train`, `evaluate`, `quality`, `advice` and `drift`."""

from pathlib import Path
from typing import Annotated

import typer

from earsight.cli.context import store_of
from earsight.cli.output import AsCsv, AsJson, note, show
from earsight.errors import BadInput
from earsight.gaze.commands import Recording, Worker

_QUALITY_COLUMNS = ("worker", "recording", "tasks", "estimate", "low", "high", "model", "known", "advice")
_ADVICE_COLUMNS = ("worker", "recording", "advice", "reason")
_SERVED_COLUMNS = ("method", "window", "mae", "gain", "gain_low", "gain_high", "auroc", "coverage", "note")
_CAVEATS = {
    "untrained": "There is no model yet, so these rest on known answers alone. Run `earsight gaze train`.",
    "mean": "No method beat the mean rate on held-out workers, so these rest on it and on known answers.",
}


def train(context: typer.Context, as_csv: AsCsv = False, as_json: AsJson = False) -> None:
    """Refit every method now, and serve the one that does best on held-out workers."""
    import msgspec

    from earsight.gaze.quality import summary
    from earsight.gaze.quality.training import QualityJob
    from earsight.training.scheduler import refit
    from earsight_models.gaze.quality.figures import Evaluation

    version = refit(store_of(context), QualityJob())
    evaluation = msgspec.convert(version.figures, Evaluation)
    columns = None if as_csv or as_json else _SERVED_COLUMNS
    show(summary.FigureRow, summary.served_rows(evaluation), as_csv, as_json, columns)
    note(f"Published version {version.version}. {summary.conclusion(evaluation)}")


def evaluate(
    context: typer.Context,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Also write an HTML page.")
    ] = None,
    as_csv: AsCsv = False,
    as_json: AsJson = False,
) -> None:
    """Each method's error by window size on held-out workers: the paper's Figure 5. Publishes nothing."""
    from earsight.gaze.quality import summary
    from earsight.gaze.quality.training import cross_fit, training_tasks

    if report and not report.parent.is_dir():
        raise BadInput(f"Cannot write the report to {report}: there is no such folder.")
    tasks = training_tasks(store_of(context))
    note(f"Fitting every method at every window size to {len(tasks):,} tasks; this may take a minute.")
    _, evaluation = cross_fit(tasks, sweep=True)
    if as_csv or as_json:
        show(summary.FigureRow, summary.figure_rows(evaluation), as_csv, as_json)
    else:
        show(summary.CurveRow, summary.curve_rows(evaluation))
        print()
        show(summary.FigureRow, summary.served_rows(evaluation), columns=_SERVED_COLUMNS)
    note(summary.conclusion(evaluation))
    if report:
        from earsight.gaze.quality.report import write

        write(report, evaluation)
        note(f"Wrote {report}.")


def quality(
    context: typer.Context,
    window: Annotated[int, typer.Option(metavar="N", min=1, help="How many of the latest tasks.")] = 10,
    worker: Worker = None,
    recording: Recording = None,
    details: Annotated[bool, typer.Option("--details", help="Add the advice's reason and data quality.")] = False,
    as_csv: AsCsv = False,
    as_json: AsJson = False,
) -> None:
    """The share of each recording's latest answers that are likely right, with a 90% interval.

    Answers with a label (`known`) count as they are, so a window that is all known has no uncertainty.
    """
    from earsight.gaze.quality import queries
    from earsight.gaze.quality.serving import QualityRow

    rows = queries.quality(store_of(context), worker, recording, window=window)
    show(QualityRow, rows, as_csv, as_json, None if details else _QUALITY_COLUMNS)
    if rows and (caveat := _CAVEATS.get(rows[0].model)):
        note(caveat)


def advice(context: typer.Context, worker: Worker = None, as_csv: AsCsv = False, as_json: AsJson = False) -> None:
    """What to do next for each worker, and why."""
    from earsight.gaze.quality import queries
    from earsight.gaze.quality.serving import QualityRow

    show(QualityRow, queries.quality(store_of(context), worker), as_csv, as_json, _ADVICE_COLUMNS)


def drift(context: typer.Context, as_csv: AsCsv = False, as_json: AsJson = False) -> None:
    """The error of p_correct against the latest late labels, beside its error in training."""
    from earsight.gaze.quality.drift import LiveError, live_error

    show(LiveError, [live_error(store_of(context))], as_csv, as_json)
