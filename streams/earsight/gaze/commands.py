"""`earsight gaze fixations`, `tasks` and `recordings`."""

from typing import Annotated

import typer

from earsight.cli.context import store_of
from earsight.cli.output import AsCsv, AsJson, show

Worker = Annotated[str | None, typer.Option(metavar="NAME", help="Only this worker's.")]
Recording = Annotated[str | None, typer.Option(metavar="NAME", help="Only this recording's.")]

_TASK_COLUMNS = ("worker", "recording", "task", "f1", "f2", "f3", "f4", "f5", "f6", "correct", "p_correct")


def fixations(
    context: typer.Context,
    worker: Worker = None,
    recording: Recording = None,
    as_csv: AsCsv = False,
    as_json: AsJson = False,
) -> None:
    """Where and when each worker's gaze rested."""
    from earsight.gaze import scanpaths

    show(scanpaths.FixationRow, scanpaths.fixations(store_of(context), worker, recording), as_csv, as_json)


def tasks(
    context: typer.Context,
    worker: Worker = None,
    recording: Recording = None,
    details: Annotated[bool, typer.Option("--details", help="Add each task's times and data quality.")] = False,
    as_csv: AsCsv = False,
    as_json: AsJson = False,
) -> None:
    """Each task's features, its truth, and the estimated chance that its answer is right.

    f1 and f2 count fixations on the question and on the choices; f3 and f4 count saccades within the question
    and between it and the choices; f5 is the answering time in seconds; f6 is the worker's confidence.
    """
    from earsight.gaze import queries

    rows = queries.task_rows(store_of(context), worker, recording)
    show(queries.TaskRow, rows, as_csv, as_json, None if details else _TASK_COLUMNS)


def recordings(context: typer.Context, worker: Worker = None, as_csv: AsCsv = False, as_json: AsJson = False) -> None:
    """The recordings, with their number of tasks."""
    from earsight.gaze import queries

    columns = [name for name in queries.RecordingRow.__struct_fields__ if name not in ("screen", "active_at")]
    show(queries.RecordingRow, queries.recordings(store_of(context), worker), as_csv, as_json, columns)
