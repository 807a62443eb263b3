"""Writes simulated camera-trap projects as Zooniverse would export them, for the manual.

python -m crowdbayes.examples.simulated_export
"""

import csv
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import crowdbayes as cb

COLUMNS = """classification_id user_name user_id user_ip workflow_id workflow_name workflow_version created_at
gold_standard expert metadata annotations subject_data subject_ids"""


def site(task: int) -> str:
    return ("ridge", "valley")[task % 2]


def taken(task: int) -> str:
    return f"{pd.Timestamp('2023-05-01') + pd.Timedelta(hours=2 * task):%Y:%m:%d %H:%M:%S}"


def write_export(path: str | Path, answers: pd.DataFrame, value: Callable[[Any], Any] = lambda label: label) -> None:
    """Rows of about 1.2 kB, as real ones are. Tasks and workers are integers, and one worker in seven is logged out."""
    times = (pd.Timestamp("2024-01-01") + pd.to_timedelta(answers.index, "s")).astype(str)
    replies = {
        x: json.dumps([{"task": "T0", "task_label": "What is it?", "value": value(x)}])
        for x in answers["label"].unique()
    }
    browser: dict[str, Any] = {
        "source": "api",
        "user_agent": "Mozilla/5.0 " * 11,
        "viewport": {"width": 1440, "height": 789},
    }
    browser |= {"subject_dimensions": [dict.fromkeys(["clientWidth", "clientHeight", "naturalWidth"], 800)] * 3}
    rest = json.dumps(browser | {"utc_offset": "0", "user_language": "en", "user_group_ids": []})[1:]
    with Path(path).open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS.split())
        for time, (number, task, worker, label) in zip(times, answers.astype(object).itertuples(), strict=True):
            user = (f"user{worker}", worker) if worker % 7 else (f"not-logged-in-{worker:020x}", "")
            metadata = f'{{"session":"{worker:064x}","started_at":"{time}","finished_at":"{time}",{rest}'
            fields = f'"Filename":"trap_{task}.jpg","site":"{site(task)}","taken":"{taken(task)}"'
            fields += f',"note":"{"field " * 18}"'
            subject = f'{{"{task}":{{"retired":null,{fields}}}}}'
            workflow = 5, "Main", "3.1", f"{time} UTC", "", ""
            writer.writerow([number, *user, f"{worker:020x}", *workflow, metadata, replies[label], subject, task])


def ticked(label: tuple[str, str]) -> list[dict[str, Any]]:
    return [{"choice": label[0], "answers": {} if label[0] == "NOTHINGHERE" else {"HOWMANY": label[1]}, "filters": {}}]


def main() -> None:
    names = {"c0": "deer", "c1": "fox", "c2": "nothing", "dont_know": "not sure"}
    settings: dict[str, Any] = {
        "answers_per_task": 10,
        "spammers": 0.1,
        "abstention": 0.03,
        "difficulty": 0.7,
        "activity": 1,
    }
    answers, truth, _ = cb.simulate(2000, 150, 3, **settings)
    answers["label"] = answers["label"].map(names)
    for name, first, last in (("pilot", 0, 799), ("audit", 800, 1299), ("live", 1300, 1999)):
        write_export(f"{name}.csv", answers[answers["task"].between(first, last)])
    truth[800:1300].map(names).to_csv("expert.csv")
    truth[1300:].sample(100, random_state=0).map(names).to_csv("sample.csv")
    truth.index[1300:].to_series(name="site").map(site).to_csv("subjects.csv")

    species = ["NOTHINGHERE", "DEER", "BOAR", "FOX", "BADGER", "LYNX"]
    answers, truth, _ = cb.simulate(600, 80, 6, answers_per_task=8, skill=0.88, class_prior=[50, 20, 12, 8, 4, 2])
    rng, counts = np.random.default_rng(0), ["1", "2", "35"]
    choice = answers["label"].str[1:].astype(int).map(species.__getitem__)
    count = np.clip(answers["task"] % 3 + rng.choice([-1, 0, 1], len(answers), p=[0.1, 0.8, 0.1]), 0, 2)
    labels: list[Any] = list(zip(choice, count.map(counts.__getitem__), strict=True))
    write_export("survey.csv", answers.assign(label=labels), ticked)
    truth.sample(100, random_state=0).str[1:].astype(int).map(species.__getitem__).to_csv("survey_sample.csv")
    print("wrote pilot.csv, audit.csv, live.csv, survey.csv, and what goes with them")


if __name__ == "__main__":
    main()
