"""`earsight replay` on simulated files of LFM-1b's shape, beside engines that only count them.

Earsight's time is the whole command's: start-up, parsing, dropping repeats, history on disk, the final sweep.
"""

import csv
import io
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.csv

from benchmarks.running import Result, Run, earsight, run, same
from earsight.settings import Settings
from earsight.store.connection import open_store
from earsight_models.music import simulate
from earsight_models.music.simulate import LFM_1B, Population
from infra.kafka.broker import Broker

IN_LFM_ORDER = replace(LFM_1B, listeners=2_222)
OVER_EVERYONE = replace(LFM_1B, listens_per_listener=167, artists_per_listener=50)
_QUIX_EVENTS = 2_000_000
_COUNTING = Path(__file__).with_name("counting")


def write_listens(path: Path, population: Population, order: Literal["lfm", "time"]) -> Path:
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t")
    with path.open("wb") as file:
        for listens in simulate.listens(population, order):
            pyarrow.csv.write_csv(pa.table(listens._asdict()), file, options)
    return path


def replay_speed(scratch: Path) -> Iterator[Result]:
    """Twenty million events: in LFM-1b's order, through Kafka, and in time order."""
    _compile_kernels(scratch)
    file, events = write_listens(scratch / "LFM-1b_LEs.txt", IN_LFM_ORDER, "lfm"), _events(IN_LFM_ORDER)
    bytewax, duckdb = (run(sys.executable, _COUNTING / f"with_{peer}.py", file) for peer in ("bytewax", "duckdb"))
    same("DuckDB's and Bytewax's counts", duckdb.output, bytewax.output)
    yield _beside_bytewax("Replay in LFM-1b's order, local mode", file, events, bytewax, scratch / "local")
    yield Result("  its bytes in Redis", f"{_redis_bytes(scratch / 'local') / events:.1f} a listen")
    yield Result("  the limit", "", f"DuckDB {_rate(events, duckdb)}")

    broker = Broker(scratch / "broker")
    broker.start()
    try:
        kafka = "--kafka", broker.address
        earsight(scratch / "warm-broker", *kafka, "--namespace", "warm", "replay", file)  # as one in service is warm
        yield _beside_bytewax("The same through Kafka", file, events, bytewax, scratch / "kafka", *kafka)
        quix = run(sys.executable, _COUNTING / "with_quix.py", file, broker.address, scratch / "quix", _QUIX_EVENTS)
        yield Result("  the other peer", "", f"Quix Streams {_QUIX_EVENTS / float(quix.output):,.0f}/s")
    finally:
        broker.kill()

    file, events = write_listens(file, OVER_EVERYONE, "time"), _events(OVER_EVERYONE)
    bytewax = run(sys.executable, _COUNTING / "with_bytewax.py", file)
    yield _beside_bytewax("The same in time order, over 120,175 listeners", file, events, bytewax, scratch / "time")
    yield Result("  its bytes in Redis", f"{_redis_bytes(scratch / 'time') / events:.1f} a listen")


def growth(scratch: Path, *sizes: int) -> Iterator[Result]:
    """Time and memory as the file grows, by its number of listeners; then training on the largest."""
    _compile_kernels(scratch)
    for listeners in sizes:
        population, data_dir = replace(LFM_1B, listeners=listeners), scratch / f"growth-{listeners}"
        file, events = write_listens(scratch / "LFM-1b_LEs.txt", population, "lfm"), _events(population)
        ours = earsight(data_dir, "replay", file)
        file.unlink()
        memory = f"{ours.peak_mb:,.0f} MB in the process, {_redis_bytes(data_dir) / events:.1f} bytes a listen in Redis"
        yield Result(f"Replay {events:,} listens", f"{_rate(events, ours)}; {memory}")
    training = earsight(data_dir, "music", "train")
    yield Result("  training on them", f"{training.wall_s:.0f} s, {training.peak_mb:,.0f} MB")


def _beside_bytewax(job: str, file: Path, events: int, bytewax: Run, data_dir: Path, *options: str) -> Result:
    ours = earsight(data_dir, *options, "replay", file)
    chart = list(csv.DictReader(io.StringIO(earsight(data_dir, "music", "top", "--csv").output)))
    answer = [sum(int(row["listeners"]) for row in chart), sum(int(r["artist_id"]) * int(r["plays"]) for r in chart)]
    same("the counts", answer, list(map(int, bytewax.output.split())))
    return Result(job, _rate(events, ours), f"Bytewax {_rate(events, bytewax)}", bytewax.wall_s / ours.wall_s)


def _compile_kernels(scratch: Path) -> None:
    earsight(scratch / "warm", "replay", write_listens(scratch / "small.txt", Population(), "lfm"))


def _redis_bytes(data_dir: Path) -> int:
    with open_store(Settings(data_dir)) as store:
        return int(store.common.redis.info("memory")["used_memory"])


def _events(population: Population) -> int:
    return population.listeners * population.listens_per_listener


def _rate(events: int, measured: Run) -> str:
    return f"{events / measured.wall_s:,.0f}/s ({measured.wall_s:.1f} s)"
