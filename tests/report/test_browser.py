"""The page in headless Chromium."""

import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from cosim.report.page import report_on, write_report
from cosim.report.spreadsheet import to_csv
from tests.report.helper import HOSTILE, blocks_of

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
PATIENCE_MS = 120_000


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, "These tests need Chromium on the PATH"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's report. The page may never complain, nor ask for anything."""
    page, path, faults = browser.new_page(), tmp_path / "report.html", []
    page.set_default_timeout(PATIENCE_MS)
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))

    def show(result, width=1280):
        write_report([result.folder], path)
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(path.as_uri())
        page.wait_for_selector("body.drawn #replay.ready")
        return page

    yield show
    page.close()
    assert [fault for fault in faults if not str(fault).startswith(("blob:", "data:"))] == []


def reading(page, name):
    return page.locator(f"[data-show={name}]")


def picture(page):
    return page.locator("canvas").evaluate("canvas => canvas.toDataURL()")


def assert_replay_shows(page, result, agent, step):
    """Against the raw rows, which the replay's own packing has not touched."""
    rows = result.table("estimates", agent, [0]).to_pydict()
    error_m, links = (np.array(rows[c])[np.equal(rows["step"], step)] for c in ("error_m", "links"))
    page.get_by_label("Step").fill(str(step))
    expect(reading(page, "links")).to_have_text(str(links.sum()))
    expect(reading(page, "vehicles")).to_have_text(str(len(error_m)))
    expect(reading(page, "missing")).to_have_text(str(np.isnan(error_m).sum()))
    shown_m = float(reading(page, "rmse").inner_text().removesuffix(" m"))
    assert shown_m == pytest.approx(np.sqrt(np.nanmean(error_m**2)), abs=0.011)


def test_every_figure_is_drawn_and_the_replay_plays(show, urban):
    page = show(urban)
    for figure in report_on([urban.folder]).figures():
        legend = page.locator(f"[id='{figure.name}'] .legendtext")
        assert legend.all_text_contents() == [series.name for series in figure.series]

    before = picture(page)
    page.get_by_role("button", name="Play").click()
    expect(reading(page, "step")).to_have_text("39")
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    assert picture(page) != before
    assert_replay_shows(page, urban, "icp-distributed", 17)

    seen = {picture(page)}
    for box in page.get_by_role("checkbox").all():
        box.uncheck()
        seen.add(picture(page))
    assert len(seen) == 8, "each of the seven layers draws something"

    page.locator("[name=take]").select_option("icp")
    expect(reading(page, "links")).to_have_text("centralised")
    page.locator("[name=take]").select_option("kf-gnss")
    assert_replay_shows(page, urban, "kf-gnss", 30)

    with page.expect_download() as download:
        page.locator("#error-cdf").get_by_text("CSV").click()
    assert download.value.path().read_text("utf-8") == to_csv(blocks_of(urban)["error-cdf"])
    with page.expect_download() as download:
        page.locator("#error-cdf").get_by_text("SVG").click()
    assert "kf-gnss" in ElementTree.parse(download.value.path()).getroot().itertext()


def test_names_stay_text(show, hostile):
    page = show(hostile)
    names = list(HOSTILE)
    assert page.evaluate("window.broken") is None
    assert page.locator("main img, main a").count() == 0
    assert page.locator("h1").text_content() == f"Positioning in {', '.join(names)}"
    assert page.locator("#summary td:first-child").all_inner_texts() == names
    assert page.locator("#error-cdf .legendtext").all_text_contents() == names
    assert set(page.locator("#packet-fates .ytick").all_text_contents()) == set(names)
    assert page.locator("[name=take] option").all_text_contents() == names


def test_a_mixed_fleet_at_map_coordinates_in_a_narrow_window(show, mixed):
    page = show(mixed, width=380)
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert page.locator("#summary td:first-child").all_inner_texts() == [
        "a",
        "a: near",
        "a: <script>",
    ]
    for step in (3, 11, 29):
        assert_replay_shows(page, mixed, "a", step)

    whole_town = picture(page)
    page.locator("[name=follow]").select_option("vehicle 5 (<script>)")
    assert picture(page) != whole_town
    page.get_by_label("Step").fill("11")  # while it is away
    expect(reading(page, "error")).to_have_text("–")
