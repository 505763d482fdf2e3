import os
import uuid
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import hypothesis
import pytest

from earsight.settings import Settings
from earsight.store.connection import open_store
from infra.kafka.broker import Broker
from tests.services import Cli, RedisServer, require, require_program

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    path = Path(os.environ.get("EARSIGHT_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    require(path.is_dir(), f"the real data sets are not at {path}; set EARSIGHT_TEST_DATA")
    return path


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server.url


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """The address of a real Apache Kafka."""
    require_program("java", "mvn")
    broker = Broker(tmp_path_factory.mktemp("kafka"))
    broker.start()
    yield broker.address
    broker.kill()


@pytest.fixture(scope="session")
def new_settings(redis_url, tmp_path_factory):
    """Makes settings for a fresh namespace on the session's Redis; for Hypothesis and for wider fixtures."""
    data_dir = tmp_path_factory.mktemp("data")
    return lambda: Settings(data_dir, redis_url, namespace=f"t{uuid.uuid4().hex[:12]}", partitions=3)


@pytest.fixture
def settings(new_settings):
    return new_settings()


@pytest.fixture(params=["local", "kafka"])
def either_settings(request, settings):
    """A fresh namespace without Kafka, then one with."""
    return replace(settings, kafka=request.getfixturevalue("kafka")) if request.param == "kafka" else settings


@pytest.fixture
def store(settings):
    with open_store(settings) as opened:
        yield opened


@pytest.fixture
def cli(settings):
    """The command, on the same namespace as `store`. `cli.using(redis=None, data_dir=...)` is true local mode."""
    with closing(Cli(settings)) as command:
        yield command
