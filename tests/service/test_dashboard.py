"""The dashboard, in a real browser. SCREENSHOTS=FOLDER keeps a picture of each view."""

import io
import wave
from base64 import b64decode
from contextlib import contextmanager

import pandas as pd
import pytest
from playwright.sync_api import expect

import crowdbayes as cb
from crowdbayes.campaign.live import shadow
from crowdbayes.campaign.live.deliveries import Entry
from crowdbayes.service.dashboard import from_folder
from tests.browser import check_look, watched
from tests.platforms.episode import PNG
from tests.platforms.standin import listening
from tests.service.running import TOKEN, command, contents, post, rows, served

MARKUP = '<img src=x onerror="alert(1)"></script>'
CLASSES = {"c0": "fox", "c1": MARKUP, "c2": "owl"}
PHONE = {"viewport": {"width": 390, "height": 800}, "is_mobile": True, "has_touch": True, "color_scheme": "dark"}
expect.set_options(timeout=30_000)


@contextmanager
def opened(browser, client, view="", **settings):
    with watched(browser, str(client.base_url), **settings) as page:
        page.goto(f"{client.base_url}/#token={TOKEN}")
        expect(page.locator("#pulse")).to_contain_text("live at")
        if view:
            page.get_by_role("link", name=view).click()
        yield page


def labels(path):
    with cb.Campaign(path) as campaign:
        return campaign.status(details=True)


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """A simulated crowd with spammers, in which a class, a worker and each task's text are markup."""
    folder, crowd = tmp_path_factory.mktemp("busy"), cb.simulate(300, 12, 3, answers_per_task=6, spammers=0.2, seed=1)
    (folder / "a.png").write_bytes(b64decode(PNG.partition(",")[2]))
    with wave.open(str(folder / "a.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16000))
    cb.Campaign.create(folder / "c.db", cb.Consensus(classes=list(CLASSES.values())), max_answers=6, audit=0.1).close()
    answers = crowd.answers.replace({"label": CLASSES}).astype({"worker": str}).replace({"worker": {"3": MARKUP}})
    with served(folder / "c.db", fetch=from_folder(folder)) as client:
        post(
            client, "tasks", [{"task": task, "image": "a.png", "audio": "a.wav", "text": MARKUP} for task in range(310)]
        )
        for start in range(0, len(answers), 600):
            post(client, "answers", rows(answers[start : start + 600]))
            client.engine.settle()
        client.path = folder / "c.db"
        yield client


def test_it_asks_for_the_token_and_keeps_it_out_of_the_address(browser, busy):
    with watched(browser, busy.url) as page:
        assert page.goto(f"{busy.url}/docs").status == 401
        check_look(page, "sign-in")
        for token, place, words in (
            ("wrong", "#problem", "not this service’s token"),
            (TOKEN, "#api-view", "POST /api/answers"),
        ):
            page.get_by_label("The token").fill(token)
            page.keyboard.press("Enter")
            expect(page.locator(place)).to_contain_text(words)
        assert page.context.cookies() == [] and TOKEN not in page.content()
    with opened(browser, busy) as page:
        assert page.url == f"{busy.url}/"


@pytest.mark.parametrize("device", ["desk", "phone"])
def test_every_view_shows_the_campaign_and_text_stays_text(browser, busy, device):
    summary, status = busy.get("/api/summary").json(), labels(busy.path)
    task = status.query("status == 'retired'").index[0]
    with opened(browser, busy, **PHONE if device == "phone" else {}) as page:
        expect(page.locator("#progress-key")).to_contain_text(f"{summary['n_retired']} retired")
        for share in summary["saving"].values():
            expect(page.locator("#saving")).to_contain_text(f"{share:.1%}")
        expect(page.locator("#saving-chart polygon")).to_be_visible()
        assert summary["error"]["estimate"] is None
        expect(page.locator("#error")).to_contain_text("Not measured yet")
        expect(page.locator("#error .figure")).to_have_count(0)
        for name, n in status.query("status == 'retired'")["label"].value_counts().items():
            expect(page.locator("#classes tr", has_text=name)).to_contain_text(str(n))
        check_look(page, f"{device}-overview")

        page.get_by_role("link", name="Workers").click()
        expect(page.locator("#worker-table")).to_contain_text(MARKUP)
        expect(page.locator("#worker-table tbody tr").first).to_contain_text("answers as if at random")
        check_look(page, f"{device}-workers")

        page.get_by_role("link", name="Task").click()
        page.get_by_label("A task’s id").fill(str(task))
        page.keyboard.press("Enter")
        expect(steps := page.locator("#story table").first.locator("tbody tr")).to_have_count(6)
        expect(steps.last).to_contain_text(f"{status['confidence'][task]:.1%}")
        expect(page.locator("#story blockquote")).to_have_text(MARKUP)
        check_look(page, f"{device}-story")

        page.get_by_role("link", name="Experts").click()
        expect(page.locator("#case img")).to_have_js_property("naturalWidth", 1)
        expect(page.locator("#case audio")).to_have_js_property("duration", 1)
        check_look(page, f"{device}-experts")
        assert page.locator("img[src=x]").count() == 0 and page.elsewhere == []


def test_one_key_gives_a_verdict_the_audit_hides_the_label_and_z_undoes(browser, busy):
    before, queue = labels(busy.path), busy.get("/dashboard/queue").json()["tasks"]
    assert [(one["audit"], one["label"] is None) for one in queue[:2]] == [(False, False), (True, True)]
    first, second, third = (one["task"] for one in queue[:3])
    assert busy.get("/dashboard/story", params={"task": second}).json().keys().isdisjoint({"label", "answers"})
    with opened(browser, busy, "Experts") as page:
        for key, task, words in (
            (None, first, "The crowd leans to"),
            ("3", second, "label is hidden"),
            ("2", third, "leans"),
        ):
            key and page.keyboard.press(key)
            expect(page.locator("#case h2")).to_contain_text(f"Task {task} ")
            expect(page.locator("#case")).to_contain_text(words)
        assert labels(busy.path).query("by_expert")["label"].to_dict() == {first: "owl", second: "fox"}
        for task in (second, first):
            page.keyboard.press("z")
            expect(page.locator("#case h2")).to_contain_text(f"Task {task} ")
        expect(page.locator("#undo")).to_be_disabled()
        page.keyboard.press("ArrowRight")
        expect(page.locator("#case h2")).to_contain_text(f"Task {second} ")
    pd.testing.assert_frame_equal(labels(busy.path), before)


def test_a_download(browser, busy):
    with opened(browser, busy) as page, page.expect_download() as download:
        page.get_by_role("button", name="Labels").click()
        table = pd.read_csv(io.BytesIO(download.value.path().read_bytes()), index_col=0)
    assert table["label"].to_dict() == labels(busy.path)["label"].to_dict()


def test_another_site_can_neither_post_nor_read_nor_frame(browser, busy):
    attempts = """async ([url, token]) => Promise.all([{}, {mode: "no-cors"}].map((more) => fetch(`${url}/api/tasks`,
        {method: "POST", body: '["x"]', headers: {authorization: `Bearer ${token}`}, ...more})
        .then((r) => r.status, () => 0)))"""
    html = 200, f'<iframe src="{busy.url}/"></iframe>'.encode(), {"content-type": "text/html"}
    with listening(lambda _: html) as other, browser.new_context() as context:
        context.new_page().goto(f"{busy.url}/#token={TOKEN}")
        (page := context.new_page()).goto(other)
        before = contents(busy.path)
        assert page.evaluate(attempts, [busy.url, TOKEN]) == [0, 0]
        assert page.frames[1].locator("#name").count() == 0
    assert contents(busy.path) == before


def test_a_whole_subject_is_judged_question_by_question(browser, here):
    model = cb.Workflow(questions={"any": ["yes", "no"], "which": "survey"}, branches={"which": {"any": ["yes"]}})
    with cb.Campaign.create("c.db", model) as campaign:
        campaign.add_tasks(media=pd.DataFrame({"image": "https://media.invalid/1.png"}, [2**60 + 1, 2**60 + 3]))
        campaign.close_tasks()
    with served("c.db") as client, opened(browser, client, "Experts") as page:
        expect(page.locator("#case")).to_contain_text("Cannot show https://media.invalid/1.png")
        page.keyboard.press("2")
        page.get_by_label("Other choices").fill("owl; fox")
        page.get_by_label("These are new to the project").check()
        check_look(page, "workflow")
        page.keyboard.press("Enter")
        expect(page.locator("#case h2")).to_contain_text(str(2**60 + 3))
        for key in ("1", "3", "Enter"):
            page.keyboard.press(key)
        expect(page.locator("#case")).to_contain_text("No task needs an expert")
        assert set(page.elsewhere) == {"https://media.invalid/1.png"}
    assert labels("c.db")["label"].tolist() == ["any: yes | which: fox; owl", "any: no | which: not applicable"]


def test_it_follows_a_shadow_and_says_when_something_fails(browser, plain, here):
    cb.Campaign.create("c.db", plain, 0.9).close()

    def hold(ledger):
        ledger.state.shadow = True
        shadow.hold(ledger, [Entry("1", f"new{at}", "c0", str(at), at + 1.0) for at in range(10)])

    with served("c.db") as client, opened(browser, client) as page:
        expect(page.locator("#saving")).to_have_text("No answers yet.")
        client.engine.write(hold).result()
        client.engine.report("Reading", cb.InputError("the platform cannot be reached"))
        used = client.engine.settle()["shadow"]["used"]
        expect(page.locator("#shadow")).to_contain_text(f"{10 - used} of the project’s 10 answers")
        expect(page.locator("#warnings")).to_contain_text("Reading fails")
        check_look(page, "shadow")
        page.context.set_offline(True)
        expect(page.locator("#pulse")).to_contain_text("no reply")


def test_the_live_demo(browser, here):
    with command("demo", "--live") as demo, opened(browser, demo.client) as page:
        page.locator("#latest a").first.click()
        expect(page.locator("#story img")).to_have_js_property("naturalWidth", 400)
        demo.terminate()
        assert demo.wait(60) == 0
    assert "simulated crowd" in demo.logged and "Traceback" not in demo.logged and not list(here.iterdir())
