"""`earsight music train`, `recommend`, `hit-rate` and `evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from earsight.cli.context import settings_of, store_of
from earsight.cli.output import AsCsv, AsJson, note, show, show_json
from earsight.errors import BadInput
from earsight_models.music.measures import Measure, Scope
from earsight_models.music.recommend.methods import MOST_RECOMMENDED, Method, Scaling

_By = Annotated[Measure, typer.Option(help="The score that splits listeners into tertiles.")]
_Scope = Annotated[Scope, typer.Option(help="The artists that scores range over.")]
_Niche = Annotated[float, typer.Option(min=0, max=1, help="Favour artists with fewer listeners; try 0.3.")]


def train(
    context: typer.Context,
    by: _By = Measure.RANK,
    scope: _Scope = Scope.OWN,
    as_csv: AsCsv = False,
    as_json: AsJson = False,
) -> None:
    """Refit the recommender now, and show how each model ranks held-out artists."""
    import msgspec

    from earsight.music.recommend.model import Choice, Figures, Split
    from earsight.music.recommend.training import RecommenderJob
    from earsight.training.scheduler import refit

    version = refit(store_of(context), RecommenderJob(Split(by, scope)))
    figures = msgspec.convert(version.figures, Figures)
    note(
        f"Published version {version.version} of the recommender (listeners: {figures.listeners:,}; "
        f"artists: {figures.artists:,}). nDCG@10 on held-out pairs:"
    )
    show(Choice, figures.choices, as_csv, as_json)


def recommend(
    context: typer.Context,
    listener: Annotated[str | None, typer.Argument(help="An id or name; everyone if left out.")] = None,
    count: Annotated[int, typer.Option("-n", "--count", min=1, max=MOST_RECOMMENDED, help="Artists each.")] = 10,
    model: Annotated[Method | None, typer.Option(help="Instead of the best for the listener's tertile.")] = None,
    niche: _Niche = 0,
    reasons: Annotated[bool, typer.Option("--reasons", help="Say which of their artists led to each.")] = False,
    as_csv: AsCsv = False,
    as_json: AsJson = False,
) -> None:
    """Artists that a listener has not played yet, best first."""
    from earsight.music import listeners
    from earsight.music.recommend import queries

    store, wish = store_of(context), queries.Wish(count, model, niche, reasons)
    columns = ["listener", "position", "artist_id", "artist", *(["model", "because"] if reasons else [])]
    if listener is None:
        show(queries.Recommendation, queries.recommend_all(store, wish), as_csv, as_json, columns)
    else:
        rows = queries.recommend(store, listeners.find(store, listener), wish)
        show(queries.Recommendation, rows, as_csv, as_json, columns)
        if len(rows) < count:
            note("The recommender knows no other artist that this listener has not played.")
        if rows and rows[0].model is Method.POPULAR and model is not Method.POPULAR:
            note("These are simply the most popular artists: there is too little to go on for this listener.")
    if (population := listeners.count(store)) < listeners.FEWEST_LISTENERS:
        note(f"Recommendations come from what others play, and there are few listeners here ({population}).")
        note("Add a reference population with `earsight replay FOLDER`, then run `earsight music train`.")


def hit_rate(context: typer.Context, as_csv: AsCsv = False, as_json: AsJson = False) -> None:
    """How often an artist new to a listener was among their ten recommendations."""
    from earsight.music.recommend.hit_rate import HitJudge, HitRate, hit_rates

    store = store_of(context)
    HitJudge().catch_up(store)
    show(HitRate, hit_rates(store), as_csv, as_json)


def evaluate(
    context: typer.Context,
    scaling: Annotated[Scaling, typer.Option(help="Which of a listener's plays becomes 1000.")] = Scaling.SUM,
    scope: _Scope = Scope.OWN,
    by: _By = Measure.RANK,
    min_listeners: Annotated[int, typer.Option(min=1, help="Drop artists with fewer listeners.")] = 1,
    min_artists: Annotated[int, typer.Option(min=1, help="Then drop listeners with fewer artists.")] = 1,
    niche: _Niche = 0,
    seed: Annotated[int, typer.Option(min=0, help="For dealing pairs into folds.")] = 0,
    ranking: Annotated[
        bool | None, typer.Option("--ranking/--errors", help="One table alone; --csv implies --errors.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Also write an HTML page with plots.")
    ] = None,
    as_csv: AsCsv = False,
    as_json: AsJson = False,
) -> None:
    """The paper's Table 2 with controls, and ranking quality by tertile."""
    from earsight.music.matrix import load_plays
    from earsight.music.recommend import evaluation

    if report and not report.parent.is_dir():
        raise BadInput(f"Cannot write the report: there is no folder {report.parent}.")
    wants_errors, wants_ranking = not ranking, ranking if ranking is not None else not as_csv
    result = evaluation.evaluate(
        load_plays(store_of(context)).matrix,
        evaluation.Design(scaling, scope, by, min_listeners, min_artists, niche, seed),
        errors=wants_errors or bool(report),
        ranking=wants_ranking or bool(report),
    )
    if as_json and not as_csv:
        show_json(result)
    else:
        note(f"Listeners: {result.listeners:,}; artists: {result.artists:,}; pairs: {result.pairs:,}.")
        if wants_errors:
            note(f"\nRating error of SVD on plays scaled by {scaling}, beside two controls; mean of five folds:")
            show(evaluation.Errors, result.errors, as_csv, as_json)
        if wants_ranking:
            note(f"\nTop-ten lists on the first fold, with tertiles by {by}:")
            show(evaluation.RankingQuality, result.ranking, as_csv, as_json)
    if report:
        from earsight.music.recommend.report import write

        write(report, result, settings_of(context).namespace)
        note(f"Wrote {report}.")
