"""The order in which tasks are drawn for a random sample."""

import hashlib
from collections.abc import Iterable

import numpy as np

from crowdbayes.kernels.arrays import Reals


def draws(tasks: Iterable[str], seed: int = 0) -> Reals:
    """Uniform in [0, 1). They depend on the seed and the id alone, and a sample takes the highest."""
    hashes = (hashlib.blake2b(f"{seed} {task}".encode(), digest_size=8).digest() for task in tasks)
    return np.asarray((np.frombuffer(b"".join(hashes), "<u8") >> np.uint64(11)) / 2.0**53)
