from base64 import b64decode
from html.parser import HTMLParser

import pandas as pd
import pytest

import crowdbayes as cb
from crowdbayes.base.brief import trust_in_words
from tests import shared
from tests.browser import check_look, watched
from tests.helpers import frame

pytest.importorskip("matplotlib")

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>$\\bad{$'


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data + " "

    def check_inert(self):
        assert not {tag for tag, _ in self.tags} & {"script", "link", "iframe", "a"}
        assert all(found["src"].startswith("data:image/svg+xml") for tag, found in self.tags if tag == "img")


@pytest.fixture(scope="module")
def hostile(crowd, tmp_path_factory):
    """A report whose every label, id and attribute holds markup."""
    path = tmp_path_factory.mktemp("report") / "r.html"
    workers = (
        (MARKUP + crowd.workers[["group"]]).rename(columns={"group": MARKUP}).rename(lambda name: MARKUP + str(name))
    )
    truth = (MARKUP + crowd.truth).rename(lambda name: MARKUP + str(name))
    model = cb.Consensus(MARKUP, abstain=MARKUP + "dont_know")
    cb.write_report(
        MARKUP + crowd.answers.astype(str), path, model=model, true_labels=truth[:60], workers=workers, title=MARKUP
    )
    return path


def test_every_section_is_there_and_markup_stays_text(hostile):
    page = Page(hostile.read_text("utf-8"))
    page.check_inert()
    headings = (
        "Class totals",
        "Least certain",
        "95% interval",
        "Confusion",
        "Attributes",
        "60 gold tasks",
        "would save",
    )
    assert [heading for heading in (*headings, MARKUP, "likely spammer") if heading not in page.text] == []
    assert sum(tag == "img" for tag, _ in page.tags) == 4


@pytest.mark.parametrize("width", [1200, 390])
def test_a_browser_runs_nothing_from_the_page(hostile, browser, width):
    with watched(browser, hostile.as_uri(), viewport={"width": width, "height": 800}) as page:
        page.goto(hostile.as_uri())
        Page(page.content()).check_inert()
        assert page.title().startswith("<img") and page.elsewhere == []
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
        check_look(page, f"report-{width}")


def test_the_totals_are_the_models(crowd, fitted, here):
    cb.write_report(crowd.answers, "r.html", model=fitted, workers=crowd.workers, truth=crowd.truth)
    words = " ".join(Page((here / "r.html").read_text("utf-8")).text.split())
    assert all(f"{name} {n} " in words for name, n in fitted.labels_.value_counts().items())
    assert f"Accuracy {cb.evaluate(fitted.probas_, crowd.truth).accuracy:.3f}" in words


@pytest.mark.slow
def test_a_hundred_thousand_workers_still_make_a_short_page(here):
    crowd = cb.simulate(60_000, 110_000)
    assert crowd.answers["worker"].nunique() > 100_000
    cb.write_report(crowd.answers, "r.html", workers=crowd.workers)
    assert sum(tag == "tr" for tag, _ in Page((here / "r.html").read_text("utf-8")).tags) < 200
    assert (here / "r.html").stat().st_size < 500_000


@pytest.mark.parametrize("answers", ["1ax", "1ax 1by 2ax"])
def test_a_tiny_project_gets_a_page(here, answers):
    cb.write_report(frame(answers), "r.html")
    assert "too few" in (here / "r.html").read_text("utf-8")


def test_a_real_survey_is_one_section_beside_the_other_question(cli):
    page = Page(cli("report", shared.path("exports", "zoo_michigan", "classifications.csv")).stdout)
    assert sum(tag == "details" for tag, _ in page.tags) == 2
    assert "What was found" in page.text


def test_the_pictures_draw_the_results(crowd, fitted, here):
    study = cb.study(*cb.simulate(20, 12, answers_per_task=10), n_splits=5, n_orders=2)
    replay = cb.replay(crowd.answers, crowd.truth, model=fitted, workers=crowd.workers, n_orders=2)
    for result, rows in ((study, study.table), (replay, replay.table.query("rule == 'bayes'"))):
        assert cb.plot(result, "p.png").axes[0].lines[0].get_ydata().tolist() == rows["accuracy"].tolist()
        assert (here / "p.png").read_bytes().startswith(b"\x89PNG")
    assert [axes.get_title("left")[:3] for axes in cb.plot(study).axes][-2:] == ["ROC", "AUC"]
    for result, path, message in ((pd.DataFrame(), None, "plot draws"), (study, "p.txt", "must end in")):
        with pytest.raises(cb.InputError, match=message):
            cb.plot(result, path)


def test_a_report_leads_with_what_the_truth_showed_and_gives_one_saving_with_its_cost(here):
    answers, truth, _ = cb.simulate(400, 20, answers_per_task=9, skill=0.9)
    truth = truth.where(truth.index % 5 > 1, truth.map({"c0": "c1", "c1": "c0"}))  # on which the whole crowd errs
    cb.write_report(answers, "r.html", truth=truth)
    words, model = (here / "r.html").read_text().split("</style>")[1], cb.Consensus().fit(answers)
    sure = model.confidence_ > 0.95
    said = f"Of the {sure.sum()} labels above 95% sure, {(model.labels_ == truth)[sure].mean():.1%} were right"
    assert 0 < words.find(said) < words.find('class="figures"')
    assert (
        words.count("and saves") == 1 and "to experts, whose work is not counted" in words and "saving costs" in words
    )


def test_a_phone_gets_whole_ids_and_charts_whose_words_are_text(browser, crowd, here):
    long = "a-long-prefix-that-every-id-shares-" * 3
    answers = crowd.answers.assign(task=long + crowd.answers["task"].astype(str)).replace({"label": {"c0": "タヌキ"}})
    cb.write_report(answers[:600], "r.html", model=cb.Consensus(abstain=["dont_know"]))
    with watched(browser, (here / "r.html").as_uri(), viewport={"width": 390, "height": 800}) as page:
        page.goto((here / "r.html").as_uri())
        check_look(page, "report")
        ids = page.locator("td .id", has_text=long).all_text_contents()
        charts = page.locator("img").evaluate_all(
            "(all) => all.map((one) => [one.currentSrc, one.width / one.naturalWidth])"
        )
        cut = page.locator(".scroll").evaluate_all(
            "(all) => all.filter((one) => one.scrollWidth > one.clientWidth).length"
        )
    assert len(set(ids)) == 25 and set(ids) <= set(answers["task"]) and not cut
    assert min(scale for _, scale in charts) > 0.9 and ">タヌキ<" in b64decode(charts[0][0].partition(",")[2]).decode()


@pytest.mark.parametrize(
    ("right", "n", "start"), [(0.9, 500, "Yes:"), (0.8, 500, "No,"), (0.99, 500, "Yes, and"), (0.8, 15, "Too few")]
)
def test_trust_is_answered_in_a_word(right, n, start):
    assert trust_in_words(right, 0.91, n).startswith(start)
