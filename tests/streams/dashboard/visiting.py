"""Opening the dashboard as its users do, and sending it something to show."""

import time
from itertools import count
from urllib.parse import urlencode

from playwright.sync_api import expect

from earsight.gateway.tokens import Role
from tests.streams.gateway.running import listen, ok

expect.set_options(timeout=30_000)

_seconds = count(int(time.time()) - 3000)


def sign_in(page, gateway, role=Role.ADMIN, name=None):
    page.goto(f"{gateway.url}/#token={gateway.token(role, name)}")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def open_page(page, gateway, address, **params):
    page.goto(f"{gateway.url}/#/{address}?{urlencode(params)}")
    settle(page)


def settle(page):
    """Until every view has loaded and every chart is drawn."""
    expect(page.locator("h1")).to_be_visible()
    expect(page.locator(".loading, plotly-chart:not(:has(.main-svg))")).to_have_count(0)


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def column(page, table, number):
    return page.get_by_role("table", name=table, exact=True).locator(f"tbody td:nth-child({number})")


def scrobble(gateway, listener, *artists, token=None):
    listens = [listen(artist, next(_seconds), f"By {artist}") for artist in artists]
    ok(gateway.scrobble(token or gateway.token(Role.LISTENER, listener), *listens))


def send_gaze(gateway, events):
    return gateway.send(gateway.token(Role.ADMIN), events).status_code
