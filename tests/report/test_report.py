"""The report of a campaign on the fake library, in a real browser."""

import os
import shutil
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import pytest

from neuri.graph import Graph
from neuri.report import render
from neuri.report.chart import BOTTOM, RIGHT, TOP, chart
from neuri.report.picture import picture
from neuri.store import Store
from tests import fake_library as fake
from tests.coverage.sample import needs_traps

MARKUP = "</pre></summary><img src=x onerror=\"document.title='ran'\"><script>alert(1)</script>&lt;"
_OFFLINE = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@pytest.fixture
def browser(tmp_path, monkeypatch):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("Chromium and its driver are not installed")
    monkeypatch.setenv("SE_AVOID_STATS", "true")
    monkeypatch.setenv("SE_OFFLINE", "true")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = [*_OFFLINE.split(), "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0)]
    for flag in flags:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@needs_traps
def test_the_page_shows_a_running_campaign_and_its_text_stays_text(
    browser, campaign, seeds, tmp_path
):
    (seeds / "crash.graph").write_text(fake.chain("pad(_, -1)").text())
    status, listener = campaign(runs=200)
    finding = listener.findings[0]
    Path(finding.reproducer).write_text(f"# {MARKUP}")
    with Store(tmp_path / "out", write=True) as store:
        store.findings.add(replace(finding, title=MARKUP))
        store.commit(replace(status, dismissed={MARKUP: 1}))
        (tmp_path / "page.html").write_text(render(tmp_path / "out", lambda *_: None))
    browser.set_window_size(1200, 900)
    browser.get((tmp_path / "page.html").as_uri())

    def texts(selector):
        return [each.text for each in browser.find_elements("css selector", selector)]

    [page] = texts("body")
    assert browser.title == "out: neuri report" and "still running" in page
    assert texts(".tiles b")[1::3] == [f"{status.sites:,}", f"{status.tally.runs:,}"]
    assert texts(".tiles div")[2].startswith("0.0%") and "compared" in texts(".tiles div")[2]
    assert not texts("script, img, link, iframe")
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert "Layer inputs" in page and "fake.relu" in page and "Unreached" in page

    section = browser.find_element("id", f"finding-{finding.id}")
    for is_open in (
        section.get_attribute("open") is None,
        section.get_attribute("open") is not None,
    ):
        section.find_element("tag name", "summary").click()
        assert section.find_element("tag name", "pre").is_displayed() == is_open
    browser.execute_script("arguments[0].open = true", section)
    assert texts("body")[0].count(MARKUP) == 3
    assert "fake.pad" in section.find_element("css selector", "svg.graph").text

    browser.set_window_size(500, 900)
    overflow = "const page = document.documentElement; return page.scrollWidth - page.clientWidth"
    assert browser.execute_script(overflow) == 0


def test_a_campaign_that_has_done_nothing_has_a_report(tmp_path):
    with Store(tmp_path, write=True):
        assert "Nothing has run yet" in render(tmp_path, lambda *_: None)


def test_a_picture_has_calls_below_their_operands_and_no_overlap():
    text = """neuri-graph 1 fake
    input x: float32[2]
    weight w: float32[2] grad
    a = fake.neg(x)
    b = fake.abs(x)
    c = fake.add(a, b)
    d = fake.mul(c, w, x)"""
    drawn = picture(Graph.parse(text).program())
    assert [box.row for box in drawn.boxes] == [0, 2, 1, 1, 2, 3] and len(drawn.arrows) == 7
    for one, other in combinations(drawn.boxes, 2):
        assert one.row != other.row or abs(one.x - other.x) > (one.width + other.width) / 2
    assert all(box.width / 2 < box.x < drawn.width - box.width / 2 for box in drawn.boxes)


def test_a_chart_has_round_ticks_that_hold_its_curve():
    drawn = chart("Sites", [0, 3600, 8 * 3600], [0, 250_000, 310_000])
    assert [tick.label for tick in drawn.axes.up()] == ["0", "100k", "200k", "300k", "400k"]
    assert [tick.label for tick in drawn.axes.across()] == ["0", "2 h", "4 h", "6 h", "8 h"]
    assert drawn.points.endswith(f"{RIGHT:.1f},{BOTTOM - (BOTTOM - TOP) * 31 / 40:.1f}")
