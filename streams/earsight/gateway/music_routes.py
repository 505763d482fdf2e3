"""Reading scores, charts and recommendations."""

from typing import Annotated

import msgspec
from fastapi import Depends, Request

from earsight.gateway import playing
from earsight.gateway.access import ADMIN_ONLY, TheListener
from earsight.gateway.routing import Page, Paging, Routes, read_json
from earsight.gateway.services import services_of
from earsight.gateway.standings import standings
from earsight.music import batches, board, charts, listeners, listens, portrait, variants
from earsight.music.board import Distribution, Order, ScoreRow
from earsight.music.charts import TailPoint, TopArtist
from earsight.music.events import Listen
from earsight.music.keys import listener_key
from earsight.music.lens import Against, Lens, Weight, instant_s
from earsight.music.portrait import Portrait
from earsight.music.recommend import model, queries
from earsight.music.recommend.hit_rate import HitRate, hit_rates
from earsight.music.recommend.queries import Recommendation, Wish
from earsight.music.state import population
from earsight.store.connection import Store
from earsight_models.music.measures import Measure, Scope
from earsight_models.music.recommend.methods import Method

routes = Routes("/api/v1/music", "Music")


class Scores(Page[ScoreRow], frozen=True):
    caveat: str | None


class MonthlyRow(ScoreRow, frozen=True):
    month: str


class Distributions(msgspec.Struct, frozen=True):
    listeners: int
    caveat: str | None
    distributions: list[Distribution]


class Listens(Page[Listen], frozen=True):
    playing_now: Listen | None


class Country(msgspec.Struct, frozen=True):
    country: str | None


async def _lens(
    scope: Scope = Scope.OWN,
    weight: Weight = Weight.PLAYS,
    against: Against = Against.EVERYONE,
    since: str | None = None,
    until: str | None = None,
) -> Lens:
    return Lens(scope, weight, against, instant_s(since), instant_s(until))


_Lens = Annotated[Lens, Depends(_lens)]


@routes.get("/scores", ADMIN_ONLY)
def scores(
    store: Store, lens: _Lens, span: Paging, search: str = "", order: Order = "listener", descending: bool = False
) -> Scores:
    """Every listener's mainstreamness. Any lens but `scope` is worked out afresh, from all the plays."""
    found = board.recent(store, lens.scope) if lens.is_stored else variants.scores(store, lens)
    positions = found.select(search, order, descending)
    return Scores(len(positions), list(found.rows(positions[span.slice])), listeners.caveat(found.smallest_population))


@routes.get("/monthly-scores", ADMIN_ONLY)
def monthly_scores(store: Store, lens: _Lens, span: Paging) -> Page[MonthlyRow]:
    """Each month's listens against that month's population."""
    rows, total = [], 0
    for month, found in variants.monthly(store, lens):
        on_page = range(len(found))[max(span.offset - total, 0) : max(span.offset + span.limit - total, 0)]
        rows += [MonthlyRow(**msgspec.structs.asdict(row), month=month) for row in found.rows(on_page)]
        total += len(found)
    return Page(total, rows)


@routes.get("/distributions", ADMIN_ONLY)
def distributions(store: Store, scope: Scope = Scope.OWN) -> Distributions:
    """A histogram of each score, with its tertile cuts."""
    found = board.recent(store, scope)
    return Distributions(len(found), listeners.caveat(len(found)), [found.distribution(each) for each in Measure])


@routes.get("/top", ADMIN_ONLY)
def top(store: Store, span: Paging) -> Page[TopArtist]:
    """The most played artists."""
    snapshot = population.following(store).recent()
    return Page(len(snapshot.artists), charts.top(store, snapshot, span.limit, span.offset))


@routes.get("/long-tail", ADMIN_ONLY)
def long_tail(store: Store) -> list[TailPoint]:
    """Plays by position in the chart."""
    return charts.long_tail(population.following(store).recent())


@routes.get("/evaluation", ADMIN_ONLY)
def music_evaluation(store: Store) -> model.Figures | None:
    """The serving recommender's held-out figures, by tertile."""
    return model.figures(store)


@routes.get("/hit-rate", ADMIN_ONLY)
def hit_rate(store: Store) -> list[HitRate]:
    """How often a listener's new artist was among their recommendations, by tertile."""
    return hit_rates(store)


@routes.get("/score")
def score(store: Store, listener: TheListener, scope: Scope = Scope.OWN) -> ScoreRow:
    """One listener's mainstreamness, as of their latest listen."""
    return portrait.scores_of(store, listener.key(store), scope, standings(store, scope))


@routes.get("/listener")
def listener_portrait(store: Store, listener: TheListener, scope: Scope = Scope.OWN) -> Portrait:
    """One listener's scores and percentiles, their trend, and the artists that pull each way."""
    return portrait.portrait(store, listener.key(store), scope, standings(store, scope))


@routes.get("/listens")
def latest_listens(store: Store, listener: TheListener, span: Paging) -> Listens:
    """Newest first, with what is playing now."""
    key = listener_key(listener.name) if listener.is_live else listener.key(store)
    rows = listens.plays_of(store, key)
    return Listens(len(rows), list(listens.spelt_out(store, key, rows[::-1][span.slice])), playing.get(store, key))


@routes.get("/recommendations")
def recommendations(
    store: Store,
    listener: TheListener,
    count: int = 10,
    model: Method | None = None,
    niche: float = 0,
    reasons: bool = False,
) -> list[Recommendation]:
    """Artists that the listener has not played."""
    return queries.recommend(store, listener.key(store), Wish(count, model, niche, reasons))


@routes.route("put", "/country", body=Country)
async def set_country(request: Request, listener: TheListener) -> Country:
    """Set a listener's country, as two letters, for scores against their own country. Null removes it."""
    services, wanted = services_of(request), await read_json(request, Country, "a country")
    store = services.store
    await services.deliver(lambda: [batches.country_setting(listener.key(store), wanted.country, store.partitions)])
    return wanted
