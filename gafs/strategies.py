"""The operators of the two strategies, for a search that has no data to guide it."""

from gafs import operators
from gafs.engine.config import EngineConfig
from gafs.utils.checks import check_choice

STRATEGIES = {
    "guided": EngineConfig(
        operators.sample_by_size, operators.cross_preserving_size, operators.mutate_preserving_size
    ),
    "classic": EngineConfig(
        operators.sample_uniformly, operators.cross_uniformly, operators.flip_bits, elites=2
    ),
}


def get_strategy(name: str) -> EngineConfig:
    return STRATEGIES[check_choice("strategy", name, STRATEGIES)]
