"""What remains of a person outside their pipeline's state: dead letters, messages, tokens, models and Redis's files.

The commit that erases them also notes that this is due. So it is done even if the command that asked is killed,
and done again when a refill from Kafka applies the erasure again.
"""

import logging
from collections.abc import Sequence

import msgspec
import redis

from earsight.agents.step import ERASURES
from earsight.follow import cursors
from earsight.gateway import playing, tokens
from earsight.gateway.tokens import Role
from earsight.store import dead_letters, outbox
from earsight.store.connection import Shard, Store, is_outage, rewrite_log
from earsight.training import registry
from earsight.training.lease import Lease
from earsight.training.scheduler import request_refit
from earsight.transport.topics import PUBLIC

log = logging.getLogger(__name__)


class Person(msgspec.Struct, frozen=True):
    pipeline: str
    key: str  # as the pipeline knows them
    name: str
    model: str | None  # the one that may have learnt from them
    live: bool = True  # a data set's listener has no account, though a live one of the same spelling may


def finish_erasures(store: Store, shards: Sequence[Shard], *, wait: bool) -> None:
    """Without `wait`, leave them to another process that is at it already."""
    if not any(shard.redis.exists(shard.key(ERASURES)) for shard in shards):
        return
    with Lease(store, ERASURES).taken(wait=wait) as won:
        if not won:
            return
        due = [(s, field, person) for s in shards for field, person in s.redis.hgetall(s.key(ERASURES)).items()]
        for shard, field, person in due:
            if person:
                erase_traces(store, msgspec.msgpack.decode(person, type=Person))
                shard.redis.hset(shard.key(ERASURES), field, b"")  # the files are still due, and must not get the name
        if due:
            rewrite_files(store)
        for shard, field, _ in due:
            shard.redis.hdel(shard.key(ERASURES), field)


def erase_traces(store: Store, person: Person) -> bool:
    """Whether a dead letter or a token was theirs."""
    found = close_accounts(store, person)
    found += dead_letters.erase([shard for pipeline in PUBLIC for shard in store.shards(pipeline)], person.name)
    outbox.erase(store.shard_of(person.pipeline, person.key), person.name)
    if person.model:
        registry.retire(store, person.model)
        request_refit(store, person.model)
    return bool(found)


def close_accounts(store: Store, person: Person) -> int:
    """Stop what would bring in more of their events. Returns the number of tokens revoked."""
    if person.pipeline == "gaze":
        return tokens.revoke_all(store, Role.WORKER, person.name)
    cursors.erase(store, person.key)
    playing.erase(store, person.key)
    return tokens.revoke_all(store, Role.LISTENER, person.name) if person.live else 0


def rewrite_files(store: Store) -> None:
    """A hosted Redis may keep this to itself, which is no reason to stop."""
    for server in store.servers():
        try:
            if server.info("persistence").get("aof_enabled"):
                rewrite_log(server)
            if server.config_get("save").get("save"):
                server.bgsave()
        except redis.ResponseError as error:
            if is_outage(error):
                raise
            log.warning("Redis would not rewrite its files, so erased data stays in them until it does: %s", error)
