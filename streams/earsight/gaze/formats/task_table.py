"""The side table of tasks that `--tasks` names."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import msgspec

from earsight.errors import BadInput
from earsight.files.columns import Columns
from earsight.files.probe import Probe
from earsight.files.sources import Source, sources
from earsight.files.values import each_row
from earsight.gaze.events import Areas
from earsight.gaze.formats.trace import Cue

_AREAS = ("question", "choices")
_SIDES = {"x": "x left", "y": "y top", "w": "w width", "h": "h height"}
_NUMBER_ROLES = ("start", "end", "confidence", *(f"{area}_{side}" for area in _AREAS for side in _SIDES))
_MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
# Read as a decimal, 1,900 would end a task within the first second, or make a box of two pixels.
_TOO_SMALL = {"end": 1000} | {f"{area}_{side}": 10 for area in _AREAS for side in _SIDES}
_COLUMNS = Columns(
    {
        "task": "task taskid trial trialid stimulus",
        "start": "startms start starttime onset onsetms tstart",
        "end": "endms end endtime offset offsetms tend",
        "worker": "worker workerid participant subject",
        "recording": "recording recordingid file",
        "correct": "correct iscorrect",
        "answer": "answer response",
        "confidence": "confidence",
        **{area: f"{area}area {area}box {area}" for area in _AREAS},
        **{
            f"{area}_{side}": " ".join(area + name for name in names.split())
            for area in _AREAS
            for side, names in _SIDES.items()
        },
    },
    ["task"],
)


@dataclass(frozen=True)
class TaskRow:
    """The cue's time and `end_ms` are NaN in a row that only describes a task which the file marks."""

    cue: Cue
    end_ms: float
    worker: str | None
    recording: str | None

    @property
    def timed(self) -> bool:
        return not math.isnan(self.cue.t_ms)


def read_task_table(path: Path) -> list[TaskRow]:
    tables = [Probe(source).table(_COLUMNS) for source in sources(path)]
    if not any(tables):
        raise BadInput(f"{path}: is not a table of tasks: it has no column named task")
    found = []
    for source, table in zip(sources(path), tables, strict=True):
        for rows in table.rows(source) if table else ():
            found += [_row(source, *row) for row in each_row(rows, _NUMBER_ROLES, ["correct"])]
        if source.skipped:
            raise source.error(f"has a row that cannot be read ({next(iter(source.skipped))})")
    return found


def rows_about(tasks: list[TaskRow], source: Source, worker: str | None, name: str | None) -> list[TaskRow]:
    """The rows for one recording. A row may call a recording, or an unnamed worker, by its file's name."""
    names = (None, name, source.stem, PurePosixPath(source.name).name)
    rows = [row for row in tasks if row.recording in names and row.worker in (*names, worker)]
    if tasks and not rows and source.alone and worker is name is None:
        raise source.error(f"the --tasks table has no row for it. Its recording is called {source.stem!r}")
    return rows


def schedule(rows: list[TaskRow]) -> Iterator[Cue]:
    """A task that overlaps the next one ends where that one starts."""
    rows = sorted((row for row in rows if row.timed), key=lambda row: row.cue.t_ms)
    for row, following in zip(rows, [*rows[1:], None], strict=False):
        yield row.cue
        if following is None or row.end_ms < following.cue.t_ms:
            yield Cue(row.end_ms, None)


def _row(source: Source, cells: dict[str, str], values: dict[str, float]) -> TaskRow:
    """Labels are few and precious, so a doubtful row stops the replay instead of being skipped."""

    def refuse(cause: str) -> BadInput:
        return source.error(f"task {cells.get('task', '')!r} {cause}")

    for role, value in values.items():
        if math.isnan(value) and cells.get(role, "NA").upper() not in ("NA", "N/A", "NAN", "NULL"):
            raise refuse(f"has {cells[role]!r} for {role}")
        if role in _TOO_SMALL and abs(value) < _TOO_SMALL[role] and _MAYBE_THOUSANDS.fullmatch(cells[role]):
            raise refuse(f"has {cells[role]!r} for {role}, which may be thousands or a decimal. Write a plain integer")
    values = {role: value for role, value in values.items() if not math.isnan(value)}
    start, end = values.get("start", math.nan), values.get("end", math.nan)
    if "task" not in cells or math.isnan(start) != math.isnan(end) or end < start:
        raise refuse("needs a name, and either no times or a start_ms and a later end_ms")
    if not 0 <= values.get("confidence", 0) <= 1:
        raise refuse("needs a confidence from 0 to 1")
    try:
        boxes = {area: found for area in _AREAS if (found := _boxes(area, cells, values))}
        areas = msgspec.convert(boxes, Areas)
    except msgspec.ValidationError:
        raise refuse("needs areas made of boxes of four numbers: x y width height") from None
    correct = bool(values["correct"]) if "correct" in values else None
    cue = Cue(start, cells["task"], areas or None, cells.get("answer"), values.get("confidence"), correct)
    return TaskRow(cue, end, cells.get("worker"), cells.get("recording"))


def _boxes(area: str, cells: dict[str, str], values: dict[str, float]) -> list[list[float]]:
    """A cell with words in it is the question's text, not its place."""
    cell = cells.get(area, "")
    sides = [] if re.search(r"[^\W\d]", cell) else [float(n) for n in re.findall(r"-?\d+(?:\.\d+)?", cell)]
    sides += [values[role] for side in _SIDES if (role := f"{area}_{side}") in values]
    return [sides[first : first + 4] for first in range(0, len(sides), 4)]
