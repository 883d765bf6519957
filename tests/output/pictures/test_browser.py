"""The report in Chromium and Firefox."""

import re
import shutil
import subprocess
from urllib.parse import quote

import pytest
from pytest import approx

from tests.output.pictures.browser import ENTER, PROGRAMS, TAB, opened
from tests.output.pictures.conftest import AWKWARD_IDS, SCRIPT
from tests.output.pictures.support import BONUS, REFERENCE, linear

SPILL = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
IDS = "#queries tbody td:first-child"


@pytest.fixture(scope="module", params=PROGRAMS)
def browser(request, tmp_path_factory):
    if not PROGRAMS[request.param]:
        pytest.skip("needs chromedriver and firefox on PATH")
    with opened(request.param, tmp_path_factory.mktemp("profile")) as browser:
        yield browser


def value(text):
    return float(text.split()[0].replace("−", "-"))


@pytest.mark.parametrize("width", [1280, 360])
def test_every_view_is_whole_and_needs_no_network(browser, full_run, awkward_run, batch_run, width):
    for folder in (full_run, awkward_run, batch_run):
        browser.open(folder / "report.html", width=width)
        addresses = browser.run("[...document.querySelectorAll('nav a')].map(a => a.hash)")
        for address in [*addresses[2:], "#overview", "#queries", None]:
            browser.go(address or browser.each(f"{IDS} a", "e.hash")[0])
            assert browser.run(SPILL) == 0, address
            assert all(
                browser.run(
                    "Promise.all([...document.images].map(i => i.decode().then(() => i.naturalWidth)))"
                )
            )
        assert browser.each("main > section", "e.id") == ["query"]
        assert browser.faults == []


def test_an_id_typed_on_the_keyboard_leads_to_its_waterfall(browser, batch_run):
    browser.open(batch_run / "report.html").type(TAB * 4, " 012", ENTER)
    assert browser.run("[location.hash, document.activeElement.innerText]") == ["#query=012", "Query 012"]
    row, bonus = REFERENCE.iloc[12], REFERENCE["area"].map(BONUS)
    expected = {
        "Baseline": linear(REFERENCE).mean(),
        "debt": 3 * (row["debt"] - REFERENCE["debt"].mean()),
        "years": -3 * (row["years"] - REFERENCE["years"].mean()),
        "area": bonus[12] - bonus.mean(),
        "Score": linear(REFERENCE)[12],
    }
    names = [label.split()[0] for label in browser.each(".waterfall th")]
    assert dict(zip(names, map(value, browser.each(".waterfall .n")), strict=True)) == approx(
        expected, rel=5e-3
    )
    # Each bar starts where the last one ended, and runs the way of its sign.
    place, end = browser.each(".waterfall .point", "e.getBoundingClientRect().x + e.offsetWidth / 2")
    bars = browser.each(
        ".step", "[e.className, e.getBoundingClientRect().left, e.getBoundingClientRect().right]"
    )
    for name, (kind, left, right) in zip(names[1:-1], bars, strict=True):
        assert ("raises" in kind) == (expected[name] > 0)
        start, after = (left, right) if expected[name] > 0 else (right, left)
        assert start == approx(place, abs=1.5)
        place = after
    assert place == approx(end, abs=1.5)


def test_a_query_shows_its_reasons_and_suggestions_in_the_given_words(browser, full_run):
    text = browser.open(full_run / "report.html").each("#query")[0]
    assert re.search(
        r"Too much debt debt = 12 \+.* below 18\..* Too much debt \(debt\): from 12 to 10\.3", text
    )


def test_a_rejected_or_unknown_id_says_so(browser, batch_run):
    assert (
        "Rejected, so it has no explanation"
        in browser.open(batch_run / "report.html", "#query=039").each("#query")[0]
    )
    assert "no such query" in browser.go("#query=nobody").each("#query")[0]


def test_a_list_is_sorted_and_filtered_from_the_keyboard(browser, batch_run):
    assert browser.open(batch_run / "report.html", "#queries=fails+minRSquare").each(IDS) == ["007", "021"]
    browser.go("#queries").type(TAB * 2, "01")
    assert browser.each(IDS) == ["001", *(f"01{digit}" for digit in range(10))]
    browser.type(TAB * 2, ENTER)
    ids = browser.each(IDS)
    assert ids == sorted(ids, key=lambda query: -linear(REFERENCE)[int(query)])
    assert browser.go("#checks").each("#checks td")[:3] == ["fails minRSquare", "2", "5.1%"]


def test_users_text_stays_text(browser, awkward_run):
    text = browser.open(awkward_run / "report.html", f"#query={quote(AWKWARD_IDS[0])}").each("#query")[0]
    assert text.count(SCRIPT) == 2 and "$10_$20 <b>& = 12" in text
    assert browser.run("document.querySelectorAll('#query script, hr').length") == 0


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext on PATH")
@pytest.mark.parametrize(
    ("paper", "address", "phrases"),
    [
        ("A4", "#overview", ["No gate was set", "Along debt", "Explainer Information"]),
        ("Letter", "#query=q", ["Too much debt", "From the baseline"]),
    ],
)
def test_a_view_prints_on_a_few_pages(browser, full_run, paper, address, phrases):
    printed = browser.open(full_run / "report.html", address).printed(paper)
    text = subprocess.run(
        ["pdftotext", "-", "-"], input=printed, capture_output=True, check=True
    ).stdout.decode()
    assert all(phrase in text for phrase in phrases) and text.count("\f") <= 4
