"""Both pipelines on the public data sets, through the command line, in local mode and through Kafka."""

import csv
import signal
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from earsight.store.commit import counters
from earsight.store.connection import open_store
from earsight.transport.brokers import Brokers
from tests.services import Cli, eventually

MEASURES = ("distance", "rank", "fraction")
COUNTS = ("listens", "listeners", "artists", "tasks", "recordings", "dead_letters")


@pytest.fixture(scope="module")
def data_sets(real_data):
    return real_data / "music" / "hetrec2011", real_data / "gaze" / "webqamgaze"


@pytest.fixture(scope="module")
def local(new_settings, tmp_path_factory, data_sets):
    with closing(Cli(replace(new_settings(), redis=None, data_dir=tmp_path_factory.mktemp("local")))) as cli:
        cli("replay", *data_sets)
        yield cli


@pytest.fixture(scope="module")
def undisturbed(local):
    return results(local)


def results(cli):
    status = cli.json("status")
    tables = ("music", "scores"), ("music", "scores", "--scope", "catalog"), ("gaze", "fixations")
    return [status[count] for count in COUNTS], *(hash(cli(*table, "--csv").stdout) for table in tables)


def table(rows):
    return [[float(row[measure] or "nan") for measure in MEASURES] for row in rows]


@pytest.mark.parametrize("scope", ["own", "catalog"])
def test_scores_match_scipy(local, data_sets, scope):
    found = local.csv("music", "scores", "--scope", scope)
    expected = list(csv.DictReader((data_sets[0] / f"expected_{scope}.csv").read_text().splitlines()))
    assert [row["listener"] for row in found] == [row["listener"] for row in expected]
    np.testing.assert_allclose(table(found), table(expected), rtol=1e-9, atol=1e-12)


def test_replaying_again_changes_nothing(local, data_sets, undisturbed):
    report = local.json("replay", *data_sets)
    assert (report["accepted"], report["duplicates"]) == (0, report["read"])
    assert results(local) == undisturbed


def test_kafka_with_two_workers_gives_the_same(cli, kafka, data_sets, undisturbed):
    cli = cli.using(kafka=kafka)
    with open_store(cli.settings) as store, closing(Brokers(store)) as brokers:
        cli.start("worker"), cli.start("worker")
        eventually(lambda: brokers.workers() == 2)
    assert "No worker" not in cli("replay", *data_sets).stderr
    assert results(cli) == undisturbed


def test_a_killed_replay_and_then_two_beside_serve_give_the_same(cli, tmp_path, data_sets, undisturbed):
    cli = cli.using(redis=None, data_dir=tmp_path)
    with open_store(cli.settings) as store:
        killed = cli.start("replay", *data_sets)
        eventually(lambda: counters(store, "gaze")["accepted"])
        killed.kill()
        assert killed.wait() == -signal.SIGKILL
    serve = cli.start("serve", "--port", 0, "--interval", 3600)
    replays = [cli.start("replay", *order) for order in (data_sets, data_sets[::-1])]
    assert [replay.wait() for replay in replays] == [0, 0]
    serve.terminate()
    assert serve.wait() == 0
    assert results(cli) == undisturbed


def test_recommendations_are_named_artists_not_yet_played(local, data_sets):
    local("music", "train")
    rows = local.csv("music", "recommend", "2")
    lines = (data_sets[0] / "user_artists.dat").read_text().splitlines()
    played = {line.split("\t")[1] for line in lines if line.startswith("2\t")}
    assert len(rows) == 10
    assert all(row["artist"] and row["artist_id"] not in played for row in rows)


def test_every_recording_gets_an_estimate(local):
    local("gaze", "train")
    rows = local.json("gaze", "quality")
    assert (local.json("status")["tasks"], len(rows)) == (4249, 425)
    assert all(0 <= row["low"] <= row["estimate"] <= row["high"] <= 1 for row in rows)


def test_a_second_data_sets_ids_are_refused(local, real_data):
    refusal = local("replay", real_data / "music" / "audioscrobbler2005", check=False)
    assert refusal.returncode == 1
    assert "--namespace" in refusal.stderr
