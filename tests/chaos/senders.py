"""Clients that behave as the docs ask: each sends a step again until it is acknowledged, and then the next."""

import json
import threading
from contextlib import closing

import httpx
import msgspec
from kafka import KafkaProducer
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from earsight.gateway import tokens
from earsight.gateway.tokens import Role
from earsight.gaze.events import Label, encode_event
from tests.chaos import load
from tests.chaos.deployment import PATIENCE_S, Process


class Sender(threading.Thread):
    def __init__(self, deployment, steps, pause_s):
        super().__init__(daemon=True)
        self.deployment, self._steps, self._pause_s = deployment, steps, pause_s
        self.acknowledged = 0
        self.stopping, self.failure = threading.Event(), None

    def run(self):
        try:
            for step in self._steps:
                self.send(step)
                self.acknowledged += 1
                if self.stopping.wait(self._pause_s):
                    return
        except BaseException as error:
            self.failure = error


class GatewaySender(Sender):
    def __init__(self, deployment, seed, pause_s=0.15):
        super().__init__(deployment, load.live(seed, "gateway"), pause_s)
        self._http = httpx.Client(base_url=f"http://127.0.0.1:{deployment.port}", timeout=30, trust_env=False)
        self._secrets = {}

    def run(self):
        with self._http:
            super().run()

    def send(self, step):
        payload = [
            {"listened_at": one.listened_at, "track_metadata": {"artist_name": one.artist, "track_name": one.track}}
            for one in step.listens
        ]
        body, person = json.dumps({"listen_type": "import", "payload": payload}), step.listens[0].listener
        self.deployment.until(lambda: self._post("/1/submit-listens", body, (Role.LISTENER, person)))
        if isinstance(step.gaze[0], Label):
            body = msgspec.json.encode(step.gaze)
            self.deployment.until(lambda: self._post("/api/v1/gaze/events", body, (Role.ADMIN, None)))
        else:
            self.deployment.until(lambda: self._stream(step.gaze))

    def send_malformed(self):
        for path, person in (("/1/submit-listens", (Role.LISTENER, "x")), ("/api/v1/gaze/events", (Role.ADMIN, None))):
            self.deployment.until(lambda p=path, who=person: self._post(p, b'{"type": \xff', who, expected=400))

    def _post(self, path, body, person, expected=200):
        try:
            headers = {"Authorization": f"Token {self._secret(person)}", "Content-Type": "application/json"}
            response = self._http.post(path, content=body, headers=headers)
        except httpx.TransportError:
            return False
        return response.status_code == expected or self._passing(response.status_code, response.text, person)

    def _stream(self, events):
        person, first = (Role.ADMIN, None), events[0]
        hello = {"type": "hello", "token": self._secret(person), "worker": first.worker, "recording": first.recording}
        try:
            with connect(f"ws://127.0.0.1:{self.deployment.port}/api/v1/gaze/stream", proxy=None) as socket:
                socket.send(json.dumps(hello))
                if (answer := json.loads(socket.recv(30)))["type"] == "ready":
                    socket.send(msgspec.json.encode(events).decode())
                    answer = json.loads(socket.recv(30))
        except (OSError, WebSocketException):
            return False
        return answer["type"] == "ack" or self._passing(answer["code"], answer, person)

    def _passing(self, code, answer, person):
        assert code in (401, 503), answer
        if code == 401:  # Kafka cannot refill tokens
            self._secrets.pop(person, None)
        return False

    def _secret(self, person):
        if person not in self._secrets:
            self._secrets[person] = tokens.create(self.deployment.store, *person)[0]
        return self._secrets[person]


class TopicSender(Sender):
    """Another team's producer, which hashes keys in its own way."""

    def __init__(self, deployment, seed, pause_s=0.15):
        super().__init__(deployment, load.live(seed, "topic"), pause_s)
        waits = {"delivery_timeout_ms": 1000 * PATIENCE_S, "max_block_ms": 1000 * PATIENCE_S}
        self.producer = KafkaProducer(bootstrap_servers=deployment.kafka.address, reconnect_backoff_max_ms=500, **waits)

    def run(self):
        with closing(self.producer):
            super().run()

    def send(self, step):
        public = self.deployment.brokers.topics.public
        sent = [self.producer.send(public("music"), msgspec.json.encode(one)) for one in step.listens]
        sent += [self.producer.send(public("gaze"), encode_event(one), one.worker.encode()) for one in step.gaze]
        for future in sent:
            future.get()


class ReplaySender(Sender):
    def __init__(self, deployment, seed):
        super().__init__(deployment, load.files(seed, deployment.directory), pause_s=1.0)
        self.process, self._runs = None, 0

    def send(self, file):
        options = ("--speed", file.speed) if file.speed else ("--source", file.source)

        def replayed():
            self._runs += 1
            self.process = Process(self.deployment, f"replay-{self._runs}", "replay", file.path, *options)
            try:
                return self.process.popen.wait(PATIENCE_S) == 0
            finally:
                self.process.kill()
                assert "were refused" not in self.process.log.read_text(), self.process.log

        self.deployment.until(replayed, 3 * PATIENCE_S)  # one file may meet several long outages in a row
