"""What an export shows of each task of its workflow: its kind, its wording by version, and its shortcut."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any

from crowdbayes._errors import quoted, warn
from crowdbayes.data.books import fold
from crowdbayes.data.free_text import is_free_text, mostly_words
from crowdbayes.data.numerals import NUMERAL
from crowdbayes.data.replies import means_nothing
from crowdbayes.io.options import Options
from crowdbayes.io.zooniverse.annotations import FREE, INDEX, SEVERAL, SINGLE, TYPED, UNKNOWN, Reply
from crowdbayes.io.zooniverse.scan import Scan

MOST_CHOICES = 200  # more are those of free text or a slider
ALIKE, OFTEN = 0.8, 5  # how alike an old and a new wording are; or how often each was given, if nothing else changed


Group = tuple[int, str]  # the rows of one pattern and version


@dataclass
class Task:
    """One task key of the workflow."""

    rows: Counter[Group] = field(default_factory=Counter)
    kinds: dict[str, Counter[Group]] = field(default_factory=lambda: defaultdict(Counter))
    signs: dict[str, Counter[Group]] = field(default_factory=lambda: defaultdict(Counter))  # see Reply
    wordings: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # by major version
    values: dict[int, tuple[str, ...]] = field(default_factory=dict)  # by pattern
    labels: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # rows by version
    is_survey: bool = False
    n_twice: int = 0

    @property
    def kind(self) -> str | None:
        return next(iter(self.kinds), None)

    @property
    def n_rows(self) -> int:
        return self.rows.total()

    @property
    def frequencies(self) -> dict[str, int]:
        return {label: rows.total() for label, rows in self.labels.items()}


def tasks_of(found: Scan) -> dict[str, Task]:
    tasks: dict[str, Task] = defaultdict(Task)
    patterns = list(found.patterns)
    counted = found.rows.groupby(["pattern", "version"], observed=True).size()
    sizes = dict(zip(counted.index, counted, strict=True))
    worded = {reply.task for pattern, _ in sizes for reply in patterns[pattern] if _is_worded(reply)}
    for group, n in sizes.items():
        for reply in patterns[group[0]]:
            unusable = reply.sign == INDEX and reply.task in worded and reply.kind != FREE
            _add(tasks[reply.task], reply._replace(values=None, sign=UNKNOWN) if unusable else reply, group, n)
    in_order = any(task.signs[""].keys() & task.kinds.get(SINGLE, {}).keys() for task in tasks.values())
    for task in tasks.values():
        if SINGLE in task.kinds and _is_typed(task, in_order, len(tasks) > 1):
            task.kinds[FREE].update(task.kinds.pop(SINGLE))
    return dict(sorted(tasks.items(), key=lambda item: (len(item[0].split(":")[0]), item[0])))


def _add(task: Task, reply: Reply, group: Group, n: int) -> None:
    pattern, version = group
    if reply.kind:
        task.kinds[reply.kind][group] = n
    if reply.wording:
        task.wordings[version.split(".")[0]].add(reply.wording)
    if group in task.rows and reply.kind == SINGLE:
        task.n_twice += n
    if reply.values is not None and reply.kind == SINGLE:
        task.values.setdefault(pattern, reply.values)
    elif reply.values is not None:
        task.values[pattern] = tuple(dict.fromkeys(task.values.get(pattern, ()) + reply.values))
    for value in reply.values or ():
        task.labels[value][version] += n
    if reply.sign or (reply.values and reply.wording):
        task.signs[reply.sign][group] = n
    task.is_survey |= bool(reply.details)
    task.rows[group] = n


def _is_worded(reply: Reply) -> bool:
    """Beside such answers, a bare index is one that the exporter could not look up."""
    return any(not re.fullmatch(NUMERAL, value) for value in reply.values or ())


def _is_typed(task: Task, in_order: bool, has_company: bool) -> bool:
    """The old front end does not say which tasks are free text. The order of their keys does, unless some program has
    changed it; and so does the variety of their answers. Typed numbers are answers like any other."""
    versions = {kind: {version for _, version in groups} for kind, groups in task.kinds.items()}
    counts, typed = task.frequencies, task.signs[TYPED].total() > task.signs[""].total()
    if len(counts) > MOST_CHOICES and task.kind == SINGLE:
        return True
    if FREE in versions and (typed or not counts or versions[SINGLE] <= versions[FREE]):
        return True
    if typed and in_order:
        return bool(mostly_words(counts))
    return (typed or has_company) and is_free_text(counts)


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
