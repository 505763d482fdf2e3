"""`earsight music scores`, `top` and `listener`."""

from typing import Annotated

import msgspec
import typer

from earsight.cli.context import store_of
from earsight.cli.output import AsCsv, AsJson, note, printable, show, show_json
from earsight.music.lens import Against, Lens, Weight, instant_s
from earsight_models.music.measures import Measure, Scope

_Scope = Annotated[Scope, typer.Option(help="Compare over the listener's own artists, or over all.")]
ListenerArgument = Annotated[str, typer.Argument(help="A name, or a data set's id.", metavar="LISTENER")]
_TOP_FOR_PEOPLE = 20
_MEANINGS = {
    Measure.DISTANCE: "how popular their artists are",
    Measure.RANK: "whether they order those artists as everyone else does",
    Measure.FRACTION: "how closely their shares of plays match everyone's",
}


def scores(
    context: typer.Context,
    scope: _Scope = Scope.OWN,
    weight: Annotated[Weight, typer.Option(help="What makes an artist popular.")] = Weight.PLAYS,
    against: Annotated[Against, typer.Option(help="Everyone, or the listener's own country.")] = Against.EVERYONE,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Only listens from then, as in 2024-03-15.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Only listens before then.")] = None,
    monthly: Annotated[bool, typer.Option("--monthly", help="A row for each listener and month.")] = False,
    as_csv: AsCsv = False,
    as_json: AsJson = False,
) -> None:
    """Every listener's mainstreamness. Higher is more mainstream."""
    from earsight.music import board, listeners
    from earsight.music.board import ScoreRow

    lens, store = Lens(scope, weight, against, instant_s(since), instant_s(until)), store_of(context)
    if lens.is_stored and not monthly:
        boards = {"": board.current(store, scope)}
    else:
        from earsight.music import variants

        boards = dict(variants.monthly(store, lens)) if monthly else {"": variants.scores(store, lens)}
    dated = msgspec.defstruct("Row", [("month", str)], bases=(ScoreRow,))
    rows = (dated(*msgspec.structs.astuple(row), month) for month, each in boards.items() for row in each.rows())
    show(dated, rows, as_csv, as_json, ["month"] * monthly + list(ScoreRow.__struct_fields__))
    if caveat := listeners.caveat(min((each.smallest_population for each in boards.values()), default=0)):
        note(caveat)
    if not any(boards.values()):
        timed = lens.is_timed or monthly
        note("No listens in that time; play-count tables have no times." if timed else "No listens yet.")


def top(
    context: typer.Context,
    limit: Annotated[
        int | None, typer.Option("-n", "--limit", min=1, help="How many. [default: 20; all as CSV or JSON]")
    ] = None,
    as_csv: AsCsv = False,
    as_json: AsJson = False,
) -> None:
    """The most played artists."""
    from earsight.music import charts
    from earsight.music.state import population

    store, limit = store_of(context), limit or (None if as_csv or as_json else _TOP_FOR_PEOPLE)
    show(charts.TopArtist, charts.top(store, population.following(store).current(), limit), as_csv, as_json)


def listener(
    context: typer.Context, name: ListenerArgument, scope: _Scope = Scope.OWN, as_json: AsJson = False
) -> None:
    """One listener's scores and percentiles, and the artists that pull each way."""
    from earsight.music import board, listeners
    from earsight.music.portrait import ArtistShare, MonthScores, portrait

    store = store_of(context)
    found = portrait(store, listeners.find(store, name), scope, board.current(store, scope))
    if as_json:
        show_json(found)
        return
    row = found.scores
    played = f"{row.plays:,} play{'s' * (row.plays != 1)} of {row.artists:,} artist{'s' * (row.artists != 1)}"
    print(printable(f"{row.listener}: {played} {found.country or ''}".rstrip()), end="\n\n")
    standings = [
        _Standing(m, getattr(row, m), found.percentiles[m], getattr(row, f"{m}_tertile"), _MEANINGS[m]) for m in Measure
    ]
    show(_Standing, standings)
    for heading, artists in (("the mainstream", found.towards_mainstream), ("a niche", found.towards_niche)):
        if artists:
            print(f"\nPulling towards {heading}")
            show(ArtistShare, artists, columns=["artist_id", "artist", "plays", "share", "population_share"])
    if found.trend:
        print("\nThe latest months, against everyone's plays of all time")
        show(MonthScores, found.trend[-12:])
    if found.caveat:
        note(found.caveat)


class _Standing(msgspec.Struct):
    measure: str
    score: float | None
    percentile: float | None
    tertile: str | None
    meaning: str
