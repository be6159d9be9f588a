"""The seed of a run, and the seeds that are derived from it."""

import secrets
from typing import Any

import numpy as np

from gafs.utils.checks import check_count


def draw_seed(random_state: Any) -> int:
    if random_state is None:
        return secrets.randbits(31)
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int(random_state.random() * 2**31)
    return check_count("random_state", random_state, minimum=0)


def derive_seed(seed: int, *key: int) -> int:
    """Return an independent seed for the position `key`, such as a repeat and a fold."""
    return int(np.random.SeedSequence(seed, spawn_key=key).generate_state(1)[0] >> 1)
