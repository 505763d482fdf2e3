import shutil

import pytest
from playwright.sync_api import sync_playwright
from plotly.graph_objects import Figure

from earsight.errors import BadInput
from earsight.reports.page import Section, Table, write_report
from tests.services import require_program

MARKUP = """<a href="#x">Simon & "G"</a></script><b>"""


def test_a_browser_shows_text_as_text_in_light_and_dark_with_no_requests(tmp_path):
    require_program("chromium")
    table = Table([MARKUP, "count", "share"], [[MARKUP, 1200, 0.25], ["none", None, float("nan")]], decimals=1)
    plot = Figure(layout={"title": MARKUP}).add_bar(x=[MARKUP, "other"], y=[1, 2])
    path = tmp_path / "report.html"
    write_report(path, MARKUP, MARKUP, [Section(MARKUP, [MARKUP, table, plot])])

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())

        assert page.locator("h1, h2, p, .gtitle").all_text_contents() == [MARKUP] * 5
        assert page.locator("td").all_text_contents() == [MARKUP, "1,200", "0.2", "none", "", ""]
        assert page.locator(".xtick").all_text_contents() == [MARKUP, "other"]
        assert page.locator(".bars .point").count() == 2
        page.emulate_media(color_scheme="dark")
        page.wait_for_selector('.main-svg[style*="rgb(20, 23, 28)"]')
        assert requests == [path.as_uri()]


def test_a_missing_folder_is_a_clear_error(tmp_path):
    with pytest.raises(BadInput, match="Cannot write the report"):
        write_report(tmp_path / "missing" / "report.html", "Title", "", [])
