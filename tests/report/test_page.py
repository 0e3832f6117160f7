"""The page as a browser shows it."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

import crossgrain as cg
from tests.hostile import NAMES


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def open_page(browser, report, folder, **settings):
    report.save(folder / "report.html")
    page = browser.new_context(offline=True, **settings).new_page()
    events = []
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or events.append(r.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto((folder / "report.html").as_uri())
    assert events == []
    return page


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_reads_without_javascript_or_a_network(browser, report, tmp_path, width):
    viewport = {"width": width, "height": 800}
    page = open_page(browser, report, tmp_path, viewport=viewport, java_script_enabled=False)
    assert page.locator("#summary li").all_inner_texts() == report.to_dict()["summary"]
    assert page.locator(".heatmaps svg image").count() >= 3
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.locator(".findings summary").first.click()
    assert page.locator(".findings code").first.is_visible()


def test_names_and_values_stay_text(browser, hostile_report, tmp_path):
    page = open_page(browser, hostile_report, tmp_path)
    assert page.locator("script, img, i").count() == 0
    assert page.title() == "</title><script>alert(1)</script>"
    prose = "".join(page.locator("#table td").all_text_contents())
    plot = page.locator(".heatmaps svg").first.text_content()
    for name in NAMES.values():
        shown = name.replace("\x1b", "\\x1b")
        assert shown in prose
        assert shown in plot or name == NAMES["churned"]
    assert "\x1b" not in hostile_report.to_html()


def test_a_notebook_shows_the_page(browser, report):
    page = browser.new_page()
    page.set_content(report._repr_html_())
    assert page.frame_locator("iframe").locator("h1").inner_text() == "Table report"


def test_a_wide_table_gives_a_small_page(data):
    table = cg.read_table(data / "crosscat" / "gapminder.csv")
    assert len(cg.analyze(table, "life expectancy at birth").to_html().encode()) < 5e6
