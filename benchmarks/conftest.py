"""A case and its peer share a group, so pytest-benchmark's table shows their ratio in brackets."""

import warnings

import pytest

import crowdbayes as cb

NOTES = []


@pytest.fixture
def timed(benchmark):
    def run(group, function, rounds=5):
        benchmark.group = group
        with warnings.catch_warnings(action="ignore", category=cb.CrowdWarning):
            return benchmark.pedantic(function, rounds=rounds, warmup_rounds=int(rounds > 1))

    return run


@pytest.fixture
def note():
    """For a figure that is not a time."""
    return NOTES.append


def pytest_terminal_summary(terminalreporter):
    for line in NOTES:
        terminalreporter.write_line(line)
