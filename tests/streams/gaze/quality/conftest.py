import pytest

from earsight.gaze.quality.simulated import events
from earsight.gaze.quality.training import QualityJob
from earsight.store.connection import open_store
from earsight.training.scheduler import refit
from earsight_models.gaze.simulate import Crowd
from tests.streams.gaze.scripts import replay


@pytest.fixture(scope="session")
def trained(new_settings):
    """Twelve workers with labels and four without, all replayed before training. Tests must not change it."""
    with open_store(new_settings()) as store:
        replay(store, events(Crowd(workers=16, failed_tracker_share=0), labelled_workers=12))
        refit(store, QualityJob())
        yield store
