"""A real gateway on loopback: in this process, or as `earsight serve`."""

import json
import re
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest
from websockets.sync.client import connect

from earsight.gateway import addresses, gaze_stream, server, tokens
from earsight.gateway.tokens import Role
from earsight.gaze.events import encode_event
from earsight.pipelines import open_transport
from earsight.store.connection import open_store
from tests.services import eventually


class Running:
    def __init__(self, store, running):
        self.store, self.url, self.app, self.services = store, running.url, running.app, running.services
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)

    def token(self, role, name=None):
        return tokens.create(self.store, Role(role), name)[0]

    def call(self, token, method, path, **options):
        """A path without a leading slash is under /api/v1."""
        headers = {"Authorization": f"Token {token}"} if token else {}
        return self.http.request(method, path if path[0] == "/" else f"/api/v1/{path}", headers=headers, **options)

    def get(self, token, path, /, **params):
        return ok(self.call(token, "GET", path, params=params))

    def scrobble(self, token, *listens, kind="import"):
        return self.call(token, "POST", "/1/submit-listens", json={"listen_type": kind, "payload": listens})

    def send(self, token, events):
        return self.call(token, "POST", "gaze/events", content=message(events))

    @contextmanager
    def socket(self, token, worker="w", recording="r", origin=None, **hello):
        with connect(self.url.replace("http", "ws") + gaze_stream.PATH, origin=origin, proxy=None) as socket:
            socket.send(
                json.dumps({"type": "hello", "token": token, "worker": worker, "recording": recording, **hello})
            )
            yield socket


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def listen(artist, at, track="A track", **metadata):
    return {"listened_at": at, "track_metadata": {"artist_name": artist, "track_name": track, **metadata}}


def message(events):
    return (b"[" + b",".join(map(encode_event, events)) + b"]").decode()


def heard(socket):
    return json.loads(socket.recv(timeout=60))


@contextmanager
def start(settings, origins=(), port=0):
    with ExitStack() as stack:
        store = stack.enter_context(open_store(settings))
        transport = stack.enter_context(open_transport(store))
        listening = stack.enter_context(addresses.listen("127.0.0.1", port))
        running = Running(store, stack.enter_context(server.running(transport, listening, origins)))
        with running.http:
            yield running


@pytest.fixture
def gateway(settings):
    """In local mode, on the same namespace as `store` and `cli`."""
    with start(settings) as running:
        yield running


class served:
    """`earsight serve`, or another command that listens, once it does. The `cli` fixture ends it."""

    def __init__(self, cli, *options, command="serve", port=0):
        with tempfile.NamedTemporaryFile(dir=cli.settings.data_dir, suffix=".log", delete=False) as log:
            self._log = Path(log.name)
            self.process = cli.start(command, "--port", port, *options, stderr=log)
        self.url = self.awaited(r"Listening on (\S+)")
        self.port = int(self.url.rpartition(":")[2])

    @property
    def log(self):
        return self._log.read_text()

    @property
    def link(self):
        return self.awaited(r"Dashboard: (\S+)")

    def awaited(self, pattern):
        eventually(lambda: re.search(pattern, self.log) or self.process.poll() is not None, 200)
        found = re.search(pattern, self.log)
        assert found, self.log
        return found[1]
