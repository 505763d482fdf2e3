"""Refits each model on an interval, only when its data has changed, and early on request."""

import logging
import threading
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Protocol

from earsight.errors import NotEnoughData
from earsight.store.connection import Store, is_outage
from earsight.training import registry
from earsight.training.lease import Lease
from earsight.training.registry import ModelVersion

_POLL_S = 1.0
_FIRST_FIT_QUIET_S = 5.0

log = logging.getLogger(__name__)


class Fitted(NamedTuple):
    model: object  # anything that `earsight.packing.pack` takes
    figures: object  # a Struct or dict of held-out figures, shown as JSON


class Job(Protocol):
    @property
    def name(self) -> str: ...

    def revision(self, store: Store) -> str:
        """A cheap mark that changes whenever the training data does."""

    def watch(self, store: Store) -> None:
        """Called every second or so, to judge the serving version and perhaps `request_refit`."""

    def fit(self, store: Store) -> Fitted:
        """Raises `NotEnoughData` if it is too early."""

    def published(self, store: Store, version: ModelVersion) -> None:
        """Bring whatever is derived from the model up to date."""


def refit(store: Store, job: Job) -> ModelVersion:
    """Fit and publish now, after any fit that is under way."""
    lease = Lease(store, job.name)
    with lease.taken(wait=True):
        return _fit(store, job, lease)


def request_refit(store: Store, name: str) -> None:
    """Have a trainer refit without waiting for its interval."""
    store.common.redis.hset(store.common.key("refits"), name, 1)


class Scheduler:
    def __init__(self, store: Store, jobs: Sequence[Job], interval_s: float) -> None:
        self._store, self._jobs, self._interval_s = store, jobs, interval_s
        self._started = time.time()
        self._seen: dict[str, tuple[str, float]] = {}  # each job's revision, and since when
        self._failed: dict[str, tuple[str, float]] = {}  # the revision that could not be fitted, and when

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            for job in self._jobs:
                self._store.patiently(partial(self._poll, job), stop)
            stop.wait(_POLL_S)

    def _poll(self, job: Job) -> None:
        self._store.verify()
        try:
            job.watch(self._store)
        except Exception as error:
            if is_outage(error):
                raise
            log.exception("Watching the %s model failed.", job.name)
        self.run_if_due(job)

    def run_if_due(self, job: Job) -> ModelVersion | None:
        if not self._due(job):
            return None
        lease = Lease(self._store, job.name)
        with lease.taken(wait=False) as won:
            if not (won and self._due(job)):  # another trainer may just have finished
                return None
            revision = job.revision(self._store)
            try:
                version = _fit(self._store, job, lease)
            except NotEnoughData as reason:
                log.debug("No %s model yet: %s", job.name, reason)
                self._failed[job.name] = revision, 0.0
            except registry.CalledOff as reason:
                log.info("%s", reason)
            except Exception as error:
                if is_outage(error):
                    raise
                log.exception("Training the %s model failed; the serving version stays.", job.name)
                self._failed[job.name] = "", time.time()
            else:
                log.info("Published version %d of the %s model.", version.version, job.name)
                return version
        return None

    def _due(self, job: Job) -> bool:
        common, now, revision = self._store.common, time.time(), job.revision(self._store)
        if self._seen.get(job.name, (None,))[0] != revision:
            self._seen[job.name] = revision, now
        failed_revision, failed_at = self._failed.get(job.name, (None, 0.0))
        if revision == failed_revision or now - failed_at < self._interval_s:
            return False
        if common.redis.hexists(common.key("refits"), job.name):
            return True
        if serving := registry.latest(self._store, job.name):
            return revision != serving.revision and now - serving.trained_at >= self._interval_s
        # A first model need not wait for the interval, only for a replay to finish.
        return now - self._seen[job.name][1] >= _FIRST_FIT_QUIET_S or now - self._started >= self._interval_s


def _fit(store: Store, job: Job, lease: Lease) -> ModelVersion:
    revision = job.revision(store)  # before the data is read, so that what arrives meanwhile counts as new
    version = registry.publish(store, lease, revision, *job.fit(store))
    store.common.redis.hdel(store.common.key("refits"), job.name)
    job.published(store, version)
    return version
