"""`make bench` runs every job but `growth`; `make bench ONLY="replay scores"` runs those named.

Each prints Earsight beside its peer, from one run on this machine, and fails if their answers differ.
"""

import os
import platform
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.running import Result, same


def replay(scratch: Path) -> Iterator[Result]:
    from benchmarks.replay import replay_speed

    return replay_speed(scratch)


def scores(_: Path) -> Iterator[Result]:
    from benchmarks.peers_scores import scoring_speed

    return scoring_speed()


def svd(_: Path) -> Iterator[Result]:
    from benchmarks.peers_svd import svd_speed

    for speed in map(svd_speed, (16, 100)):
        same("the order of errors", speed.earsight_rmse <= speed.surprise_rmse < speed.listener_mean_rmse, True)
        yield Result(
            f"Fit SVD of rank {speed.rank} to {speed.ratings:,} ratings",
            f"{speed.earsight_s:.2f} s, RMSE {speed.earsight_rmse:.3f}",
            f"Surprise {speed.surprise_s:.2f} s, RMSE {speed.surprise_rmse:.3f}",
            speed.surprise_s / speed.earsight_s,
        )


def fixations(_: Path) -> Iterator[Result]:
    from benchmarks.peers_fixations import earsight_fixations, pymovements_fixations, recovered, trace

    gaze, rates = trace(), []
    for detect in (earsight_fixations, pymovements_fixations):
        detect(trace(1000))
        began = time.perf_counter()
        found = detect(gaze)
        rates.append(len(gaze.t_ms) / (time.perf_counter() - began))
        same("finding the planted fixations", recovered(gaze, found) > 0.95, True)
    yield Result("Detect fixations", f"{rates[0]:,.0f} samples/s", f"pymovements {rates[1]:,.0f}", rates[0] / rates[1])


def svr(_: Path) -> Iterator[Result]:
    from benchmarks.peers_svr import sweep_speed

    speed = sweep_speed()
    same("the estimates", speed.largest_difference < 0.01, True)
    ours, theirs = speed.earsight_s, speed.sklearn_s
    yield Result("SVR sweep, windows 1 to 102", f"{ours:.1f} s", f"scikit-learn {theirs:,.0f} s", theirs / ours)


def cnn(_: Path) -> Iterator[Result]:
    import torch

    from benchmarks.peers_svr import paper_images, pretraining_speed

    pictures = paper_images()
    for device in ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]:
        speed = pretraining_speed(pictures, device)
        yield Result(f"Pre-train on {speed.images:,} images ({speed.device})", f"{speed.epoch_s:.1f} s an epoch")


def live(scratch: Path) -> Iterator[Result]:
    from benchmarks.live_load import live_load

    return live_load(scratch)


def commands(scratch: Path) -> Iterator[Result]:
    from benchmarks.commands import command_speed

    return command_speed(scratch)


def formats(scratch: Path) -> Iterator[Result]:
    from benchmarks.formats import format_speed

    return format_speed(scratch)


def dashboard(scratch: Path) -> Iterator[Result]:
    from benchmarks.dashboard import page_loads

    return page_loads(scratch / "dashboard")


def growth(scratch: Path) -> Iterator[Result]:
    """Up to 200 million listens: it needs 12 GB of disk."""
    from benchmarks.replay import growth

    return growth(scratch, 2_222, 22_222)


JOBS: dict[str, Callable[[Path], Iterator[Result]]] = {
    job.__name__: job for job in (replay, scores, svd, fixations, svr, cnn, live, commands, formats, dashboard, growth)
}

if unknown := set(sys.argv[1:]) - JOBS.keys():
    sys.exit(f"No such job: {', '.join(unknown)}. Choose from {', '.join(JOBS)}.")
print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
print("| Job | Earsight | Peer | Ratio |\n|---|---|---|--:|")
for name in sys.argv[1:] or list(JOBS)[:-1]:
    with tempfile.TemporaryDirectory() as scratch:
        for job, ours, peer, ratio in JOBS[name](Path(scratch)):
            print(f"| {job} | {ours} | {peer} | {f'{ratio:,.1f}x' if ratio else ''} |", flush=True)
