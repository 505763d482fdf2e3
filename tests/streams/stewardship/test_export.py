import json

from earsight.music import listens
from earsight.music.events import Listen
from earsight.music.keys import listener_key
from earsight.stewardship.export import recording_lines
from earsight.store.connection import open_store
from tests.streams.music import sending
from tests.streams.stewardship import people
from tests.streams.stewardship.people import ZELDA


def test_replay_reads_exported_listens_back(cli, store, tmp_path):
    sent = [*people.zeldas_listens(), Listen(ZELDA, 'Björk "x"\n', "", 1_700_200_000)]
    people.send(store, sent + people.everyone_else())
    cli("export", "--listener", ZELDA, "-o", path := tmp_path / "zelda.jsonl")
    assert path.stat().st_mode & 0o777 == 0o600
    elsewhere = cli.using(namespace=cli.settings.namespace + "-copy")
    assert elsewhere.json("replay", path)["accepted"] == len(sent)
    with open_store(elsewhere.settings) as copy:
        key = listener_key(ZELDA)
        *same, odd = listens.spelt_out(copy, key, listens.plays_of(copy, key))
    assert same == sent[:-1]
    assert odd.artist == 'Björk "x"'


def test_plays_without_times_are_exported_too(cli, store):
    sending.replay(store, sending.count_table([("2", "7", 5), ("3", "7", 1)]))
    assert "5 plays came from a table" in cli("export", "--listener", "2").stderr
    exported = json.loads(cli("export", "--listener", "2", "--plays").stdout)
    assert exported == {"listener": "2", "artist_id": "7", "artist": None, "plays": 5}


def test_a_workers_export_has_their_tasks_and_nobody_elses(store):
    people.send(store, gaze=people.crowd() + people.crowd(1, worker=ZELDA))
    [recording] = map(json.loads, recording_lines(store, ZELDA))
    assert [task["worker"] for task in recording["tasks"]] == [ZELDA] * 3
    assert any(scanpath["fixations"] for scanpath in recording["scanpaths"])


def test_an_unknown_person_is_an_error(cli):
    for option in ("--listener", "--worker"):
        result = cli("export", option, "nobody", check=False)
        assert (result.returncode, result.stdout) == (1, "")
        assert "There is no" in result.stderr
