"""`earsight follow`."""

import os
from contextlib import closing, suppress
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from earsight.cli.context import store_of
from earsight.cli.output import note
from earsight.errors import BadInput, EarsightError

if TYPE_CHECKING:
    from earsight.follow.services import Service


class Site(StrEnum):
    LASTFM = "lastfm"
    LISTENBRAINZ = "listenbrainz"


def follow(
    context: typer.Context,
    site: Annotated[Site, typer.Argument(help="Where the accounts are.")],
    users: Annotated[list[str], typer.Argument(metavar="USER...", help="Public accounts.")],
    listener: Annotated[str | None, typer.Option(metavar="NAME", help="Another name for one account.")] = None,
    once: Annotated[bool, typer.Option("--once", help="Catch up, then exit.")] = False,
    whole: Annotated[bool, typer.Option("--whole", help="Read each whole history again first.")] = False,
    every: Annotated[float, typer.Option(min=1, max=86_400, metavar="SECONDS", help="Between polls.")] = 60,
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="Another server with that API.")] = None,
) -> None:
    """Backfill and poll public listening accounts. Last.fm needs LASTFM_API_KEY; LISTENBRAINZ_TOKEN is optional."""
    from earsight.follow.follower import Follower
    from earsight.music.state import scores
    from earsight.pipelines import open_transport

    listeners, problems = _listeners(users, listener), {}
    service, store = context.with_resource(closing(_service(site, url))), store_of(context)
    with open_transport(store, receipts=once) as transport:
        note(f"Reading {', '.join(listeners)} from {service.name}.")
        if once:
            problems = Follower(service, transport, None).run(listeners, whole=whole)
            print(f"{transport.drain().accepted:,} new listens")
            scores.sweep_all(store)
        else:
            with suppress(KeyboardInterrupt):
                problems = Follower(service, transport, every).run(listeners, whole=whole)
    if problems:
        raise EarsightError(f"Could not read {', '.join(problems)}.")


def _service(site: Site, url: str | None) -> "Service":
    from earsight.follow.services import LastFm, ListenBrainz

    if site == Site.LISTENBRAINZ:
        return ListenBrainz(url or "https://api.listenbrainz.org", os.environ.get("LISTENBRAINZ_TOKEN", "").strip())
    if not (key := os.environ.get("LASTFM_API_KEY", "").strip()):
        raise BadInput("Set LASTFM_API_KEY to a key from https://www.last.fm/api/account/create.")
    return LastFm(url or "https://ws.audioscrobbler.com/2.0", key)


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
