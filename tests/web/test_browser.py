"""The explorer as a user meets it, in headless Chromium."""

import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from cogkr.tasks.explain import Reasons
from cogkr.tasks.results import Record
from tests.web.support import FACT, LIES_ON, LONG, MARKUP, QUESTION

CHROMIUM = shutil.which("chromium")
PHONE = {"width": 375, "height": 740}
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """Afterwards: no script failed, no name became markup, and nothing came from another machine."""
    page, errors, requests = browser.new_page(viewport={"width": 1366, "height": 768}), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    yield page
    assert not errors and not any(frame.evaluate("window.ran") for frame in page.frames)
    assert not [url for url in requests if url.startswith("http") and not url.startswith("http://127.0.0.1:")]
    assert not [url for url in requests if url.endswith("/x")]
    page.close()


def drawn(frame, selector="node[node]"):
    """The labels of the entities in the drawing, once it is there."""
    graph = "document.querySelector('.canvas')?._cyreg?.cy"
    frame.wait_for_function(f"() => {graph}?.nodes().length")
    return set(frame.evaluate(f"(selector) => {graph}.$(selector).map((one) => one.data('node').label)", selector))


def pick(page, field, typed, label):
    page.get_by_role("combobox", name=field, exact=True).fill(typed)
    expect(page.get_by_role("option", selected=True)).to_contain_text(label)
    page.keyboard.press("Enter")


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_asking_stepping_hiding_and_coming_back(page, address, islands):
    page.goto(address)
    pick(page, "Head", "mossw", "Mosswick")
    expect(page.locator(".suggestions")).to_contain_text("1 stored")
    pick(page, "Relation", "lies", LIES_ON)
    expect(page.locator(".row .name")).to_have_text([answer.label for answer in islands.predict(**QUESTION)])
    assert {"Mosswick", MARKUP, LONG} <= drawn(page)
    expect(page.locator(".rule").first).to_contain_text(f"then X {LIES_ON} Y")

    page.get_by_role("slider", name="Hops").press("Home")
    faded = drawn(page, "node[node].faded")
    assert LONG in faded and MARKUP not in faded

    page.get_by_role("button", name=f"Hide {MARKUP} passes Mosswick").first.click()
    before, after = (islands.explain(**FACT, hide=hide).probability for hide in ([], [[MARKUP, "passes", "Mosswick"]]))
    page.reload()
    shown = [page.locator(".hidden-facts b").nth(place).inner_text().strip("<%") for place in (0, 1)]
    assert [float(text) / 100 for text in shown] == pytest.approx([before, after], abs=0.006) and after < before
    page.get_by_role("button", name="Restore").click()
    expect(page.locator(".hidden-facts")).to_have_count(0)

    page.get_by_role("combobox", name="Relation").click()
    page.get_by_role("option", name="pays with").click()
    page.locator(".row", has_text="stored").click()
    expect(page.locator(".claim")).to_contain_text("judged with itself hidden")
    page.go_back()
    expect(page.locator(".claim")).not_to_contain_text("judged with itself hidden")


def test_reviewing_by_keyboard(page, address, api):
    page.goto(f"{address}/#review")
    expect(page.locator(".list h3")).to_contain_text("0 of")
    page.keyboard.type("arja")
    expect(page.locator(".list h3")).to_contain_text("3 of")
    page.keyboard.press("u")
    expect(page.locator(".row").nth(3)).to_have_attribute("aria-current", "true")
    expect(page.locator(".list h3")).to_contain_text("2 of")
    page.reload()
    expect(page.locator(".row .badge:visible")).to_have_text(["accepted", "rejected"])
    first = api.get("queues/missing").json()["result"][0]["fact"]
    page.get_by_text("Export", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("button", name="add.tsv 1 fact").click()
    assert download.value.path().read_text().splitlines()[1].startswith(first[0])

    page.goto(f"{address}/#review?queue=suspect&relation=sails+from")
    expect(page.locator(".remark")).to_contain_text("The audit")
    suspects = api.get("queues/suspect", params={"relation": "sails from"}).json()["result"]
    place, suspect = next((place, row) for place, row in enumerate(suspects) if row["suggestion"])
    page.locator(".row").nth(place).click()
    page.keyboard.press("s")
    expect(page.locator(".row").nth(place)).to_contain_text("rejected")
    last = [(one["fact"], one["verdict"]) for one in api.get("decisions").json()["decisions"][-2:]]
    assert last == [(suspect["fact"], "rejected"), (suspect["suggestion"], "accepted")]

    page.route("**/api/decisions", lambda route: route.abort())
    page.keyboard.press("a")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(page.locator(".list h3")).to_contain_text("1 of")


def test_teaching_by_example(page, address, islands):
    page.goto(f"{address}/#teach")
    pick(page, "Example: from", "elmf", "Elmford")
    pick(page, "to", "western", "Western League")
    pick(page, "Ask about", "alderh", "Alderhaven")
    answers = islands.predict("Alderhaven", examples=[["Elmford", "Western League"]])
    expect(page.locator(".row .name")).to_have_text([answer.label for answer in answers])
    assert {"Alderhaven", answers[0].label} < drawn(page)


def test_every_view_fits_a_phone(page, address):
    page.set_viewport_size(PHONE)
    page.goto(f"{address}/#overview")
    expect(page.get_by_role("region", name="Accuracy by relation")).to_contain_text(LIES_ON)
    expect(page.get_by_role("region", name="Top rules")).to_contain_text("If ")
    page.wait_for_function("() => Object.keys(window.Chart?.instances ?? {}).length === 2")
    assert fits(page)
    taught = urlencode({"head": "Mosswick", "examples": '[["Elmford", "Larch Isle"]]'})
    for view in (f"ask?{urlencode(QUESTION)}", "review", f"teach?{taught}"):
        page.goto(f"{address}/#{view}")
        expect(page.locator(f".view.{view.partition('?')[0]} .reasons")).to_be_visible()
        assert drawn(page) and fits(page)
    page.goto(f"{address}/#ask?head=Moswick&relation=passes")
    expect(page.get_by_role("alert")).to_contain_text("close matches: Mosswick")


def test_a_saved_page_and_a_notebook_draw_the_same(page, address, islands, tmp_path):
    page.goto(f"{address}/#ask?{urlencode(FACT)}")
    assert {"Mosswick", MARKUP, LONG} <= drawn(page)
    evidence = page.locator(".piece .statement").all_inner_texts()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save page").click()
    islands.explain(**FACT).save(saved := tmp_path / "why.html")
    assert download.value.path().read_bytes() == saved.read_bytes()

    page.context.set_offline(True)
    page.goto(saved.as_uri())
    assert MARKUP in drawn(page) and page.locator(".piece .statement").all_inner_texts() == evidence
    page.goto("about:blank")
    page.set_content(islands.explain(**FACT)._repr_html_())
    assert {"Mosswick", MARKUP, LONG} <= drawn(page.frames[1])


def test_a_hundred_entities_do_not_overlap(page):
    paths = [[["head", "r", f"{LONG} {n}"], [f"{LONG} {n}", "s", "answer"]] for n in range(98)]
    evidence = [Record(weight=0.01, facts=path, labels=path, rule=None) for path in paths]
    claim = ["head", "t", "answer"]
    reasons = Reasons(fact=claim, labels=claim, probability=0.5, stored=False, basis="reasoning", summary="")
    reasons.update(shares={}, evidence=evidence, subgraph=[])
    page.set_content(reasons._repr_html_())
    frame = page.frames[1]
    assert 3 <= len(drawn(frame)) <= 8
    frame.get_by_role("slider", name="Facts").press("End")
    assert len(drawn(frame)) == 100
    assert frame.evaluate("""() => {
        const boxes = document.querySelector('.canvas')._cyreg.cy.nodes()
            .map((node) => ({ ...node.position(), w: node.width(), h: node.height() }));
        const apart = (a, b) => 2 * Math.abs(a.x - b.x) > a.w + b.w || 2 * Math.abs(a.y - b.y) > a.h + b.h;
        return boxes.every((a) => boxes.every((b) => a === b || apart(a, b)));
    }""")


def test_the_token_comes_from_the_address_or_is_asked_for(page, start):
    with start(token="a-token-for-tests") as address:
        page.goto(address)
        expect(page.get_by_role("heading", name="needs its token")).to_be_visible()
        page.goto(f"{address}/#token=a-token-for-tests")
        expect(page.get_by_role("heading", name="Ask the graph")).to_be_visible()
        assert "token" not in page.url
        page.goto(f"{address}/docs")
        expect(page.get_by_role("button", name="/api/predict/batch").first).to_be_visible()
