"""Steady load without faults, to show that memory stays flat: `python -m tests.chaos.soak [MINUTES]`."""

import signal
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import psutil

from tests.chaos.deployment import Deployment, Mode
from tests.chaos.senders import GatewaySender, TopicSender

SAMPLE_S = 5
PAUSE_S = 0.25
REFIT_S = 120
ALLOWED_GROWTH = 0.05  # from the second quarter of the run to the last; the first is for imports and first models


def resident_mb(deployment):
    for name, process in deployment.roles.items():
        label = f"{deployment.mode} {process.name}"
        assert process.runs == 1, f"{label} ended"
        yield label, psutil.Process(process.popen.pid).memory_info().rss / 1e6
        for child in process.children() if name == "gateway" else ():
            yield f"{deployment.mode} trainer", child.memory_info().rss / 1e6


def soak(directory, minutes):
    samples = defaultdict(list)
    with ExitStack() as stack:
        kafka, local = deployments = [
            stack.enter_context(Deployment(directory / mode, mode, workers=1, interval_s=REFIT_S).running())
            for mode in (Mode.KAFKA, Mode.LOCAL)
        ]
        senders = [GatewaySender(kafka, 0, PAUSE_S), TopicSender(kafka, 0, PAUSE_S), GatewaySender(local, 0, PAUSE_S)]
        for sender in senders:
            sender.start()
            stack.callback(sender.join, 30)
            stack.callback(sender.stopping.set)
        end = time.monotonic() + 60 * minutes
        while time.monotonic() < end:
            time.sleep(SAMPLE_S)
            assert not [sender.failure for sender in senders if sender.failure]
            for deployment in deployments:
                for label, size in resident_mb(deployment):
                    samples[label].append(size)
        for deployment in deployments:
            print("{}: {:,} listens and {:,} gaze events accepted".format(deployment.mode, *deployment.accepted()))
    return samples


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="earsight-soak-") as directory:
        samples = soak(Path(directory), float(sys.argv[1]) if sys.argv[1:] else 20)
    print("Median resident MB in each quarter of the run:")
    grown = []
    for label, sizes in samples.items():
        quarters = [statistics.median(sizes[len(sizes) * q // 4 : len(sizes) * (q + 1) // 4]) for q in range(4)]
        growth = quarters[3] / quarters[1] - 1
        print(f"{label:16}", *(f"{size:7.1f}" for size in quarters), f"{growth:+7.1%}")
        grown += [label] * (growth > ALLOWED_GROWTH)
    sys.exit(f"Memory grew in: {', '.join(grown)}" if grown else 0)


if __name__ == "__main__":
    main()
