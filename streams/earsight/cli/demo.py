"""`earsight demo`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from earsight.cli import roles
from earsight.cli.context import settings_of, store_of
from earsight.cli.output import note, show
from earsight_models.music.measures import Scope

if TYPE_CHECKING:
    from earsight.store.connection import Store

NAMESPACE = "earsight-demo"
_ROWS_SHOWN = 6


def demo(
    context: typer.Context,
    live: Annotated[bool, typer.Option("--live", help="Keep the simulators running behind the dashboard.")] = False,
    port: roles.Port = roles.DEFAULT_PORT,
) -> None:
    """Run simulated listens and gaze through the whole system, in a namespace of their own."""
    from earsight.demo import past
    from earsight.pipelines import jobs
    from earsight.replay.applying import replay
    from earsight.training import registry
    from earsight.training.scheduler import refit

    context.obj = replace(settings_of(context), namespace=NAMESPACE)
    store = store_of(context)
    note("Streaming simulated listens and gaze. The first run also compiles its kernels.")
    replay(store, past.items(store))
    for job in jobs():
        if (serving := registry.latest(store, job.name)) is None or serving.revision != job.revision(store):
            note(f"Training the {job.name} model.")
            refit(store, job)
    if live:
        from earsight.demo.present import simulating

        with simulating(store):
            roles.serve(context, port)
        return
    _show_music(store)
    _show_gaze(store)
    print(f"\nAll of this is simulated. Look further with `earsight --namespace {NAMESPACE} status`,")
    print("or watch it move with `earsight demo --live`.")


def _show_music(store: "Store") -> None:
    from earsight.music import board, charts
    from earsight.music.recommend import queries

    totals, scores = charts.totals(store), board.current(store, Scope.OWN)
    print(f"\n{totals.listens:,} simulated listens by {totals.listeners} listeners, of {totals.artists:,} artists")
    print("\nThe most and the least mainstream listeners")
    ranked = scores.select(order="distance", descending=True)
    columns = ["listener", "artists", "plays", "distance", "rank", "fraction", "distance_tertile"]
    show(board.ScoreRow, scores.rows([*ranked[: _ROWS_SHOWN // 2], *ranked[-_ROWS_SHOWN // 2 :]]), columns=columns)
    print(f"\nRecommended to {scores.labels[ranked[-1]]}")
    wish = queries.Wish(_ROWS_SHOWN // 2, reasons=True)
    rows = queries.recommend(store, scores.listeners[ranked[-1]], wish)
    show(queries.Recommendation, rows, columns=["position", "artist", "because"])


def _show_gaze(store: "Store") -> None:
    from earsight.gaze import queries
    from earsight.gaze.quality.queries import quality
    from earsight.gaze.quality.serving import QualityRow

    totals = queries.totals(store)
    print(f"\n{totals.tasks:,} simulated tasks by {totals.workers} crowdworkers")
    print("\nThe share of their last ten answers that is right, with its 90% interval")
    least_known = sorted(quality(store), key=lambda row: row.known)[:_ROWS_SHOWN]
    show(QualityRow, least_known, columns=["worker", "known", "estimate", "low", "high", "advice"])
