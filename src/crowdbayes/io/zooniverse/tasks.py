"""What an export shows of each task of its workflow: its kind, its wording by version, and its shortcut."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any

from crowdbayes._errors import InputError, quoted, warn
from crowdbayes.data.books import fold
from crowdbayes.data.replies import means_nothing
from crowdbayes.io.options import Options
from crowdbayes.io.zooniverse.annotations import DRAWING, FREE, SEVERAL, SINGLE
from crowdbayes.io.zooniverse.scan import Scan

MOST_CHOICES = 200  # the old front end does not say which tasks are free text or sliders; their variety does
ALIKE, OFTEN = 0.8, 5  # how alike an old and a new wording are; or how often each was given, if nothing else changed


@dataclass
class Task:
    """One task key of the workflow."""

    kinds: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # the versions that have each kind
    wordings: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # by major version
    values: dict[int, tuple[str, ...]] = field(default_factory=dict)  # by pattern
    labels: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # rows by version
    is_survey: bool = False
    n_rows: int = 0
    n_twice: int = 0

    @property
    def kind(self) -> str | None:
        if SINGLE in self.kinds and len(set(self.values.values())) > MOST_CHOICES:
            return FREE
        return next(iter(self.kinds), None)


def tasks_of(found: Scan) -> dict[str, Task]:
    tasks: dict[str, Task] = defaultdict(Task)
    patterns = list(found.patterns)
    sizes = found.rows.groupby(["pattern", "version"], observed=True).size()
    for (pattern, version), n in zip(sizes.index, sizes, strict=True):
        seen = set()
        for reply in patterns[pattern]:
            task = tasks[reply.task]
            if reply.kind:
                task.kinds[reply.kind].add(version)
            if reply.wording:
                task.wordings[version.split(".")[0]].add(reply.wording)
            if reply.task in seen and reply.kind == SINGLE:
                task.n_twice += n
            if reply.values is not None and reply.kind == SINGLE:
                task.values.setdefault(pattern, reply.values)
            elif reply.values is not None:
                task.values[pattern] = tuple(dict.fromkeys(task.values.get(pattern, ()) + reply.values))
            for value in reply.values or ():
                task.labels[value][version] += n
            task.is_survey |= bool(reply.details)
            task.n_rows += n * (reply.task not in seen)
            seen.add(reply.task)
    return dict(sorted(tasks.items(), key=lambda item: (len(item[0].split(":")[0]), item[0])))


def check_versions(name: str, task: Task, options: Options) -> None:
    """One key can stand for different questions in different versions."""
    if len(task.kinds) > 1:
        kinds = "; ".join(f"{kind} in {' '.join(sorted(versions))}" for kind, versions in task.kinds.items())
        raise InputError(f"{name} changes its type ({kinds}); choose with --workflow-version or --question")
    if not options.workflow_version and (task.kind != DRAWING or options.marks):
        wordings = sorted(task.wordings.items())
        linked = set(wordings[0][1]) if wordings else set()
        for _, texts in wordings * 2:
            linked |= texts if linked & texts else set()
        if any(not linked & texts for _, texts in wordings):
            asks = "; ".join(f"{quoted(min(texts))} in {major}" for major, texts in wordings)
            raise InputError(f"{name} asks {asks}; choose with --workflow-version, or pass --workflow-version all")


def shortcuts(tasks: Mapping[str, Task], counts: Any) -> dict[str, str]:
    """The tick boxes that stand in for another task, such as "Nothing here" under a survey, each with that task.

    Whoever ticks one answers nothing else; or at least not the survey, if the box says that nothing is there.
    """
    found = {}
    for name, task in tasks.items():
        ticked = {pattern for pattern, values in task.values.items() if values}
        if task.kind != SEVERAL or task.is_survey or not ticked:
            continue
        others = {key: own for key, own in tasks.items() if key != name and own.kind in (SINGLE, SEVERAL)}
        both = {key: sum(counts[at] for at in ticked if own.values.get(at)) for key, own in others.items()}
        if all(map(means_nothing, task.labels)) and (surveys := [key for key, own in others.items() if own.is_survey]):
            found[name] = surveys[0]
        elif others and not any(both.values()):
            found[name] = max(others, key=lambda key: (others[key].is_survey, others[key].n_rows))
    return found


def warn_of_rewording(name: str, task: Task, options: Options, renamed: Mapping[str, str]) -> None:
    """An answer that ends with one version, and a like one that begins with a later one, are probably the same."""
    settled = {*map(fold, options.relabel), *map(fold, renamed)}
    spans = {label: sorted(map(_number, rows)) for label, rows in task.labels.items() if fold(label) not in settled}
    if len({version for span in spans.values() for version in span}) < 2:
        return
    pairs = [(old, new) for old in spans for new in spans if spans[old][-1] < spans[new][0] and fold(old) != fold(new)]
    only = len(pairs) == 1 and not task.is_survey and all(task.labels[label].total() >= OFTEN for label in pairs[0])
    for old, new in pairs:
        if only or _alike(old, new):
            ends, begins = (".".join(map(str, version)) for version in (spans[old][-1], spans[new][0]))
            warn(
                f"{name} has {quoted(old)} until version {ends}, and {quoted(new)} from {begins}. If that is one "
                f"answer reworded, pass the workflows export with --workflows, or --relabel {_flag(old, new)}"
            )


def _number(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def _alike(old: str, new: str) -> bool:
    first, second = (re.sub(r"!\[.*?\]\(.*?\)|[\W_]", "", fold(label)) for label in (old, new))
    return (
        re.findall(r"\d+", first) == re.findall(r"\d+", second)
        and SequenceMatcher(None, first, second).ratio() >= ALIKE
    )


def _flag(old: str, new: str) -> str:
    return shlex.quote(" ".join(f"{old}={new}".splitlines()))
