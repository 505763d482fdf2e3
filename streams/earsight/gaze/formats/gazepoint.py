"""Gazepoint: the Open Gaze API's messages as they came off the wire, or a table of the same fields."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from earsight.files.columns import Columns
from earsight.files.lines import blocks
from earsight.files.options import ReadOptions
from earsight.files.probe import Probe
from earsight.files.sources import Source
from earsight.files.values import numbers, text
from earsight.gaze.formats.eyes import GAZEPOINT_FIELDS, Screen, gazepoint_attributes, gazepoint_gaze
from earsight.gaze.formats.recordings import Trace
from earsight.gaze.formats.tabular import milliseconds
from earsight.gaze.formats.trace import Origin, Stretch, by_task, required_screen

_FIELDS = (*GAZEPOINT_FIELDS, "USER")
_TABLE = Columns(
    {**{name: name.lower() for name in _FIELDS}, "media": "medianame"}, ["TIME", "BPOGX|LPOGX|RPOGX|FPOGX"]
)


def gazepoint(options: ReadOptions, probe: Probe) -> Trace | None:
    head = probe.source.head.decode("utf-8-sig", errors="replace")
    if re.match(r"\s*<(REC|ACK|CAL) ", head):
        read = _records
    elif found := probe.table(_TABLE):
        read = found.rows
    else:
        return None
    screen = _reported_screen(head) or required_screen(probe.source, options)

    def stretches(source: Source) -> Iterator[Stretch]:
        for rows in read(source):
            fields = {name: numbers(rows[name]) for name in GAZEPOINT_FIELDS if name in rows.column_names}
            samples = np.vstack([milliseconds(source, rows["TIME"], "s"), gazepoint_gaze(fields, screen)])
            yield from by_task(Origin(screen=screen), samples, _tasks(rows))

    return Trace(stretches, "Gazepoint")


def _records(source: Source) -> Iterator[pa.Table]:
    """Split at its quotes, a record is each attribute's name followed by its value."""
    source.is_log = True
    for block in blocks(source):
        if not block.rstrip(b" \t").endswith((b">", b"\n", b"\r")):
            source.ended_mid_record()
            block = block[: max(block.rfind(b"<"), 0)]
        records = pc.split_pattern(pa.array([block], pa.string()), "<").flatten()
        records = records.filter(pc.starts_with(records, "REC "))
        parts = pc.split_pattern(pc.utf8_replace_slice(records, 0, 3, ""), '"')
        cells, record = parts.flatten(), pc.list_parent_indices(parts).to_numpy()
        field = pc.index_in(cells, pa.array([f" {name}=" for name in _FIELDS])).fill_null(-1).to_numpy()
        columns = {}
        for number, name in enumerate(_FIELDS):
            named = np.flatnonzero(field[:-1] == number)
            values = np.full(len(records), -1)
            values[record[named]] = named + 1
            columns[name] = cells.take(pa.array(values, mask=values < 0))
        if len(records):
            yield pa.table(columns)


def _tasks(rows: pa.Table) -> pa.ChunkedArray | None:
    """Gazepoint Analysis names the medium on show. Task programs send marks, which last a few samples."""
    if "media" in rows.column_names and text(rows["media"]).null_count < rows.num_rows:
        return text(rows["media"]).fill_null("")
    if "USER" not in rows.column_names:
        return None
    marks = text(rows["USER"])
    ends = pc.match_substring_regex(marks, r"(?i)(^|[\W_])(stop|end)($|[\W_\d])")
    names = pc.replace_substring_regex(marks, r"(?i)^start[\W_]+(.)", r"\1")
    return pc.if_else(pc.equal(marks, "0"), pa.scalar(None, pa.string()), pc.if_else(ends, "", names))


def _reported_screen(head: str) -> Screen | None:
    reply = re.search(r'<ACK ID="SCREEN_SIZE"[^>]*', head)
    sides = [gazepoint_attributes(reply[0]).get(side, "") for side in ("WIDTH", "HEIGHT")] if reply else [""]
    return (int(sides[0]), int(sides[1])) if all(re.fullmatch(r"[1-9]\d{0,4}", side) for side in sides) else None
