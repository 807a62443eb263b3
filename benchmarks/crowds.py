"""Large simulated inputs, and the measure of a process's memory."""

import subprocess
import sys
import time
from functools import cache

import psutil

import crowdbayes as cb


@cache
def two_million(n_classes, times=1):
    """200,000 tasks, 5,000 workers, ten answers a task in random order, as a frame of integers."""
    answers = cb.simulate(200_000 * times, 5000 * times, n_classes, answers_per_task=10, skill=0.7).answers
    return answers.assign(label=answers["label"].str[1:].astype("int64"))


def run_process(*command, **options):
    """Runs a command to its end. Returns its seconds, its peak resident memory in GB, and its output."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen([*map(str, command)], stdout=subprocess.PIPE, text=True, **options) as process:
        while process.poll() is None:  # a child's own high-water mark would start from its parent's
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.005)
        output = process.stdout.read()
    assert process.returncode == 0, command
    return time.perf_counter() - start, peak / 1e9, output


def run_command(*arguments):
    return run_process(sys.executable, "-m", "crowdbayes", *arguments, stderr=subprocess.DEVNULL)
