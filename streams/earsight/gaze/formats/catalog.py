"""Every format of gaze, in the order in which a file is tried against them."""

from collections.abc import Callable
from functools import partial

from earsight.files.options import ReadOptions
from earsight.files.probe import Format, Probe, Reader
from earsight.gaze.formats import eyelink, gazepoint, jspsych, native, tabular, tobii
from earsight.gaze.formats.native import GazeEvents
from earsight.gaze.formats.recordings import Trace, read_trace
from earsight.gaze.formats.task_table import read_task_table

_TRACKERS = (
    ("eyelink", "EyeLink ASC", eyelink.asc),
    ("gazepoint", "Gazepoint records", gazepoint.gazepoint),
    ("tobii-pro-lab", "Tobii Pro Lab export", tobii.pro_lab),
    ("tobii-sdk", "Tobii Pro SDK log", tobii.sdk),
    ("jspsych", "jsPsych trials with WebGazer", jspsych.jspsych),
    ("gaze-table", "table of gaze samples", tabular.table),
)


def formats(options: ReadOptions) -> list[Format[GazeEvents]]:
    tasks = read_task_table(options.tasks) if options.tasks else []

    def recognise(describe: Callable[[ReadOptions, Probe], Trace | None], probe: Probe) -> Reader[GazeEvents] | None:
        trace = describe(options, probe)
        return partial(read_trace, trace, options, tasks) if trace else None

    return [
        Format("gaze-events", "Earsight gaze events", partial(native.events, options)),
        *(Format(name, title, partial(recognise, describe)) for name, title, describe in _TRACKERS),
    ]
