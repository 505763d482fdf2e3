"""The country of each listener who has one."""

from earsight.music.batches import PIPELINE
from earsight.store.commit import Commit
from earsight.store.connection import Store


def write(commit: Commit, countries: dict[str, str | None]) -> None:
    commit.fields("countries").put({listener: code.encode() for listener, code in countries.items() if code})
    commit.fields("countries").delete([listener for listener, code in countries.items() if not code])


def of(store: Store, listener: str) -> str | None:
    shard = store.shard_of(PIPELINE, listener)
    code = shard.redis.hget(shard.key("countries"), listener)
    return str(code.decode()) if code else None


def read(store: Store) -> dict[str, str]:
    stored = (shard.redis.hgetall(shard.key("countries")) for shard in store.shards(PIPELINE))
    return {listener.decode(): code.decode() for part in stored for listener, code in part.items()}
