"""The same count in Quix Streams' state store: `python with_quix.py FILE BROKER STATE_DIR EVENTS`.

It needs Kafka. The topic is filled first, and only the time from the first record to the last is printed.
"""

import itertools
import sys
import time
import uuid
from pathlib import Path

from quixstreams import Application, State

path, broker, state_dir, events = Path(sys.argv[1]), sys.argv[2], sys.argv[3], int(sys.argv[4])
app = Application(
    broker,
    consumer_group=uuid.uuid4().hex,
    auto_offset_reset="earliest",
    state_dir=state_dir,
    use_changelog_topics=False,
    loglevel="ERROR",
)
topic = app.topic(uuid.uuid4().hex, value_deserializer="bytes")
with app.get_producer() as producer, path.open("rb") as lines:
    for line in itertools.islice(lines, events):
        producer.produce(topic.name, value=line, key=line.rsplit(b"\t", 3)[0])
seen, began, ended = 0, 0.0, 0.0


def count(_line: bytes, state: State) -> None:
    global seen, began, ended
    state.set("plays", state.get("plays", 0) + 1)
    seen += 1
    if seen == 1:
        began = time.perf_counter()
    elif seen == events:
        ended = time.perf_counter()
        app.stop()


app.dataframe(topic).update(count, stateful=True)
app.run()
print(ended - began)
