"""Every format of gaze, in the order in which a file is tried against them."""

from functools import partial

from earsight.files.options import ReadOptions
from earsight.files.probe import Format
from earsight.gaze.formats import native
from earsight.gaze.formats.native import GazeEvents

_FORMATS = (("gaze-events", "Earsight gaze events", native.events),)


def formats(options: ReadOptions) -> list[Format[GazeEvents]]:
    return [Format(name, title, partial(recognise, options)) for name, title, recognise in _FORMATS]
