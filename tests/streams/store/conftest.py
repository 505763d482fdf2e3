import subprocess

import pytest

from tests.services import require_program


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A directory with a self-signed `cert.pem` for 127.0.0.1, and its `key.pem`."""
    require_program("openssl")
    directory = tmp_path_factory.mktemp("certificate")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -keyout key.pem -out cert.pem -subj /CN=earsight-test"
    subprocess.run(
        [*command.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=directory, check=True, capture_output=True
    )
    return directory
