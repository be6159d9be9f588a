"""The masks of a search, with their scores in each stage and the operator that made each."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gafs.constraints import Mask


class MaskScore(NamedTuple):
    """`loss` is the relative Brier score if the metric is discrete, and otherwise the FE."""

    fe: float
    loss: float


NO_SCORE = MaskScore(math.inf, math.inf)  # of a mask that failed, or was eliminated in a race


class Origin(NamedTuple):
    stage: str
    generation: int
    operator: str  # "initialization", "start", "crossover" or "mutation"


@dataclass
class Archive:
    """Keyed by `pack(mask)`. A mask's origin is its first occurrence in any stage."""

    scores: dict[str, dict[bytes, MaskScore]] = field(default_factory=lambda: defaultdict(dict))
    origins: dict[bytes, Origin] = field(default_factory=dict)


def pack(mask: Mask) -> bytes:
    return np.packbits(mask).tobytes()


def unpack(key: bytes, n_genes: int) -> Mask:
    return np.unpackbits(np.frombuffer(key, dtype=np.uint8), count=n_genes).view(bool)
