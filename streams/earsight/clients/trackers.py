"""Eye trackers as streams of samples: Gazepoint's Open Gaze API, and the Tobii Pro SDK."""

import logging
import queue
import socket
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from earsight.errors import BadInput, EarsightError, Unavailable
from earsight.gaze.formats.eyes import Sample, Screen, gazepoint_attributes, gazepoint_sample, tobii_sample

_IDLE_S = 0.25
_SILENCE_S = 10.0
_MAX_MESSAGE_BYTES = 2**16
_GAZEPOINT_SETUP = b'<GET ID="SCREEN_SIZE" />\r\n' + b"".join(
    b'<SET ID="ENABLE_SEND_%b" STATE="1" />\r\n' % field
    for field in (b"TIME", b"POG_LEFT", b"POG_RIGHT", b"POG_BEST", b"DATA")
)

log = logging.getLogger(__name__)


class Tracker(NamedTuple):
    name: str
    screen: Screen
    samples: Iterator[Sample | None]
    """Endless. It gives None several times a second while there is nothing, so that its reader can stop."""
    screen_cm: tuple[float, float] | None = None


@contextmanager
def gazepoint(address: tuple[str, int], screen: Screen | None) -> Iterator[Tracker]:
    with closing(_gazepoint_messages(address)) as messages:
        size = screen or _reported_screen(messages)
        yield Tracker("Gazepoint", size, (gazepoint_sample(text, size) if text else None for text in messages))


def _reported_screen(messages: Iterator[str]) -> Screen:
    deadline = time.monotonic() + _SILENCE_S
    while time.monotonic() < deadline:
        match gazepoint_attributes(next(messages)):
            case {"ID": "SCREEN_SIZE", "WIDTH": width, "HEIGHT": height} if width.isdecimal() and height.isdecimal():
                return int(width), int(height)
    raise BadInput("Gazepoint did not report its screen's size. Give it with --screen.")


def _gazepoint_messages(address: tuple[str, int]) -> Generator[str]:
    """Empty while idle. Only the first connection must succeed; a lost one is made again."""
    has_connected = False
    while True:
        connected = False
        try:
            with socket.create_connection(address, timeout=2) as connection:
                has_connected = connected = True
                connection.sendall(_GAZEPOINT_SETUP)
                yield from _lines(connection)
        except OSError as error:
            if not has_connected:
                place = f"{address[0]}:{address[1]}"
                raise Unavailable(f"No Gazepoint at {place} ({error}). Start Gazepoint Control first.") from None
            if connected:
                log.warning("Lost Gazepoint (%s). The recording goes on when it is back.", error)
        time.sleep(_IDLE_S)
        yield ""


def _lines(connection: socket.socket) -> Iterator[str]:
    connection.settimeout(_IDLE_S)
    rest = b""
    while len(rest) <= _MAX_MESSAGE_BYTES:
        try:
            received = connection.recv(_MAX_MESSAGE_BYTES)
        except TimeoutError:
            yield ""
            continue
        if not received:
            raise ConnectionError("it closed the connection")
        *lines, rest = (rest + received).split(b"\n")
        yield from (line.decode(errors="replace") for line in lines)
    raise BadInput(f"That is no Gazepoint: it sent a line of over {_MAX_MESSAGE_BYTES:,} bytes.")


@contextmanager
def tobii(address: str | None, screen: Screen) -> Iterator[Tracker]:
    try:
        import tobii_research as sdk
    except ImportError as error:
        raise EarsightError(
            f"The Tobii Pro SDK is missing ({error}). docs/clients.md says how to install it."
        ) from None
    arrived: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
    try:
        device = sdk.EyeTracker(address) if address else _only_tobii(sdk.find_all_eyetrackers())
        area_mm = device.get_display_area()
        device.subscribe_to(sdk.EYETRACKER_GAZE_DATA, arrived.put, as_dictionary=True)
    except EarsightError:
        raise
    except Exception as error:  # the SDK's errors have no base class of their own
        raise Unavailable(f"The Tobii tracker cannot be used: {type(error).__name__}: {error}") from None

    def samples() -> Iterator[Sample | None]:
        while True:
            try:
                yield tobii_sample(arrived.get(timeout=_IDLE_S), screen)
            except queue.Empty:
                yield None

    screen_cm = (area_mm.width / 10, area_mm.height / 10) if area_mm.width > 0 < area_mm.height else None
    try:
        yield Tracker(f"Tobii {device.model.removeprefix('Tobii ')}", screen, samples(), screen_cm)
    finally:
        device.unsubscribe_from(sdk.EYETRACKER_GAZE_DATA)


def _only_tobii(devices: tuple[Any, ...]) -> Any:
    if not devices:
        raise Unavailable("No Tobii tracker was found. Connect it, or give its --address.")
    if len(devices) > 1:
        raise BadInput(f"Choose a tracker with --address: {', '.join(device.address for device in devices)}")
    return devices[0]
