"""A short life of a Label Studio project. It is run against the real program, and replayed from the recording."""

import sqlite3
from contextlib import closing
from pathlib import Path

import crowdbayes as cb
from tests.platforms.label_studio import results

EXCHANGES = Path(__file__).with_name("label_studio_1.23.2.jsonl")
PNG = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGNgKNoEAAGaASVkLIcSAAAAAElFTkSuQmCC"
)
CONFIG = """<View><Image name="image" value="$image"/><Choices name="pet" toName="image">
<Choice value="A cat" alias="cat"/><Choice value="dog"/><Choice value="unsure"/></Choices></View>"""
_TREE = "".join(f'<Choice value="{pet}"><Choice value="young"/></Choice>' for pet in ("cat", "dog"))
NESTED = f"""<View><Image name="image" value="$images[0]"/>
<Choices name="pet" toName="image" allowNested="true">{_TREE}</Choices>
<Taxonomy name="kind" toName="image" maxUsages="1">{_TREE}</Taxonomy></View>"""


def nested_results(*path):
    return [
        {"from_name": name, "to_name": "image", "type": kind, "value": {kind: [list(path)]}}
        for name, kind in (("pet", "choices"), ("kind", "taxonomy"))
    ]


def stored(query):
    with closing(sqlite3.connect("c.db")) as db:
        return db.execute(query).fetchall()


def episode(cli, monkeypatch, url, studio=None):
    """With no studio, what the annotators do is already in the recording."""
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "a.personal.token")
    monkeypatch.setattr("crowdbayes.platforms.label_studio.project.PAGE", 3)
    connect, status = f"connect label-studio c.db --url {url} --project 1", "SELECT task, status, n_answers FROM tasks"
    if studio:
        owner, (ana, bo, cy, *_) = studio.owner, studio.annotators
        assert owner.new_project(CONFIG, [{"image": f"https://media.invalid/{n}.png"} for n in range(5)])[0] == 1
        first = [who.annotate(task, pet=said) for task, said in ((1, "cat"), (2, "dog")) for who in (ana, bo)]
        ana.annotate(3, pet="cat"), bo.annotate(3, pet="unsure")
        cy("POST", "/api/tasks/4/annotations/", {"result": [], "was_cancelled": True})

    assert "pass --max-answers" in cli(connect, "--once", code=2).stderr
    said = cli(connect, "--dry-run --max-answers 2 --abstain unsure").stdout
    assert "up to 2 annotations" in said and "close 3 tasks: '1', '2', '3'" in said
    assert not Path("c.db").exists()

    pilot = cb.simulate(300, 9, skill=0.85, abstention=0.1).answers
    pilot = pilot.replace({"c0": "cat", "c1": "dog", "dont_know": "unsure"}).assign(worker=pilot["worker"] + 100)
    cb.Campaign.create("c.db", cb.DawidSkene(abstain=["unsure"]).fit(pilot), 0.9, max_answers=4).close()
    assert "set aside 1: skipped by the annotator" in cli(connect, "--once").stdout
    assert stored(status) == [("1", 1, 2), ("2", 1, 2), ("3", 0, 2), ("4", 0, 0), ("5", 0, 0)]
    assert stored("SELECT items FROM media WHERE task = '5'") == [('[["image","https://media.invalid/4.png"]]',)]

    if studio:
        assert [owner("GET", f"/api/tasks/{task}/")["is_labeled"] for task in (1, 2, 3)] == [True, True, False]
        owner("PATCH", f"/api/annotations/{first[1]}/", {"result": results(pet="dog")})
        cy.annotate(3, pet="cat")
        owner("DELETE", "/api/tasks/5/")
        owner("PATCH", "/api/tasks/2/", {"overlap": 4, "is_labeled": False})
    cli(connect, "--once")
    assert stored(status) == [("1", 0, 2), ("2", 1, 2), ("3", 1, 3), ("4", 0, 0)]

    if studio:
        assert [owner("GET", f"/api/tasks/{task}/")["is_labeled"] for task in (1, 2, 3)] == [False, True, True]
        owner("DELETE", f"/api/annotations/{first[2]}/")
    said = cli(connect, "--once").stdout
    assert "1: changed on the platform" in said and "1: deleted on the platform" in said
    assert stored(status) == [("1", 0, 2), ("2", 0, 1), ("3", 1, 3), ("4", 0, 0)]
    assert stored("SELECT worker, label FROM answers WHERE task = '1' ORDER BY worker") == [("2", "cat"), ("3", "dog")]
    assert stored("SELECT sum(n_answers) FROM records") == [(6,)]
