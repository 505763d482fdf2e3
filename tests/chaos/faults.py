"""The faults. Each waits for a sign that it has struck, and then puts right what an operator would."""

import os
import signal
import time
from contextlib import closing, suppress

import msgspec
import psutil
from kafka import KafkaAdminClient

from earsight.store.outbox import Outgoing
from earsight.transport.batch import Batch, seal
from tests.chaos.deployment import PARTITIONS, PATIENCE_S, Mode
from tests.chaos.outcome import records_of
from tests.chaos.proxy import Trap

_MOST_WORKERS = 3
_PAST_KAFKAS_TIMEOUTS_S, _PAST_REDIS_TIMEOUTS_S = 50, 35


def kill_worker(run):
    run.chance.choice(run.deployment.workers()).kill()


def pause_worker(run):
    """Until the group has gone on without it."""
    deployment = run.deployment

    def members():
        with closing(KafkaAdminClient(bootstrap_servers=deployment.kafka.address)) as admin:
            group = admin.describe_groups([deployment.brokers.topics.group])[deployment.brokers.topics.group]
        return {member["member_id"] for member in group["members"]} if group["group_state"] == "Stable" else set()

    def all_joined():
        present = deployment.brokers.workers() and members()
        return present and len(present) == len(workers) and all(w.is_ready() for w in workers) and present

    workers = deployment.workers()
    before, paused = deployment.until(all_joined), run.chance.choice(workers).popen
    paused.send_signal(signal.SIGSTOP)
    try:
        deployment.until(lambda: (now := members()) and before - now)
        run.await_progress()
    finally:
        paused.send_signal(signal.SIGCONT)


def worker_joins_or_leaves(run):
    deployment = run.deployment
    if len(workers := deployment.workers()) < _MOST_WORKERS:
        deployment.add_worker()
        deployment.until(deployment.workers()[-1].is_ready)
    else:
        _interrupt(run, run.chance.choice(workers), for_good=True)


def kill_gateway(run):
    """Without Kafka this is `serve`, and so the agents too."""
    run.deployment.roles["gateway"].kill()


def interrupt_gateway(run):
    _interrupt(run, run.deployment.roles["gateway"])


def kill_trainer(run):
    roles = run.deployment.roles
    if "trainer" in roles:
        roles["trainer"].kill()
        return
    with suppress(psutil.NoSuchProcess):
        run.deployment.until(lambda: [c for c in roles["gateway"].children() if "trainer" in c.cmdline()])[0].kill()


def kill_replay(run):
    """Once a commit has been credited to it, so that it has got part of the way."""
    store = run.deployment.store

    def runs():
        return {name for _, name in store.scan() if name.startswith(b"run:")}

    before = runs()
    run.deployment.until(lambda: runs() - before and run.replay.process.popen.poll() is None)
    run.replay.process.kill()


def restart_kafka(run):
    kafka = run.deployment.kafka
    run.chance.choice([kafka.kill, kafka.stop])()
    kafka.start()


def kafka_down_past_the_timeouts(run):
    run.deployment.kafka.kill()
    time.sleep(_PAST_KAFKAS_TIMEOUTS_S)
    run.deployment.kafka.start()


def kafka_hangs_past_the_timeouts(run):
    _hang(run.deployment.kafka.process, _PAST_KAFKAS_TIMEOUTS_S)


def redis_hangs_past_the_timeouts(run):
    """It then applies the commits that their agents have given up on."""
    _hang(run.deployment.redis.process, _PAST_REDIS_TIMEOUTS_S)


def kill_redis(run):
    deployment = run.deployment
    if deployment.mode == Mode.LOCAL:  # its keeper starts it again
        os.kill(deployment.store.common.redis.info()["process_id"], signal.SIGKILL)
    else:
        deployment.redis.kill()
        deployment.redis.start()


def redis_unreachable(run):
    proxy = run.deployment.proxy
    proxy.reachable, enough = False, proxy.turned_away + run.chance.randrange(5, 40)
    run.deployment.until(lambda: proxy.turned_away >= enough)
    proxy.reachable = True


def redis_out_of_memory(run):
    server = run.deployment.store.common.redis

    def aborted():
        return server.info("errorstats").get("errorstat_EXECABORT", {"count": 0})["count"]

    enough = aborted() + run.chance.randrange(3, 12)
    server.config_set("maxmemory", 1)
    run.deployment.until(lambda: aborted() >= enough)
    server.config_set("maxmemory", 0)


def lose_commit_replies(run):
    """Redis applies each commit, and the agent never hears so. Only the offset keeps its retry from counting."""
    for _ in range(3):
        _spring(run, Trap(b"\r\naccepted\r\n"))


def redis_loses_its_tail(run):
    redis = run.deployment.redis
    redis.kill()
    [log] = redis.directory.glob("appendonlydir/*.incr.aof")
    os.truncate(log, max(log.stat().st_size - run.chance.randrange(10_000, 2_000_000), 0))
    redis.start()
    run.redis_forgot = True


def redis_loses_everything(run):
    run.deployment.redis.client.flushall()
    run.redis_forgot = True


def kill_between_commit_and_advice(run):
    deployment, waiting = run.deployment, set()

    def kill_workers():
        for worker in deployment.workers():
            worker.kill()
        for shard in deployment.store.shards("gaze"):
            stored = shard.redis.hvals(shard.key("outbox"))
            waiting.update(msgspec.msgpack.decode(message, type=Outgoing).value for message in stored)

    while not waiting:  # a commit that met a conflict leaves none
        _spring(run, Trap(b":outbox\r\n", kill_workers))
    advice = deployment.brokers.topics.named("advice")
    deployment.until(lambda: not any(s.redis.exists(s.key("outbox")) for s in deployment.store.shards("gaze")))
    assert waiting <= set(records_of(deployment, advice)), "advice that was committed never reached its topic"


def malformed_records(run):
    run.gateway.send_malformed()
    if run.deployment.mode != Mode.KAFKA:
        return
    topics, chance = run.deployment.brokers.topics, run.chance
    for pipeline in ("music", "gaze"):
        junk = [chance.randbytes(40), b"[" * 100_000, b'{"type": "samples", "listener": 1}', b""]
        records = [(topics.public(pipeline), value) for value in junk]
        records += [
            (topics.batches(pipeline), value) for value in (junk[0], seal(Batch(pipeline, 0, b"\xc1"), PARTITIONS))
        ]
        for topic, value in records:
            run.topics.producer.send(topic, value, partition=chance.randrange(PARTITIONS)).get()
        run.malformed_events += len(junk)


def _hang(process, seconds):
    process.send_signal(signal.SIGSTOP)
    time.sleep(seconds)
    process.send_signal(signal.SIGCONT)


def _spring(run, trap):
    run.deployment.proxy.traps.append(trap)
    assert trap.sprung.wait(PATIENCE_S), "no commit came"


def _interrupt(run, process, for_good=False):
    deployment = run.deployment
    deployment.until(process.is_ready)
    with deployment.supervising:
        process.popen.send_signal(run.chance.choice([signal.SIGTERM, signal.SIGINT]))
        assert process.popen.wait(PATIENCE_S) == 0, process.log.read_text()
        if for_good:
            del deployment.roles[process.name]


LONG_OUTAGES = [kafka_down_past_the_timeouts, kafka_hangs_past_the_timeouts, redis_hangs_past_the_timeouts]
_EVERYWHERE = [
    kill_gateway,
    interrupt_gateway,
    kill_trainer,
    kill_replay,
    kill_redis,
    redis_out_of_memory,
    malformed_records,
]
FAULTS = {
    Mode.LOCAL: _EVERYWHERE,
    Mode.REDIS: [*_EVERYWHERE, redis_unreachable, lose_commit_replies],
    Mode.KAFKA: [
        *_EVERYWHERE,
        redis_unreachable,
        lose_commit_replies,
        kill_worker,
        pause_worker,
        worker_joins_or_leaves,
        worker_joins_or_leaves,
        restart_kafka,
        redis_loses_its_tail,
        redis_loses_everything,
        kill_between_commit_and_advice,
    ],
}
