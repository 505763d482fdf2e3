import csv
from collections import defaultdict

import numpy as np

from earsight_models.music.recommend.metrics import ndcg
from tests.streams.music.recommend.scenes import populate


def test_train_recommend_and_evaluate(cli, store, tmp_path):
    tastes = populate(store)
    assert [row["tertile"] for row in cli.json("music", "train", "--by", "distance")] == ["low", "mid", "high", "all"]

    rows = cli.csv("music", "recommend", "jazz-fan-3", "-n", 4, "--model", "svd", "--niche", 0.2)
    assert list(rows[0]) == ["listener", "position", "artist_id", "artist"]
    assert len({row["artist"] for row in rows} - set(tastes["jazz-fan-3"])) == 4
    unknown = cli("music", "recommend", "nobody", check=False)
    assert (unknown.returncode, unknown.stdout) == (1, "")
    assert "no listener nobody" in unknown.stderr
    assert cli.json("music", "hit-rate")[-1] == {"tertile": "all", "new_artists": 0, "hits": 0, "hit_rate": None}

    result = cli.json("music", "evaluate", "--min-listeners", 2, "--report", tmp_path / "report.html")
    assert (len(result["errors"]), len(result["ranking"])) == (13, 24)
    assert f"{result['errors'][0]['rmse']:.2f}" in (tmp_path / "report.html").read_text()
    assert "lower --min-listeners" in cli("music", "evaluate", "--min-artists", 99, check=False).stderr


def test_hetrec_recommendations_and_rating_errors(cli, real_data, tmp_path):
    source = real_data / "music" / "hetrec2011"
    hidden = defaultdict(list)
    with (source / "test_pairs.csv").open() as file:
        for pair in csv.DictReader(file):
            hidden[pair["listener"]].append(pair["artist"])
    lines = (source / "user_artists.dat").read_text().splitlines(keepends=True)
    kept = [line for line in lines if line.split()[1] not in hidden.get(line.split()[0], ())]
    (tmp_path / "user_artists.dat").write_text("".join(kept))
    cli("replay", tmp_path / "user_artists.dat", source / "artists.dat")

    cli("music", "train")
    offered = defaultdict(list)
    for row in cli.csv("music", "recommend"):
        assert row["artist"]
        offered[row["listener"]].append(row["artist_id"])

    assert np.mean([ndcg(np.array(offered[listener]), np.array(hidden[listener])) for listener in hidden]) > 0.273
    for scaling in ("sum", "max"):
        for row in cli.csv("music", "evaluate", "--scaling", scaling):
            assert float(row["rmse"]) < float(row["listener_mean_rmse"])
