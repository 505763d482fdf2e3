"""What the readers make of some files, gathered for a test to look at."""

import csv
import io
from collections import Counter

from earsight.gaze.events import Samples
from earsight.gaze.recording import tasks_of
from earsight.music.tables import CountTable, ListenTable, NameTable
from earsight.replay.reading import FileNote, GazeEvents, ReadOptions, Skipped, read


class Replayed:
    def __init__(self, *paths, **options):
        self.items = list(read(paths, ReadOptions(**options)))
        self.notes = self.of(FileNote)
        self.events = [event for batch in self.of(GazeEvents) for event in batch.events]
        self.skipped = Counter()
        for skipped in self.of(Skipped):
            self.skipped[skipped.reason] += skipped.count

    def of(self, kind):
        return [item for item in self.items if isinstance(item, kind)]

    def rows(self, kind, *roles):
        """A role is found under its name or as an id."""
        rows = (row for table in self.of(kind) for row in table.rows.to_pylist())
        return [tuple(row.get(role, row.get(f"{role}_id")) for role in roles) for row in rows]

    @property
    def formats(self):
        return [note.format for note in self.notes]

    @property
    def listens(self):
        return self.rows(ListenTable, "listener", "artist", "track", "listened_at")

    @property
    def counts(self):
        return self.rows(CountTable, "listener", "artist", "plays")

    @property
    def names(self):
        return dict(self.rows(NameTable, "artist_id", "artist"))

    def events_of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def samples(self):
        return [sample for e in self.events_of(Samples) for sample in zip(e.t_ms, e.x, e.y, strict=True)]

    @property
    def recordings(self):
        return list(dict.fromkeys(event.recording for event in self.events))

    @property
    def tasks(self):
        return tasks_of(self.events)


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def as_csv(rows, delimiter=",", lineterminator="\n", **style):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=lineterminator, **style).writerows(rows)
    return text.getvalue()


def as_tsv(rows):
    """As data sets write it, with no quoting."""
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)
