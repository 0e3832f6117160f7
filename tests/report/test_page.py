"""The page as a browser shows it."""

import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

import crossgrain as cg
from tests.hostile import NAMES
from tests.report.conftest import CASES, case

A4_INSIDE_ITS_MARGINS = 688
LOOKS = [
    (390, "light", "screen"),
    (1280, "dark", "screen"),
    (A4_INSIDE_ITS_MARGINS, "light", "print"),
]
# The visible text that is too small, or that leaves its card or the page.
FAULTS = """() => {
  const faults = [], range = document.createRange();
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const text = texts.currentNode, parent = text.parentElement;
    if (!text.data.trim() || !parent.checkVisibility()) continue;
    range.selectNode(text);
    const box = range.getBoundingClientRect();
    const holder = parent.closest("td, th, .card, .heatmap, .lookup, .story, body");
    const room = holder.getBoundingClientRect();
    const isOut = box.left < room.left - 1 || box.right > Math.min(room.right, innerWidth) + 1;
    if (isOut || parseFloat(getComputedStyle(parent).fontSize) < 11) faults.push(text.data);
  }
  return document.documentElement.scrollWidth > innerWidth ? ["the page", ...faults] : faults;
}"""
OPEN_SOME = "document.querySelectorAll('details').forEach((each, i) => each.open = i < 40)"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_context(offline=True).new_page()


@pytest.fixture
def show(tab, tmp_path):
    """Open a report, and check afterwards that it asked for nothing and raised nothing."""
    events = []
    tab.on("request", lambda r: r.url.startswith(("file:", "data:")) or events.append(r.url))
    tab.on("console", lambda message: events.append(message.text))
    tab.on("pageerror", lambda error: events.append(error))

    def show(name):
        case(name)[1].save(tmp_path / "report.html")
        tab.emulate_media(media="screen", color_scheme="light")
        tab.goto((tmp_path / "report.html").as_uri())
        return tab

    yield show
    assert events == []


@pytest.mark.parametrize("name", CASES)
def test_all_text_is_whole_and_legible(show, name):
    page = show(name)
    broken = "[...document.links].map(a => a.hash).filter(id => !document.querySelector(id))"
    assert page.evaluate(broken) == []
    page.evaluate(OPEN_SOME)
    for width, scheme, media in LOOKS:
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme, media=media)
        assert page.evaluate(FAULTS) == [], width


@pytest.mark.parametrize("name", CASES)
def test_axe_finds_no_serious_fault(show, name):
    page = show(name)
    # The look-up's entries are all alike, and axe is slow.
    page.evaluate("document.querySelectorAll('.lookup > :nth-child(n+4)').forEach(e => e.remove())")
    page.evaluate(OPEN_SOME)
    width, scheme, _ = LOOKS[list(CASES).index(name) % 2]
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    options = {"resultTypes": ["violations"], "preload": False}
    found = Axe().run(page, options=options).response["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == []


def test_the_first_screen_holds_the_whole_story(show):
    page = show("demo")
    page.set_viewport_size({"width": 1280, "height": 720})
    assert page.locator(".story p").all_inner_texts() == case("demo")[1].to_dict()["summary"]
    box = page.locator(".story").bounding_box()
    assert box["y"] + box["height"] <= 720


def test_a_column_is_looked_up_and_a_cell_names_itself(show):
    page = show("classes")
    page.fill("#find", "WEB")
    entry = page.locator(".lookup > details:visible")
    entry.locator("summary").first.click()
    entry.get_by_role("link", name="spend_app").first.click()
    assert page.locator(".lookup > details[open] > summary b").all_inner_texts() == [
        "spend_web",
        "spend_app",
    ]
    page.get_by_label("As given").check()
    found, cells = case("classes")[1].to_dict()["columns"], page.locator(".heatmap svg:visible")
    box, n = cells.bounding_box(), len(found["names"])
    x, y = (found["names"].index(name) + 0.5 for name in ("east", "north"))
    cells.hover(position={"x": x / n * box["width"], "y": y / n * box["height"]})
    strength = found["neighbours"]["north"]["closest"][0]["strength"]
    assert page.locator(".heatmap output").inner_text() == f"north and east: {strength:.2f}"


def test_the_page_is_whole_without_its_script_and_in_print(browser):
    page = browser.new_page(java_script_enabled=False)
    page.set_content(case("classes")[1].to_html())
    page.locator(".lookup summary", has_text="spend_web").first.click()
    assert page.locator(".lookup").get_by_text("Direct links").filter(visible=True).count() == 1
    page.get_by_label("In clusters").check()
    assert page.locator(".view.clustered").is_visible()
    closed = "[...document.querySelectorAll('code, .diagnostics h3')].map(e => e.checkVisibility())"
    assert set(page.evaluate(closed)) == {False}
    page.emulate_media(media="print")
    assert set(page.evaluate(closed)) == {True}


def test_names_and_values_stay_text(show):
    page = show("hostile")
    assert (page.locator("script").count(), page.locator("img, b b, i:not(:empty)").count()) == (
        1,
        0,
    )
    assert page.title() == "</title><script>1</script>"
    shown = [name.replace("\x1b", "\\x1b") for name in NAMES.values()]
    assert set(shown) <= set(page.locator(".lookup summary b").all_text_contents())
    page.get_by_label("As given").check()
    page.locator(".heatmap svg:visible").hover(position={"x": 2, "y": 2})
    assert page.locator(".heatmap output").inner_text() == "</script>"
    assert "\x1b" not in case("hostile")[1].to_html()


def test_a_notebook_shows_the_page_and_its_links_stay_in_it(tab, report):
    tab.emulate_media(media="screen")
    tab.set_content(report._repr_html_())
    frame = tab.frame_locator("iframe")
    frame.get_by_role("link", name="Main driver").click()
    frame.locator("#drivers:target").wait_for(timeout=10_000)
    assert frame.locator("#find").is_visible()


def test_a_wide_table_gives_a_small_page(data):
    table = cg.read_table(data / "crosscat" / "gapminder.csv")
    report = cg.analyze(table, "life expectancy at birth", n_jobs=1)
    assert len(report.to_html().encode()) < 2e6
