"""One schedule: faults in turn under load, and then the comparison with an undisturbed run."""

import random
from collections import Counter
from dataclasses import replace

from earsight.music.state import population, scores
from earsight.store.commit import ACCEPTED, DUPLICATES, REFUSED, counters
from earsight.store.connection import open_store
from earsight.training import registry
from tests.chaos import outcome
from tests.chaos.deployment import PATIENCE_S, Deployment, Mode
from tests.chaos.faults import FAULTS
from tests.chaos.senders import GatewaySender, ReplaySender, TopicSender


class Mismatch(AssertionError):
    """An event was lost or doubled."""


class Run:
    def __init__(self, deployment, seed):
        self.deployment, self.seed, self.chance = deployment, seed, random.Random(seed)
        self.redis_forgot, self.malformed_events = False, 0
        self.gateway, self.replay = GatewaySender(deployment, seed), ReplaySender(deployment, seed)
        self.senders = {"gateway": self.gateway, "file": self.replay}
        if deployment.mode == Mode.KAFKA:
            self.topics = self.senders["topic"] = TopicSender(deployment, seed)

    def await_progress(self):
        """Until the gateway has acknowledged more, and the agents have applied more of both kinds."""
        wanted, before = self.gateway.acknowledged + self.chance.randrange(2, 8), None

        def moved():
            nonlocal before
            self._check_senders()
            now = self.deployment.accepted()
            before = [min(pair) for pair in zip(before or now, now, strict=True)]
            return self.gateway.acknowledged >= wanted and all(a > b for a, b in zip(now, before, strict=True))

        self.deployment.until(moved)

    def settle(self):
        """Stop the load, and wait for the deployment's own processes to finish its work."""
        deployment, store = self.deployment, self.deployment.store
        for sender in self.senders.values():
            sender.stopping.set()
        for sender in self.senders.values():
            sender.join(PATIENCE_S)
            assert not sender.is_alive(), f"{sender} has stalled"
        self._check_senders()
        if deployment.mode == Mode.KAFKA:
            deployment.until(lambda: not any(deployment.brokers.lag().values()))
        deployment.until(lambda: all(scores.is_swept(s, population.version(store)) for s in store.shards("music")))

    def compare(self):
        deployment, store = self.deployment, self.deployment.store
        steps = {way: sender.acknowledged for way, sender in self.senders.items()}
        with open_store(replace(store.settings, kafka=None, namespace="undisturbed")) as undisturbed:
            outcome.send_undisturbed(undisturbed, self.seed, steps, deployment.directory)
            expected, found = outcome.holdings(undisturbed), outcome.holdings(store)
        assert all(expected.values())
        if different := [name for name in expected if expected[name] != found[name]]:
            raise Mismatch(f"these differ from an undisturbed run: {', '.join(different)}")
        if deployment.mode == Mode.KAFKA:
            self._audit()
        listens = sum(map(len, found["listens"].values()))
        return Counter(listens=listens, tasks=len(found["tasks"]), fixations=len(found["fixations"]))

    def _audit(self):
        refused = unreadable = 0
        for pipeline in ("music", "gaze"):
            logged, counted = outcome.logged(self.deployment, pipeline), counters(self.deployment.store, pipeline)
            if (handled := counted[ACCEPTED] + counted[DUPLICATES]) != logged["events"]:
                raise Mismatch(f"the {pipeline} agents handled {handled} events, and Kafka has {logged['events']}")
            refused, unreadable = refused + counted[REFUSED], unreadable + logged["unreadable"]
        most = unreadable + self.malformed_events  # a public topic's dead letters are not refilled
        if not (unreadable if self.redis_forgot else most) <= refused <= most:
            raise Mismatch(f"there are {refused} dead letters for {most} malformed records")

    def _check_senders(self):
        for sender in self.senders.values():
            if sender.failure:
                raise sender.failure


def draw(mode, seed, length):
    """Every fault of the mode in a seeded order, and again, until there are enough."""
    chance, faults = random.Random(seed), []
    while len(faults) < length:
        faults += chance.sample(FAULTS[mode], len(FAULTS[mode]))
    return faults[:length]


def run_schedule(directory, mode, seed, faults, program="earsight", say=lambda _: None):
    """Returns how much was compared. The seed fixes load and faults, but not the instants at which they land."""
    with Deployment(directory, mode, program).running() as deployment:
        run = Run(deployment, seed)
        try:
            for sender in run.senders.values():
                sender.start()
            run.await_progress()
            for fault in faults:
                say(fault.__name__)
                fault(run)
                run.await_progress()
            run.settle()
            deployment.until(lambda: registry.latest(deployment.store, "recommender"))
        finally:
            for sender in run.senders.values():
                sender.stopping.set()
            deployment.ended.set()
            if run.replay.process:
                run.replay.process.kill()
        compared = run.compare()
        assert not deployment.tracebacks(), f"see {deployment.tracebacks()} in {deployment.logs}"
        return compared
