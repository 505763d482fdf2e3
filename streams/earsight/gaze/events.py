"""The gaze events that trackers, task programs and requesters send, as JSON objects tagged by `type`.

`t_ms` is the recording's own clock. Positions are pixels from the top left and may lie off screen.
Decoding checks every limit below and ignores unknown fields; constructing an event in Python checks only
the rules between fields, so pass objects built from outside data through `convert_event`.
"""

from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta

from earsight.errors import BadInput

MAX_NAME_CHARS = 256
MAX_ANSWER_CHARS = 10_000
MAX_SAMPLES_PER_EVENT = 250_000
MAX_AREAS = 64
MAX_BOXES_PER_AREA = 2_048
MAX_ABS_T_MS = 1e15
MAX_ABS_PX = 1e6

Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_CHARS)]
Millis = Annotated[float, Meta(ge=-MAX_ABS_T_MS, le=MAX_ABS_T_MS)]
Position = Annotated[float, Meta(ge=-MAX_ABS_PX, le=MAX_ABS_PX)]
Extent = Annotated[float, Meta(ge=0, le=MAX_ABS_PX)]
Size = Annotated[float, Meta(gt=0, le=MAX_ABS_PX)]
Box = tuple[Position, Position, Extent, Extent]
Areas = Annotated[dict[Name, Annotated[list[Box], Meta(max_length=MAX_BOXES_PER_AREA)]], Meta(max_length=MAX_AREAS)]
Answer = Annotated[str, Meta(max_length=MAX_ANSWER_CHARS)] | bool | int | float

_Item = TypeVar("_Item")
Column = Annotated[list[_Item], Meta(max_length=MAX_SAMPLES_PER_EVENT)]


class _Event(msgspec.Struct, tag_field="type", kw_only=True, frozen=True, omit_defaults=True, gc=False):
    worker: Name
    recording: Name


class _Sequenced(_Event, kw_only=True, frozen=True):
    """A live tracker numbers its events with `seq`, rising within the recording, so a resend counts once."""

    seq: Annotated[int, Meta(ge=0, le=2**53)] | None = None


class RecordingStart(_Sequenced, tag="recording_start", kw_only=True, frozen=True):
    """`screen` is width and height. A `practice` recording is estimated but never trains a model."""

    screen: tuple[Size, Size]
    tracker: Name | None = None
    screen_cm: tuple[Size, Size] | None = None
    distance_cm: Size | None = None
    practice: bool = False


class TaskStart(_Sequenced, tag="task_start", kw_only=True, frozen=True):
    t_ms: Millis
    task: Name


class Layout(_Sequenced, tag="layout", kw_only=True, frozen=True):
    """Boxes `[x, y, w, h]` by area, until the next layout. The features use `question` and `choices`."""

    t_ms: Millis
    areas: Areas


class Samples(_Sequenced, tag="samples", kw_only=True, frozen=True):
    """A position that is null, NaN or beyond `MAX_ABS_PX` is a lost sample."""

    t_ms: Column[Millis]
    x: Column[float | None]
    y: Column[float | None]

    def __post_init__(self) -> None:
        if not len(self.t_ms) == len(self.x) == len(self.y):
            raise ValueError("`t_ms`, `x` and `y` must be of equal length")


class TaskEnd(_Sequenced, tag="task_end", kw_only=True, frozen=True):
    t_ms: Millis
    task: Name
    answer: Answer | None = None
    confidence: Annotated[float, Meta(ge=0, le=1)] | None = None
    correct: bool | None = None


class Label(_Event, tag="label", kw_only=True, frozen=True):
    """Truth from the requester. It may come before its task, or correct an earlier label."""

    task: Name
    correct: bool


class RecordingEnd(_Sequenced, tag="recording_end", kw_only=True, frozen=True):
    t_ms: Millis


GazeEvent = RecordingStart | TaskStart | Layout | Samples | TaskEnd | Label | RecordingEnd

_decoder: msgspec.json.Decoder[GazeEvent] = msgspec.json.Decoder(GazeEvent)


def decode_event(data: bytes | str) -> GazeEvent:
    """One event from its JSON text."""
    try:
        return _decoder.decode(data)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadInput(f"Not a gaze event: {error}") from None


def convert_event(fields: object) -> GazeEvent:
    """One event from a dict of plain Python values."""
    try:
        event: GazeEvent = msgspec.convert(fields, GazeEvent)
    except msgspec.ValidationError as error:
        raise BadInput(f"Not a gaze event: {error}") from None
    return event


def encode_event(event: GazeEvent) -> bytes:
    return msgspec.json.encode(event)


def asserts_truth(event: GazeEvent) -> bool:
    """Whether only the requester may send this event."""
    return isinstance(event, Label) or (isinstance(event, TaskEnd) and event.correct is not None)
