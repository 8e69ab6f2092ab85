"""A real `plotrec serve`, under a browser and under schemathesis."""

import io
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from pypdf import PdfReader

import plotrec
from tests.support import QUICK, free_port, wait_for_port

pytestmark = pytest.mark.system
HOSTILE = '<img src=x onerror="document.title=1">Trap & <b>Co</b>'
PLOT = "A weary astronaut intercepts an alien signal. A stunning revelation redeems every wrong."


@pytest.fixture(scope="module")
def model():
    data = plotrec.sample()
    return plotrec.train(data.take(data.events.items % 40 != 0)).add(pd.DataFrame({"item": ["x"], "title": [HOSTILE]}))


@pytest.fixture(scope="module")
def served(model, tmp_path_factory):
    path, port = tmp_path_factory.mktemp("served") / "model", free_port()
    model.save(path)
    with subprocess.Popen([sys.executable, "-m", "plotrec", "serve", path, "--port", str(port)]) as server:
        try:
            wait_for_port(port)
            yield path, f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


@pytest.fixture
def address(served):
    return served[1]


@pytest.fixture
def serve(served, model):
    """Puts another model in the running server's file, for one test."""
    path, address = served

    def replace(other):
        other.save(path)
        for _ in range(300):
            health = httpx.get(f"{address}/health", trust_env=False, timeout=60).json()
            if (health["model"], health["items"]) == (other.name, len(other.items)):
                return address
            time.sleep(0.1)
        raise TimeoutError("the server kept its model")

    yield replace
    replace(model)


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


def photograph(page, name, **options):
    page.screenshot(path=Path(os.environ.get("PLOTREC_SCREENSHOTS", "."), f"{name}.png"), full_page=True, **options)


def is_no_wider_than_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    return page.evaluate("document.documentElement.scrollWidth") <= 360


def rate(page, query, stars):
    page.locator("#query").fill(query)
    found = page.locator("#found:not([aria-busy]) li").first
    expect(found).to_contain_text(query.title())
    found.get_by_role("button", name=stars, exact=True).click()


def listed(page, place="#for-me"):
    expect(page.locator(f"{place}:not([aria-busy]) li").first).to_be_visible()
    return page.locator(f"{place} li > .line:first-child > span:first-child").all_inner_texts()


def test_the_page_by_keyboard_and_after_a_reload(page, address, model):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(address)
    before = listed(page)
    for _ in range(4):
        page.keyboard.press("Tab")
    ratings = {"comet": 5, "galaxy": 5, "kiss": 1}
    for title, stars in ratings.items():
        page.keyboard.type(title)
        expect(page.locator("#found:not([aria-busy]) li").first).to_contain_text(title.title())
        for key in ["Tab"] * (stars + 1) + ["Enter"] + ["Shift+Tab"] * (stars + 1) + ["Control+A", "Delete"]:
            page.keyboard.press(key)
    expected = model.recommend(ratings={model.search(t)["item"][0]: n for t, n in ratings.items()}, n=12, reasons=True)
    for _ in range(2):
        expect(page.locator("#mine [aria-pressed=true]")).to_have_text(["1", "5", "5"])
        assert listed(page) == expected["title"].tolist() != before
        expect(page.locator("#for-me li span.quiet")).to_have_text(expected["reason"].tolist())
        expect(page.locator("#new-for-me li")).to_have_count(3)
        above = page.get_by_role("heading", name="New titles").bounding_box()["y"]  # below it is the title with markup
        photograph(page, "page", clip={"x": 0, "y": 0, "width": page.viewport_size["width"], "height": above})
        page.reload()

    for left in (2, 1, 0):
        page.get_by_role("button", name="Remove").first.click()
        expect(page.locator("#mine li")).to_have_count(left)
    assert listed(page) == before
    page.locator("#query").fill("trap")
    expect(page.locator("#found li span").first).to_have_text(HOSTILE)
    assert (page.title(), page.locator("img, b").count()) == ("plotrec", 0)
    assert all(url.startswith(address) for url in requested)


def test_search_shows_more_and_reads_descriptions(page, address, model):
    page.goto(address)
    page.locator("#query").fill("the")
    expect(page.locator("#found li")).to_have_count(5)
    page.locator("#found").get_by_role("button", name="Show more").click()
    expect(page.locator("#found li")).to_have_count(10)
    page.get_by_label("Search by description").check()
    page.get_by_label("Describe a story").fill(PLOT)
    assert listed(page, "#found") == model.similar(plot=PLOT, n=5)["title"].tolist()


def test_on_a_phone_the_list_stays_in_view(page, address):
    page.goto(address)
    assert listed(page)  # it has started at a desktop's width
    assert is_no_wider_than_a_phone(page)
    for title in ("comet", "galaxy", "kiss"):
        rate(page, title, "4")
    expect(page.get_by_role("heading", name="Recommended for you")).to_be_in_viewport()
    expect(page.locator("#for-me li").nth(1)).to_be_in_viewport()
    photograph(page, "phone")
    page.locator("#mine summary").click()
    boxes = [button.bounding_box() for button in page.locator("button:visible").all()]
    assert min(box[side] for box in boxes for side in ("width", "height")) >= 44
    assert is_no_wider_than_a_phone(page)


def test_a_failed_request_keeps_the_list_and_can_be_tried_again(page, address):
    page.goto(address)
    before, held = listed(page), []
    page.route("**/recommend", lambda route: held.append(route))
    rate(page, "comet", "5")
    expect(page.locator("#for-me")).to_have_attribute("aria-busy", "true")
    while len(held) < 2:
        page.wait_for_timeout(20)
    for route in held:
        route.abort()
    expect(page.locator("#for-me [role=alert]")).to_contain_text("The server cannot be reached.")
    assert listed(page) == before
    page.unroute("**/recommend")
    page.locator("#for-me").get_by_role("button", name="Try again").click()
    assert listed(page) != before

    page.route("**/explain", lambda route: route.fulfill(status=502, body="<html>Bad gateway</html>"), times=1)
    card = page.locator("#for-me li").first
    card.get_by_role("button", name="Why").click()
    expect(card.get_by_role("alert")).to_contain_text("did not answer properly (status 502)")
    card.get_by_role("button", name="Try again").click()
    expect(card).to_contain_text("average rating")
    expect(page.locator("#for-me li")).to_have_count(12)


@pytest.mark.parametrize(("low", "high", "step"), [(1, 10, 0.5), (1, 100, 1)])
def test_a_fine_scale_gets_a_slider(page, serve, data, low, high, step):
    log = data.to_frame()
    log["rating"] = np.random.default_rng(0).choice(np.arange(low, high + step, step), len(log))
    page.goto(serve(plotrec.train(plotrec.Dataset(log), "pmf")))
    page.get_by_label("Search by id").fill("11")
    page.locator("#found").get_by_role("slider", name="Item 11", exact=True).press("End")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#mine output")).to_have_text(f"{high - step:g}")
    assert len(listed(page)) == 12
    expect(page.locator("nav a")).to_have_text(["Your taste", "A known user"])
    expect(page.get_by_label("Search by description")).to_have_count(0)


def test_clicks_get_one_button_and_namesakes_their_years(page, serve, data):
    items = pd.DataFrame({"item": [2, 3], "title": "Dune", "year": [1984, 2021]})
    clicks = plotrec.Dataset(data.to_frame()[["user", "item"]], items)
    page.goto(serve(plotrec.train(clicks, "nmf", settings=QUICK["nmf"])))
    rate(page, "dune", "Add to history")
    assert sorted(listed(page, "#found")) == ["Dune (1984)", "Dune (2021)"]
    expect(page.locator("#mine summary")).to_have_text("Your history: 1")
    assert len(listed(page)) == 12
    expect(page.locator("main")).not_to_contain_text("★")


def test_a_rated_item_that_the_model_has_lost_is_forgotten(page, address, serve, model):
    page.goto(address)
    rate(page, "comet", "5")
    rate(page, "galaxy", "5")
    page.goto(serve(model.remove(items=model.search("comet")["item"][0])))
    expect(page.locator("#mine li")).to_have_count(1)
    assert len(listed(page)) == 12


def test_a_model_that_takes_no_visitors_opens_on_known_users(page, serve, data):
    page.goto(serve(plotrec.train(data, "gmf", settings={"epochs": 1})))
    expect(page.locator("nav a")).to_have_text(["A known user"])
    page.get_by_role("button", name="Look").click()
    assert len(listed(page, "#for-user")) == 12


def test_a_plot_and_a_known_user(page, address, model):
    page.goto(f"{address}/#plot")
    page.get_by_label("Paste a plot").fill(PLOT)
    page.get_by_role("button", name="Read it").press("Enter")
    stars = model.predict_plot(PLOT)["prediction"][0]
    expect(page.locator("#for-plot h2").first).to_have_text(f"Predicted rating {stars:.1f} of 5")
    expect(page.locator("#for-plot")).to_contain_text("“A stunning revelation redeems every wrong”+")
    photograph(page, "plot")
    page.get_by_role("link", name="A known user").press("Enter")
    page.get_by_role("textbox", name="A user's id").press("Enter")  # by its role, a field is found only once it shows
    expect(page.locator("#for-user li")).to_have_count(12)
    page.locator("#history").get_by_role("button", name="Show more").click()
    expect(page.locator("#history li")).to_have_count(16)
    page.get_by_label("A user's id").fill("nobody")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert").first).to_contain_text("'nobody'")
    expect(page.locator("[data-view=user] li")).to_have_count(0)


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
    table = page.locator(".scroll").first
    table.evaluate("table => table.scrollLeft = 9999")
    expect(table.get_by_role("columnheader", name="AUC")).to_be_in_viewport()
    expect(table.get_by_role("rowheader", name="pmf")).to_be_in_viewport(ratio=1)


def test_the_report_prints_whole_on_a4(page, data):
    models = {"a model with rather a long name": "bias", "pmf": "pmf", "ease": "ease"}
    plotrec.evaluate(data, models, folds=2).save_report("report.html")
    page.goto(Path("report.html").resolve().as_uri())
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 680, "height": 1000})  # A4 within its margins
    assert max(table.bounding_box()["width"] for table in page.locator("table").all()) <= 680
    sheets = [sheet.extract_text() for sheet in PdfReader(io.BytesIO(page.pdf(prefer_css_page_size=True))).pages]
    assert all(heading in sheets[0] for heading in ("AUC", "novelty", "seconds"))
    for caption, axis in (("ROC curves", "false positive rate"), ("Calibration", "mean rating"), ("Learning", "sweep")):
        assert [axis in sheet for sheet in sheets if caption in sheet] == [True]


def test_schemathesis_finds_no_server_error(address):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{address}/openapi.json", "--checks", checks]
    assert subprocess.run([*command, "--max-examples=150", "--seed=1"]).returncode == 0
