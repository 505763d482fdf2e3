"""From what people call a listener to their key, and back."""

from collections.abc import Callable, Sequence

from earsight.errors import BadInput, NotFound
from earsight.music.batches import PIPELINE
from earsight.music.keys import DATASET, NAMED, listener_key, listener_name, listener_order
from earsight.store.connection import Store

FEWEST_LISTENERS = 30


def find(store: Store, text: str) -> str:
    """`name:2` and `id:2` tell a live listener from a data set's of the same spelling."""
    found = [key for key in (listener_key(text), DATASET + text.strip()) if exists(store, key)]
    if len(found) > 1:
        raise BadInput(f"A live listener and one of the data set are both called {text}. Say {' or '.join(found)}.")
    if found:
        return found[0]
    if exists(store, text):
        return text
    raise NotFound(f"There is no listener {text} in namespace {store.settings.namespace}.")


def exists(store: Store, key: str) -> bool:
    shard = store.shard_of(PIPELINE, key)
    return bool(shard.redis.hexists(shard.key("profiles"), key))


def everyone(store: Store) -> list[str]:
    """Keys, in the order of ids."""
    keys = (key.decode() for shard in store.shards(PIPELINE) for key in shard.redis.hkeys(shard.key("profiles")))
    return sorted(keys, key=listener_order)


def count(store: Store) -> int:
    return sum(shard.redis.hlen(shard.key("profiles")) for shard in store.shards(PIPELINE))


def label(key: str, is_present: Callable[[str], bool]) -> str:
    """An id or name as written; a live listener keeps the prefix if one of the data set is spelt the same."""
    return key if key.startswith(NAMED) and is_present(DATASET + listener_name(key)) else listener_name(key)


def labels(keys: Sequence[str]) -> list[str]:
    is_present = set(keys).__contains__
    return [label(key, is_present) for key in keys]


def caveat(listeners: int) -> str | None:
    """What to tell people who read a score against a population of this size."""
    if not 0 < listeners < FEWEST_LISTENERS:
        return None
    return (
        f"A population of {listeners} listener{'s' * (listeners > 1)} is too small for its scores to mean anything. "
        "Add a reference population, such as HetRec 2011 or Last.fm 360K, with `earsight replay FOLDER`."
    )
