"""How long the dashboard's pages take to load in Chromium, with 120,175 simulated listeners.

python -m benchmarks.dashboard [DATA_DIR]     # a directory that an earlier run filled is used as it is
"""

import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from benchmarks.replay import OVER_EVERYONE, write_listens
from benchmarks.running import Result, earsight, listening
from earsight.gaze.events import encode_event
from earsight.gaze.quality import simulated
from earsight_models.gaze.simulate import Crowd

POPULATION = replace(OVER_EVERYONE, listens_per_listener=30, artists_per_listener=15)
PAGES = ("music", "overview", "listener?name=7", "gaze", "worker?name=worker-020", "try")
_VISITS = 5
_TIME_WHEN_GONE = (
    "(waiting) => document.querySelector('h1') && !document.querySelector(waiting) && performance.now() / 1000"
)


def page_loads(data_dir: Path) -> Iterator[Result]:
    """From navigation, with an empty browser cache, until no text is missing; and until the charts are drawn too."""
    if not data_dir.exists():
        _fill(data_dir)
    token = earsight(data_dir, "token", "create", "--admin").output.strip()
    with (
        listening(data_dir, "gateway") as url,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        yield Result("Dashboard, music, a new gateway's first page", _in_words([_visit(browser, url, token, "music")]))
        for address in PAGES:
            visits = [_visit(browser, url, token, address) for _ in range(_VISITS)]
            yield Result(f"Dashboard, {address.partition('?')[0]}", _in_words(visits))


def _fill(data_dir: Path) -> None:
    with tempfile.TemporaryDirectory() as files:
        write_listens(Path(files, "LFM-1b_LEs.txt"), POPULATION, "lfm")
        Path(files, "gaze.jsonl").write_bytes(b"\n".join(map(encode_event, simulated.events(Crowd(), 18, 5))))
        earsight(data_dir, "replay", files)
    for stream in ("music", "gaze"):
        earsight(data_dir, stream, "train")


def _visit(browser: Browser, url: str, token: str, address: str) -> tuple[float, float]:
    signed_in = {"origins": [{"origin": url, "localStorage": [{"name": "earsight-token", "value": token}]}]}
    with browser.new_context(storage_state=signed_in) as context:
        page = context.new_page()
        page.goto(f"{url}/#/{address}", wait_until="commit")
        text_s, charts_s = (
            page.wait_for_function(_TIME_WHEN_GONE, arg=waiting, timeout=120_000).json_value()
            for waiting in (".loading", "plotly-chart:not(:has(.main-svg))")
        )
        if trouble := page.locator(".trouble:not(:empty), .empty:has-text('There is no')").all_inner_texts():
            raise RuntimeError(f"{address} did not load: {trouble}")
        return text_s, charts_s


def _in_words(visits: list[tuple[float, float]]) -> str:
    text_s, charts_s = map(statistics.median, zip(*visits, strict=True))
    return f"text {text_s:.2f} s, charts {charts_s:.2f} s"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for result in page_loads(Path(sys.argv[1]) if sys.argv[1:] else Path(scratch, "data")):
            print(f"{result.job}: {result.earsight}", flush=True)
