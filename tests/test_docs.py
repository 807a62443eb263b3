"""Every snippet of the manual runs, page by page and in order, and the reference leaves nothing out."""

import re
import runpy
import shlex
import subprocess
import sys
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import dask
import pandas as pd
import pytest

from tests.service.running import TOKEN, command
from tests.shared import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
SET_UP = ("python3 -m venv", ". .venv/bin/activate", "pip install", "export ")  # tests/test_builds.py installs
SLOW = ("neural.md", "camera-traps.md", "campaigns.md", "machine-learning.md", "machines.md", "totals.md", "papers.md")
ADDRESS = "http://127.0.0.1:8000"


def snippets(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, marks=[pytest.mark.slow] * (page.name in SLOW)) for page in PAGES if snippets(page)],
    ids=lambda page: page.name,
)
def test_snippets(page, cli, monkeypatch):
    monkeypatch.delitem(dask.config.config, "scheduler", raising=False)  # clients that overlap leave it behind
    names, service = {}, None
    with ExitStack() as stack:
        for language, code in snippets(page):
            assert language in ("python", "sh", "text")
            if language == "python":
                exec(code, names)
            for line in filter(None, code.replace("\\\n", " ").splitlines() * (language == "sh")):
                program, *words = shlex.split(line.replace(ADDRESS, service.url if service else ADDRESS), comments=True)
                if program == "crowdbayes" and words[-1] == "&":
                    service = stack.enter_context(command(*words[:-1]))
                    monkeypatch.setenv("CROWDBAYES_TOKEN", TOKEN)
                elif program == "kill":
                    service.terminate()
                    assert service.wait(120) == 0
                elif program == "crowdbayes" and {"serve", "connect", "--live", "--scheduler"} & set(words):
                    cli(*map(Path, words), "--help")  # it needs another program, so only its flags are checked
                elif program == "crowdbayes":
                    assert "warning:" not in cli(*map(Path, words)).stderr or "--n-iter" in words
                elif program == "make":
                    assert f"\n{words[0]}:" in (ROOT / "Makefile").read_text()
                elif not line.startswith(SET_UP):
                    assert [program, words[0]] == ["python", "-m"]
                    monkeypatch.setattr(sys, "argv", words[1:])
                    runpy.run_path(find_spec(words[1]).origin, run_name="__main__")
    if page.name == "citizen-science.md":  # it saves answers, and its totals rest on the sample
        assert pd.read_csv("decisions.csv")["answers_used"].mean() < 7
        assert set(pd.read_csv("totals.csv")["basis"]) == {"gold"}


def test_the_site_builds_with_every_public_name_and_flag(tmp_path):
    built = subprocess.run([sys.executable, ROOT / "docs" / "build.py", tmp_path], capture_output=True, text=True)
    assert built.returncode == 0, built.stdout + built.stderr
    page, commands = ((tmp_path / "site" / name / "index.html").read_text("utf-8") for name in ("api", "commands"))
    flags = re.findall(r" (--[\w-]+) =", (ROOT / "tests" / "interface.txt").read_text())
    assert set(flags) - set(re.findall(r"--[\w-]+", commands)) <= {"--version"}
    public = re.findall(r"^((?:neural\.|maps\.)?\w+)$", (ROOT / "tests" / "interface.txt").read_text(), re.MULTILINE)
    assert [name for name in public if f'id="crowdbayes.{name}"' not in page] == []
    assert 'id="crowdbayes.Consensus.fit"' in page
    assert "Attributes of the workers that may say something" in page


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        file = page.parent / target if target else page
        assert file.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
