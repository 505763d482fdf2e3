"""EyeLink's ASC, the text that edf2asc makes of an EDF file."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from earsight.files.lines import blocks
from earsight.files.options import ReadOptions
from earsight.files.probe import Probe
from earsight.files.sources import Source
from earsight.files.values import numbers
from earsight.gaze.formats.eyes import Floats, Screen, gaze, point
from earsight.gaze.formats.recordings import Trace
from earsight.gaze.formats.trace import Cue, Origin, Stretch

_SIGNATURE = re.compile(rb"(?m)^(\xef\xbb\xbf)?(\*\* (CONVERTED FROM|TYPE: EDF)|START\s+[\d.]+\s+(LEFT|RIGHT)\s)")
_SAMPLE = r"^\d[\d.]*[ \t]"
_CONTROL = r"^(START\s|SAMPLES\s|MSG\s.*(TRIALID|TRIAL_RESULT|(DISPLAY|GAZE)_COORDS))"
# A message may give, after its own time, how many milliseconds late it was sent.
_MESSAGE = re.compile(r"MSG\s+(?P<t>\d+\.?\d*)\s+(?:(?P<late>-?\d+)\s+)?(?P<kind>\w+)[\s=]*(?P<rest>.*)")
_FIELDS = {"time": 0, "x": 1, "y": 2, "second_x": 4, "second_y": 5}


def asc(options: ReadOptions, probe: Probe) -> Trace | None:
    return Trace(_stretches, "EyeLink") if _SIGNATURE.search(probe.source.head) else None


def _stretches(source: Source) -> Iterator[Stretch]:
    state = _State(source)
    # Messages are in whatever encoding the task program used; everything else is ASCII.
    for block in blocks(source, utf8=False):
        lines = pc.split_pattern(pa.array([block.decode(errors="replace")]), "\n").flatten()
        if block[block.rfind(b"\n") + 1 :][:1].isdigit() and len(lines[-1].as_py().split()) < 4:
            source.ended_mid_record()
        is_sample = pc.match_substring_regex(lines, _SAMPLE)
        fields = _fields(lines.filter(is_sample))
        samples_before = np.cumsum(np.asarray(is_sample))
        done, cue = 0, None
        for index in np.flatnonzero(np.asarray(pc.match_substring_regex(lines, _CONTROL))):
            yield state.stretch(fields[:, done : samples_before[index]], cue)
            done = samples_before[index]
            cue = state.obey(lines[index].as_py().strip())
            if cue and cue.task:
                # Two trials in a row may have one id.
                yield state.stretch(fields[:, :0], Cue(cue.t_ms, None))
        yield state.stretch(fields[:, done:], cue)


class _State:
    """Which eyes are tracked can change with each recording block, and with them the columns."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._binocular = False
        self._corner = np.zeros((2, 1))
        self._screen: Screen | None = None

    def stretch(self, fields: Floats, cue: Cue | None) -> Stretch:
        seen = point(fields[1], fields[2])
        if self._binocular:
            seen = gaze(seen, point(fields[3], fields[4]))
        return Stretch(Origin(screen=self._screen), np.vstack([fields[0], seen - self._corner]), cue)

    def obey(self, line: str) -> Cue | None:
        words = line.split()
        if words[0] != "MSG":
            if words[0] == "SAMPLES" and "GAZE" not in words:
                raise self._source.error("its samples are not screen positions. Convert it with edf2asc -sg")
            self._binocular = "LEFT" in words and "RIGHT" in words
        elif message := _MESSAGE.match(line):
            t_ms = float(message["t"]) - int(message["late"] or 0)
            if message["kind"] == "TRIALID":
                return Cue(t_ms, message["rest"] or "trial")
            if message["kind"] == "TRIAL_RESULT":
                return Cue(t_ms, None)
            if message["kind"].endswith("_COORDS"):
                self._place([float(number) for number in re.findall(r"-?\d+\.?\d*", message["rest"])])
        return None

    def _place(self, edges: list[float]) -> None:
        """Some programs give the last pixel (1919) and some the size (1920); screens have even sides."""
        if len(edges) == 4 and edges[2] > edges[0] + 1 and edges[3] > edges[1] + 1:
            self._corner = np.array([edges[:1], edges[1:2]])
            self._screen = ((edges[2] - edges[0] + 1) // 2 * 2, (edges[3] - edges[1] + 1) // 2 * 2)


def _fields(lines: pa.Array) -> Floats:
    """A lost position is written as a lone dot."""
    words = pc.ascii_split_whitespace(lines, max_splits=max(_FIELDS.values()) + 1)
    cells, offsets = words.flatten(), words.offsets.to_numpy()
    rows = []
    for position in _FIELDS.values():
        at = offsets[:-1] + position
        column = cells.take(pa.array(at, mask=at >= offsets[1:]))
        column = pc.if_else(pc.ends_with(column, "."), pa.scalar(None, pa.string()), column)
        rows.append(numbers(pa.chunked_array([column])))
    return np.array(rows)
