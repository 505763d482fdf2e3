"""Real servers and real Earsight processes, restarted when they end as a service manager would."""

import re
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from enum import StrEnum

import psutil

from earsight.settings import Settings
from earsight.store.commit import ACCEPTED, counters
from earsight.store.connection import is_outage, open_store
from earsight.transport.brokers import Brokers
from infra.kafka.broker import Broker, free_port
from tests.chaos.proxy import Proxy
from tests.services import RedisServer, eventually

PATIENCE_S = 240
PARTITIONS = 4
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Mode(StrEnum):
    KAFKA = "kafka"
    LOCAL = "local"  # with the data directory's own server
    REDIS = "redis"  # without Kafka, on a --redis server


class Process:
    """One command, with a log for each time that it runs."""

    def __init__(self, deployment, name, *arguments):
        self._deployment, self.name, self._arguments, self.runs = deployment, name, arguments, 0
        self.start()

    def start(self):
        deployment, self.runs = self._deployment, self.runs + 1
        self.log = deployment.logs / f"{self.name}.{self.runs}.log"
        command = [sys.executable, "-m", deployment.program, *map(str, self._arguments)]
        with self.log.open("w") as log:
            environment = deployment.settings.environment() | _ONE_THREAD
            self.popen = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def is_ready(self):
        return self.popen.poll() is None and re.search("Listening on|Working on", self.log.read_text())

    def children(self):
        with suppress(psutil.Error):
            return psutil.Process(self.popen.pid).children() if self.popen.poll() is None else []
        return []

    def kill(self):
        self.popen.kill()
        self.popen.wait()


class Deployment:
    def __init__(self, directory, mode, program="earsight", workers=2, interval_s=30):
        self.directory, self.mode, self.program = directory, mode, program
        self.logs, self.port, self.roles = directory / "output", free_port(), {}
        self.supervising = threading.RLock()  # held to keep an ended process from being restarted
        self.ended = threading.Event()
        self._workers, self._interval, self._joined = workers, ("--interval", interval_s), 0

    @contextmanager
    def running(self):
        self.logs.mkdir(parents=True)
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job hands down ignoring it
        with ExitStack() as stack:
            self.settings = direct = Settings(self.directory / "data", partitions=PARTITIONS)
            if self.mode != Mode.LOCAL:
                options = ("--appendfsync", "always", "--aof-use-rdb-preamble", "no")
                self.redis = stack.enter_context(RedisServer(self.directory / "redis", *options))
                self.proxy = stack.enter_context(closing(Proxy(self.redis.port)))
                direct = replace(direct, redis=self.redis.url)
                if self.mode == Mode.KAFKA:
                    self.kafka = Broker(self.directory / "kafka")
                    self.kafka.start()
                    stack.callback(self.kafka.kill)
                    direct = replace(direct, kafka=self.kafka.address)
                self.settings = replace(direct, redis=self.proxy.url)
            self.store = stack.enter_context(open_store(direct))
            stack.callback(lambda: [process.kill() for process in self.roles.values()])
            if self.mode == Mode.KAFKA:
                self.brokers = stack.enter_context(closing(Brokers(self.store)))
                self.roles["gateway"] = Process(self, "gateway", "gateway", "--port", self.port)
                self.roles["trainer"] = Process(self, "trainer", "trainer", *self._interval)
                for _ in range(self._workers):
                    self.add_worker()
            else:
                self.roles["gateway"] = Process(self, "serve", "serve", "--port", self.port, *self._interval)
            supervisor = threading.Thread(target=self._supervise)
            supervisor.start()
            stack.callback(supervisor.join)
            stack.callback(self.ended.set)
            yield self

    def add_worker(self):
        with self.supervising:
            self._joined += 1
            name = f"worker-{self._joined}"
            self.roles[name] = Process(self, name, "worker")

    def workers(self):
        return [process for name, process in self.roles.items() if name.startswith("worker")]

    def until(self, condition, patience_s=PATIENCE_S):
        """Its first true result, through outages. Waiting in vain is a stall, and fails the schedule."""

        def attempt():
            assert not self.ended.is_set()
            try:
                return condition()
            except Exception as error:
                if not is_outage(error):
                    raise
                return False

        return eventually(attempt, patience_s)

    def accepted(self):
        return [counters(self.store, pipeline)[ACCEPTED] for pipeline in ("music", "gaze")]

    def tracebacks(self):
        """The logs of the processes that failed without a clear message."""
        return [log.name for log in sorted(self.logs.iterdir()) if "Traceback" in log.read_text()]

    def _supervise(self):
        while not self.ended.wait(0.2):
            with self.supervising:
                for process in self.roles.values():
                    if process.popen.poll() is not None:
                        process.start()
