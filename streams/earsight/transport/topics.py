"""The names of a namespace's Kafka topics, and how long each keeps its records."""

from dataclasses import dataclass

from earsight.settings import DEFAULT_NAMESPACE
from earsight.transport.batch import MAX_BATCH_BYTES

MAX_RECORD_BYTES = MAX_BATCH_BYTES + 2**16
PUBLIC = {"music": "listens", "gaze": "gaze"}
_HOUR_MS = 3_600_000
_RETENTION_HOURS = {"music": 7 * 24, "gaze": 24, "advice": 24}  # gaze is biometric


@dataclass(frozen=True)
class Topics:
    namespace: str

    def named(self, name: str) -> str:
        return f"earsight.{name}" if self.namespace == DEFAULT_NAMESPACE else f"earsight.{self.namespace}.{name}"

    @property
    def group(self) -> str:
        return self.named("workers")

    def public(self, pipeline: str) -> str:
        """One JSON event a record, from any producer."""
        return self.named(PUBLIC[pipeline])

    def batches(self, pipeline: str) -> str:
        """Earsight's own batches, partitioned by listener or worker."""
        return self.named(f"{pipeline}-batches")

    def consumed(self) -> list[str]:
        return [name(pipeline) for name in (self.public, self.batches) for pipeline in PUBLIC]

    def configurations(self) -> dict[str, dict[str, str]]:
        hours = {self.named("advice"): _RETENTION_HOURS["advice"]}
        hours |= {name(p): _RETENTION_HOURS[p] for p in PUBLIC for name in (self.public, self.batches)}
        return {
            topic: {
                "retention.ms": str(kept * _HOUR_MS),
                "segment.ms": str(_HOUR_MS),  # retention removes only closed segments
                "message.timestamp.type": "LogAppendTime",  # so that it does not rest on producers' clocks
                "max.message.bytes": str(MAX_RECORD_BYTES),
            }
            for topic, kept in hours.items()
        }
