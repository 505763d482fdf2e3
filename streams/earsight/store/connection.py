"""A namespace in Redis, as a set of shards whose keys each share one hash tag."""

import contextlib
import logging
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import redis
from redis import exceptions

from earsight.errors import BadInput, EarsightError, NewerFormat, Unavailable
from earsight.names import fingerprint
from earsight.settings import Settings
from earsight.store.local_server import NO_RETRY, LocalServer, local_server

STATE_FORMAT = 1
RESTORING = "restoring"
_CLIENT_OPTIONS: dict[str, Any] = {"protocol": 2, "socket_connect_timeout": 5, "socket_timeout": 30}
_PASSING_FAULTS = (
    Unavailable,
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.OutOfMemoryError,
    exceptions.ExecAbortError,
    exceptions.ReadOnlyError,
    exceptions.AskError,
    exceptions.TryAgainError,
    exceptions.ClusterError,
    exceptions.RedisClusterException,
)
_PASSING_REPLIES = re.compile(r"(^|error: )(MISCONF|BUSY|NOREPLICAS) ")
_BOOKKEEPING = ("settings", "meta", "sweep", "refits")  # what even an idle deployment writes
_SLOTS_AGE_S = 5.0
_T = TypeVar("_T")

Redis = Any
"""A `redis.Redis` or one of its pipelines. Their annotations mix replies with awaitables, so they are left out."""

log = logging.getLogger(__name__)


def is_outage(error: BaseException) -> bool:
    """Whether the same work may succeed later."""
    if isinstance(error, exceptions.AuthenticationError):
        return False
    return isinstance(error, _PASSING_FAULTS) or (
        isinstance(error, redis.ResponseError) and bool(_PASSING_REPLIES.search(str(error)))
    )


def reason_of(error: BaseException) -> str:
    """Without the command that redis-py quotes, which may hold a person's name and data."""
    reason = str(error).rpartition("caused error: ")[2]
    return f"a slot is moving ({reason})" if isinstance(error, exceptions.AskError) else reason


class Shard:
    """Keys that one transaction may touch, on Redis Cluster too. Only strings, hashes and lists are stored."""

    def __init__(self, store: "Store", tag: str, partition: int = 0) -> None:
        self.store = store
        self.tag, self.partition = tag, partition
        self.prefix = f"earsight:{{{store.settings.namespace}:{tag}}}:"
        self.committing = threading.RLock()  # spares this process's threads from conflicts with each other

    def key(self, name: str) -> str:
        return self.prefix + name

    @property
    def redis(self) -> Redis:
        """The server that holds this shard."""
        return self.store.server_of(self.prefix)

    def reads(self) -> Redis:
        """A pipeline for several commands in one round trip."""
        return self.redis.pipeline(transaction=False)

    def scan(self) -> list[bytes]:
        """Its keys."""
        return sorted(set(self.redis.scan_iter(f"{self.prefix}*", count=10_000)))


class Store:
    """One namespace. Safe to share between threads."""

    def __init__(
        self, settings: Settings, client: Redis, local: LocalServer | None = None, *, restoring: bool = False
    ) -> None:
        self.settings = settings
        self._client, self._local = client, local
        self._shards: dict[str, list[Shard]] = {}
        self._shared: dict[object, Any] = {}
        self._sharing = threading.RLock()
        self.common = Shard(self, "common")
        self._slots_read_at = time.monotonic()
        self.partitions = self._claim_layout(settings.partitions, restoring)

    def verify(self) -> None:
        """For a process that runs long: stop if the namespace is no longer the one that it opened."""
        if (held := self._claim_layout(self.partitions)) != self.partitions:
            raise EarsightError(
                f"Namespace {self.settings.namespace} now has {held} partitions, not {self.partitions}, so Earsight "
                "has stopped. Start it again."
            )

    def _claim_layout(self, partitions: int, restoring: bool = False) -> int:
        name = f"Namespace {self.settings.namespace}"
        if (found := int(self.claim("format", str(STATE_FORMAT)))) > STATE_FORMAT:
            raise NewerFormat(name, found, STATE_FORMAT)
        if self.setting(RESTORING) and not restoring:
            raise EarsightError(f"{name} is being restored. If that was cut short, run `earsight restore` again.")
        return int(self.claim("partitions", str(partitions)))

    def scan(self) -> Iterator[tuple[str, bytes]]:
        """Every key of the namespace, as its shard's tag and its name there. Some may come twice."""
        start = f"earsight:{{{self.settings.namespace}:"
        for server in self.servers():
            for key in server.scan_iter(f"{start}*", count=10_000):
                tag, _, name = key[len(start) :].partition(b"}:")
                yield tag.decode(), name

    def holds_data(self) -> bool:
        lasting = ((Shard(self, tag), name.decode()) for tag, name in self.scan())
        return any(name not in _BOOKKEEPING and shard.redis.ttl(shard.key(name)) == -1 for shard, name in lasting)

    def shards(self, pipeline: str) -> list[Shard]:
        """A pipeline's shards, by partition."""
        if pipeline not in self._shards:
            self._shards.setdefault(pipeline, [Shard(self, f"{pipeline}:{p}", p) for p in range(self.partitions)])
        return self._shards[pipeline]

    def shard_of(self, pipeline: str, owner: str) -> Shard:
        return self.shards(pipeline)[partition_of(owner, self.partitions)]

    def claim(self, setting: str, value: str) -> str:
        """Fix a setting of the namespace unless it is fixed already, and return the value that holds."""
        if (held := self.setting(setting)) is not None:
            return held
        self.common.redis.hsetnx(self.common.key("settings"), setting, value)
        return self.claim(setting, value)

    def setting(self, setting: str) -> str | None:
        held = self.common.redis.hget(self.common.key("settings"), setting)
        return None if held is None else str(held.decode())

    def shared(self, build: Callable[["Store"], _T]) -> _T:
        """This process's one `build(store)`, for caches that agents and queries have in common."""
        with self._sharing:
            if build not in self._shared:
                self._shared[build] = build(self)
            built: _T = self._shared[build]
            return built

    def server_of(self, key: str) -> Redis:
        if isinstance(self._client, redis.RedisCluster):
            if time.monotonic() - self._slots_read_at > _SLOTS_AGE_S:  # so that readers too follow a slot that moves
                self.recover()
            return self._client.get_redis_connection(self._client.get_node_from_key(key))
        return self._client

    def servers(self) -> list[Redis]:
        return _primaries(self._client)

    def recover(self) -> None:
        """After an outage, learn where a cluster now keeps its slots, or bring the local server back."""
        if self._local:
            self._local.revive()
        elif isinstance(self._client, redis.RedisCluster):
            self._slots_read_at = time.monotonic()
            with contextlib.suppress(*_PASSING_FAULTS):
                self._client.nodes_manager.initialize()

    def patiently(self, work: Callable[[], _T], stop: threading.Event) -> _T:
        """Repeat `work` through outages, saying so, until it succeeds or `stop` is set."""
        delay_s, warn_at = 0.05, 0.0
        while True:
            try:
                return work()
            except Exception as error:
                if not is_outage(error):
                    raise
                if time.monotonic() >= warn_at:
                    log.warning("Retrying through an outage: %s", reason_of(error))
                    warn_at = time.monotonic() + 10
                if stop.wait(delay_s):
                    raise Unavailable(f"Stopped during an outage: {reason_of(error)}") from error
                delay_s = min(2 * delay_s, 1)
                self.recover()


def partition_of(owner: str, partitions: int) -> int:
    """Where a listener's or worker's events and state go."""
    return fingerprint(owner) % partitions


@contextmanager
def open_store(settings: Settings, *, restoring: bool = False) -> Iterator[Store]:
    with ExitStack() as stack:
        local = None
        if settings.redis:
            client = stack.enter_context(_connect(settings.redis))
            _refuse_unsafe(client, needs_disk=not settings.kafka)
        else:
            local = stack.enter_context(local_server(settings.data_dir))
            client = stack.enter_context(redis.Redis(unix_socket_path=local.socket, retry=NO_RETRY, **_CLIENT_OPTIONS))
        yield Store(settings, client, local, restoring=restoring)
        if not settings.redis and _log_is_bloated(client):
            rewrite_log(client)


def rewrite_log(server: Redis) -> None:
    """Replace the append-only file with one that holds only the present data, and wait for that."""

    def wait() -> None:
        while (info := server.info("persistence"))["aof_rewrite_in_progress"] or info["aof_rewrite_scheduled"]:
            time.sleep(0.02)

    wait()  # a rewrite under way started from older data
    try:
        server.bgrewriteaof()
    except redis.ResponseError as error:
        if "in progress" not in str(error):
            raise
    wait()
    if server.info("persistence")["aof_last_bgrewrite_status"] != "ok":
        raise Unavailable("Redis could not rewrite its append-only file. Is its disk full?")


def _log_is_bloated(server: Redis) -> bool:
    """Redis measures growth from its own start, so under short commands it would never rewrite."""
    info = server.info()
    return bool(info["aof_current_size"] > 4 * info["used_memory"] + 2**26)


def _connect(url: str) -> Redis:
    url = url if "://" in url else f"redis://{url}"
    try:
        client: Redis = redis.Redis.from_url(url, retry=NO_RETRY, **_CLIENT_OPTIONS)
    except ValueError as error:
        raise BadInput(f"--redis takes a redis://, rediss:// or unix:// URL: {error}") from error
    if not client.info("cluster").get("cluster_enabled"):
        return client
    client.close()
    return redis.RedisCluster.from_url(url, **_CLIENT_OPTIONS)


def _primaries(client: Redis) -> list[Redis]:
    if isinstance(client, redis.RedisCluster):
        return [client.get_redis_connection(node) for node in client.get_primaries()]
    return [client]


def _refuse_unsafe(client: Redis, needs_disk: bool) -> None:
    for server in _primaries(client):
        info = server.info()
        if info.get("maxmemory_policy", "noeviction") != "noeviction":
            raise EarsightError("This Redis evicts keys, which would lose data. Set maxmemory-policy to noeviction.")
        if needs_disk and not info.get("aof_enabled"):
            raise EarsightError(
                "This Redis does not log writes to disk, and without --kafka nothing could refill it. "
                "Set appendonly to yes."
            )
