"""What is measured of one task. Reading these needs no compiled code, so queries start quickly."""

import zlib
from enum import StrEnum

import msgspec
import numpy as np
from numpy.typing import NDArray

IMAGE_SIDE = 64

Box = tuple[float, float, float, float]


class Detector(StrEnum):
    AUTO = "auto"
    BUSCHER = "buscher"


class Screen(msgspec.Struct, frozen=True):
    """The areas, as boxes `(x, y, w, h)`, that are shown from `t_ms` on."""

    t_ms: float
    areas: dict[str, list[Box]]


class Response(msgspec.Struct, frozen=True, omit_defaults=True):
    answer: str | bool | int | float | None = None
    confidence: float | None = None
    correct: bool | None = None


class GazeFeatures(msgspec.Struct, frozen=True, array_like=True):
    """Features f1 to f4 of Islam et al. (2021, Table 1), then data quality, then further statistics.

    None means undefined, such as the noise of a task without samples. A saccade joins two consecutive fixations.
    """

    f1: int
    """Fixations on the question."""
    f2: int
    """Fixations on the choices."""
    f3: int
    """Saccades within the question."""
    f4: int
    """Saccades between the question and the choices, either way."""

    samples: int
    rate_hz: float | None
    """Stamps a second, leaving out the gaps in which the tracker was silent."""
    loss: float
    """Share of the task's time without a position, whether samples were lost or never came."""
    noise_px: float | None
    """Median distance between consecutive positions."""
    off_screen: float | None
    """Share of the tracked time spent off the screen; undefined if its size is unknown."""

    fixations: int
    fixation_mean_ms: float | None
    fixation_sd_ms: float | None
    saccade_mean_share: float | None
    """Mean length of a saccade as a share of the screen's width."""
    leftward_share: float | None
    """Share of saccades that go left: regressions and return sweeps, in left-to-right scripts."""
    question_dwell_ms: float
    """Time for which samples, in a fixation or not, lay on the question."""
    choices_dwell_ms: float
    reading_ms: float
    """Time for which the layout had a question but no choices."""
    choices_shown_ms: float
    question_area_px2: float
    """Largest area that the question took up: a stand-in for the length of its text."""
    screens: int
    """Layouts shown during the task."""
    first_screen_ms: float
    last_screen_ms: float
    mean_x: float | None
    """This and the next three describe the samples on screen, as shares of its width or height."""
    mean_y: float | None
    spread_x: float | None
    spread_y: float | None


def pack_ink(ink: NDArray[np.uint8]) -> bytes:
    return zlib.compress(ink.tobytes(), 1)


def unpack_ink(packed: bytes) -> NDArray[np.uint8]:
    """How red each pixel of a gaze image is, from 0 to 255, by row and column."""
    return np.frombuffer(zlib.decompress(packed), np.uint8).reshape(IMAGE_SIDE, IMAGE_SIDE)


def gaze_image(ink: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Red dots on white (Islam et al. 2021, Figure 3a): adds a last axis of three colours."""
    return np.stack([np.full_like(ink, 255), 255 - ink, 255 - ink], axis=-1)
