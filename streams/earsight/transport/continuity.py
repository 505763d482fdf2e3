"""Whether Kafka still carries on from where Redis stands, and the operator's way forward when it does not."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from earsight.errors import EarsightError
from earsight.store.commit import commit
from earsight.store.connection import Store
from earsight.transport.topics import Topics

if TYPE_CHECKING:
    from earsight.transport.brokers import Brokers, Place

_WAY_FORWARD = "Earsight has stopped. `earsight resume` shows what carrying on would mean."


class Standing(NamedTuple):
    """Of one partition."""

    position: int  # the next offset to apply
    first: int  # the oldest that Kafka holds
    end: int  # the next that it will give


class Identity(NamedTuple):
    """Of a topic."""

    id: str
    partitions: int


class Break(NamedTuple):
    """Something that stops the workers, and what mends it."""

    description: str
    settings: dict[str, str]
    offsets: dict["Place", int]


def require_held(place: "Place", standing: Standing) -> None:
    position, first, end = standing
    if not first <= position <= end:
        raise EarsightError(
            f"Redis needs {place[0]} partition {place[1]} from offset {position}, but Kafka holds only {first} to "
            f"{end}. Going on would lose events, so {_WAY_FORWARD}"
        )


def require_same(store: Store, topic: str, found: Identity, *, public: bool) -> None:
    """The first sight of a topic fixes what it must stay."""
    if not public and store.setting(f"topic:{topic}") is None and found.partitions != store.partitions:
        if not store.holds_data():
            store.common.redis.hdel(store.common.key("settings"), "partitions")
        raise EarsightError(
            f"Topic {topic} has {found.partitions} partitions, but this namespace has {store.partitions}. Earsight has "
            f"stopped. To refill an empty Redis from it, give --partitions {found.partitions}; or delete the topic."
        )
    if store.claim(f"topic:{topic}", found.id) != found.id:
        raise recreated(topic)
    if not public and (held := int(store.claim(f"partitions:{topic}", str(store.partitions)))) != found.partitions:
        raise EarsightError(f"Topic {topic} was repartitioned from {held} to {found.partitions}. {_WAY_FORWARD}")


def was_fed_by_kafka(store: Store) -> bool:
    return any(store.setting(f"topic:{topic}") for topic in Topics(store.settings.namespace).consumed())


def recreated(topic: str) -> EarsightError:
    return EarsightError(
        f"Topic {topic} was deleted or recreated, so the offsets in Redis mean nothing in it. {_WAY_FORWARD}"
    )


def breaks(store: Store, brokers: "Brokers") -> Iterator[Break]:
    for topic, found in brokers.identities().items():
        standings = brokers.standings([(topic, partition) for partition in range(found.partitions)])
        public = brokers.source((topic, 0)).public
        if not public and found.partitions < store.partitions:
            raise EarsightError(f"Topic {topic} needs {store.partitions} partitions. Delete it, or add partitions.")
        settings = {f"topic:{topic}": found.id} | ({} if public else {f"partitions:{topic}": str(found.partitions)})
        if store.setting(f"topic:{topic}") not in (None, found.id):
            said = (
                f"{topic} is a new topic. It will be read from its start; what the old one had not delivered is lost."
            )
            yield Break(said, settings, {place: standing.first for place, standing in standings.items()})
            continue
        if not public and found.partitions != int(store.setting(f"partitions:{topic}") or store.partitions):
            yield Break(f"{topic} has more partitions than this namespace uses. Nothing is lost.", settings, {})
        for place, (position, first, end) in standings.items():
            where = f"{topic} partition {place[1]}"
            if position < first:
                yield Break(
                    f"{where}: {first - position:,} records left Kafka before they were applied.", {}, {place: first}
                )
            elif position > end:
                yield Break(
                    f"{where}: Kafka has lost its tail. What it holds will be applied again.", {}, {place: first}
                )


def mend(store: Store, brokers: "Brokers", found: Break) -> None:
    for place, offset in found.offsets.items():
        source = brokers.source(place)
        if source.public:
            brokers.start_afresh(place)
        commit(source.shard, partial(source.advance, offset=offset))
    if found.settings:
        store.common.redis.hset(store.common.key("settings"), mapping=found.settings)
