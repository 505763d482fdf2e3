"""Stands between Earsight and its Redis, on loopback, to cut the line at chosen moments."""

import contextlib
import socket
import threading
from dataclasses import dataclass, field


@dataclass
class Trap:
    """Lets one transaction that holds `text` reach Redis, runs `action`, and loses the reply."""

    text: bytes
    action: object = None
    sprung: threading.Event = field(default_factory=threading.Event)


class Proxy:
    def __init__(self, redis_port):
        self._target = ("127.0.0.1", redis_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        self.reachable, self.turned_away, self.traps = True, 0, []
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=self._listener.accept()[:1], daemon=True).start()

    def _serve(self, client):
        with contextlib.suppress(OSError), client, socket.create_connection(self._target) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            sprung = []
            replies = threading.Thread(target=self._replies, args=(server, client, sprung), daemon=True)
            replies.start()
            try:
                while request := client.recv(2**20):
                    if not self.reachable:
                        self.turned_away += 1
                        break
                    if request.endswith(b"\r\nEXEC\r\n") and any(trap.text in request for trap in list(self.traps)):
                        with contextlib.suppress(IndexError):
                            sprung.append(self.traps.pop())
                    server.sendall(request)
            finally:
                server.shutdown(socket.SHUT_WR)
                replies.join()

    def _replies(self, server, client, sprung):
        with contextlib.suppress(OSError):
            while (reply := server.recv(2**20)) and not sprung:
                client.sendall(reply)
        for trap in sprung:
            if trap.action:
                trap.action()
            trap.sprung.set()
        with contextlib.suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)
