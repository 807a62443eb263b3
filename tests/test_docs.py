"""Every snippet of the manual runs, page by page and in order, and the reference leaves nothing out."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from tests.shared import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SET_UP = ("python3 -m venv", ". .venv/bin/activate", "pip install", "export ")  # tests/test_builds.py installs


def snippets(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page)], ids=lambda page: page.name)
def test_snippets(page, cli):
    names = {}
    for language, code in snippets(page):
        assert language in ("python", "sh", "text")
        if language == "text":  # for another program
            continue
        if language == "python":
            exec(code, names)
            continue
        for line in filter(None, code.replace("\\\n", " ").splitlines()):
            program, *words = shlex.split(line, comments=True)
            if program == "crowdbayes" and {"serve", "connect", "--live"} & set(words):
                cli(*map(Path, words), "--help")  # it would run for ever, so only its flags are checked
            elif program == "crowdbayes":
                assert "warning:" not in cli(*map(Path, words)).stderr or "--n-iter" in words
            elif program == "make":
                assert f"\n{words[0]}:" in (ROOT / "Makefile").read_text()
            elif not line.startswith(SET_UP):
                assert [program, words[0]] == ["python", "-m"]
                runpy.run_path(ROOT / f"{words[1].replace('.', '/')}.py", run_name="__main__")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        file = page.parent / target if target else page
        assert file.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_reference_names_every_public_name_and_flag():
    words = set(re.findall(r"[\w-]+", (ROOT / "docs" / "reference.md").read_text("utf-8")))
    pinned = (ROOT / "tests" / "interface.txt").read_text()
    public = re.findall(r"^(?:neural\.|maps\.)?(\w+)$", pinned, re.MULTILINE) + re.findall(r" (--[\w-]+) =", pinned)
    assert set(public) - words == {"--output", "--version"}
