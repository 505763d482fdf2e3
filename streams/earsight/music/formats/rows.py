"""The checks that every row of listens or counts passes, whatever its format."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from earsight.files.options import DateOrder
from earsight.files.sources import Source
from earsight.files.times import instants
from earsight.files.values import ids, keep, numbers, text
from earsight.music.events import LAST_SECOND
from earsight.music.formats.shapes import BAD_TIME, NO_ARTIST, NO_LISTENER, NO_TIME, TIME_OUT_OF_RANGE
from earsight.music.tables import CountTable, ListenTable, NameTable, Precision
from earsight.names import MAX_NAME_CHARS

MAX_PLAYS = 2**31 - 1
# Nothing that can be seen, or a JSON object or list where a name belongs.
_NO_NAME = r'^[\p{Cf}\p{Cc}\p{Z}\x{fe00}-\x{fe0f}]*$|^(\[|\{|\[\{)".*[\]}]$'
_NAMED = ("listener", "artist", "track", "release")


def listen_tables(
    source: Source, rows: pa.Table, dataset: str | None = None, order: DateOrder | None = None
) -> Iterator[ListenTable]:
    """From rows with a `time` as written; where they have `ms_played` too, that time is the play's end."""
    rows = identified(source, rows)
    written = rows["time"]
    if pa.types.is_int64(written.type) and not written.null_count and _in_range(written):
        yield ListenTable(_only(rows, "details").append_column("listened_at", written), dataset)
        return
    times = instants(source, written, order)
    from_end = "ms_played" in rows.column_names
    seconds = np.floor(times.seconds - numbers(rows["ms_played"]) / 1000 if from_end else times.seconds)
    usable = (seconds >= 0) & (seconds <= LAST_SECOND)
    if not usable.all():
        unread, blank = int(np.isnan(seconds).sum()), text(written).null_count
        source.skip(NO_TIME, blank)
        source.skip(BAD_TIME, unread - blank)
        source.skip(TIME_OUT_OF_RANGE, int((~usable).sum()) - unread)
    fine, rough = (
        (Precision.END_LESS_DURATION, Precision.END_MINUTE_LESS_DURATION)
        if from_end
        else (Precision.EXACT, Precision.MINUTE)
    )
    for precision, wanted in ((fine, usable & ~times.rough), (rough, usable & times.rough)):
        if wanted.any():
            listened_at = pa.array(seconds[wanted].astype(np.int64))
            chosen = _only(rows, "details").filter(wanted)
            yield ListenTable(chosen.append_column("listened_at", listened_at), dataset, precision)


def count_table(source: Source, rows: pa.Table, name: str, dataset: str | None) -> CountTable:
    rows = identified(source, rows)
    plays = numbers(rows["plays"], whole=True)
    readable = (plays >= 0) & (plays <= MAX_PLAYS) & (plays % 1 == 0)
    rows = keep(source, rows, readable, "unreadable play count")
    plays = plays[readable].astype(np.int64)
    rows = rows.select([role for role in rows.column_names if role.startswith(("listener", "artist"))])
    rows = _only(rows).append_column("plays", pa.array(plays))
    return CountTable(keep(source, rows, plays > 0, "no plays"), name, dataset)


def name_table(source: Source, rows: pa.Table, dataset: str | None) -> NameTable:
    names = pa.table({"artist_id": ids(rows["artist_id"]), "artist": text(rows["artist"])})
    names = keep(source, names, pc.is_valid(names["artist_id"]), "no artist id")
    return NameTable(keep(source, names, pc.is_valid(names["artist"]), "no artist name"), dataset)


def with_owner(rows: pa.Table, listener: str) -> pa.Table:
    others = [role for role in rows.column_names if role != "listener"]
    return rows.select(others).append_column("listener", pa.repeat(listener, rows.num_rows))


def identified(source: Source, rows: pa.Table) -> pa.Table:
    """Rows with a listener and an artist, their names trimmed and their ids typed."""
    for role, reason in (("listener", NO_LISTENER), ("artist", NO_ARTIST)):
        rows = _visible(source, rows, f"{role}_id" if f"{role}_id" in rows.column_names else role, reason)
    for position, role in enumerate(rows.column_names):
        if role.removesuffix("_id") in _NAMED:
            rows = rows.set_column(position, role, (ids if role.endswith("_id") else text)(rows[role]))
    return rows


def _visible(source: Source, rows: pa.Table, role: str, reason: str) -> pa.Table:
    if not pa.types.is_string(rows[role].type):
        return keep(source, rows, pc.is_valid(rows[role]), reason) if rows[role].null_count else rows
    rows = keep(source, rows, pc.invert(pc.match_substring_regex(rows[role], _NO_NAME)), reason)
    return keep(source, rows, pc.less_equal(pc.utf8_length(rows[role]), MAX_NAME_CHARS), "name too long")


def _only(rows: pa.Table, *extra: str) -> pa.Table:
    """Of a name and its id, the id."""
    present = set(rows.column_names)
    roles = [f"{role}_id" if f"{role}_id" in present else role for role in _NAMED]
    return rows.select([role for role in (*roles, *extra) if role in present])


def _in_range(seconds: pa.ChunkedArray) -> bool:
    ends = pc.min_max(seconds).as_py()
    return ends["min"] is not None and ends["min"] >= 0 and ends["max"] <= LAST_SECOND
