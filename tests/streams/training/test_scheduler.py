import subprocess
import sys

import numpy as np
import pytest

from earsight.errors import EarsightError, NewerFormat
from earsight.training import lease, registry
from earsight.training.scheduler import Fitted, Scheduler, refit, request_refit
from tests.services import eventually
from tests.streams.stewardship.people import contents

STUCK_TRAINER = """
import pathlib, sys
from earsight.settings import Settings
from earsight.store.connection import open_store
from earsight.training import lease
lease.LEASE_S = 3
with open_store(Settings(pathlib.Path(), sys.argv[1], namespace=sys.argv[2])) as store:
    with lease.Lease(store, "toy").taken(wait=True):
        print(flush=True)
        sys.stdin.read()
"""


class Toy:
    name = "toy"

    def __init__(self, during_fit=lambda store: None, weight=1.0):
        self.data, self.during_fit, self.weight = "first", during_fit, weight

    def revision(self, store):
        return self.data

    def fit(self, store):
        self.during_fit(store)
        return Fitted(np.array([self.weight]), {})

    def published(self, store, version):
        pass


def test_a_job_runs_when_its_data_has_changed_or_on_request(store):
    job, scheduler = Toy(), Scheduler(store, [], interval_s=0)
    assert scheduler.run_if_due(job).version == 1
    assert scheduler.run_if_due(job) is None
    job.data = "second"
    assert Scheduler(store, [], interval_s=3600).run_if_due(job) is None
    assert scheduler.run_if_due(job).version == 2
    request_refit(store, job.name)
    assert Scheduler(store, [], interval_s=3600).run_if_due(job).version == 3
    assert sum(name.startswith(b"model:") for _, name in contents(store)) == 1


def test_one_trainer_runs_a_job_and_another_takes_over_when_it_dies(store):
    scheduler, settings = Scheduler(store, [], interval_s=0), store.settings
    command = [sys.executable, "-c", STUCK_TRAINER, settings.redis, settings.namespace]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        first.stdout.readline()
        assert scheduler.run_if_due(Toy()) is None
        first.kill()
    assert eventually(lambda: scheduler.run_if_due(Toy())).version == 1


def test_a_trainer_that_lost_its_lease_publishes_nothing(store):
    def be_overtaken(store):
        store.common.redis.delete(lease.Lease(store, "toy").key)
        refit(store, Toy(weight=2.0))

    with pytest.raises(registry.CalledOff):
        refit(store, Toy(be_overtaken))
    assert registry.Serving(store, "toy", np.ndarray).get()[1].tolist() == [2.0]


def test_a_fit_that_an_erasure_calls_off_starts_again_at_once(store):
    scheduler = Scheduler(store, [], interval_s=3600)
    request_refit(store, "toy")
    assert scheduler.run_if_due(Toy(lambda store: registry.retire(store, "toy"))) is None
    assert scheduler.run_if_due(Toy())


def test_a_model_that_diverged_leaves_the_serving_one(store):
    refit(store, Toy())
    with pytest.raises(EarsightError, match="diverged"):
        refit(store, Toy(weight=np.nan))
    assert registry.latest(store, "toy").version == 1


def test_an_unreadable_or_newer_model_is_refused(store, monkeypatch):
    refit(store, Toy())
    with pytest.raises(EarsightError, match="cannot be read"):
        registry.Serving(store, "toy", str).get()
    monkeypatch.setattr(registry, "MODEL_FORMAT", 0)
    with pytest.raises(NewerFormat):
        registry.Serving(store, "toy", np.ndarray).get()
