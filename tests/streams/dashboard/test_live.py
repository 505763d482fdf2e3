"""The dashboard as data arrives, starting from an empty namespace."""

import re

import pyarrow as pa
from playwright.sync_api import expect

from earsight.gateway.tokens import Role, revoke_all
from earsight.gaze import queries
from earsight.music.tables import CountTable
from earsight.replay.applying import replay
from tests.streams.dashboard.visiting import card, column, open_page, scrobble, send_gaze, settle, sign_in
from tests.streams.gateway.running import served
from tests.streams.gaze.scripts import event, numbered, session
from tests.streams.music.recommend.scenes import play

MARKUP = "<img src=x onerror=alert(1)>"
PLOTLY_MARKUP = '<a href="/x">R&amp;B</a><br><b>%{x}'
TOO_SMALL = "too small for its scores to mean anything"
SOONER_THAN_A_POLL_MS = 11_000
LONGER_THAN_A_REST_MS = 1_500
LONGER_THAN_THE_AFTERGLOW_MS = 3_500


def test_the_link_that_serve_prints_signs_its_owner_in(page, cli):
    serve = served(cli)
    page.goto(serve.url)
    page.get_by_label("Token").fill("wrong ✗")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("alert")).to_contain_text("not valid")
    page.goto(serve.link)
    expect(page.locator("h1")).to_have_text("Overview")
    assert "token" not in page.url
    page.reload()
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("Sign in")
    assert page.evaluate("localStorage.length") == 0


def test_a_revoked_token_takes_its_page_with_it(page, gateway, store):
    scrobble(gateway, "ada", "Can")
    sign_in(page, gateway, Role.LISTENER, "ada")
    expect(card(page, "Standing")).to_be_visible()
    revoke_all(store, Role.LISTENER, "ada")
    expect(page.locator("main")).to_contain_text("not valid")
    expect(card(page, "Standing")).to_have_count(0)


def test_an_empty_dashboard_makes_a_token_and_shows_its_first_scrobble(page, gateway):
    sign_in(page, gateway)
    for address, words in {"music": "No listens yet", "gaze": "No finished tasks yet", "": "ListenBrainz"}.items():
        open_page(page, gateway, address)
        expect(page.locator("main")).to_contain_text(words)
    page.get_by_label("Name of the listener").fill("ada")
    page.keyboard.press("Enter")
    secret = page.get_by_label("Token for ada")
    scrobble(gateway, "ada", "Björk", token=secret.input_value())
    expect(card(page, "Music")).to_contain_text("Listens1Listeners1Artists1")
    expect(secret).to_be_focused()


def test_a_scrobble_appears_without_disturbing_focus_scroll_or_a_search(page, gateway, store):
    play(store, {"ada": ["Can", "Neu!"], "bob": ["Can"]})
    sign_in(page, gateway)
    open_page(page, gateway, "music")
    search = page.get_by_role("searchbox")
    search.press_sequentially("ad")
    search.press("ArrowLeft")
    expect(column(page, "Listeners", 2)).to_have_text(["2"])
    place = search.bounding_box()["y"]
    scrobble(gateway, "ada", "Can")
    expect(column(page, "Listeners", 2)).to_have_text(["3"], timeout=SOONER_THAN_A_POLL_MS)
    expect(search).to_be_focused()
    assert search.evaluate("input => [input.value, input.selectionStart, scrollY > 0]") == ["ad", 1, True]
    assert abs(search.bounding_box()["y"] - place) < 1

    search.clear()
    bob = page.get_by_role("link", name="bob")
    bob.focus()
    scrobble(gateway, "bob", *["Faust"] * 5)
    expect(column(page, "Listeners", 1)).to_have_text(["bob", "ada"])
    expect(bob).to_be_focused()
    expect(card(page, "Listeners")).to_contain_text(TOO_SMALL)
    expect(card(page, "How mainstream listeners are")).to_contain_text(TOO_SMALL)


def test_a_listeners_own_page_fills_by_itself_unless_paused(page, gateway):
    sign_in(page, gateway, Role.LISTENER, "ada")
    expect(page.locator("main")).to_contain_text("No listens yet")
    scrobble(gateway, "ada", "Can", "Neu!")
    expect(card(page, "Latest listens")).to_contain_text("By Neu!", timeout=SOONER_THAN_A_POLL_MS)
    expect(page.get_by_role("note")).to_contain_text(TOO_SMALL)
    settle(page)
    page.get_by_role("button", name="Live").click()
    page.wait_for_timeout(LONGER_THAN_A_REST_MS)
    scrobble(gateway, "ada", "Faust")
    page.wait_for_timeout(LONGER_THAN_A_REST_MS)
    expect(card(page, "Standing")).to_contain_text("2 plays")
    page.get_by_role("button", name="Paused").click()
    expect(card(page, "Standing")).to_contain_text("3 plays")


def test_a_finished_task_appears_without_a_reload(page, gateway):
    events = numbered(session(tasks=3))
    sign_in(page, gateway)
    open_page(page, gateway, "gaze")
    page.wait_for_timeout(LONGER_THAN_THE_AFTERGLOW_MS)  # from here on, only the feed can bring it in time
    assert send_gaze(gateway, events[:5]) == 200
    expect(column(page, "Workers", 2)).to_have_text(["Working1 task"], timeout=SOONER_THAN_A_POLL_MS)
    expect(page.get_by_role("note")).to_contain_text("No model is trained yet")
    page.get_by_role("link", name="w", exact=True).click()
    expect(column(page, "Tasks", 2)).to_have_text(["q0"])
    assert send_gaze(gateway, events[5:]) == 200
    expect(column(page, "Tasks", 2)).to_have_text(["q2", "q1", "q0"], timeout=SOONER_THAN_A_POLL_MS)
    expect(card(page, "Scanpath")).to_contain_text("Task 3")


def test_names_stay_text_in_tables_charts_links_and_dead_letters(page, gateway):
    name = f"../{MARKUP}?a=1&b#%"
    scrobble(gateway, name, MARKUP, PLOTLY_MARKUP, PLOTLY_MARKUP)
    assert send_gaze(gateway, session(worker=name, recording=MARKUP)[:-1]) == 200
    assert send_gaze(gateway, [event("recording_start", name, MARKUP, screen=[1, 1])]) == 409
    sign_in(page, gateway)
    expect(card(page, "Dead letters")).to_contain_text(name)
    open_page(page, gateway, "gaze")
    page.get_by_role("link", name=name).click()
    expect(page.get_by_role("combobox")).to_have_value(MARKUP)
    open_page(page, gateway, "music")
    expect(column(page, "Top artists", 2)).to_have_text([PLOTLY_MARKUP, MARKUP])
    page.get_by_role("link", name=name).click()
    expect(page.locator("h1")).to_have_text(name)
    settle(page)
    chart = card(page, "Against everyone")
    for point, artist in zip(chart.locator(".point").all(), [PLOTLY_MARKUP, MARKUP], strict=True):
        point.hover(force=True)
        expect(chart.locator(".hovertext .line").first).to_have_text(artist)
    expect(page.locator("main img, main svg a")).to_have_count(0)


def test_a_live_listener_and_a_data_sets_of_the_same_spelling_have_a_page_each(page, gateway, store):
    replay(store, [CountTable(pa.table({"listener_id": [2], "artist_id": [5], "plays": [7]}), "counts", "set")])
    scrobble(gateway, "2", "Can")
    sign_in(page, gateway)
    for label, words in {"2": "7 plays of 1 artist · counts without times", "name:2": "1 play of 1 artist"}.items():
        open_page(page, gateway, "music")
        page.get_by_role("link", name=label, exact=True).click()
        expect(card(page, "Standing")).to_contain_text(words)


def test_an_outage_keeps_the_figures_and_says_so(page, gateway):
    scrobble(gateway, "ada", "Can")
    sign_in(page, gateway)
    expect(card(page, "Music")).to_contain_text("Listens1")
    page.route("**/api/v1/status", lambda route: route.abort())
    expect(page.get_by_role("alert")).to_contain_text("may be out of date")
    expect(card(page, "Music")).to_contain_text("Listens1")
    page.unroute("**/api/v1/status")
    expect(page.locator(".trouble:not(:empty)")).to_have_count(0)


def test_hidden_tabs_leave_the_browser_its_connections(page, gateway):
    sign_in(page, gateway)
    page.evaluate("void Object.defineProperty(document, 'hidden', { value: true })")
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/feed")):
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def test_the_quiz_records_only_after_consent_and_never_trains(page, gateway, store):
    sockets = []
    page.on("websocket", sockets.append)
    sign_in(page, gateway)
    open_page(page, gateway, "try")
    page.mouse.move(300, 300)
    assert not sockets
    page.get_by_role("button", name="I agree").click()
    page.locator(".quiz h3").hover()
    expect(page.locator(".scanpath circle").first).to_be_attached()
    expect(page.locator(".scanpath rect")).to_have_count(5)
    page.get_by_role("button", name="Fixations").click()
    expect(card(page, "What Earsight sees")).to_contain_text(re.compile(r"\d+% to \d+%.*of 1 answer"))
    for number in range(2, 6):
        expect(page.locator(".quiz")).to_contain_text(f"Question {number} of 5")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="You got 2 of 5 right")).to_be_focused()
    expect(card(page, "What Earsight sees")).to_contain_text("of 5 answers")

    tasks = list(queries.tasks(store, "try-it"))
    assert [(task.practice, task.correct) for task in tasks] == [(True, None)] * 5
    assert tasks[0].answer == "Fixations" and tasks[0].gaze.f1 > 0
    page.get_by_role("link", name="See the recording").click()
    expect(column(page, "Tasks", 2)).to_have_count(5)


def test_leaving_the_quiz_ends_its_recording(page, gateway, store):
    sign_in(page, gateway, Role.WORKER, "wanda")
    page.get_by_role("link", name="Try it").click()
    page.get_by_role("button", name="I agree").click()
    page.get_by_role("button", name="Blinks").click()
    page.get_by_role("link", name="Your work").click()
    expect(page.locator("main")).to_contain_text("ended just now")
    assert [row.closed for row in queries.recordings(store, "wanda")] == [True]
