"""An evaluation as one HTML page."""

from pathlib import Path

from msgspec.structs import astuple
from plotly.graph_objects import Figure

from earsight.music.recommend.evaluation import Evaluation
from earsight.reports.page import Section, Table, write_report
from earsight_models.music.recommend.experiment import FOLDS, Errors, RankingQuality

_ERROR_COLUMNS = (
    *("Measure", "Group", "Pairs", "RMSE", "MAE"),
    *("Global RMSE", "Global MAE", "Listener's mean RMSE", "Listener's mean MAE"),
)
_RANKING_COLUMNS = (
    *("Group", "Model", "Listeners", "nDCG@10", "from", "to"),
    *("Recall@10", "Coverage", "Popularity bias"),
)


def write(path: Path, evaluation: Evaluation, namespace: str) -> None:
    design = evaluation.design
    summary = (
        f"Namespace {namespace}: {evaluation.listeners:,} listeners, {evaluation.artists:,} artists and "
        f"{evaluation.pairs:,} pairs (--min-listeners {design.min_listeners}, --min-artists "
        f"{design.min_artists}, --seed {design.seed}). Scores have scope {design.scope} and, like the "
        "tertiles, come from each fold's training part."
    )
    errors = [
        f"Table 2 of Schedl and Bauer (2017): SVD on plays scaled to [0, 1000] by each listener's "
        f"{design.scaling}, as the mean of {FOLDS} folds. Lower is better.",
        "A group's error also reflects how spread out its ratings are. Splitting by tertile helps only where "
        "the group's own SVD beats the global one on the same test pairs.",
        _error_bars(evaluation.errors),
        Table(_ERROR_COLUMNS, list(map(astuple, evaluation.errors)), decimals=2),
    ]
    ranking = [
        f"Ten artists for each listener, judged on the first fold, with tertiles by {design.by} and niche "
        f"{design.niche:g}. Higher nDCG is better; its intervals are 95%. The default is whichever model did "
        "best for the tertile within the training part.",
        _ndcg_bars(evaluation.ranking),
        "Coverage is the share of all artists that appear in some list. Popularity bias is how much larger the "
        "recommended artists' audiences are than those of the listeners' own artists: 1 is twice as large.",
        _bias_points(evaluation.ranking),
        Table(_RANKING_COLUMNS, list(map(astuple, evaluation.ranking))),
    ]
    sections = [Section("Rating error", errors), Section("Ranking quality", ranking)]
    write_report(path, "Recommending by mainstreamness", summary, sections)


def _error_bars(rows: list[Errors]) -> Figure:
    figure = Figure(layout={"title": "RMSE by group", "yaxis_title": "RMSE"})
    groups = [[row.measure for row in rows], [row.group for row in rows]]
    figure.add_bar(name="The group's SVD", x=groups, y=[row.rmse for row in rows])
    figure.add_bar(name="Global SVD", x=groups, y=[row.global_rmse for row in rows])
    figure.add_bar(name="Listener's mean", x=groups, y=[row.listener_mean_rmse for row in rows])
    return figure


def _ndcg_bars(rows: list[RankingQuality]) -> Figure:
    figure = Figure(layout={"title": "Ranking quality by tertile", "yaxis_title": "nDCG@10"})
    for model, own in _by_model(rows).items():
        reach = {"array": [row.ndcg_high - row.ndcg for row in own], "thickness": 1, "color": "gray"}
        figure.add_bar(name=model, x=[row.group for row in own], y=[row.ndcg for row in own], error_y=reach)
    return figure


def _bias_points(rows: list[RankingQuality]) -> Figure:
    titles = {"title": "Quality and popularity bias", "xaxis_title": "Popularity bias", "yaxis_title": "nDCG@10"}
    figure = Figure(layout=titles)
    for model, own in _by_model(rows).items():
        figure.add_scatter(
            name=model,
            x=[row.popularity_bias for row in own],
            y=[row.ndcg for row in own],
            text=[row.group for row in own],
            mode="markers",
            marker_size=11,
        )
    return figure


def _by_model(rows: list[RankingQuality]) -> dict[str, list[RankingQuality]]:
    return {row.model: [other for other in rows if other.model == row.model] for row in rows}
