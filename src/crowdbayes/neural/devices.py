"""Where a network runs, and its random numbers there."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from crowdbayes._errors import InputError


def pick_device(name: Any) -> torch.device:
    if name == "auto":
        return torch.device(
            "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        )
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, TypeError) as error:
        raise InputError(f'the device {name!r} is not available ({str(error).splitlines()[0]}); try "auto"') from None


@contextmanager
def seeded(device: torch.device, *keys: int) -> Iterator[None]:
    """Dropout and initialisation draw from torch's global generators, so borrow them and put them back."""
    seed = int(np.random.SeedSequence(keys).generate_state(1)[0])
    module = None if device.type == "cpu" else getattr(torch, device.type)
    states = torch.get_rng_state(), module and module.get_rng_state(device)
    try:
        torch.default_generator.manual_seed(seed)
        if module:
            module.set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), device)
        yield
    finally:
        torch.set_rng_state(states[0])
        if module:
            module.set_rng_state(states[1], device)
