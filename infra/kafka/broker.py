"""Apache Kafka without Docker: one KRaft node on loopback, from jars that Maven resolves.

`python infra/kafka/broker.py DIRECTORY [PORT]` runs it until Ctrl-C. The tests start their own through `Broker`.
"""

import base64
import contextlib
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Mapping
from pathlib import Path

_POM = Path(__file__).with_name("pom.xml")
_JARS = _POM.with_name("target") / "dependency"
_START_TIMEOUT_S = 120


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def resolve_jars() -> None:
    stamp = _JARS / "resolved.xml"
    if not stamp.exists() or stamp.read_bytes() != _POM.read_bytes():
        for jar in _JARS.glob("*.jar"):
            jar.unlink()
        subprocess.run(["mvn", "-q", "-B", "-f", _POM, "dependency:copy-dependencies"], check=True)
        stamp.write_bytes(_POM.read_bytes())


class Broker:
    """Keeps its data in `directory`, so it can be stopped and started again."""

    def __init__(self, directory: Path, port: int | None = None, settings: Mapping[str, object] | None = None) -> None:
        self.directory, self.address = directory, f"127.0.0.1:{port or free_port()}"
        controller = f"127.0.0.1:{free_port()}"
        self._settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "log.dirs": directory / "logs",
            "auto.create.topics.enable": "false",
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            **(settings or {}),
        }

    def start(self) -> None:
        resolve_jars()
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        properties, log = self.directory / "server.properties", self.directory / "kafka.log"
        properties.write_text("".join(f"{name}={value}\n" for name, value in self._settings.items()))
        java = ["java", "-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", f"{_JARS}/*"]
        with log.open("w") as output:
            if not (self.directory / "logs" / "meta.properties").exists():
                cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
                formatting = [
                    *java,
                    "kafka.tools.StorageTool",
                    "format",
                    f"--cluster-id={cluster}",
                    "-c",
                    str(properties),
                ]
                subprocess.run(formatting, stdout=output, stderr=output, check=True)
            self.process = subprocess.Popen([*java, "kafka.Kafka", properties], stdout=output, stderr=output)
        deadline = time.monotonic() + _START_TIMEOUT_S
        while "Kafka Server started" not in log.read_text():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"Kafka did not start; see {log}")
            time.sleep(0.1)

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


if __name__ == "__main__":
    broker = Broker(Path(sys.argv[1]).absolute(), int(sys.argv[2]) if sys.argv[2:] else 9092)
    broker.start()
    print(f"Kafka is ready: earsight --kafka {broker.address} ...  (Ctrl-C stops it)", flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        broker.process.wait()
    broker.stop()
