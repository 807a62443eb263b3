"""Label Studio, from exchanges that were recorded with the real one. real_label_studio.py records them."""

import json
from contextlib import closing

import pytest

import crowdbayes as cb
from crowdbayes.base.policy import OPEN
from crowdbayes.campaign.live.engine import Engine
from crowdbayes.platforms import forms
from crowdbayes.platforms.label_studio.project import LabelStudio
from crowdbayes.platforms.label_studio.setup import Setup
from crowdbayes.platforms.link import Link
from tests.platforms.episode import EXCHANGES, NESTED, episode, nested_results, stored
from tests.platforms.label_studio import results
from tests.platforms.standin import listening
from tests.service.running import contents, eventually

RECORDED = [json.loads(line) for line in EXCHANGES.read_text().splitlines()]
FORM = """<View><Image name="i" valueList="$photos"/><Audio name="a" value="$clip.url"/>
<Text name="t" value="Seen at $place"/>
<Paragraphs name="p" value="$talk"/><Text name="hint" value="Look closely"/>
<Choices name="any" toName="i"><Choice value="Yes" alias="y"/><Choice value="No"/><Choice value="Unsure"/></Choices>
<View visibleWhen="choice-selected" whenTagName="any" whenChoiceValue="Yes">
  <choices name="which" toName="i" choice="multiple" required="true">
  <choice value="fox"/><choice value="owl"/></choices>
</View>
<Choices name="faults" toName="i" choice="multiple"><Choice value="dark"/></Choices>
<Choices name="each" toName="i" perRegion="true"><Choice value="a"/></Choices>
<Choices name="own" toName="i" value="$options"/><TextArea name="notes" toName="i"/></View>"""


def test_the_recorded_episode(cli, monkeypatch):
    """Each request must be the one that the real program was sent at that point."""
    left, strays = list(RECORDED), []

    def replay(asked):
        sent = [asked.method, asked.path, asked.query, json.loads(asked.body or "null")]
        if not left or left[0][:4] != sent:
            strays.append(sent)
            return 400, None
        assert asked.path == "/api/token/refresh/" or asked.headers["authorization"] == "Bearer an-access-token"
        return left.pop(0)[4:]

    with listening(replay) as url:
        episode(cli, monkeypatch, url)
    assert (left, strays) == ([], [])


class Recorded:
    """The recorded project as it was at first, which a test can then change."""

    def __init__(self):
        self.project = next(one[5] for one in RECORDED if one[0] == "PATCH" and one[1] == "/api/projects/1/")
        self.tasks = [
            task for one in [one for one in RECORDED if one[1] == "/api/tasks/"][:2] for task in one[5]["tasks"]
        ]
        self.tasks, self.asked, self.hooks = json.loads(json.dumps(self.tasks)), [], []

    def __call__(self, asked):
        self.asked.append(asked)
        if asked.path == "/api/tasks/":
            limits = [item["value"] for item in json.loads(asked.query["query"])["filters"]["items"]]
            tasks = [one for one in self.tasks if one["id"] > limits[0] and one["updated_at"] > "".join(limits[1:])]
            return 200, {"tasks": tasks, "total": len(tasks)}
        if asked.path.startswith("/api/webhooks/"):
            if asked.method != "GET":
                self.hooks = [json.loads(asked.body) | {"id": 5}] if asked.method == "POST" else []
            return 200, self.hooks
        if asked.path.startswith("/data/"):
            return 200, b"image", {"content-type": "image/png"}
        return 200, self.project


@pytest.fixture
def followed(here):
    cb.Campaign.create("c.db", cb.Consensus(classes=["cat", "dog"], abstain=["unsure"]), max_answers=4).close()
    with (
        listening(studio := Recorded()) as url,
        Engine("c.db") as engine,
        closing(LabelStudio(url, 1, "legacy")) as platform,
    ):
        yield studio, platform, lambda shadow=False: Link(engine, platform, (), shadow, True)


def test_a_webhook_only_says_when_to_look(followed):
    studio, platform, link = followed
    (link := link()).catch_up()
    before, hear = contents(), platform.hooks()["label-studio"]
    stale = studio.tasks[0]["annotations"][0] | {"result": results(pet="dog")}
    with link.running(3600), platform.calling("http://127.0.0.1:1", "its-secret"):
        assert studio.hooks[0]["headers"] == {"Authorization": "Bearer its-secret"}
        for body in ({"action": "ANNOTATION_UPDATED", "annotation": stale}, {"action": "ANNOTATIONS_DELETED"}, []):
            n = len(studio.asked)
            hear(body)
            eventually(lambda n=n: any("updated_at" in one.query.get("query", "") for one in studio.asked[n:]))
        assert contents() == before
        studio.tasks[4] |= {
            "annotations": [stale | {"id": 99, "completed_by": None}],
            "updated_at": "2100-01-01T00:00:00Z",
        }
        hear({"action": "ANNOTATION_CREATED"})
        assert eventually(lambda: stored("SELECT worker, label FROM answers WHERE task = '5'")) == [
            ("deleted-99", "dog")
        ]
    assert studio.hooks == [] and {one.headers["authorization"] for one in studio.asked} == {"Token legacy"}


def test_a_shadow_writes_nothing_and_a_new_choice_is_set_aside(followed):
    studio, _, link = followed
    studio.tasks[0]["annotations"][0]["result"] = results(pet="fish")
    overview = link(shadow=True).catch_up()
    assert overview["aside"] == {forms.UNKNOWN: 1, "skipped by the annotator": 1}
    assert overview["shadow"]["used"] + overview["shadow"]["spared"] == 5
    assert {one.method for one in studio.asked} == {"GET"}


def test_another_projects_task_is_never_touched_and_only_media_are_fetched(followed):
    studio, platform, link = followed
    with cb.Campaign("c.db") as campaign:
        campaign.add_tasks([77])
        campaign.add_verdicts({77: "cat"})
    link().catch_up()
    names = ["/data/upload/1/a.png", "/api/users/", "/data/../api/users/", "https://media.invalid/data/a.png"]
    assert list(map(platform.fetch, names)) == [(b"image", "image/png"), None, None, None]
    assert [one.path for one in studio.asked if "77" in one.path or "users" in one.path] == []


def test_a_task_that_empty_annotations_have_filled_does_not_wait_for_more(followed):
    studio, _, link = followed
    empty = [studio.tasks[0]["annotations"][0] | {"id": 90 + n, "completed_by": 90 + n, "result": []} for n in range(3)]
    studio.tasks[4] |= {"annotations": [studio.tasks[0]["annotations"][0] | {"id": 89}, *empty], "overlap": 4}
    studio.tasks[4]["is_labeled"] = True
    assert link().catch_up()["aside"][forms.UNANSWERED] == 3
    assert stored(f"SELECT task, n_answers FROM tasks WHERE task > '3' AND status != {OPEN}") == [("5", 1)]


def test_a_choice_within_another_is_its_whole_path_and_a_field_may_be_an_item_of_a_list():
    setup = Setup.of(NESTED)
    paths = ["cat", "cat/young", "dog", "dog/young"]
    assert setup.design.questions == {"pet": paths, "kind": paths}
    assert setup.reply(nested_results("dog", "young")) == {"pet": "dog/young", "kind": "dog/young"}
    assert setup.media({"images": ["https://media.invalid/a.png", "b"]}) == [("image", "https://media.invalid/a.png")]


def test_a_campaign_keeps_to_its_project(followed):
    _, platform, link = followed
    link()
    for name, words in (("stamp", "of another Label Studio"), ("project", "follows project 1 on Label Studio")):
        setattr(platform, name, "another")
        with pytest.raises(cb.InputError, match=words):
            link()


def test_a_labelling_setup():
    setup = Setup.of(FORM)
    model = forms.model_for(setup.design, setup.design.chosen(()), ["unsure"])
    assert model.questions == {"any": ["y", "No"], "which": "survey", "faults": "survey"}
    assert (model.branches, model.required, model.model.abstain) == (
        {"which": {"any": ["y"]}},
        ["any", "which"],
        ["Unsure"],
    )
    assert setup.reply(results(any="No", each="a")) == {"any": "No", "faults": {}}
    assert setup.reply(results(any="y", which=["owl", "fox"]))["which"] == {"fox": {}, "owl": {}}
    data = {"photos": ["a", "b"], "clip": {"url": "c"}, "place": "dusk", "talk": [{"author": "Ana", "text": "Hi"}]}
    assert setup.media(data) == [
        ("image", "a"),
        ("image", "b"),
        ("audio", "c"),
        ("text", "Seen at dusk"),
        ("text", "Ana: Hi"),
    ]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("<View>", "cannot be read"),
        ('<!DOCTYPE v [<!ENTITY a "b">]><View>&a;</View>', "cannot be read"),
        ('<View><TextArea name="notes"/></View>', "no question with fixed choices"),
    ],
)
def test_a_setup_that_is_of_no_use(config, words):
    with pytest.raises(cb.InputError, match=words):
        Setup.of(config).design.chosen(())


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ((401, {"detail": "a.wrong.token"}), "does not take LABEL_STUDIO_API_KEY"),
        ((200, b"<html>"), "no JSON"),
        ((200, []), "not as expected"),
        ((302, None, {"location": "https://elsewhere.invalid"}), "elsewhere"),
        ((500, None), "replied 500"),
    ],
)
def test_a_server_that_does_not_help(cli, monkeypatch, reply, words):
    connect = "connect label-studio c.db --project 1 --once --url"
    monkeypatch.delenv("LABEL_STUDIO_API_KEY", raising=False)
    with listening(lambda _: reply) as url:
        assert "set LABEL_STUDIO_API_KEY" in cli(connect, url, code=2).stderr
        monkeypatch.setenv("LABEL_STUDIO_API_KEY", "a.wrong.token")
        said = cli(connect, url, code=2).stderr
        assert "no password" in cli(connect, url.replace("//", "//me:pass@"), code=2).stderr
    assert words in said and "a.wrong.token" not in said
