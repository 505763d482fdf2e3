"""Runs the gateway on a thread of its own, on a socket that was bound before anything slow began."""

import contextlib
import gc
import resource
import socket
import sys
import threading
from collections.abc import Collection, Iterator

import uvicorn
from threadpoolctl import threadpool_limits

from earsight.errors import EarsightError
from earsight.gateway.addresses import url_of
from earsight.gateway.app import create_app
from earsight.gateway.gaze_stream import MAX_MESSAGE_BYTES
from earsight.gateway.intake import PATIENCE_S
from earsight.gateway.services import Services
from earsight.transport.base import Transport

_BACKLOG = 4096
_DESCRIPTORS = 65_536
_KEEP_ALIVE_S = 75  # longer than a proxy's, so that it never reuses a connection as we close it


class Gateway:
    def __init__(self, services: Services, listening: socket.socket) -> None:
        self.services, self.app = services, create_app(services)
        self.url = url_of(listening)
        config = uvicorn.Config(
            self.app,
            log_config=None,
            access_log=False,  # a URL may hold a token
            server_header=False,
            proxy_headers=False,
            lifespan="on",
            backlog=_BACKLOG,
            ws_max_size=4 * MAX_MESSAGE_BYTES,  # so that a message a little too large is refused in words
            ws_per_message_deflate=False,
            timeout_keep_alive=_KEEP_ALIVE_S,
            timeout_graceful_shutdown=int(PATIENCE_S) + 1,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[listening]], name="gateway", daemon=True)

    def start(self) -> None:
        self._thread.start()
        while not self._server.started:
            self._thread.join(0.01)
            self.check()

    def check(self) -> None:
        """Raise what stopped the gateway or its own agents, if anything did."""
        self.services.transport.check()
        if not self._thread.is_alive():
            raise EarsightError("The gateway has stopped. EARSIGHT_LOG=info shows why.")

    def stop(self) -> None:
        """Take no more, and finish the requests under way."""
        self.services.closing = self._server.should_exit = True
        self._thread.join()


@contextlib.contextmanager
def running(transport: Transport, listening: socket.socket, origins: Collection[str] = ()) -> Iterator[Gateway]:
    with contextlib.ExitStack() as stack:
        brokers = None
        if transport.store.settings.kafka:
            from earsight.transport.brokers import Brokers

            brokers = stack.enter_context(contextlib.closing(Brokers(transport.store)))
        gateway = Gateway(Services(transport, brokers, origins), listening)
        stack.callback(gateway.stop)
        gateway.start()
        yield gateway


def tune_process() -> None:
    """For a process that is mostly a gateway, once it has loaded what it needs."""
    with contextlib.suppress(ValueError, OSError):  # each tracker takes a descriptor, and 1,024 is a usual limit
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _DESCRIPTORS)), hard))
    threadpool_limits(1)  # the models' products are small here, and idle BLAS threads spin
    sys.setswitchinterval(0.001)  # a thread back from Redis waits this long for the interpreter, many times a commit
    gc.freeze()  # or each full collection would walk the libraries' objects, and hold up every request
    gc.set_threshold(20_000)
