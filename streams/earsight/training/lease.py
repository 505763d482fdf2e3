"""The right to run a job: held by one process, renewed while it lives, and free soon after it dies."""

import contextlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import redis

from earsight.store.connection import Store

LEASE_S = 15


class Lease:
    def __init__(self, store: Store, name: str) -> None:
        self.name = name
        self.key = store.common.key(f"lease:{name}")
        self._lock = store.common.redis.lock(self.key, timeout=LEASE_S, sleep=0.05, thread_local=False)

    def held(self) -> bool:
        return bool(self._lock.owned())

    @contextmanager
    def taken(self, *, wait: bool) -> Iterator[bool]:
        """Whether the lease was won; with `wait`, always."""
        if not self._lock.acquire(blocking=wait):
            yield False
            return
        done = threading.Event()
        threading.Thread(target=self._renew, args=(done,), daemon=True).start()
        try:
            yield True
        finally:
            done.set()
            with contextlib.suppress(redis.RedisError):
                self._lock.release()

    def _renew(self, done: threading.Event) -> None:
        while not done.wait(LEASE_S / 5):
            with contextlib.suppress(redis.RedisError):  # publishing checks whether it was lost
                self._lock.reacquire()
