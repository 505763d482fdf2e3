"""Every page, on a namespace with listeners, workers and both models."""

import re

import pytest
from playwright.sync_api import expect

from earsight.gateway.tokens import Role
from earsight.gaze import scanpaths
from earsight.gaze.quality import queries as quality
from earsight.gaze.quality import simulated
from earsight.gaze.quality.training import QualityJob
from earsight.music import board
from earsight.music.keys import listener_key
from earsight.music.recommend import queries as recommendations
from earsight.music.recommend.training import RecommenderJob
from earsight.store.connection import open_store
from earsight.training.scheduler import refit
from earsight_models.gaze.simulate import Crowd
from earsight_models.music.measures import Scope
from tests.streams.dashboard.visiting import card, column, open_page, settle, sign_in
from tests.streams.gateway.running import start
from tests.streams.gaze.scripts import replay
from tests.streams.music.recommend.scenes import populate

LISTENER, WORKER, RECORDING = "jazz-fan-3", "worker-011", "simulated-011"
PAGES = {
    "overview": {},
    "music": {},
    "listener": {"name": LISTENER},
    "gaze": {},
    "worker": {"name": WORKER},
    "try": {},
}

# The least contrast between any text and what lies behind it, by WCAG 2's formula.
LEAST_CONTRAST = """() => {
  const parse = (colour) => [...colour.match(/[\\d.]+/g).map(Number), 1].slice(0, 4);
  const over = ([r, g, b, a], under) => [r, g, b].map((value, at) => a * value + (1 - a) * under[at]);
  const behind = (e) => e ? over(parse(getComputedStyle(e).backgroundColor), behind(e.parentElement)) : [255, 255, 255];
  const linear = (value) => value <= 10 ? value / 3294 : ((value / 255 + 0.055) / 1.055) ** 2.4;
  const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  const hasText = (e) => [...e.childNodes].some((node) => node instanceof Text && node.data.trim());
  return Math.min(...[...document.querySelectorAll("body *")].filter(hasText).map((e) => {
    const style = getComputedStyle(e);
    const ratio = light(parse(e instanceof SVGElement ? style.fill : style.color)) / light(behind(e));
    return e.closest("#js-plotly-tester") ? Infinity : Math.max(ratio, 1 / ratio);
  }));
}"""


@pytest.fixture(scope="module")
def store(new_settings):
    with open_store(new_settings()) as opened:
        populate(opened)
        replay(opened, simulated.events(Crowd(workers=12, tasks_per_worker=14, failed_tracker_share=0), 10, 5))
        for job in (RecommenderJob(), QualityJob()):
            refit(opened, job)
        yield opened


@pytest.fixture(scope="module")
def gateway(store):
    with start(store.settings) as running:
        yield running


def as_percent(share):
    return f"{int(100 * share + 0.5)}%"


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_every_page_is_legible_fits_and_stays_on_its_gateway(page, gateway, width, scheme):
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    sign_in(page, gateway)
    for address, params in PAGES.items():
        open_page(page, gateway, address, **params)
        expect(page.locator(".trouble:not(:empty)")).to_have_count(0)
        assert not re.search(r"undefined|NaN|null|\[object", page.inner_text("main")), address
        assert page.evaluate(LEAST_CONTRAST) >= 4.5, address
        assert page.locator("html, .table").evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth)"), (
            address
        )
    red = int(page.evaluate("getComputedStyle(document.documentElement).backgroundColor.match(/\\d+/)[0]"))
    assert (red < 128) == (scheme == "dark")
    assert not complaints
    assert all(url.startswith((gateway.url, "data:")) for url in requests)


def test_text_and_tables_do_not_wait_for_the_chart_library(page, gateway):
    page.route("**/plotly.min.js", lambda route: route.abort())
    sign_in(page, gateway)
    page.get_by_role("link", name="Music", exact=True).click()
    expect(column(page, "Listeners", 1)).to_have_count(15)
    expect(card(page, "The long tail")).to_contain_text("The chart library did not load.")


def test_the_overview_shows_totals_and_held_out_figures(page, gateway, store):
    sign_in(page, gateway)
    expect(card(page, "Music")).to_contain_text("Listens640Listeners40")
    expect(card(page, "Gaze")).to_contain_text("Tasks168Workers12")
    expect(card(page, "Recommender")).to_contain_text("Version 1")
    baseline = quality.evaluation(store).verdict("mean").mae
    expect(card(page, "Crowdwork estimator")).to_contain_text(f"{baseline:.3f}baseline")


def test_listeners_are_sorted_paged_and_searched(page, gateway, store):
    scores = board.current(store, Scope.OWN)
    ranked = [scores.labels[i] for i in scores.select(order="distance", descending=True)]
    sign_in(page, gateway)
    open_page(page, gateway, "music")
    names = column(page, "Listeners", 1)
    page.get_by_role("button", name="Mainstreamness (D)").click()
    expect(names).to_have_text(ranked[:15])
    card(page, "Listeners").get_by_role("button", name="Next").click()
    expect(names).to_have_text(ranked[15:30])
    page.get_by_role("searchbox").fill("METAL-FAN-1")
    expect(names).to_have_text([name for name in ranked if "metal-fan-1" in name])
    page.reload()
    expect(names).to_have_count(11)
    page.get_by_role("searchbox").fill("nobody")
    expect(card(page, "Listeners")).to_contain_text("name contains")


def test_a_listeners_page_is_reached_and_read_by_keyboard(page, gateway, store):
    def tab_to(target):
        for _ in range(30):
            page.keyboard.press("Tab")
            if target.evaluate("element => element.matches(':focus-visible')"):
                return
        pytest.fail(f"Tab does not reach {target}")

    page.goto(gateway.url)
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.type(gateway.token(Role.ADMIN) + "\n")
    expect(page.get_by_role("heading", name="Overview")).to_be_focused()
    music = page.get_by_role("link", name="Music", exact=True)
    for _ in range(5):
        page.keyboard.press("Shift+Tab")
    expect(music).to_be_focused()
    page.keyboard.press("Enter")
    tab_to(page.get_by_role("searchbox"))
    page.keyboard.type(LISTENER)
    expect(column(page, "Listeners", 1)).to_have_text([LISTENER])
    tab_to(page.get_by_role("link", name=LISTENER))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name=LISTENER)).to_be_focused()

    scores = board.current(store, Scope.OWN)
    expect(page.locator(".score").first).to_contain_text(f"{scores.scores[scores.labels.index(LISTENER), 0]:.2f}")
    tab_to(page.get_by_role("radio", name="Best match"))
    page.keyboard.press("ArrowRight")
    wanted = recommendations.recommend(store, listener_key(LISTENER), recommendations.Wish(niche=0.3, reasons=True))
    expect(card(page, "Recommended").locator("li .first")).to_have_text([row.artist for row in wanted])
    expect(card(page, "Recommended").locator("li").first).to_contain_text(wanted[0].because[0])


def test_a_worker_has_an_interval_a_timeline_and_scanpaths(page, gateway, store):
    (row,) = quality.quality(store, WORKER)
    sign_in(page, gateway)
    open_page(page, gateway, "gaze", search=WORKER)
    in_words = f"{as_percent(row.estimate)} {as_percent(row.low)} to {as_percent(row.high)}"
    expect(column(page, "Workers", 3)).to_have_text([in_words])
    expect(column(page, "Workers", 5)).to_contain_text([row.reason])
    page.get_by_role("link", name=WORKER).click()
    expect(card(page, "Likely right")).to_contain_text(in_words)
    settle(page)
    drawn = card(page, "Timeline").locator("plotly-chart").evaluate("chart => chart.data.map(trace => trace.y)")
    rows = quality.timeline(store, WORKER, RECORDING)
    assert drawn == [[getattr(each, name) for each in rows] for name in ("low", "high", "estimate")]

    path = scanpaths.scanpath(store, WORKER, RECORDING, 2)
    card(page, "Tasks").get_by_role("button", name="Next").click()
    expect(column(page, "Tasks", 1)).to_have_text(["4", "3", "2", "1"])
    page.get_by_role("button", name=path.task).click()
    expect(card(page, "Scanpath")).to_contain_text("Task 3")
    expect(page.locator(".scanpath circle")).to_have_count(len(path.fixations))
    expect(page.locator(".scanpath rect")).to_have_count(5)
    greens = page.locator(".gaze-image img").evaluate(
        """async (image) => {
          await image.decode();
          const canvas = new OffscreenCanvas(64, 64).getContext("2d");
          canvas.drawImage(image, 0, 0);
          return [...canvas.getImageData(0, 0, 64, 64).data.filter((_, at) => at % 4 === 1)];
        }"""
    )
    assert greens == [255 - depth for line in path.ink for depth in line]


@pytest.mark.parametrize(
    ("role", "name", "shown"), [(Role.LISTENER, LISTENER, "Because of"), (Role.WORKER, WORKER, "90% interval")]
)
def test_a_personal_token_opens_that_persons_page_and_no_other(page, gateway, role, name, shown):
    sign_in(page, gateway, role, name)
    expect(page.locator("h1")).to_have_text(name)
    settle(page)
    expect(page.locator("main")).to_contain_text(shown)
    expect(page.locator(".trouble:not(:empty)")).to_have_count(0)
    expect(page.locator("main")).not_to_contain_text(re.compile("Advice|known answer|Wrong"))
    open_page(page, gateway, "music")
    expect(page.locator("h1")).to_have_text("No such page")


def test_unknown_people_get_a_plain_answer(page, gateway):
    sign_in(page, gateway)
    for address in ("listener", "worker"):
        open_page(page, gateway, address, name="nobody")
        expect(page.locator(".empty")).to_contain_text(f"There is no {address}")
