"""Any table of listens, play counts or artists whose headings say what it holds."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from earsight.files.columns import Columns
from earsight.files.probe import PassOver, Probe, Reader, Table
from earsight.files.sources import Source
from earsight.files.times import instants, settle_order
from earsight.files.values import text
from earsight.music.formats.context import Context
from earsight.music.formats.datasets import read_names
from earsight.music.formats.rows import count_table, listen_tables, name_table, with_owner
from earsight.music.tables import MusicTable

TABLE = "table"
COLUMNS = Columns(
    {
        "listener_id": "listenerid userid uid",
        "listener": "listener listenername username user",
        "artist_id": "artistid",
        "artist": "artist artistname artists artistnames band performer albumartist",
        "track_id": "trackid",
        "track": "track trackname tracktitle title song songname songtitle recordingname",
        "release_id": "albumid releaseid",
        "release": "release album releasename albumname albumtitle",
        "time": "listenedat uts timestamp unixtime unixtimestamp ts playedat scrobbledat timestampms "
        "timestamputc datetime utctime starttime startedat scrobbletime timems time",
        "date": "date dateplayed playdate day",
        "plays": "plays playcount playcounts count weight listens listencount scrobbles",
        "details": "details",
    },
    ["artist|artist_id", "time|date|plays"],
)
_SAMPLE_ROWS = 1000
_NAMES = Columns({"artist_id": "artistid", "artist": "artist artistname name"}, ["artist_id", "artist"])
_FOREIGN = Columns({"role": "listener userid user position"}, ["role"])


def table(context: Context, probe: Probe) -> Reader[MusicTable] | None:
    chosen = COLUMNS.by_role(context.options.columns)
    found = probe.chosen(COLUMNS, chosen)
    if found is None:
        names = None if chosen or probe.table(_FOREIGN) else probe.table(_NAMES)
        return partial(read_names, context, names) if names else None
    if chosen:
        # The user's choice of a name, or of one kind of table, outranks what the other headings suggest.
        rivals = {"plays": ("time", "date"), "time": ("plays", "date"), "date": ("plays",)}
        beaten = {rival for role in chosen for rival in rivals.get(role, (f"{role}_id",))} - set(chosen)
        found = Table({role: at for role, at in found.headings.items() if role not in beaten}, found.reader)
    if "listener_id" in found or "artist_id" in found:
        context.datasets.add(TABLE)
    timed = "time" in found or "date" in found
    if timed and "plays" in found:
        raise probe.source.error(
            "has both times and play counts, so a row may be one play or many. Choose with "
            f"--columns 'time={found.headings.get('time') or found.headings['date']}' "
            f"or --columns 'plays={found.headings['plays']}'"
        )
    return read_listens(context, probe, found) if timed else _read_counts(context, probe, found)


def read_listens(context: Context, probe: Probe, found: Table) -> Reader[MusicTable]:
    times = (rows["time"] for rows in _rows(probe.source, found, owner=None))
    first = next(times, None)
    if first is None:
        raise PassOver("it has a header but no rows")
    order = context.options.date_order or settle_order(probe.source, chain([first], times))
    sample = first[:_SAMPLE_ROWS]
    written = text(sample).drop_null()
    if len(written) and np.isnan(instants(probe.source, sample, order).seconds).all():
        raise PassOver(f"its times, such as {written[0].as_py()[:40]!r}, are neither dates nor Unix times")
    owner = _owner(context, probe, found)

    def read(source: Source) -> Iterator[MusicTable]:
        for rows in _rows(source, found, owner):
            yield from _labels(source, rows)
            yield from listen_tables(source, rows, _dataset(rows), order)

    return read


def _read_counts(context: Context, probe: Probe, found: Table) -> Reader[MusicTable]:
    owner = _owner(context, probe, found)
    name = context.add_counts(probe, f"{TABLE}:{owner}" if owner else TABLE)

    def read(source: Source) -> Iterator[MusicTable]:
        for rows in _rows(source, found, owner):
            yield from _labels(source, rows)
            yield count_table(source, rows, name, _dataset(rows))

    return read


def _owner(context: Context, probe: Probe, found: Table) -> str | None:
    if "listener" not in found and "listener_id" not in found:
        return context.owner(probe.source)
    if context.options.listener:
        probe.remarks.append("names its own listeners, so --listener does not apply")
    return None


def _dataset(rows: pa.Table) -> str | None:
    return TABLE if {"listener_id", "artist_id"} & set(rows.column_names) else None


def _rows(source: Source, found: Table, owner: str | None) -> Iterator[pa.Table]:
    # In JSON, the optional keys may first appear far down the file.
    roles = {*found.headings, "track", "release", "details"}
    for number, rows in enumerate(found.rows(source)):
        if number == 0 and "artist" in found and "artist_id" in found and _patchy(rows):
            roles.remove("artist_id")
        cells = {role: rows[role] for role in rows.column_names if role in roles}
        for role in ("track", "release"):
            if f"{role}_id" in cells and (role in found or "artist_id" not in roles):
                cells[role] = cells[role if role in found else f"{role}_id"]
                del cells[f"{role}_id"]
        if "date" in cells:
            cells["time"] = _dated(cells.pop("date"), cells.get("time"))
        if "details" in cells and cells["details"].null_count < rows.num_rows:
            cells["details"] = pa.array(map(_json_object, text(cells["details"]).to_pylist()), pa.string())
        yield with_owner(pa.table(cells), owner) if owner else pa.table(cells)


def _patchy(rows: pa.Table) -> bool:
    """Whether some named artists have no id, as with MusicBrainz ids. The names then identify them."""
    lacking = pc.and_(pc.is_null(text(rows["artist_id"])), pc.is_valid(text(rows["artist"])))
    return bool(pc.any(lacking).as_py())


def _dated(date: pa.ChunkedArray, time: pa.ChunkedArray | None) -> pa.ChunkedArray:
    """Joins a column of dates with one of bare clock times."""
    if time is None:
        return date
    if not pa.types.is_string(time.type):
        return time
    clock = pc.match_substring_regex(time, r"^\s*\d\d?:\d\d")
    return pc.if_else(clock, pc.binary_join_element_wise(text(date), text(time), " "), time)


def _labels(source: Source, rows: pa.Table) -> Iterator[MusicTable]:
    if {"artist_id", "artist"} <= set(rows.column_names):
        pairs = pa.table({role: text(rows[role]) for role in ("artist_id", "artist")}).drop_null()
        yield name_table(source, pairs.group_by(pairs.column_names, use_threads=False).aggregate([]), TABLE)


def _json_object(cell: str | None) -> bytes | None:
    if cell is None:
        return None
    with suppress(msgspec.DecodeError, RecursionError):
        if isinstance(msgspec.json.decode(cell), dict):
            return cell.encode()
    return msgspec.json.encode({"details": cell})
