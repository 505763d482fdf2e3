"""What users install and deploy, outside the checkout."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import uv

from tests.services import require, require_program

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def install(requirement, home):
    run(uv.find_uv_bin(), "venv", "--python", sys.executable, home / "env")
    run(uv.find_uv_bin(), "pip", "install", "--python", home / "env", "-c", ROOT / "requirements.txt", requirement)
    return home / "env" / "bin" / "earsight"


def test_the_wheel_runs_the_demo_with_no_server_installed(tmp_path):
    run(uv.find_uv_bin(), "build", "--wheel", "--out-dir", tmp_path, ROOT)
    earsight = install(next(tmp_path.glob("*.whl")), tmp_path)
    bare = {"PATH": str(earsight.parent), "HOME": str(tmp_path)} | {k: v for k, v in os.environ.items() if "BLAS" in k}
    shown = run(earsight, "demo", cwd=tmp_path, env=bare)
    assert "90,000 simulated listens" in shown
    assert "720 simulated tasks" in shown
    assert list((tmp_path / "env").glob("lib/*/site-packages/earsight/dashboard/static/index.html"))


def test_it_installs_from_a_git_url(tmp_path):
    require((ROOT / ".git").exists(), "this is not a git checkout")
    earsight = install(f"git+{ROOT.as_uri()}", tmp_path)
    assert json.loads(run(earsight, "--data-dir", tmp_path / "data", "status", "--json", cwd=tmp_path))["listens"] == 0


def test_compose_is_valid_private_and_runs_the_kafka_that_is_tested():
    require_program("docker-compose")
    services = json.loads(run("docker-compose", "config", "--format", "json", cwd=ROOT))["services"]
    tested = re.search(r"kafka_2.13</artifactId>\s*<version>(.*?)<", (ROOT / "infra/kafka/pom.xml").read_text())[1]
    assert services["kafka"]["image"] == f"apache/kafka:{tested}"
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    assert all(service["healthcheck"] and service["volumes"] for service in services.values())


def test_help_imports_nothing_heavy():
    imported = run(sys.executable, "-c", "import sys, earsight.cli.main; print(*sys.modules)").split()
    assert not {"numpy", "numba", "redis", "pyarrow", "faust", "fastapi", "torch"} & set(imported)
