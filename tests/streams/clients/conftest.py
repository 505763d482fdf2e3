import pytest

from tests.browser import chromium, page  # noqa: F401
from tests.streams.clients.relay import Relay
from tests.streams.gateway.running import gateway  # noqa: F401


@pytest.fixture
def token(gateway):  # noqa: F811
    return gateway.token("worker", "w1")


@pytest.fixture
def relay(gateway):  # noqa: F811
    with Relay(gateway.url) as link:
        yield link
