"""`earsight replay`."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from earsight.cli.context import store_of
from earsight.cli.output import AsJson, note, printable, show_json
from earsight.errors import EarsightError
from earsight.files.options import DateOrder, ReadOptions, parse_columns, parse_screen

if TYPE_CHECKING:
    from earsight.replay.applying import Report

_FILES_NAMED = 5


def replay(
    context: typer.Context,
    paths: Annotated[list[Path], typer.Argument(help="Files, folders or archives.", metavar="PATH...")],
    listener: Annotated[str | None, typer.Option(metavar="NAME", help="The owner of a personal export.")] = None,
    worker: Annotated[str | None, typer.Option(metavar="NAME", help="Whose gaze a tracker's file holds.")] = None,
    source: Annotated[
        str | None, typer.Option(metavar="NAME", help="Names a play-count table; replaying it replaces its counts.")
    ] = None,
    columns: Annotated[
        str | None, typer.Option(metavar="ROLES", help="For an unknown table, as in artist=Band,time=3.")
    ] = None,
    screen: Annotated[str | None, typer.Option(metavar="WxH", help="The screen's size, if the file lacks it.")] = None,
    tasks: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of tasks, with their times, areas and correctness.")
    ] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="How to read 03/04/2021.")] = None,
    file_format: Annotated[
        str | None, typer.Option("--format", metavar="NAME", help="Read as this format, whatever it looks like.")
    ] = None,
    detector: Annotated[
        str | None, typer.Option(metavar="auto|buscher", help="Of fixations; a namespace keeps its first.")
    ] = None,
    speed: Annotated[float | None, typer.Option(metavar="X", help="Pace events at X times real time.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Read and report, but write nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Stream recorded listens or gaze through the system. Formats are recognised by content."""
    from earsight import allocator
    from earsight.gaze.sending import check_detector
    from earsight.replay import applying, pacing, reading

    allocator.keep_freed_memory()
    check_detector(detector)
    roles, size = parse_columns(columns) if columns else {}, parse_screen(screen) if screen else None
    options = ReadOptions(listener, worker, source, roles, size, tasks, date_order, file_format)
    with _progress_bar() as progress:
        items = reading.read(paths, options, progress)
        if dry_run:
            report = applying.rehearse(items)
        else:
            items = items if speed is None else pacing.paced(items, speed)
            try:
                report = applying.replay(store_of(context), items, detector=detector, paced=speed is not None)
            except KeyboardInterrupt:
                note("Stopped part way. Replay it again to complete it: what was already read counts once.")
                raise
    _name_files(report)
    if as_json:
        show_json(report)
    else:
        _summarise(report, dry_run)
    if report.refused:
        reasons = "; ".join(report.skipped)
        raise EarsightError(f"{report.refused:,} events were refused ({reasons}). `earsight status` has the details.")


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = progress.BarColumn(), progress.DownloadColumn(), progress.TimeRemainingColumn()
    with progress.Progress("Replaying", *columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _name_files(report: "Report") -> None:
    alike = Counter((file.format, file.detail) for file in report.files)
    for file in report.files:
        if count := alike[file.format, file.detail]:
            name = file.file if count <= _FILES_NAMED else f"{file.file} and {count - 1:,} more"
            note(f"Read {name} as {file.detail}" if file.format else f"Passed over {name}: {file.detail}")
            if count > _FILES_NAMED:
                del alike[file.format, file.detail]


def _summarise(report: "Report", dry_run: bool) -> None:
    outcome = "valid (nothing was written)" if dry_run else f"accepted, {report.duplicates:,} duplicates"
    print(f"{report.read:,} read: {report.accepted:,} {outcome}, {report.skipped.total():,} skipped")
    if report.gaze_events:
        print(
            f"  Gaze is counted in events: {report.gaze_events:,}, which hold {report.gaze_samples:,} samples. "
            "A skipped row of a file counts as one."
        )
    for reason, count in report.skipped.most_common():
        print(printable(f"  {count:,} skipped: {reason}"))
