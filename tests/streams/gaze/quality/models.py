"""Putting a trained model, and workers new to it, into a test's own namespace."""

from dataclasses import replace

from earsight.gaze.quality.serving import MODEL, assessor
from earsight.training import registry
from earsight.training.lease import Lease
from earsight_models.gaze.simulate import Crowd, recordings


def copy_model(source, store):
    lease = Lease(store, MODEL)
    with lease.taken(wait=True):
        registry.publish(store, lease, "", assessor(source).published, registry.latest(source, MODEL).figures)


def newcomer(tasks=12, worker=100, **changes):
    *_, recording = recordings(Crowd(workers=17, tasks_per_worker=tasks, careless_share=0, failed_tracker_share=0))
    return replace(recording, worker=worker, **changes)
