"""An export's rows as whole classifications, with a survey's follow-up answers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson
import pandas as pd

from crowdbayes.data.replies import ticked, written
from crowdbayes.io.zooniverse.annotations import SEVERAL
from crowdbayes.io.zooniverse.scan import Scan
from crowdbayes.io.zooniverse.tasks import Task
from crowdbayes.kernels.arrays import Codes


def classifications(
    found: Scan,
    tasks: Mapping[str, Task],
    spelled: Mapping[str, Mapping[str, str]],
    shortcuts: Mapping[str, str],
    bins: Mapping[tuple[str, str], str],
) -> tuple[Codes, pd.Index]:
    """Each pattern's label code, or -1, and the labels. A shortcut becomes an answer to the task that it stands for."""
    several, book = {name: task.kind == SEVERAL for name, task in tasks.items()}, dict[str, int]()
    lookup = np.full(len(found.patterns), -1, np.int32)
    for replies, pattern in found.patterns.items():
        said: dict[str, Any] = {}
        for name, spelling in spelled.items():
            if (values := tasks[name].values.get(pattern)) is None:
                continue
            labels = [spelling[value] for value in values if spelling[value]]
            if several[name]:
                said[name] = {label: {} for label in labels}
            elif labels:
                said[name] = labels[0]
        for reply in replies:
            if reply.details and reply.task in said:
                for value, details in zip(reply.values or (), reply.details, strict=True):
                    if label := spelled[reply.task][value]:
                        more = {name: bins.get((name, str(code)), code) for name, code in orjson.loads(details).items()}
                        said[reply.task] |= ticked({label: more | said[reply.task][label]})
        for name, main in shortcuts.items():
            if (ticks := said.pop(name, None)) and main in spelled and not said.get(main):
                said[main] = ticks if several[main] else next(iter(ticks))
        if said:
            lookup[pattern] = book.setdefault(written(said), len(book))
    return lookup, pd.Index(list(book))
