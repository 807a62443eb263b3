"""Uses an installed crowdbayes[plot,serve] in an empty folder: the main job, the report, and the service's pages."""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import httpx
import pandas as pd

import crowdbayes

COMMAND = str(Path(sys.executable).with_name("crowdbayes"))


def run(words):
    subprocess.run([COMMAND, *words.split()], check=True)


def label():
    run("demo -o .")
    run("aggregate answers.csv --abstain dont_know -o found.csv")
    assert (pd.read_csv("found.csv")["label"] == pd.read_csv("truth.csv")["truth"]).mean() > 0.85
    run("report answers.csv --abstain dont_know -o report.html")
    assert "<svg" in (page := Path("report.html").read_text("utf-8")) or "data:image" in page


def serve():
    run("campaign init project.db --class cat --class dog")
    words, environment = (
        [COMMAND, "serve", "project.db", "--port", "0"],
        os.environ | {"CROWDBAYES_TOKEN": "the-token-of-the-tests"},
    )
    with subprocess.Popen(words, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(found[1] for line in process.stderr if (found := re.search(r"Serving .* at (\S+)\. ", line)))
            with httpx.Client(
                base_url=url, headers={"authorization": "Bearer the-token-of-the-tests"}, timeout=120, trust_env=False
            ) as web:
                assert (
                    web.post("/api/answers", json=[{"task": "1", "worker": "a", "label": "cat"}]).json()["added"] == 1
                )
                for path, part in {"/": "<script", "/docs": "<style", "/openapi.json": "/api/next"}.items():
                    assert part in web.get(path).raise_for_status().text
                assert web.get("/dashboard/overview").raise_for_status().json()["name"]
        finally:
            process.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
        label()
        serve()
    print(crowdbayes.__file__)
