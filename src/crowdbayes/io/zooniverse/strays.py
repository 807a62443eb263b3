"""Rows in which a task's key stands for another question than it does in the rest of the export."""

from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np

from crowdbayes._errors import InputError, counted, quoted, warn
from crowdbayes.io.account import Account
from crowdbayes.io.options import Options
from crowdbayes.io.zooniverse.annotations import DRAWING
from crowdbayes.io.zooniverse.scan import Scan
from crowdbayes.io.zooniverse.tasks import Group, Task

HANDFUL = 5  # rows


def set_aside_strays(found: Scan, name: str, task: Task, options: Options, account: Account) -> bool:
    """Whether any rows went. Where versions differ and none is rare, only the user can choose."""
    reason, groups = _strays(name, task, options)
    if not groups:
        return False
    rows, odd = found.rows, np.zeros(len(found.rows), bool)
    for version in {version for _, version in groups}:
        patterns = [pattern for pattern, own in groups if own == version]
        odd |= ((rows["version"] == version) & rows["pattern"].isin(patterns)).to_numpy()
    ids = ", ".join(map(str, rows["answer_id"][odd][:4])) + ", ..." * bool(odd.sum() > 4)
    account.drop(f"{reason} (classification {ids})", int(odd.sum()))
    found.rows = rows[~odd].reset_index(drop=True)
    return True


def _strays(name: str, task: Task, options: Options) -> tuple[str, Collection[Group]]:
    """The first lot of them, with the reason."""
    by_version: dict[str, Counter[str]] = defaultdict(Counter)
    for kind, groups in task.kinds.items():
        for (_, version), n in groups.items():
            by_version[version][kind] += n
    overall = Counter({kind: groups.total() for kind, groups in task.kinds.items()})
    for version, kinds in sorted(by_version.items()):
        if len(kinds) > 1:
            usual, odd, *_ = sorted(kinds, key=lambda kind: (-kinds[kind], -overall[kind]))
            if (kinds[usual], overall[usual]) == (kinds[odd], overall[odd]) and not options.skip_malformed:
                raise InputError(
                    f"within version {version}, {name} is {usual} as often as {odd}; remove the rows of one kind, or "
                    "keep the kind that comes first with --skip-malformed"
                )
            groups = Counter({group: n for group, n in task.kinds[odd].items() if group[1] == version})
            return f"{name} is {odd}, and not {usual} as in the rest of version {version}", groups
    if len(overall) > 1:
        [(usual, _)] = overall.most_common(1)
        kinds_ = "; ".join(f"{kind} in {_versions(groups)}" for kind, groups in task.kinds.items())
        groups = sum((groups for kind, groups in task.kinds.items() if kind != usual), Counter[Group]())
        return _rare(name, task, groups, f"changes its type ({kinds_})", "--workflow-version or --question")
    if not options.workflow_version and (task.kind != DRAWING or options.marks) and (groups := _reworded(task)):
        asks = "; ".join(f"{quoted(min(texts))} in {major}" for major, texts in sorted(task.wordings.items()))
        return _rare(name, task, groups, f"asks {asks}", "--workflow-version, or pass --workflow-version all")
    return "", ()


def _rare(name: str, task: Task, odd: Counter[Group], change: str, remedy: str) -> tuple[str, Collection[Group]]:
    """A tenth of the rows is rare, and so is a quarter if that is only a handful."""
    if odd.total() > task.n_rows / (4 if odd.total() <= HANDFUL else 10):
        raise InputError(f"{name} {change}; choose with {remedy}")
    warn(
        f"{name} {change}. Set aside {counted(odd.total(), 'row')} of version {_versions(odd)}; see --workflow-version"
    )
    return f"{name} is another question in version {_versions(odd)}", odd


def _reworded(task: Task) -> Counter[Group]:
    """The rows of the major versions that share no wording with the commonest, even by way of others."""
    majors: dict[str, Counter[Group]] = {major: Counter() for major in task.wordings}
    for group, n in task.rows.items():
        majors.get(group[1].split(".")[0], Counter())[group] = n
    linked = set(task.wordings[max(majors, key=lambda major: majors[major].total())]) if majors else set()
    for texts in [*task.wordings.values()] * len(majors):
        linked |= texts if linked & texts else set()
    return sum((majors[major] for major, texts in task.wordings.items() if not linked & texts), Counter[Group]())


def _versions(groups: Collection[Group]) -> str:
    return " ".join(sorted({version for _, version in groups}))
