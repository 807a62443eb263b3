"""Machines' predictions and task priors. They come from the client, and each shard is given its own part once."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from crowdbayes.data.predictions import Said
from crowdbayes.data.priors import TaskPrior
from crowdbayes.kernels.arrays import Offsets
from crowdbayes.kinds.classes.sharded import cluster
from crowdbayes.kinds.classes.sharded.cutting import Shard


class Guides(NamedTuple):
    """Their tasks are positions among those of all shards."""

    task_prior: TaskPrior | None
    machines: Mapping[str, Said]

    def among(self, tasks: Offsets | range) -> Self:
        """Of these tasks alone, by their place among them."""
        index = pd.Index(tasks)

        def moved(own: Any) -> Any:
            places = index.get_indexer(own.tasks).astype(np.int32)
            return type(own)._make(None if part is None else part[places >= 0] for part in (places, *own[1:]))

        return type(self)(
            self.task_prior and moved(self.task_prior), {name: moved(own) for name, own in self.machines.items()}
        )

    def handed_out(self, client: Any, futures: list[Any], starts: Offsets) -> list[Any]:
        if self.task_prior is None and not self.machines:
            return futures
        parts = [cluster.shared(client, self.among(range(*starts[at : at + 2]))) for at in range(len(futures))]
        return list(client.map(_with_guides, futures, parts, pure=False))


def _with_guides(shard: Shard, guides: Guides) -> Shard:
    return shard._replace(**guides._asdict())
