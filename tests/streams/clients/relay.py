"""A link to the gateway that a test can break."""

import socket
import socketserver
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Relay(socketserver.ThreadingTCPServer):
    """While `down`, it hangs up at once. With `cut_at_reply`, the gateway's next bytes take it down instead."""

    daemon_threads = True

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target, self.url = ("127.0.0.1", urlsplit(url).port), f"http://127.0.0.1:{self.server_address[1]}"
        self.down = self.cut_at_reply = False
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        if not self.server.down:
            with socket.create_connection(self.server.target) as gateway:
                threading.Thread(target=self._copy, args=(gateway, self.request), daemon=True).start()
                self._copy(self.request, gateway)

    def _copy(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65_536):
                if sink is self.request and self.server.cut_at_reply:
                    self.server.down, self.server.cut_at_reply = True, False
                if self.server.down:
                    break
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
