"""The public interface is a promise. A line may be added to interface.txt; none may change or go."""

import inspect
from importlib.metadata import version
from pathlib import Path

import pytest
import typer.main

import crowdbayes as cb
from crowdbayes.cli import app
from crowdbayes.io.options import Options
from tests.helpers import python


def describe(name, thing):
    """A line for each parameter, with its place if it has one and its default, and for each public member."""
    yield name
    if inspect.isclass(thing) and issubclass(thing, BaseException):
        return
    for at, entry in enumerate(inspect.signature(thing).parameters.values()):
        if entry.name != "self" and not entry.name.startswith("_"):
            place = at if entry.kind is entry.POSITIONAL_OR_KEYWORD else "*"
            yield f"{name}({place}: {entry.name}{'' if entry.default is entry.empty else f'={entry.default!r}'})"
    for member in vars_of(thing):
        value = getattr(thing, member)
        yield from (
            describe(f"{name}.{member}", value)
            if inspect.isroutine(value) and callable(value)
            else [f"{name}.{member}"]
        )


def vars_of(thing):
    own = [base for base in getattr(thing, "__mro__", ()) if base.__module__.startswith("crowdbayes")]
    return sorted({name for base in own for name in vars(base) if not name.startswith("_")})


def commands(name, command):
    for entry in command.params:
        yield from (f"{name} {flag} = {entry.default!r}" for flag in entry.opts)
    for word, part in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {word}", part)


def interface():
    from crowdbayes import maps, neural

    for module in (cb, neural, maps):
        for name in module.__all__:
            yield from describe(f"{module.__name__}.{name}".removeprefix("crowdbayes."), getattr(module, name))
    yield from (f"read_export(*: {name}={default!r})" for name, default in vars(Options()).items())
    yield from commands("crowdbayes", typer.main.get_command(app))


def test_the_interface_is_the_pinned_one():
    for extra in ("torch", "rasterio"):
        pytest.importorskip(extra)
    pinned, found = set(Path(__file__).with_name("interface.txt").read_text().splitlines()), set(interface())
    assert not pinned - found, "these were promised, and are gone"
    assert not found - pinned, "these are new: add them to interface.txt if they are meant to be public"


def test_the_results_keep_their_fields(crowd, fitted):
    study = cb.study(*cb.simulate(20, 12, answers_per_task=10), n_splits=2, n_orders=1)
    rehearsal = cb.rehearse(crowd.answers[:300])
    results = {
        "labels result full_crowd all_answers table summary has_truth settings": rehearsal,
        "n_tasks n_open n_retired n_needs_expert n_reopened n_answers cost full_length saving error basis n_checked "
        "n_wanted n_asked target verified disagreement warnings on_error standing": rehearsal.summary,
        "table settings pool recommend": study,
        "composition outcomes tests": study.pool,
        "target by threshold accuracy accuracy_low answers_used set_aside": study.recommend(0.5),
        "table best full_crowd has_truth settings": cb.replay(crowd.answers, n_orders=1),
        "n_tasks accuracy balanced_accuracy log_loss brier calibration_error reliability scores "
        "mean_error": cb.evaluate(fitted.probas_, crowd.truth),
    }
    for names, result in results.items():
        assert {name for name in dir(result) if not name.startswith("_")} == set(names.split())


def test_a_plain_import_is_light_and_reaches_the_extras():
    for extra in ("torch", "rasterio"):
        pytest.importorskip(extra)
    code = """
import sys, crowdbayes as cb
print("numpy" in sys.modules, cb.neural.BCCNet.__name__, cb.maps.heatmap.__name__, cb.__version__)
"""
    assert python(code).split() == ["False", "BCCNet", "heatmap", version("crowdbayes")]
