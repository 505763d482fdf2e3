"""`earsight replay` on the same simulated data in several formats, small and large."""

import json
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.peers_fixations import trace
from benchmarks.running import Result, earsight
from earsight_models.music import simulate

_SIZES = (1_000, 1_000_000)


def format_speed(scratch: Path) -> Iterator[Result]:
    earsight(scratch / "warm", "demo")  # compiles the kernels
    tables = [_listens(rows) for rows in _SIZES]
    for number, (name, write) in enumerate(_WRITERS.items()):
        seconds = []
        for table in tables:
            write(table, file := scratch / "file")
            owner = ["--listener", "me"] if write is _spotify else []
            seconds.append(earsight(scratch / f"{number}-{len(table)}", "replay", file, *owner).wall_s)
        yield Result(
            f"Replay {name}", "; ".join(f"{n:,} rows in {s:.1f} s" for n, s in zip(_SIZES, seconds, strict=True))
        )


def _listens(rows: int) -> pa.Table:
    population = simulate.Population(rows // 1000, 50_000, 150, 1000)
    names, listens = pa.array(simulate.artist_names(population)), next(simulate.listens(population, chunk_rows=rows))
    return pa.table(
        {
            "listener": np.char.add("listener-", listens.listener.astype(str)),
            "artist": names.take(listens.artist),
            "track": np.char.add("Track ", listens.track.astype(str)),
            "listened_at": listens.listened_at,
        }
    )


def _lines(records: Iterable[dict[str, Any]], path: Path) -> None:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def _listenbrainz(table: pa.Table, path: Path) -> None:
    records = (
        {
            "user_name": row["listener"],
            "listened_at": row["listened_at"],
            "track_metadata": {"artist_name": row["artist"], "track_name": row["track"]},
        }
        for row in table.to_pylist()
    )
    _lines(records, path)


def _spotify(table: pa.Table, path: Path) -> None:
    records = [
        {
            "ts": f"{datetime.fromtimestamp(row['listened_at'], UTC):%Y-%m-%dT%H:%M:%SZ}",
            "ms_played": 200_000,
            "master_metadata_track_name": row["track"],
            "master_metadata_album_artist_name": row["artist"],
        }
        for row in table.to_pylist()
    ]
    path.write_text(json.dumps(records))


def _counts(table: pa.Table, path: Path) -> None:
    pyarrow.csv.write_csv(table.select(["listener", "artist"]).append_column("plays", pa.repeat(1, len(table))), path)


def _gaze(table: pa.Table, path: Path) -> None:
    gaze = trace(len(table))
    pyarrow.csv.write_csv(pa.table({"t_ms": gaze.t_ms, "x": gaze.x.round(1), "y": gaze.y.round(1)}), path)


_WRITERS: dict[str, Callable[[pa.Table, Path], object]] = {
    "named listens, CSV": pyarrow.csv.write_csv,
    "named listens, Parquet": pyarrow.parquet.write_table,
    "named listens, JSON Lines": lambda table, path: _lines(table.to_pylist(), path),
    "a ListenBrainz dump": _listenbrainz,
    "Spotify history": _spotify,
    "play counts, CSV": _counts,
    "gaze samples, CSV": _gaze,
}
