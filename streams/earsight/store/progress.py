"""How far each source has been applied to a partition, and what came of a run's events."""

from collections import Counter
from dataclasses import dataclass

import msgspec

from earsight.store.commit import ACCEPTED, DUPLICATES, Commit
from earsight.store.connection import Shard

_RUN_TTL_S = 86_400
_REFUSED = "refused:"


class Receipt(msgspec.Struct, frozen=True):
    accepted: int
    duplicates: int
    refused: dict[str, int]  # events, by reason


@dataclass(frozen=True)
class Source:
    """An ordered stream of records into one shard: a partition of a Kafka topic, or of a local run."""

    name: str
    pipeline: str
    shard: Shard
    lasting: bool  # a local run's offset is only needed while that run might retry
    public: bool = False

    def next_offset(self) -> int | None:
        stored = self.shard.redis.get(self.shard.key(f"offset:{self.name}"))
        return None if stored is None else int(stored)

    def advance(self, commit: Commit, offset: int) -> None:
        commit.writes.set(commit.key(f"offset:{self.name}"), offset, ex=None if self.lasting else _RUN_TTL_S)


def credit(commit: Commit, run: str) -> None:
    """Add the commit's outcome to the run's receipt."""
    outcome = {name: commit.counts[name] for name in (ACCEPTED, DUPLICATES)}
    outcome |= {_REFUSED + reason: events for reason, events in commit.refused.items()}
    for field, events in outcome.items():
        commit.writes.hincrby(commit.key(f"run:{run}"), field, events)
    commit.writes.expire(commit.key(f"run:{run}"), _RUN_TTL_S)


def receipt(shards: list[Shard], run: str) -> Receipt:
    total: Counter[str] = Counter()
    for shard in shards:
        total.update({field.decode(): int(n) for field, n in shard.redis.hgetall(shard.key(f"run:{run}")).items()})
    refused = {field.removeprefix(_REFUSED): n for field, n in total.items() if field.startswith(_REFUSED)}
    return Receipt(total[ACCEPTED], total[DUPLICATES], refused)
