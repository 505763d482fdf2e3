"""Lets a task program in another process mark tasks: a line of JSON over loopback TCP, and a line in reply."""

import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from earsight.clients.link import MESSAGE_BYTES
from earsight.clients.recording import Recording
from earsight.errors import BadInput, EarsightError
from earsight.gaze.events import Answer, Areas


class _Mark(msgspec.Struct, tag_field="type", forbid_unknown_fields=True):
    pass


class _TaskStart(_Mark, tag="task_start"):
    task: str
    areas: Areas | None = None


class _Layout(_Mark, tag="layout"):
    areas: Areas


class _TaskEnd(_Mark, tag="task_end"):
    answer: Answer | None = None
    confidence: float | None = None
    correct: bool | None = None


class _RecordingEnd(_Mark, tag="recording_end"):
    pass


_decoder = msgspec.json.Decoder(_TaskStart | _Layout | _TaskEnd | _RecordingEnd)


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True


@contextmanager
def taking_marks(recording: Recording, port: int, ended: threading.Event) -> Iterator[int]:
    """Gives the port in use. `ended` is set when the task program ends the recording."""

    class Connection(socketserver.StreamRequestHandler):
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with suppress(OSError):
                while line := self.rfile.readline(MESSAGE_BYTES):
                    if line.strip() and not self._answer(line):
                        return

        def _answer(self, line: bytes) -> bool:
            """Hangs up on what is no JSON object, so that a web page's HTTP request never reaches its body."""
            mark = None
            try:
                mark = _decoder.decode(line)
                reply: dict[str, object] = {"ok": True, "t_ms": _apply(mark, recording)}
            except (msgspec.DecodeError, UnicodeError, RecursionError, EarsightError) as error:
                reply = {"ok": False, "error": str(error)}
            try:
                self.wfile.write(msgspec.json.encode(reply) + b"\n")
            finally:
                if isinstance(mark, _RecordingEnd):
                    ended.set()
            return line.lstrip().startswith(b"{") and line.endswith(b"\n")

    try:
        server = _Server(("127.0.0.1", port), Connection)
    except OSError as error:
        raise BadInput(f"Cannot take marks on port {port}: {error.strerror}.") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def _apply(mark: _Mark, recording: Recording) -> float:
    match mark:
        case _TaskStart():
            return recording.start_task(mark.task, mark.areas)
        case _Layout():
            return recording.layout(mark.areas)
        case _TaskEnd():
            return recording.end_task(mark.answer, mark.confidence, correct=mark.correct)
    return recording.now_ms()
