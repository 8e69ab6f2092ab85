"""A real `plotrec serve`, under a browser and under schemathesis."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import plotrec
from tests.support import QUICK, free_port, wait_for_port

pytestmark = pytest.mark.system
HOSTILE = '<img src=x onerror="document.title=1">Trap & <b>Co</b>'
PLOT = "A weary astronaut intercepts an alien signal. A stunning revelation redeems every wrong."


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    path, port = tmp_path_factory.mktemp("served") / "model", free_port()
    plotrec.train(plotrec.sample()).add(pd.DataFrame({"item": ["x"], "title": [HOSTILE]})).save(path)
    with subprocess.Popen([sys.executable, "-m", "plotrec", "serve", path, "--port", str(port)]) as server:
        try:
            wait_for_port(port)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        opened, errors = browser.new_page(viewport={"width": 1240, "height": 640}), []
        opened.on("pageerror", lambda error: errors.append(error))
        expect.set_options(timeout=20_000)
        yield opened
        browser.close()
    assert errors == []


def photograph(page, name):
    page.screenshot(path=Path(os.environ.get("PLOTREC_SCREENSHOTS", "."), f"{name}.png"), full_page=True)


def is_no_wider_than_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    return page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_page_by_keyboard(page, address):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(address)
    cards = page.locator("#for-me li")
    expect(cards).to_have_count(12)
    before = cards.all_inner_texts()
    for _ in range(4):
        page.keyboard.press("Tab")
    for title, stars in (("comet", 5), ("galaxy", 5), ("kiss", 1)):
        page.keyboard.type(title)
        expect(page.locator("#found:not([aria-busy]) li").first).to_contain_text(title.title())
        for key in ["Tab"] * stars + ["Enter"] + ["Shift+Tab"] * stars + ["Control+A", "Delete"]:
            page.keyboard.press(key)
    expect(page.locator("#mine [aria-pressed=true]")).to_have_text(["5", "5", "1"])
    expect(page.locator("#for-me:not([aria-busy])")).to_contain_text("Because of")
    assert cards.all_inner_texts() != before
    photograph(page, "page")

    page.keyboard.type("trap")
    expect(page.locator("#found li span").first).to_have_text(HOSTILE)
    assert (page.title(), page.locator("img, b").count()) == ("plotrec", 0)
    assert is_no_wider_than_a_phone(page)
    photograph(page, "phone")
    assert all(url.startswith(address) for url in requested)


def test_a_plot_and_a_known_user(page, address):
    page.goto(f"{address}/#plot")
    page.get_by_label("Paste a plot").fill(PLOT)
    page.get_by_role("button", name="Read it").press("Enter")
    expect(page.locator("#for-plot")).to_contain_text("“A stunning revelation redeems every wrong”+")
    photograph(page, "plot")
    page.get_by_role("link", name="A known user").press("Enter")
    page.get_by_label("A user's id").press("Enter")
    expect(page.locator("#for-user li")).to_have_count(12)
    page.get_by_label("A user's id").fill("nobody")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("'nobody'")


def test_the_report_opens_offline(page, data):
    data = data.take(data.ratings.users >= 0)
    data.name = HOSTILE
    plotrec.evaluate(data, ["bias", "pmf", "mkcnn-nmf"], folds=2, settings=QUICK).save_report("report.html")
    page.context.set_offline(True)
    page.goto(Path("report.html").resolve().as_uri())
    expect(page.locator("h1")).to_contain_text(HOSTILE)
    assert page.locator("figure").count() == 8
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert is_no_wider_than_a_phone(page)


def test_schemathesis_finds_no_server_error(address):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{address}/openapi.json", "--checks", checks]
    assert subprocess.run([*command, "--max-examples=150", "--seed=1"]).returncode == 0
