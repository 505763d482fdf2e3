import json
from contextlib import closing

from kafka import KafkaProducer

from earsight.store.connection import open_store
from earsight.transport.brokers import Brokers
from tests.services import eventually


def test_json_from_any_producer_is_applied_and_what_is_malformed_stops_nothing(cli, kafka):
    cli = cli.using(kafka=kafka)
    listen = {"listener": "ann", "artist": "A", "track": "x", "listened_at": 1000}
    malformed = [b"{", b"\xff", None, b"[" * 5000, listen | {"artist": " "}, listen | {"listened_at": 4 * 10**9}]
    listens = [listen, *malformed, listen, listen | {"listened_at": 2000}]
    owner = {"worker": "w", "recording": "r"}
    gaze = [
        owner | {"type": "task_start", "t_ms": 0, "task": "q"},
        owner | {"type": "samples", "t_ms": [1, 2], "x": [1], "y": [1]},
        owner | {"type": "task_end", "t_ms": 900, "task": "q"},
    ]
    with open_store(cli.settings) as store, closing(Brokers(store)) as brokers:
        cli.start("worker")
        with closing(KafkaProducer(bootstrap_servers=kafka)) as producer:
            for pipeline, records in (("music", listens), ("gaze", gaze)):
                for record in records:
                    value = json.dumps(record).encode() if isinstance(record, dict) else record
                    producer.send(brokers.topics.public(pipeline), value, key=b"any").get()
        eventually(lambda: not any(brokers.lag().values()) and not any(brokers.lag().values()))
    status = cli.json("status")
    assert (status["listens"], status["tasks"], status["dead_letters"], status["lag"]) == (2, 1, 7, 0)
    assert "in the future" in str([letter["reason"] for letter in status["latest_dead_letters"]])
