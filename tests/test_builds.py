"""Other builds than the one that the tests run on. These install from the package index."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.shared import ROOT

pytestmark = pytest.mark.slow


def run(*command, cwd, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
    done = subprocess.run([*map(str, command)], cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """The working tree as a git repository of its own, without anything that was built in it."""
    built = shutil.ignore_patterns(".*", "build", "dist", "demo", "*.egg-info", "*.so", "*.pyd", "__pycache__")
    folder = shutil.copytree(ROOT, tmp_path / "source", ignore=built)
    for words in ("init", "add .", "-c user.name=test -c user.email=test@example.org commit -m copy"):
        run("git", *words.split(), cwd=folder)
    return folder


def test_a_wheel_from_the_sdist_and_a_git_install_run_the_main_job_and_the_service(source, tmp_path):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, cwd=source)
    run(sys.executable, "-m", "venv", "fresh", cwd=tmp_path)
    programs = tmp_path / "fresh" / ("Scripts" if os.name == "nt" else "bin")
    [wheel], script = tmp_path.glob("*.whl"), shutil.copy(ROOT / "tests" / "installed.py", tmp_path)
    for origin in (f"{wheel}[plot,serve]", f"git+{source.as_uri()}"):  # the extras stay for the second
        run(programs / "pip", "install", "--no-compile", origin, cwd=tmp_path)
        assert str(tmp_path / "fresh") in run(programs / "python", script, cwd=tmp_path)
        run(programs / "pip", "uninstall", "--yes", "crowdbayes", cwd=tmp_path)
        assert not list((tmp_path / "fresh").rglob("site-packages/crowdbayes/report/page.html"))


def test_the_kernels_pass_with_bounds_checks_and_in_plain_c(source, tmp_path):
    target = str(tmp_path / "checked")
    install = sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", target, "."
    run(*install, cwd=source, CROWDBAYES_BOUNDSCHECK="1")
    code = "import crowdbayes._core as core; print(core.__file__)"
    assert run(sys.executable, "-c", code, cwd=source, PYTHONPATH=target).startswith(target)
    tests = (
        "tests/kernels/test_sweep.py",
        "tests/measures/test_kernels.py",
        "tests/retirement/test_rule.py",
        "tests/data",
        "tests/models/test_contract.py",
    )
    assert " passed" in run(sys.executable, "-m", "pytest", "--quiet", *tests, cwd=source, PYTHONPATH=target)
