"""Where a deployment keeps its state and how it reaches Kafka."""

import os
import re
from dataclasses import dataclass, field, fields
from pathlib import Path

from earsight.errors import BadInput

DEFAULT_NAMESPACE = "default"
DEFAULT_PARTITIONS = 8
MAX_PARTITIONS = 256


@dataclass(frozen=True)
class Settings:
    data_dir: Path
    redis: str | None = field(default=None, repr=False)  # the URL may hold a password
    kafka: str | None = None
    namespace: str = DEFAULT_NAMESPACE
    partitions: int = DEFAULT_PARTITIONS  # for a new namespace; one that exists keeps its own

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", self.namespace):
            raise BadInput("--namespace takes 1 to 64 letters, digits, hyphens or underscores.")
        if not 1 <= self.partitions <= MAX_PARTITIONS:
            raise BadInput(f"--partitions must be from 1 to {MAX_PARTITIONS}.")

    def environment(self) -> dict[str, str]:
        """The environment in which another Earsight process has these settings."""
        ours = {f"EARSIGHT_{f.name.upper()}": str(getattr(self, f.name) or "") for f in fields(self)}
        return {**os.environ, **ours}
