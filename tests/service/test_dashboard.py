"""The dashboard, in a real browser. SCREENSHOTS=FOLDER keeps a picture of each view."""

import io
import re
import signal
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
from tests.browser import check_look, chromium, watched
from tests.platforms.episode import PNG
from tests.platforms.standin import listening
from tests.service.running import TOKEN, command, contents, post, rows, served

MARKUP = '<img src=x onerror="alert(1)"></script>'
CLASSES = {"c0": "fox", "c1": MARKUP, "c2": "owl"}
PHONE = {"viewport": {"width": 390, "height": 800}, "is_mobile": True, "has_touch": True, "color_scheme": "dark"}
expect.set_options(timeout=30_000)


@contextmanager
def opened(browser, client, view="", token=TOKEN, **settings):
    with watched(browser, str(client.base_url), **settings) as page:
        page.goto(f"{client.base_url}/#token={token}")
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

        page.get_by_role("link", name="Doubtful").click()
        expect(page.locator("#doubtful-list")).to_contain_text(
            re.compile(r"\d said .+ and \d said .+, and it reached the limit")
        )
        check_look(page, f"{device}-doubtful")

        page.get_by_role("link", name="Task", exact=True).click()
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


def test_a_link_may_be_pasted_or_cut_short_and_one_can_sign_out(browser, busy):
    with watched(browser, busy.url) as page:
        page.goto(f"{busy.url}/#token={TOKEN[:9]}")
        expect(page.locator("#problem")).to_contain_text("cut short")
        page.get_by_label("The token").fill(f"Dashboard: {busy.url}/#token={TOKEN}")
        page.keyboard.press("Enter")
        expect(page.locator("#progress-words")).to_be_visible()
        expect(page.locator("#problem")).to_be_hidden()
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("The token")).to_be_visible()
        assert page.evaluate("sessionStorage.token") is None and "fox" not in page.locator("body").text_content()


def test_outages_and_restarts(browser, plain, here):
    cb.Campaign.create("c.db", plain).close()
    with command("serve", "c.db") as first, watched(browser, first.url) as page:
        page.goto(first.url)
        first.send_signal(signal.SIGSTOP)  # it hangs, and does not refuse
        page.get_by_label("The token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.locator("#problem")).to_contain_text("cannot be reached")
        first.send_signal(signal.SIGCONT)
        expect(page.locator("#start")).to_contain_text("crowdbayes campaign add c.db")
        expect(page.locator("#problem")).to_be_hidden()
        check_look(page, "empty")
        first.kill()
        expect(page.locator("#pulse")).to_contain_text("no reply since")
        with command("serve", "c.db", "--port", first.url.rpartition(":")[2], CROWDBAYES_TOKEN=""):
            expect(page.locator("#problem")).to_contain_text("printed a new one")
            expect(page.get_by_label("The token")).to_be_visible()


def test_all_workers_can_be_searched_and_sorted_and_a_task_refreshes(browser, here):
    answers = cb.simulate(300, 150, 2, answers_per_task=5).answers
    with cb.Campaign.create("c.db", cb.Consensus(classes=["c0", "c1"])) as campaign:
        campaign.add(answers)
        campaign.add_tasks([999])
    with served("c.db") as client, opened(browser, client, "Workers") as page:
        expect(page.locator("#worker-table")).to_contain_text(f"100 of {answers['worker'].nunique()} workers")
        page.get_by_role("button", name="Answers").click()
        first = page.locator("#worker-table tbody tr").first
        expect(first.locator("td").nth(1)).to_have_text(str(answers["worker"].value_counts().max()))
        page.get_by_label("Search the workers").fill("149")
        expect(page.locator("#worker-table tbody .id")).to_have_text(["149"])
        page.evaluate("location.hash = '#task=999'")
        expect(page.locator("#story")).to_contain_text("Nobody has answered it")
        post(client, "answers", [{"task": 999, "worker": "ana", "label": "c1"}])
        expect(page.locator("#story")).to_contain_text("1 said c1")


@pytest.mark.parametrize("browser", [chromium], indirect=True)  # Playwright does not see a download in Firefox
def test_a_download(browser, busy):
    with opened(browser, busy) as page, page.expect_download() as download:
        page.get_by_role("button", name="Labels").click()
        table = pd.read_csv(io.BytesIO(download.value.path().read_bytes()), index_col=0)
    assert (
        table["label"].dropna().to_dict().items() <= labels(busy.path)["label"].to_dict().items() and len(table) == 310
    )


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


def test_a_second_live_demo_names_serve(cli, here):
    (here / "simulated.db").touch()
    assert "crowdbayes serve simulated.db" in cli("demo --live --port 0 -o .", code=2).stderr


def test_the_live_demo(browser, here):
    with command("demo", "--live") as demo, opened(browser, demo.client) as page:
        page.locator("#latest a").first.click()
        expect(page.locator("#story img")).to_have_js_property("naturalWidth", 400)
        demo.terminate()
        assert demo.wait(60) == 0
    assert "simulated crowd" in demo.logged and "Traceback" not in demo.logged and not list(here.iterdir())
