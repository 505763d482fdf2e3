"""Endless simulated load for each way in, the same for the same seed. Some listens come by several ways."""

import random
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import msgspec

from earsight.gaze.events import Label, encode_event
from earsight.gaze.quality.simulated import recording_events
from earsight.music.events import Listen
from earsight_models.gaze.simulate import Crowd, recordings
from tests.streams.gaze.scripts import numbered

LISTENERS, ARTISTS, WORKERS = 12, 150, 6
_EPOCH_S = 1_700_000_000
_EVENTS_PER_STEP = 4
_REPLAY_S = 5


@dataclass
class Live:
    """One listener's listens, and the next events of a recording."""

    listens: list[Listen]
    gaze: list = field(default_factory=list)


@dataclass
class File:
    path: Path
    speed: float | None = None
    source: str | None = None


def listen(number):
    """Each number is one listen, so ways that draw the same number send the same listen."""
    chance = random.Random(number)
    artist = int(ARTISTS * chance.random() ** 3)
    return Listen(f"listener-{number % LISTENERS}", f"Artist {artist}", f"Track {number % 7}", _EPOCH_S + 200 * number)


def recording(seed, way, number):
    [simulated] = recordings(Crowd(workers=1, tasks_per_worker=3, rate_hz=30, seed=1000 * seed + number))
    names = {"worker": f"{way}-{number % WORKERS}", "recording": f"recording-{number}"}
    return [msgspec.structs.replace(event, **names) for event in recording_events(simulated, 2, samples_per_event=120)]


def live(seed, way):
    """Each recording ends with a label and its correction, which only their order tells apart."""
    chance, numbers = random.Random(f"{seed} {way}"), count()
    for number in count():
        events = numbered(recording(seed, way, number))
        names = {"worker": events[0].worker, "recording": events[0].recording}
        task = next(event.task for event in events if hasattr(event, "task"))
        lots = [events[at : at + _EVENTS_PER_STEP] for at in range(0, len(events), _EVENTS_PER_STEP)]
        for lot in [*lots, *([Label(**names, task=task, correct=correct)] for correct in (False, True))]:
            first = 5 * next(numbers) + chance.randrange(LISTENERS)
            yield Live([listen(first + LISTENERS * step) for step in chance.sample(range(20), 5)], lot)


def files(seed, directory):
    """Listens, gaze, and a table of counts that replaces the one before. Paced, so that a kill lands midway."""
    chance = random.Random(seed)
    for number in count():
        listens = [listen(n) for n in sorted(chance.sample(range(1000 * number, 1000 * number + 2000), 400))]
        path = directory / f"listens-{number}.csv"
        rows = (f"{one.listener},{one.artist},{one.track},{one.listened_at}\n" for one in listens)
        path.write_text("listener,artist,track,listened_at\n" + "".join(rows))
        yield File(path, speed=200 * 2000 / _REPLAY_S)

        events = recording(seed, "file", number)
        path = directory / f"gaze-{number}.jsonl"
        path.write_bytes(b"\n".join(map(encode_event, events)))
        yield File(path, speed=events[-1].t_ms / 1000 / _REPLAY_S)

        path = directory / f"counts-{number}.csv"
        rows = (f"listener-{chance.randrange(30)},Artist {chance.randrange(ARTISTS)},{n % 9 + 1}\n" for n in range(300))
        path.write_text("listener,artist,plays\n" + "".join(rows))
        yield File(path, source="counts")
