"""One recording's WebSocket: holds events until they are acknowledged, and sends them again after any outage."""

import logging
import random
import threading
import time
from collections import deque
from collections.abc import Callable

import msgspec
from websockets.exceptions import InvalidStatus, InvalidURI, WebSocketException
from websockets.sync.client import ClientConnection, connect
from websockets.uri import parse_uri

from earsight.errors import BadInput, EarsightError, Unavailable

MESSAGE_BYTES = 2**19
_PATIENCE_S = 20.0
_POLL_S = 0.05
_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.2, 5.0

log = logging.getLogger(__name__)
_wire_log = logging.getLogger(f"{__name__}.wire")
_wire_log.setLevel(logging.CRITICAL)  # its debug lines show the token


class Estimate(msgspec.Struct, frozen=True):
    """The share of right answers among the last `tasks`, which end with `task`, number `index` from 0."""

    task: str
    index: int
    tasks: int
    estimate: float
    low: float
    high: float
    model: str
    advice: str | None = None
    reason: str | None = None


class _Reply(msgspec.Struct):
    type: str
    seq: int | None = None
    error: str = ""
    retry: bool = False


class Link:
    """Works on a thread of its own, which also calls `on_idle` and `on_estimate`."""

    def __init__(
        self, url: str, hello: bytes, on_idle: Callable[[], None], on_estimate: Callable[[Estimate], None] | None
    ) -> None:
        self._url = url.rstrip("/").replace("http", "ws", 1) + "/api/v1/gaze/stream"
        try:
            parse_uri(self._url)
        except (InvalidURI, ValueError):
            raise BadInput("The gateway's address starts with http:// or https://.") from None
        self._hello, self._on_idle, self._on_estimate = hello, on_idle, on_estimate
        self._queue: deque[tuple[int, bytes]] = deque()
        self._changed = threading.Condition()
        self._stopped = threading.Event()
        self._failure: EarsightError | None = None
        self._has_sent = False
        self._retry_s = _FIRST_RETRY_S
        self._estimated = -1
        self.held_bytes = 0
        self._thread = threading.Thread(target=self._run, name="earsight-link", daemon=True)
        self._thread.start()

    def push(self, seq: int, event: bytes) -> None:
        with self._changed:
            self._queue.append((seq, event))
            self.held_bytes += len(event)

    def unsent(self) -> list[bytes]:
        with self._changed:
            return [event for _, event in self._queue]

    def check(self) -> None:
        if self._failure:
            raise self._failure.with_traceback(None)

    def await_acknowledgement(self, seq: int, timeout_s: float | None) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._failure or not self._holds(seq), timeout_s):
                raise Unavailable(f"The gateway has not acknowledged {len(self._queue):,} events.")
        self.check()

    def await_estimate(self, index: int, timeout_s: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._failure or self._estimated >= index, timeout_s)

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join(1)

    def _holds(self, seq: int) -> bool:
        return bool(self._queue) and self._queue[0][0] <= seq

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                self._converse()
            except (OSError, WebSocketException, Unavailable) as error:
                if self._retry_s == _FIRST_RETRY_S:
                    log.warning("The gateway is out of reach (%s). Events are kept until it is back.", error)
                self._stopped.wait(self._retry_s * random.uniform(0.5, 1))
                self._retry_s = min(2 * self._retry_s, _LONGEST_RETRY_S)
            except Exception as error:
                with self._changed:
                    self._failure = error if isinstance(error, BadInput) else EarsightError(f"Sending failed: {error}")
                    self._changed.notify_all()
                return

    def _converse(self) -> None:
        """One message is out at a time, so a slow gateway gets fewer and larger ones."""
        with self._connect() as socket:
            socket.send(self._hello, text=True)
            if self._await(socket, "ready") is not None and not self._has_sent:
                raise BadInput("This worker already has a recording with this id.")
            while not self._stopped.is_set():
                if message := self._message():
                    self._has_sent = True
                    socket.send(message, text=True)
                    self._release(self._await(socket, "ack"))
                else:
                    self._receive(socket)
                    self._on_idle()

    def _connect(self) -> ClientConnection:
        try:
            return connect(self._url, close_timeout=1, logger=_wire_log)
        except InvalidStatus as error:
            if (status := error.response.status_code) < 500 and status not in (408, 429) and not self._has_sent:
                raise BadInput(f"No gateway at this address: it answered {status}.") from None
            raise

    def _message(self) -> bytes:
        events: list[bytes] = []
        size = 0
        with self._changed:
            for _, event in self._queue:
                size += len(event)
                if size > MESSAGE_BYTES:
                    break
                events.append(event)
        return b"[%b]" % b",".join(events) if events else b""

    def _release(self, seq: int | None) -> None:
        if self._retry_s != _FIRST_RETRY_S:
            log.info("The gateway is back.")
        self._retry_s = _FIRST_RETRY_S
        with self._changed:
            while seq is not None and self._holds(seq):
                self.held_bytes -= len(self._queue.popleft()[1])
            self._changed.notify_all()

    def _await(self, socket: ClientConnection, kind: str) -> int | None:
        deadline = time.monotonic() + _PATIENCE_S
        while time.monotonic() < deadline:
            if (reply := self._receive(socket)) and reply.type == kind:
                return reply.seq
        raise Unavailable(f"no answer for {_PATIENCE_S:.0f} s")

    def _receive(self, socket: ClientConnection) -> _Reply | None:
        try:
            text = socket.recv(_POLL_S)
        except TimeoutError:
            return None
        reply = msgspec.json.decode(text, type=_Reply)
        if reply.type == "error":
            raise Unavailable(reply.error) if reply.retry else BadInput(f"The gateway refused: {reply.error}")
        if reply.type == "estimate" and self._on_estimate:
            estimate = msgspec.json.decode(text, type=Estimate)
            try:
                self._on_estimate(estimate)
            except Exception:
                log.exception("on_estimate failed; the recording goes on.")
            with self._changed:
                self._estimated = estimate.index
                self._changed.notify_all()
        return reply
