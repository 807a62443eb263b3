"""Builds the manual as a site: python docs/build.py

It gathers the pages in build/docs, adds a reference that is generated from the code, and runs Zensical on that.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from typer.main import get_command

import crowdbayes
from crowdbayes import maps, neural
from crowdbayes.cli import app

ROOT = Path(__file__).resolve().parents[1]
SHARED = """The models of classes share these arguments.

::: crowdbayes.kinds.classes.estimator.Estimator
    options: { members: false, show_root_heading: false, show_root_toc_entry: false, show_signature: false }
"""


def functions():
    yield "# Python reference\n\nBad input raises `InputError`, and doubts are a `CrowdWarning`. " + SHARED
    for module in (crowdbayes, neural, maps):
        yield f"## `{module.__name__}`\n"
        yield from (f"::: {module.__name__}.{name}\n" for name in sorted(module.__all__) if name[0] != "_")


def commands(command, name):
    if hasattr(command, "commands"):
        for word, own in sorted(command.commands.items()):
            yield from commands(own, f"{name} {word}")
        return
    yield f"## {name}\n\n{command.help}\n\n| Argument | Meaning |\n|---|---|"
    for own in command.params:
        words = [*own.opts, *own.secondary_opts] if own.opts[0][0] == "-" else []
        meaning = (getattr(own, "help", None) or "").replace("|", "&#124;").replace("<", "&lt;")
        yield f"| `{' '.join(filter(None, [', '.join(words), own.metavar])) or own.name.upper()}` | {meaning} |"
    yield ""


def main(folder=ROOT):
    pages = Path(folder) / "build" / "docs"
    shutil.rmtree(pages, ignore_errors=True)
    shutil.copytree(ROOT / "docs", pages, ignore=shutil.ignore_patterns("*.py", "__pycache__"))
    for source, name in (("README.md", "index.md"), ("CHANGELOG.md", "CHANGELOG.md")):
        text = (ROOT / source).read_text("utf-8").replace("](docs/", "](").replace("[MIT](LICENSE)", "MIT")
        (pages / name).write_text(text, "utf-8")
    for page in pages.glob("*.md"):
        page.write_text(page.read_text("utf-8").replace("](../README.md", "](index.md"), "utf-8")
    (pages / "api.md").write_text("\n".join(functions()), "utf-8")
    start = "# Command reference\n\nResults go to `-o` or standard output. A flag that takes a list is repeated.\n"
    (pages / "commands.md").write_text("\n".join([start, *commands(get_command(app), "crowdbayes")]), "utf-8")
    if Path(folder).resolve() != ROOT:
        shutil.copy(ROOT / "mkdocs.yml", folder)
    subprocess.run([sys.executable, "-m", "zensical", "build", "--strict", "--clean"], cwd=folder, check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
