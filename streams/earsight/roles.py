"""The long-running parts of a deployment. Each is a context manager, so that `serve` can combine them."""

import logging
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from earsight.pipelines import PIPELINES
from earsight.settings import Settings
from earsight.store.connection import Store

Check = Callable[[], None]
"""Raises what stopped a role, if anything did."""

_RESTART_S = 5.0

log = logging.getLogger(__name__)


@contextmanager
def worker(store: Store) -> Iterator[Check]:
    """Agents on their share of the Kafka topics."""
    from earsight.agents.topics import TopicAgents

    agents = TopicAgents(store, PIPELINES, upkeep=True)
    agents.start()
    try:
        yield agents.check
    finally:
        agents.stop()


@contextmanager
def trainer_process(settings: Settings, interval_s: float) -> Iterator[None]:
    """Trainers in a child process, so that a fit never holds up an agent. It is restarted if it dies."""
    command = [sys.executable, "-m", "earsight", "trainer", "--interval", str(interval_s), "--attached"]
    stop = threading.Event()

    def supervise() -> None:
        while not stop.is_set():
            # It ends when its input closes, which happens even if this process is killed. A group of its own keeps
            # Ctrl-C from it; in a session of its own, Linux would give it a full share whatever its niceness.
            with subprocess.Popen(command, env=settings.environment(), stdin=subprocess.PIPE, process_group=0) as child:
                while child.poll() is None and not stop.wait(0.2):
                    pass
                child.kill()  # a fit may be deep in native code, and publishing is atomic
            if not stop.is_set():
                log.warning("The trainer ended with status %d; starting it again.", child.returncode)
                stop.wait(_RESTART_S)

    supervisor = threading.Thread(target=supervise, name="trainer")
    supervisor.start()
    try:
        yield
    finally:
        stop.set()
        supervisor.join()
