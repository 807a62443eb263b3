"""What the tests of the readers share."""

import json
from pathlib import Path

import pandas as pd

CASES = Path(__file__).with_name("cases")


def by_task(answers):
    """The labels in the order of the rows, by task or by question and task."""
    answers = answers.dropna(subset="label").astype(str)
    names = answers["question"] + " " + answers["task"] if "question" in answers else answers["task"]
    return answers["label"].groupby(names).agg(" ".join).to_dict()


def written(content, name="file.csv"):
    """Bytes, text, or records in the format that the name asks for."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes) and name.endswith(".csv"):
        content = pd.DataFrame(content).map(lambda x: json.dumps(x) if isinstance(x, list | dict) else x)
        content = content.to_csv(index=False)
    elif not isinstance(content, str | bytes):
        content = "".join(json.dumps(one) + "\n" for one in content) if name.endswith("l") else json.dumps(content)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name
