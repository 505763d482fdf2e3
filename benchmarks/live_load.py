"""Simulated scrobblers, trackers and readers against a real `earsight serve` on loopback.

The load is open-loop: a delay counts from when its message was due, so a slow server cannot hide by slowing the
generator. Messages are encoded beforehand, since the generator shares the machine. Each run checks what was stored.
"""

import asyncio
import gc
import itertools
import json
import re
import resource
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import pyarrow as pa
import uvloop

from benchmarks.live_clients import (
    PATIENCE_S,
    Delays,
    Http,
    Message,
    Refused,
    Tracker,
    frame,
    open_loop,
    request_for,
    schedule,
)
from benchmarks.running import EARSIGHT, Result, earsight, same
from earsight.gateway import tokens
from earsight.gateway.tokens import Role
from earsight.gaze import queries as gaze
from earsight.gaze.formats.native import GazeEvents
from earsight.gaze.quality import simulated
from earsight.gaze.quality.serving import MODEL as GAZE_MODEL
from earsight.music import charts
from earsight.music.tables import CountTable, NameTable
from earsight.replay.applying import replay
from earsight.settings import Settings
from earsight.store.connection import Store, open_store
from earsight.training.lease import Lease
from earsight.training.scheduler import request_refit
from earsight_models.gaze import simulate as crowds
from earsight_models.music import simulate

POPULATION = replace(simulate.LFM_1B, listens_per_listener=167, artists_per_listener=50)
_MESSAGES_PER_S = 4


class Server(NamedTuple):
    port: int
    process: psutil.Process
    store: Store

    def cpu_s(self) -> float:
        """The gateway's and its agents'; not Redis's or the trainer's."""
        return sum(self.process.cpu_times()[:2])


def live_load(scratch: Path) -> Iterator[Result]:
    """All three, with LFM-1b's number of listeners and artists loaded and both models serving."""
    populate(scratch / "live")
    gc.disable()  # a collection in the generator would count as the server's delay
    with serving(scratch / "live") as server:
        yield from reads(server)
        yield from scrobbles(server)
        yield from trackers(server, 1000)
        try:
            yield from trackers(server, 2000)
        except (Refused, TimeoutError) as error:
            yield Result("2,000 trackers at 90 Hz", f"not sustained: {error!r}")
    gc.enable()


def populate(data_dir: Path, population: simulate.Population = POPULATION) -> None:
    plays = simulate.play_counts(population).tocoo()
    counts = pa.table({"listener_id": plays.row, "artist_id": plays.col, "plays": plays.data.astype(np.int64)})
    names = pa.table({"artist_id": np.arange(population.artists), "artist": simulate.artist_names(population)})
    crowd = GazeEvents(list(simulated.events(crowds.Crowd())))
    with open_store(Settings(data_dir)) as store:
        replay(store, [NameTable(names), CountTable(counts, "simulated", "simulated"), crowd])
        earsight(data_dir, "music", "train")
        earsight(data_dir, "gaze", "train")


@contextmanager
def serving(data_dir: Path) -> Iterator[Server]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 10_000), most_files))
    log, command = data_dir / "serve.log", [EARSIGHT, "--data-dir", data_dir, "serve", "--port", "0"]
    with open_store(Settings(data_dir)) as store, log.open("w") as errors:
        process = subprocess.Popen([*command, "--interval", "86400"], stderr=errors)
        try:
            while not (found := re.search(r"Listening on \S+:(\d+)", log.read_text())):
                if process.poll() is not None:
                    raise RuntimeError(f"earsight serve failed:\n{log.read_text()}")
                time.sleep(0.1)
            time.sleep(5)  # for the trainer's imports
            yield Server(int(found[1]), psutil.Process(process.pid), store)
        finally:
            process.terminate()
            process.wait()


def reads(
    server: Server, rate: int = 50, seconds: float = 20, listeners: int = POPULATION.listeners
) -> Iterator[Result]:
    """Of listeners drawn at random from the data set."""
    admin, rng = tokens.create(server.store, Role.ADMIN)[0], np.random.default_rng(0)
    for route in ("score", "recommendations"):
        paths = [f"/api/v1/music/{route}?listener={i}" for i in rng.integers(listeners, size=int(rate * seconds))]
        requests, delays, cpu_s = [request_for(path, admin) for path in paths], Delays(), server.cpu_s()
        uvloop.run(Http(server.port).paced(requests, rate, delays))
        cpu_ms = 1000 * (server.cpu_s() - cpu_s) / len(requests)
        yield Result(f"Read {route}, {listeners:,} listeners", f"{delays}; {cpu_ms:.1f} ms of CPU each")


def scrobbles(server: Server, rate: int = 2000, seconds: float = 60, listeners: int = 2000) -> Iterator[Result]:
    """Single listens. Ten times a second, another listener scrobbles and reads their score until it has moved."""
    rng, began_s = np.random.default_rng(0), int(time.time())
    artists, total, probes = simulate.artist_names(POPULATION), int(rate * seconds), int(10 * seconds)
    names = [f"live-{began_s}-{i}" for i in range(listeners + probes)]
    secrets = [tokens.create(server.store, Role.LISTENER, name)[0] for name in names]

    def scrobble(listener: int, i: int, artist: int) -> bytes:
        details = {"duration_ms": 200_000, "submission_client": "simulated"}
        metadata = {
            "artist_name": artists[artist % len(artists)],
            "track_name": f"Track {i}",
            "additional_info": details,
        }
        body = {"listen_type": "single", "payload": [{"listened_at": began_s - i, "track_metadata": metadata}]}
        return request_for("/1/submit-listens", secrets[listener], json.dumps(body))

    requests = [scrobble(i % listeners, i, artist) for i, artist in enumerate(rng.zipf(1.2, total).tolist())]
    answered, visible, http = Delays(), Delays(), Http(server.port)

    async def probe(i: int, due: float) -> None:
        await http.ask(scrobble(listeners + i, i, i))
        while b'"plays":1,' not in await http.ask(request_for("/api/v1/music/score", secrets[listeners + i]), b"404"):
            await asyncio.sleep(0.02)
        visible.since(due)

    async def load() -> None:
        await asyncio.gather(http.paced(requests, rate, answered), open_loop(probes, 10, probe))

    before, cpu_s = charts.totals(server.store).listens, server.cpu_s()
    uvloop.run(load())
    cpu_us = 1e6 * (server.cpu_s() - cpu_s) / total
    same("the listens stored", charts.totals(server.store).listens - before, total + probes)
    yield Result(f"{rate:,} single scrobbles a second", f"{answered}; {cpu_us:.0f} µs of CPU each")
    yield Result("  until a listen shows in its score", str(visible))


def trackers(server: Server, count: int = 1000, seconds: int = 30, refit: bool = True) -> Iterator[Result]:
    """At 90 Hz, each on its own socket, with tasks of eight to twelve seconds, while the gaze model is refitted."""
    names, ticks = [f"live-{time.time():.0f}-{i}" for i in range(count)], seconds * _MESSAGES_PER_S
    scripts = [_script(name, i, ticks) for i, name in enumerate(names)]
    secrets = [tokens.create(server.store, Role.WORKER, name)[0] for name in names]
    acknowledged, estimated, refitting = Delays(), Delays(), []

    async def load() -> None:
        sockets = [
            await Tracker.connect(server.port, name, secret, acknowledged, estimated)
            for name, secret in zip(names, secrets, strict=True)
        ]
        async for i, due in schedule(count * ticks, count * _MESSAGES_PER_S):
            sockets[i % count].send(scripts[i % count][i // count], due)
            if refit and i % (count * _MESSAGES_PER_S) == 0:
                request_refit(server.store, GAZE_MODEL)
                refitting.append(server.store.common.redis.exists(Lease(server.store, GAZE_MODEL).key))
        async with asyncio.timeout(PATIENCE_S):
            for socket in sockets:
                await socket.finish()

    before, cpu_s = gaze.totals(server.store).tasks, server.cpu_s()
    uvloop.run(load())
    share = (server.cpu_s() - cpu_s) / seconds
    same("the tasks stored", gaze.totals(server.store).tasks - before, len(estimated.seconds))
    yield Result(
        f"{count:,} trackers at 90 Hz: from a task's end to its estimate",
        f"{estimated}; refitting for {sum(refitting)} s of {seconds}",
    )
    yield Result("  to a message's acknowledgement", f"{acknowledged}; {share:.0%} of a core")


@cache
def _sample_columns(tick: int) -> str:
    """A quarter of a second of one simulated worker's gaze, which every tracker sends."""
    recording = _recording()
    part = slice(*np.searchsorted(recording.t_ms, [1000 * t / _MESSAGES_PER_S for t in (tick, tick + 1)]))
    columns = {name: getattr(recording, name)[part].round(1).tolist() for name in ("t_ms", "x", "y")}
    return json.dumps(columns).replace("NaN", "null")[1:-1]


@cache
def _recording() -> crowds.Recording:
    return next(iter(crowds.recordings(crowds.Crowd(workers=1, tasks_per_worker=100, failed_tracker_share=0))))


def _script(worker: str, number: int, ticks: int) -> list[Message]:
    """A task ends with the message's last sample, so it is reported twice: provisional, and then final."""
    seqs, task, task_ticks, messages = itertools.count(), 0, (8 + number % 5) * _MESSAGES_PER_S, []

    def event(kind: str, columns: str = "", **fields: object) -> str:
        nonlocal seq
        text = json.dumps({"type": kind, "worker": worker, "recording": "r", "seq": (seq := next(seqs)), **fields})
        return f"{text[:-1]}, {columns}}}" if columns else text

    for tick in range(ticks):
        events, ended, seq = [], None, 0
        if tick == 0:
            areas = {"question": [crowds.QUESTION], "choices": crowds.CHOICES}
            events += [event("recording_start", screen=crowds.SCREEN), event("layout", t_ms=0, areas=areas)]
            events.append(event("task_start", t_ms=0, task="question-000"))
        events.append(event("samples", _sample_columns(tick)))
        if tick and (tick + number // 5) % task_ticks == 0:
            t_ms, ended, task = 1000 * (tick + 1) / _MESSAGES_PER_S, task, task + 1
            events.append(event("task_end", t_ms=t_ms, task=f"question-{ended:03}", answer="A", confidence=0.5))
            events.append(event("task_start", t_ms=t_ms, task=f"question-{task:03}"))
        messages.append(Message(frame(f"[{','.join(events)}]"), seq, ended))
    return messages
