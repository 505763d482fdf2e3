"""Tells a new event from a repeat, and both from different data under an id already used.

An event with `seq` is known by that number, with a digest to check that a resend is the same. A marker
without one is known by its digest. Samples without one are known by a 32-bit print of each, so that they
count once however they are cut into events. Events that move the recording forward, as nearly all do, are
new by its `Head` alone; only the others make the logs be read.
"""

import struct
from collections.abc import Callable

import numpy as np

from earsight.errors import BadInput
from earsight.gaze.batches import SAMPLE_BYTES, Entry, Marker, unpack_samples
from earsight.gaze.events import Label, RecordingStart
from earsight.gaze.stored import Head

DIFFERENT_DATA = "different gaze data under a recording id already used (choose another id or --namespace)"
_SEEN = struct.Struct("<qq")
_NO_SEQ = -1
_PRINT_BYTES = 4


class Ledger:
    """One recording's, for one commit."""

    def __init__(self, head: Head, read_log: Callable[[str], bytes]) -> None:
        self.added = {"seen": bytearray(), "prints": bytearray()}
        """What the commit must append to each log."""
        self._head, self._read_log = head, read_log
        self._seen: dict[int, int] = {}
        self._digests: set[int] = set()
        self._seen_read = False
        self._all_prints: bytearray | None = None
        self._matched_to = 0

    def unseen(self, entry: Entry, replay: int) -> Marker | bytes | None:
        """What is new in the entry, or None for a repeat. Raises `BadInput` for different data."""
        head, event = self._head, entry.event
        if entry.seq is not None:
            if entry.seq <= head.highest_seq and (digest := self._read()._seen.get(entry.seq)):
                if digest != entry.digest:
                    raise self._refusal(replay)
                return None
        elif isinstance(event, bytes) and event:
            if not (event := self._unseen_samples(event, replay)):
                return None
        elif (t_ms := getattr(event, "t_ms", None)) is None or t_ms <= head.latest_marker_ms:
            if entry.digest in self._read()._digests:
                # Once there are samples, only they show that a replay has the same data: markers often agree.
                if t_ms == head.latest_marker_ms and not head.closed and head.first_sample_ms is None:
                    head.replay = replay
                return None
            if t_ms is not None and t_ms < head.latest_marker_ms and replay not in (0, head.replay):
                raise self._refusal(replay)
        if not isinstance(event, Label):
            restarts = isinstance(event, RecordingStart) and head.start_digest not in (0, entry.digest)
            if head.closed or restarts or 0 != replay == head.refused_replay:
                raise self._refusal(replay)
        return event

    def note(self, entry: Entry, event: Marker | bytes, replay: int) -> None:
        """Remember that `event`, the new part of the entry, has been applied."""
        head = self._head
        if isinstance(event, bytes) and event:
            stamps = memoryview(event).cast("d")[::3]
            head.latest_sample_ms = max(head.latest_sample_ms, *stamps)
            if head.first_sample_ms is None:
                head.first_sample_ms = stamps[0]
            if entry.seq is None:
                head.replay = replay
                self.added["prints"] += (prints := _prints(event))
                if self._all_prints is not None:
                    self._all_prints += prints
                return
        elif isinstance(event, RecordingStart):
            head.start_digest = entry.digest
        elif not isinstance(event, bytes | Label):
            head.latest_marker_ms, head.replay = max(head.latest_marker_ms, event.t_ms), replay
        self.added["seen"] += _SEEN.pack(_NO_SEQ if entry.seq is None else entry.seq, entry.digest)
        self._digests.add(entry.digest)
        if entry.seq is not None:
            self._note_seq(entry.seq, entry.digest, opens=entry.seq == 0 or isinstance(event, RecordingStart))

    def _note_seq(self, seq: int, digest: int, *, opens: bool) -> None:
        head = self._head
        self._seen[seq] = digest
        head.highest_seq = max(head.highest_seq, seq)
        if opens if head.unbroken_seq is None else seq == head.unbroken_seq + 1:
            while seq + 1 in self._seen:  # an event that fills a gap came late, so the log has been read
                seq += 1
            head.unbroken_seq = seq

    def _unseen_samples(self, packed: bytes, replay: int) -> bytes:
        head, (first_ms, last_ms) = self._head, unpack_samples(packed)[[0, -1], 0]
        if first_ms >= head.latest_sample_ms and last_ms > head.latest_sample_ms:  # stamps may repeat
            return packed
        if self._all_prints is None:
            self._all_prints = bytearray(self._read_log("prints")) + self.added["prints"]
        prints, log = _prints(packed), self._all_prints
        if (at := log.find(prints, self._matched_to)) >= 0 or (at := log.find(prints)) >= 0:
            self._matched_to = at + len(prints)
            if self._matched_to == len(log) and not head.closed:
                head.replay = replay
            return b""
        if first_ms >= head.latest_sample_ms:
            return packed
        at = max(len(log) - len(prints), 0)
        while (at := log.find(prints[:_PRINT_BYTES], at)) >= 0:
            if prints.startswith(log[at:]):  # an earlier sender stopped inside this event
                return packed[(len(log) - at) // _PRINT_BYTES * SAMPLE_BYTES :]
            at += 1
        # A clock may step back within one sender's stream. Another sender that starts in the past is not that.
        if replay != head.replay if replay else first_ms == head.first_sample_ms:
            raise self._refusal(replay)
        return packed

    def _refusal(self, replay: int) -> BadInput:
        self._head.refused_replay = replay
        return BadInput(DIFFERENT_DATA)

    def _read(self) -> "Ledger":
        if not self._seen_read:
            self._seen_read = True
            for seq, digest in _SEEN.iter_unpack(self._read_log("seen")):
                self._seen[seq] = digest
                self._digests.add(digest)
        return self


def _prints(packed: bytes) -> bytes:
    """Multiply and shift. Whole numbers differ only in a float's high bits, so those are folded down first."""
    bits = unpack_samples(packed).view(np.uint64)
    mixed = np.zeros(len(bits), np.uint64)
    for column in bits.T:
        mixed ^= column
        mixed ^= mixed >> 32
        mixed *= np.uint64(0x9E3779B97F4A7C15)
    return (mixed >> 32).astype("<u4").tobytes()
