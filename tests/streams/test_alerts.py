import re
import subprocess
from pathlib import Path

from tests.services import require_program
from tests.streams.gateway.running import start

MONITORING = Path(__file__).parents[2] / "infra" / "monitoring"


def test_the_rules_fire_when_they_should():
    require_program("promtool")
    result = subprocess.run(["promtool", "test", "rules", MONITORING / "alerts_test.yml"], capture_output=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_rules_use_metrics_that_the_gateway_has(settings):
    with start(settings) as gateway:
        exposed = set(re.findall(r"# TYPE (\w+)", gateway.http.get("/metrics").text))
    assert set() < set(re.findall(r"earsight_\w+", (MONITORING / "alerts.yml").read_text())) <= exposed
