"""Writes a sample of each stored format into a new folder: python -m tests.formats.make tests/formats/v7

Run it when a format's version rises. The folders of released versions never change.
"""

import json
import sys
from pathlib import Path

import pandas as pd
import torch
from typer.testing import CliRunner

import crowdbayes as cb
from crowdbayes.cli import app
from crowdbayes.kinds.classes.methods import METHODS
from crowdbayes.neural import BCCNet
from tests import guides, surveys
from tests.kinds.crowds import crowd_of
from tests.measures import crowds
from tests.platforms.standin import listening
from tests.platforms.zooniverse import CREDENTIALS, Panoptes, question


def learning(folder, answers, truth):
    model = cb.Consensus(classes=["c0", "c1", "c2"], abstain=["dont_know"])
    with cb.Campaign.create(folder / "learning.db", model, budget=4, true_labels=truth[:5], control=0.1) as campaign:
        campaign.add_tasks(truth.index)
        campaign.add(answers[:200], price=0.05)
        campaign.next("someone", 2)
        campaign.status(details=True).to_csv(folder / "learning.csv")


def subjects(folder):
    """A workflow with a survey and a question that follows a sighting: its model, and a campaign that learns."""
    ticks = surveys.survey(60, 5, 4)[0]
    seen = ticks[ticks["label"].map(lambda label: surveys.NOTHING not in label)]
    light = seen.assign(question="light", label=["day" if task % 2 else "night" for task in seen["task"]])
    model = cb.Workflow().fit(answers := pd.concat([ticks.assign(question="animals"), light]))
    model.save(folder / "workflow.model")
    blank = cb.Workflow(questions={"animals": "survey", "light": ["day", "night"]}, branches=model.branches_)
    with cb.Campaign.create(folder / "workflow.db", blank) as campaign:
        campaign.add(answers)
        campaign.status().join(cb.retire(model, answers).add_suffix("_saved")).to_csv(folder / "workflow.csv")


def connected(folder, answers):
    """A shadow run of a Zooniverse workflow, which fills every table that a live campaign has."""
    labels, panoptes = (
        ["c0", "c1", "c2", "dont_know"],
        Panoptes({"1.1": {"T0": question("c0", "c1", "c2", "dont_know")}}, 5),
    )
    for task, worker, label in [*answers.to_numpy(), (0, 0, None)]:
        panoptes.classify(task + 1, worker + 1, [{"task": "T0", "value": label and labels.index(label)}])
    export = panoptes.write_classifications(folder / "export.csv", last=100)
    with listening(panoptes) as url:
        words = f"connect zooniverse {folder}/shadow.db --workflow 7 --endpoint {url} --classifications {export}"
        words += " --abstain dont_know --shadow --once"
        said = CliRunner().invoke(app, words.split(), env=CREDENTIALS, catch_exceptions=False).stdout
    export.unlink()
    (folder / "shadow.txt").write_text(said)


def measures(folder):
    """The kinds whose answers are no plain classes: a model of each, and a campaign that learns."""
    kinds = {
        "grades": (cb.Consensus(order=crowds.GRADES), crowds.grades(30)[0]),
        "numbers": (cb.NumberConsensus(tolerance="10%"), crowds.numbers(30)[0].round(2)),
        "boxes": (cb.MarkConsensus(), crowds.drawings(10, boxes=True, objects=2)[0].round(1)),
    }
    for name in ("spans", "text", "ranks", "pairs", "outlines"):
        kinds[name] = crowd_of(name).new(), crowd_of(name).answers.query("task < 12")
    for name, (model, answers) in kinds.items():
        answers.to_csv(folder / f"{name}_answers.csv", index=False)
        with cb.Campaign.create(folder / f"{name}.db", model) as campaign:
            campaign.add(answers)
            model.fit(answers).save(folder / f"{name}.model")
            campaign.status().join(cb.retire(model, answers, 0.95).add_suffix("_saved")).to_csv(folder / f"{name}.csv")


def guided(folder):
    """A model with machines, a cross-fitted network, and a campaign with machines and features."""
    answers, truth, _ = cb.simulate(60, 8, 2, answers_per_task=3)
    machines, features = guides.machine(truth, 0.8, soft=True).round(3), guides.features(truth, width=2).round(2)
    for name, table in (
        ("answers", answers.set_index("task")),
        ("machines", machines.set_index("task")),
        ("features", features),
    ):
        table.to_csv(folder / f"guided_{name}.csv")
    model = cb.Consensus().fit(answers, truth[:25], machines=machines)
    net = BCCNet(torch.nn.Linear(2, 2), method="consensus", n_iter=3).fit(answers, features=features)
    model.save(folder / "guided.model")
    net.save(folder / "committee.model")
    with cb.Campaign.create(folder / "guided.db", cb.Consensus(classes=["c0", "c1"])) as campaign:
        campaign.add_tasks(machines=machines, features=features)
        campaign.add(answers.query("task < 50"))
        found = {
            "model": model.predict_proba(answers, machines=machines),
            "net": net.predict_proba(answers, features=features),
        }
        expected = {name: own["c0"].tolist() for name, own in found.items()} | {
            "totals": model.totals()["low"].tolist()
        }
        expected["campaign"] = campaign.status()["confidence"].tolist()
    (folder / "guided.json").write_text(json.dumps(expected) + "\n")


def main(folder):
    folder.mkdir()
    answers, truth, workers = cb.simulate(80, 12, 3, skill={"a": 0.7, "b": 0.9}, abstention=0.1)
    workers = workers[["group"]].assign(age=range(20, 32))
    features = pd.get_dummies(truth).astype(float)
    for name, table in (("answers", answers.set_index("task")), ("workers", workers), ("features", features)):
        table.to_csv(folder / f"{name}.csv")
    pilot, later = answers.query("task < 30 and worker < 10"), answers.query("task >= 30")
    models = {name: model(abstain=["dont_know"]) for name, model in METHODS.items()}
    models["consensus"].set_params(by=["group", "age"])
    models["demographic"].set_params(by=["group"])
    expected = {}
    for name, model in models.items():
        model.fit(pilot, true_labels=truth[:15], workers=workers).save(folder / f"{name}.model")
        expected[name] = cb.retire(model, later[:20], workers=workers)["confidence"].tolist()
    cb.PerQuestion(models["bcc"]).fit(pilot.assign(question="q"), pd.concat({"q": truth[:15]})).save(
        folder / "questions.model"
    )
    net = BCCNet(n_iter=3, abstain=["dont_know"]).fit(pilot, features=features[:30])
    net.save(folder / "net.model")
    expected["net"] = net.predict_proba(features=features[:5])["c0"].tolist()
    certificate = cb.certify(models["consensus"], later, truth, error=0.3, min_answers=2, workers=workers)
    certificate.save(folder / "certificate.json")
    with cb.Campaign.create(folder / "campaign.db", models["consensus"], certificate=certificate) as campaign:
        campaign.add(later[:100], workers=workers)
        campaign.add_verdicts({later["task"].iloc[0]: "c2"})
        campaign.status(details=True).to_csv(folder / "status.csv")
    learning(folder, answers, truth)
    subjects(folder)
    connected(folder, answers)
    measures(folder)
    guided(folder)
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
