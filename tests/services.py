"""Real servers and the real command, for tests."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import pytest
import redis

from earsight.store.local_server import server_program
from infra.kafka.broker import free_port


def require(available, reason):
    """Skip for want of something that CI must have."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require_program(*names):
    for name in names:
        require(shutil.which(name), f"{name} is not installed")


def eventually(condition, timeout_s=60):
    """The first true result of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still {result!r} after {timeout_s} s"
        time.sleep(0.05)
    return result


class RedisServer:
    """A server on loopback that logs to `directory`, so it can be killed and started again."""

    def __init__(self, directory, *options):
        self.directory, self.options, self.port = directory, options, free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(self.url, retry=None, protocol=2)

    def start(self):
        self.directory.mkdir(parents=True, exist_ok=True)
        command = [server_program(), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        command += ["--appendonly", "yes", *self.options]
        self.process = subprocess.Popen(command, cwd=self.directory, stdout=subprocess.DEVNULL)
        eventually(self._answers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def _answers(self):
        try:
            return self.client.dbsize() >= 0
        except redis.AuthenticationError:
            return True
        except redis.ConnectionError:
            return False


class Cli:
    """Runs `earsight` in processes of its own, with the given settings."""

    def __init__(self, settings, started=None):
        self.settings, self._started = settings, [] if started is None else started

    def using(self, **changes):
        return Cli(replace(self.settings, **changes), self._started)

    def __call__(self, *arguments, check=True):
        result = subprocess.run(**self._invocation(arguments), capture_output=True, timeout=280)
        assert not check or result.returncode == 0, result.stderr
        return result

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def csv(self, *arguments):
        return list(csv.DictReader(io.StringIO(self(*arguments, "--csv").stdout)))

    def start(self, *arguments, **popen):
        """In the background, until the test ends."""
        self._started.append(subprocess.Popen(**self._invocation(arguments), **popen))
        return self._started[-1]

    def close(self):
        for process in self._started:
            process.terminate()
        for process in self._started:
            try:
                process.wait(20)
            finally:
                process.kill()

    def _invocation(self, arguments):
        command = [sys.executable, "-m", "earsight", *map(str, arguments)]
        return {"args": command, "env": self.settings.environment(), "text": True, "stdin": subprocess.DEVNULL}
