"""How a namespace stands: what it holds, what waits, what was refused, and which models serve."""

from typing import TYPE_CHECKING, Any

import msgspec

from earsight.gaze import queries as gaze
from earsight.music import charts as music
from earsight.pipelines import PIPELINES
from earsight.store import dead_letters
from earsight.store.commit import ACCEPTED, DUPLICATES, REFUSED, counters
from earsight.store.connection import Store
from earsight.store.dead_letters import DeadLetter
from earsight.training import registry

if TYPE_CHECKING:
    from earsight.transport.brokers import Brokers

_DEAD_LETTERS_SHOWN = 20


class Events(msgspec.Struct, frozen=True):
    """Running totals since the namespace began."""

    accepted: int
    duplicates: int
    refused: int


class Model(msgspec.Struct, frozen=True):
    version: int
    trained_at: float
    figures: dict[str, Any]


class Status(msgspec.Struct, frozen=True):
    namespace: str
    transport: str
    partitions: int
    listens: int
    listeners: int
    artists: int
    dataset: str | None
    workers: int
    recordings: int
    tasks: int
    detector: str | None
    events: dict[str, Events]
    lag: int  # Kafka records not yet applied; local mode acknowledges only what is
    lag_by_topic: dict[str, int]
    dead_letters: int
    latest_dead_letters: list[DeadLetter]
    models: dict[str, Model]


def status(store: Store, brokers: "Brokers | None") -> Status:
    totals = {pipeline: counters(store, pipeline) for pipeline in PIPELINES}
    shards = [shard for pipeline in PIPELINES for shard in store.shards(pipeline)]
    lag = brokers.lag() if brokers else {}
    return Status(
        namespace=store.settings.namespace,
        transport="kafka" if brokers else "local",
        partitions=store.partitions,
        dataset=store.setting("dataset"),
        **msgspec.structs.asdict(music.totals(store)),
        **msgspec.structs.asdict(gaze.totals(store)),
        events={name: Events(own[ACCEPTED], own[DUPLICATES], own[REFUSED]) for name, own in totals.items()},
        lag=sum(lag.values()),
        lag_by_topic=lag,
        dead_letters=sum(own[REFUSED] for own in totals.values()),
        latest_dead_letters=dead_letters.latest(shards, _DEAD_LETTERS_SHOWN),
        models={v.name: Model(v.version, v.trained_at, v.figures) for v in registry.versions(store)},
    )
