"""Experts at work in a real browser: their keys, each kind's ballot, and two windows."""

import json
from contextlib import contextmanager
from urllib.parse import quote

import pandas as pd
import pytest
import shapely
from playwright.sync_api import expect

import crowdbayes as cb
from tests.browser import check_look
from tests.service.running import served
from tests.service.test_dashboard import PHONE, labels, opened

IMAGE = "data:image/svg+xml," + quote(
    '<svg xmlns="http://www.w3.org/2000/svg" width="800" height="400"><rect width="800" height="400"/></svg>'
)


@contextmanager
def desk(browser, model, n=1, media=None, answers=(), **settings):
    """A page on the first of n tasks that wait for an expert."""
    with cb.Campaign.create("c.db", model, audit=0, control=0) as campaign:
        campaign.add_tasks(range(n), media=media and pd.DataFrame(media, range(n)))
        for worker, label in enumerate(answers):
            campaign.add({"task": 0, "worker": worker, "label": label})
        campaign.close_tasks()
    with served("c.db") as client, opened(browser, client, "Experts", **settings) as page:
        expect(page.locator("#case h2")).to_be_visible()
        yield page


def verdicts():
    with cb.Campaign("c.db") as campaign:
        return campaign.verdicts().query("withdrawn.isna()")


def saved(page):
    page.keyboard.press("Enter")
    expect(page.locator("#last-verdict")).to_contain_text("Saved")
    return verdicts().iloc[-1]


def next_shown(page, action):
    before = page.locator("#case h2").text_content()
    action()
    expect(page.locator("#case h2")).not_to_have_text(before)


def test_a_key_twice_judges_once_and_a_digit_is_its_own_class(browser, here):
    with desk(browser, cb.Consensus(classes=[0, 1, 10]), 4) as page:
        page.evaluate("performance.now = () => window.time ?? 0")
        next_shown(page, lambda: page.keyboard.press("1"))
        page.evaluate("window.time = 120")
        page.keyboard.press("1")
        expect(page.locator("#case .note")).to_contain_text("counted once")
        page.evaluate("window.time = 1000")
        for key in "1q":
            next_shown(page, lambda key=key: page.keyboard.press(key))
    assert verdicts()["label"].tolist() == [1, 1, 10]


def test_a_slow_save_shows_and_an_undo_waits_for_it(browser, here):
    with desk(browser, cb.Consensus(classes=["cat", "dog"]), 3) as page:
        first = page.locator("#case h2").text_content()
        page.evaluate("""() => {
            const gate = new Promise((open) => { window.open = open; }), real = fetch;
            window.fetch = async (to, more) => (more.method === "POST" && await gate, real(to, more));
        }""")
        page.keyboard.press("1")
        expect(page.locator("#case .note")).to_have_text("Saving…")
        for key in "2z":
            page.keyboard.press(key)
        expect(page.locator("#case .note")).to_contain_text("was not used")
        page.evaluate("window.open()")
        expect(page.locator("#last-verdict")).to_contain_text("Undid")
        expect(page.locator("#case h2")).to_have_text(first)
    assert verdicts().empty


def test_enter_in_a_survey(browser, here):
    with desk(browser, cb.Survey(choices=["fox", "owl"]), 4, **PHONE) as page:
        page.get_by_role("button", name="fox").focus()
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="fox")).to_have_attribute("aria-pressed", "true")
        assert verdicts().empty and page.get_by_label("Other choices").bounding_box()["width"] > 180
        check_look(page, "survey")
        page.get_by_role("link", name="Experts").click()
        for _ in range(2):
            next_shown(page, lambda: page.keyboard.press("Enter"))
            page.get_by_role("button", name="owl").click()
        next_shown(page, page.locator("#undo").click)
        page.keyboard.press("1")
        next_shown(page, lambda: page.keyboard.press("Enter"))
    assert verdicts()["label"].tolist() == ["fox", "fox"]


def test_the_number_field(browser, here):
    with desk(browser, cb.NumberConsensus(), 3) as page:
        for typed, words in (("lots", "Type a number"), ("1,200", "1200 or 1.200")):
            page.locator("#case input").fill(typed)
            page.keyboard.press("Enter")
            expect(page.locator("#case .note")).to_contain_text(words)
        page.locator("#case input").fill("1,200.5")
        next_shown(page, lambda: page.keyboard.press("Enter"))
        assert verdicts()["label"].tolist() == [1200.5]
        for key in ("ArrowRight", "z"):
            next_shown(page, lambda key=key: page.keyboard.press(key))
    assert verdicts().empty


@pytest.mark.parametrize("shape", ["points", "boxes", "outlines"])
def test_marks_are_drawn_on_the_image(browser, here, shape):
    with desk(browser, cb.MarkConsensus(shape=shape), media={"image": IMAGE}, viewport=PHONE["viewport"]) as page:
        expect(page.locator("#case img")).to_have_js_property("naturalWidth", 800)
        box = page.locator("#case img").bounding_box()
        corners = [
            (box["x"] + box["width"] * x, box["y"] + box["height"] * y)
            for x, y in ((0.25, 0.25), (0.5, 0.75), (0.25, 0.75))
        ]
        for corner in {"points": corners[:1], "boxes": [], "outlines": corners + corners[:1]}[shape]:
            page.mouse.click(*corner)
        if shape == "boxes":
            for corner, action in zip(corners, (page.mouse.down, page.mouse.up), strict=False):
                page.mouse.move(*corner)
                action()
        check_look(page, shape)
        [found] = json.loads(saved(page)["objects"])
    place = shapely.from_wkt(found[0]).bounds if shape == "outlines" else list(found.values())
    assert place == pytest.approx(
        {"points": [200, 100], "boxes": [200, 100, 200, 200], "outlines": (200, 100, 400, 300)}[shape], abs=4
    )


def test_spans_are_selected_in_the_text(browser, here):
    said = [[[10, 14, "LOC"]], [[10, 14, "LOC"], [6, 9, "PER"]], [[10, 14, "LOC"]]]
    with desk(browser, cb.SpanConsensus(), media={"text": "😀 Zoë saw Köln"}, answers=map(json.dumps, said)) as page:
        expect(page.locator("#case mark")).to_have_text(["Köln"])
        page.locator("#case blockquote").evaluate(
            "(node) => getSelection().setBaseAndExtent(node.firstChild, 2, node.firstChild, 7)"
        )
        page.keyboard.press("2")
        check_look(page, "spans")
        assert json.loads(saved(page)["spans"]) == [[2, 5, "PER"], [10, 14, "LOC"]]


def test_a_text_is_edited(browser, here):
    with desk(browser, cb.TextConsensus(), answers=["a lazy dog"]) as page:
        expect(page.locator("#case textarea")).to_have_value("a lazy dog")
        page.keyboard.press("End")
        page.keyboard.type(" dozes")
        check_look(page, "text")
        assert saved(page)["label"] == "a lazy dog dozes"


def test_items_are_ranked(browser, here):
    with desk(browser, cb.RankConsensus(), answers=['["a > b", "c", "d"]']) as page:
        for key in "d1":
            page.keyboard.press(key)
        page.get_by_label("ties with the last").check()
        page.keyboard.press("c")
        check_look(page, "ranks")
        assert saved(page)["label"] == "d > a > b = c"


def test_a_pair_is_named(browser, here):
    with desk(browser, cb.Leaderboard(), answers=['["ant", "bee", "left"]']) as page:
        page.get_by_role("button", name="bee is better").click()
        expect(page.locator("#last-verdict")).to_contain_text("Saved")
    assert verdicts()["label"].tolist() == ["right"]


def test_two_experts_and_their_lead(browser, here):
    with cb.Campaign.create("c.db", cb.Consensus(classes=["cat", "dog"])) as campaign:
        campaign.add_tasks(range(6))
        campaign.close_tasks()
        tokens = [campaign.add_member(name) for name in ("Ana", "Bo")]
    with (
        served("c.db") as client,
        opened(browser, client, token=tokens[0]) as ana,
        opened(browser, client, token=tokens[1], **PHONE) as bo,
    ):
        task, other = (page.locator("#case h2").text_content().split()[1] for page in (ana, bo))
        assert task != other
        expect(bo.get_by_role("link", name="Overview")).to_be_hidden()
        next_shown(ana, lambda: ana.keyboard.press("1"))
        bo.evaluate(f"location.hash = '#task={task}'")
        bo.get_by_text("Give a verdict, or correct one").click()
        bo.locator("#correction").get_by_role("button", name="dog").click()
        expect(bo.locator("#story")).to_contain_text("Ana said cat and Bo said dog")
        check_look(bo, "dispute")
        with opened(browser, client) as lead:
            expect(lead.locator("#warnings")).to_contain_text("differ on 1 task")
            lead.get_by_role("link", name="Experts").click()
            expect(lead.locator("#case h2")).to_have_text(f"Task {task} dispute")
        ana.keyboard.press("z")
        expect(bo.locator("#story")).to_contain_text("cat withdrawn")
    assert labels("c.db").query("by_expert")["label"].to_dict() == {int(task): "dog"}
