"""Pumps a tracker's samples into a recording, and sees that none is lost at the end."""

import logging
import re
import signal
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

from earsight.clients.marks import taking_marks
from earsight.clients.recording import Recording
from earsight.errors import EarsightError
from earsight.gaze.formats.eyes import Sample

_RESTART_MS = 1000
_SILENCE_S = 5.0

log = logging.getLogger(__name__)


def stream(samples: Iterable[Sample | None], recording: Recording, marks_port: int | None) -> None:
    """Until interrupted, or ended by the task program. Marks are taken from the first sample, which sets the clock."""
    ended, started = threading.Event(), False
    try:
        with ExitStack() as stack:
            for number in (signal.SIGINT, signal.SIGTERM):  # an exception could land between an event and its number
                stack.callback(signal.signal, number, signal.signal(number, lambda *_: ended.set()))
            for sample in _on_one_clock(_noting_silence(samples), recording):
                if ended.is_set():
                    break
                if sample:
                    recording.sample(sample.x, sample.y, sample.t_ms)
                    if not started and marks_port is not None:
                        port = stack.enter_context(taking_marks(recording, marks_port, ended))
                        log.info("Taking marks on 127.0.0.1:%d", port)
                    started = True
    except EarsightError as error:
        _finish(recording, 0, error)
        raise
    _finish(recording, 30)


def _noting_silence(samples: Iterable[Sample | None]) -> Iterator[Sample | None]:
    warn_at: float | None = time.monotonic() + _SILENCE_S
    for sample in samples:
        if sample:
            warn_at = time.monotonic() + _SILENCE_S
        elif warn_at and time.monotonic() > warn_at:
            log.warning("The tracker has sent no sample for %.0f s.", _SILENCE_S)
            warn_at = None
        yield sample


def _on_one_clock(samples: Iterable[Sample | None], recording: Recording) -> Iterator[Sample | None]:
    """Gazepoint's clock starts again at each calibration, and any tracker's at a restart. The recording's goes on."""
    shift_ms, last_ms = 0.0, None
    for sample in samples:
        if sample:
            if last_ms is not None and sample.t_ms < last_ms - _RESTART_MS:
                shift_ms = recording.now_ms() - sample.t_ms
            last_ms = sample.t_ms
        yield sample and sample._replace(t_ms=sample.t_ms + shift_ms)


def _finish(recording: Recording, timeout_s: float, cause: EarsightError | None = None) -> None:
    try:
        recording.close(timeout_s)
    except (EarsightError, KeyboardInterrupt) as error:
        path = Path(f"unsent-{re.sub(r'[^A-Za-z0-9-]', '_', recording.id)[:64]}-{time.time():.0f}.jsonl")
        count = recording.save_unsent(path)
        reason = str(cause or error) or "Interrupted."
        raise EarsightError(f"{reason}\n{count:,} events are saved in {path}, for `earsight replay`.") from None
