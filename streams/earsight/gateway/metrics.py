"""Prometheus metrics. They are open to anyone, so none names a person."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from earsight.gateway.intake import Intake
from earsight.gateway.services import Services
from earsight.status import Status
from earsight.store.connection import is_outage

_FRESH_S = 1.0


class Metrics(Collector):
    """The namespace's figures are the same from every gateway; those named `gateway` are this process's."""

    def __init__(self, services: Services) -> None:
        self.answers: Counter[int] = Counter()
        self._services = services
        self._status: Status | None = None
        self._stale_at = 0.0
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    async def exposition(self) -> bytes:
        """However often it is asked, it reads the store once a second at most."""
        if time.monotonic() >= self._stale_at:
            try:
                self._status = await self._services.status()
            except Exception as error:
                if not is_outage(error):
                    raise
                self._status = None
            self._stale_at = time.monotonic() + _FRESH_S
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        services, now = self._services, self._status
        intakes: dict[str, Intake[Any]] = {"music": services.listens, "gaze": services.gaze}
        yield _counter("gateway_responses", "HTTP answers", ["code"], {(str(c),): n for c, n in self.answers.items()})
        durable = {(name,): intake.durable_events for name, intake in intakes.items()}
        yield _counter("gateway_events", "Events acknowledged as durable", ["pipeline"], durable)
        waiting = {(name,): intake.waiting_bytes for name, intake in intakes.items()}
        yield _gauge("gateway_waiting_bytes", "Events not yet durable", ["pipeline"], waiting)
        yield _gauge("gateway_sockets", "Open gaze WebSockets", [], {(): services.sockets})
        yield _gauge("storage_up", "Whether Redis, and Kafka if used, answered", [], {(): now is not None})
        if now is None:
            return
        outcomes = {
            (name, outcome): getattr(events, outcome)
            for name, events in now.events.items()
            for outcome in events.__struct_fields__
        }
        yield _counter("events", "Events that the agents have handled", ["pipeline", "outcome"], outcomes)
        yield _counter("dead_letters", "Events refused by the agents", [], {(): now.dead_letters})
        yield _gauge("lag_records", "Kafka records not yet applied", [], {(): now.lag})
        for name in ("listens", "listeners", "artists", "workers", "recordings", "tasks"):
            yield _gauge(name, f"The namespace's {name}", [], {(): getattr(now, name)})
        ages = {(name,): time.time() - model.trained_at for name, model in now.models.items()}
        yield _gauge("model_age_seconds", "Since the serving version was trained", ["model"], ages)
        versions = {(name,): model.version for name, model in now.models.items()}
        yield _gauge("model_version", "The serving version", ["model"], versions)


def _family(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    meaning: str,
    labels: list[str],
    values: Mapping[Any, float],
) -> Metric:
    family = kind(f"earsight_{name}", meaning, labels=labels)
    for labelled, value in values.items():
        family.add_metric(labelled, value)
    return family


_counter = partial(_family, CounterMetricFamily)
_gauge = partial(_family, GaugeMetricFamily)
