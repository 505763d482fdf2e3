"""`earsight follow`."""

import os
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from earsight.cli.context import store_of
from earsight.cli.output import note
from earsight.errors import BadInput, EarsightError

if TYPE_CHECKING:
    from earsight.follow.services import Service

Users = Annotated[list[str], typer.Argument(metavar="USER...", help="Public accounts.")]
Listener = Annotated[str | None, typer.Option(metavar="NAME", help="Keep one account's listens under this name.")]
Once = Annotated[bool, typer.Option("--once", help="Catch up, then exit.")]
Whole = Annotated[bool, typer.Option("--whole", help="Read each whole history again first.")]
Every = Annotated[float, typer.Option(min=1, max=86_400, metavar="SECONDS", help="Between polls of an account.")]
Url = Annotated[str, typer.Option("--url", metavar="URL", help="Of the API.")]


def lastfm(
    context: typer.Context,
    users: Users,
    listener: Listener = None,
    once: Once = False,
    whole: Whole = False,
    every: Every = 60,
    url: Url = "https://ws.audioscrobbler.com/2.0/",
) -> None:
    """Backfill and poll Last.fm accounts. Needs an API key in LASTFM_API_KEY."""
    from earsight.follow.services import LastFm

    if not (key := os.environ.get("LASTFM_API_KEY", "").strip()):
        raise BadInput("Set LASTFM_API_KEY to a key from https://www.last.fm/api/account/create.")
    _follow(context, LastFm(url, key), _listeners(users, listener), None if once else every, whole)


def listenbrainz(
    context: typer.Context,
    users: Users,
    listener: Listener = None,
    once: Once = False,
    whole: Whole = False,
    every: Every = 60,
    url: Url = "https://api.listenbrainz.org",
) -> None:
    """Backfill and poll ListenBrainz accounts, with the token in LISTENBRAINZ_TOKEN if there is one."""
    from earsight.follow.services import ListenBrainz

    service = ListenBrainz(url, os.environ.get("LISTENBRAINZ_TOKEN", "").strip())
    _follow(context, service, _listeners(users, listener), None if once else every, whole)


def _listeners(users: list[str], listener: str | None) -> dict[str, str]:
    from earsight.music.events import Listen

    if listener is not None and len(users) > 1:
        raise BadInput("--listener names one account's owner, so give one USER.")
    listeners = {user: user if listener is None else listener for user in users}
    try:
        for name in (*listeners, *listeners.values()):
            Listen(name, "any artist", "", 0)
    except ValueError as error:
        raise BadInput(f"A {error}.") from None
    return listeners


def _follow(
    context: typer.Context, service: "Service", listeners: dict[str, str], every_s: float | None, whole: bool
) -> None:
    from earsight.follow.follower import Follower
    from earsight.music.state import scores
    from earsight.pipelines import open_transport

    store, problems = store_of(context), {}
    with closing(service), open_transport(store, receipts=every_s is None) as transport:
        follower = Follower(service, transport, every_s)
        note(f"Reading {', '.join(listeners)} from {service.name}.")
        if every_s is None:
            problems = follower.run(listeners, whole=whole)
            print(f"{transport.drain().accepted:,} new listens")
            scores.sweep_all(store)
        else:
            with suppress(KeyboardInterrupt):
                problems = follower.run(listeners, whole=whole)
    if problems:
        raise EarsightError(f"Could not read {', '.join(problems)}.")
