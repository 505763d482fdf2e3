"""What music and gaze each supply to the agents."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol, TypeVar

from earsight.store.commit import Commit
from earsight.store.connection import Shard, Store
from earsight.transport.batch import Batch

_Event = TypeVar("_Event")
_Decoded = TypeVar("_Decoded")


class Pipeline(Protocol[_Event, _Decoded]):
    """Called from several threads at once, but for one partition's commit at a time."""

    def parse(self, record: bytes) -> _Event:
        """One JSON record of the public topic. Raises `BadInput`."""

    def route(self, events: list[_Event]) -> Iterable[Batch]:
        """Batches for the events, in order within each partition."""

    def decode(self, body: memoryview) -> _Decoded:
        """A batch's body. Raises `BadInput` or `msgspec.DecodeError`."""

    def apply(self, commit: Commit, batches: list[_Decoded]) -> None:
        """Queue the batches' effects, in order, and count them as `ACCEPTED` or `DUPLICATES`, or refuse them."""

    def upkeep(self, shards: list[Shard]) -> None:
        """Work that time brings about. Called about every second, with the partitions here that are not behind."""


Pipelines = Mapping[str, Callable[[Store], Pipeline[Any, Any]]]
