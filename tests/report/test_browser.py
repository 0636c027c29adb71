"""The live page and the report file in headless Chromium."""

import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from polarwatch.report.page import REFRESH_S, render_report
from polarwatch.report.server import serve_page
from polarwatch.storage.alerts import insert_alert

pytestmark = pytest.mark.slow

SCRIPT = "<script>window.ran = true</script><img src=x onerror='window.ran = true'>"
MARKUP_SIDE = '<a href="/x">fox</a> & "co"'
PATIENCE_MS = 60_000  # only ends a hang
POLICE, TAXES = (
    f"{keyword} in broadcast, cnn and {MARKUP_SIDE}" for keyword in ("police", "taxes")
)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        flags = [*quiet, "--disable-quic", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def tab(browser):
    """A page that keeps its `errors` and the addresses of its `requests`."""
    with browser.new_context(viewport={"width": 1100, "height": 700}) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.errors, page.requests = [], []
        page.on("console", lambda line: line.type == "error" and page.errors.append(line.text))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("request", lambda request: page.requests.append(request.url))
        yield page


def plant_a_spike(studio):
    studio.talk("police", range(8, 20))
    said = f"{{}} said {SCRIPT} when the <u>mob</u> robbed shopkeepers"
    studio.talk("police", [0], apart=True, shows=9, text=said, url="javascript:window.ran=true")
    studio.talk("taxes", range(3), url="https://example.org/?a=1&b='2'")
    studio.run_jobs()


def read_the_evidence_and_switch_keyword(tab):
    expect(tab.locator("#subject")).to_have_value(POLICE)
    alert = tab.locator("#open-alerts details", has_text="Divergence spike")
    expect(alert.locator("blockquote").first).to_be_hidden()
    alert.locator("summary").click()
    expect(alert.locator("blockquote").first).to_be_visible()
    expect(alert.locator("blockquote").first).to_contain_text(SCRIPT)
    expect(alert.locator("blockquote mark.advocate").last).to_have_text("shopkeepers")
    expect(tab.locator(".graph text").first).to_have_text("<u>mob</u>")
    expect(tab.locator("figcaption a")).to_have_count(0)

    plot = "document.querySelector('#divergence-chart > div')"
    tab.wait_for_selector("#divergence-chart .scatterlayer .point")
    tab.evaluate(f"Plotly.Fx.hover({plot}, [{{curveNumber: 1, pointNumber: 0}}])")
    expect(tab.locator("#divergence-chart .hovertext")).to_contain_text(f"cnn 9, {MARKUP_SIDE} 9")

    tab.wait_for_selector("#attention-chart .scatterlayer .point")
    tab.locator("#ranking a", has_text="taxes").click()
    expect(tab.locator("#trend h3")).to_contain_text("taxes")
    expect(tab.locator("#subject")).to_have_value(TAXES)
    link = tab.locator("#talk figcaption a").first
    expect(link).to_have_attribute("href", "https://example.org/?a=1&b='2'")
    tab.select_option("#grain", "year")
    expect(tab.locator("#trend .card > p").first).to_contain_text("In 20")
    tab.select_option("#period", index=tab.locator("#period option").count() - 1)
    expect(tab.locator("#regard h3")).to_contain_text("all keywords")
    assert tab.evaluate(f"{plot}.layout.uirevision") == f"{TAXES} year"
    assert tab.evaluate("window.ran") is None


def test_live_page_fills_itself_keeps_the_readers_place_and_says_when_it_is_stale(studio, tab):
    studio.watch(sides=["cnn", MARKUP_SIDE])
    tab.clock.install()

    def refresh_until(locator):
        tab.clock.fast_forward(REFRESH_S * 1000)
        expect(locator).to_be_visible()

    with ExitStack() as server:
        tab.goto(address := server.enter_context(serve_page(studio.url, 0)))
        expect(tab.locator("#widest")).to_contain_text("No record has mentioned a keyword yet")
        plant_a_spike(studio)
        refresh_until(tab.get_by_text("Divergence spike"))
        read_the_evidence_and_switch_keyword(tab)

        tab.evaluate("document.querySelector('#gap').scrollIntoView()")
        place = tab.locator("#gap").bounding_box()["y"]
        fault = {"kind": "job", "subject": "words", "state": "open", "summary": "It is stuck."}
        insert_alert(studio.db, {**fault, "software": "0"})
        refresh_until(tab.get_by_text("It is stuck."))
        assert tab.locator("#gap").bounding_box()["y"] == pytest.approx(place, abs=1)
        expect(tab.locator("#subject")).to_have_value(TAXES)
        expect(tab.locator("#open-alerts details[open]")).to_contain_text("Divergence spike")
        assert tab.errors == []
        assert all(url.startswith(address) for url in tab.requests)

    refresh_until(tab.get_by_text("polarwatch is not answering"))
    expect(tab.locator("#trend h3")).to_contain_text("taxes")


def test_report_file_does_the_same_with_no_request_and_fits_a_phone(studio, tab, tmp_path):
    studio.watch(sides=["cnn", MARKUP_SIDE])
    plant_a_spike(studio)
    file = tmp_path / "report.html"
    file.write_text(render_report(studio.db), encoding="utf-8")
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.goto(file.as_uri())
    read_the_evidence_and_switch_keyword(tab)
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    assert tab.errors == []
    assert tab.requests == [file.as_uri()]
