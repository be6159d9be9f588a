"""The folds and the budgets that suit the shape of the data."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    rows_per_feature: float  # counts independent rows
    cells: int
    folds: int
    scored_folds: int
    max_training_rows: int  # for one fit of a candidate
    max_validation_rows: int
    population_size: int  # this and the next two are of the model stage
    generations: int
    patience: int
    has_few_rows: bool  # if True, the selection by least squares is cross-validated
    swaps: int  # per annealing chain; 0 if there is no surrogate stage


def build_plan(row_count: int, independent_rows: float, feature_count: int) -> Plan:
    """`independent_rows` counts a group once, and in survival only events.

    It is infinite for a whole population, which no search can overfit.
    """
    rows_per_feature, cells = independent_rows / feature_count, row_count * feature_count
    is_large = feature_count >= 200 and independent_rows >= 1_000
    has_few_rows = rows_per_feature < 10 and feature_count > 4 and 12 < independent_rows < 3_000
    folds = 4 if row_count < 1_000 else 3 if row_count < 3_000 else 2
    folds, scored_folds = (5, 1) if is_large and row_count >= 3_000 else (folds, folds)
    # Many features make a generation slow, and few rows make it misleading.
    generations = interpolate(feature_count, (50, 500), (4, 1))
    generations *= interpolate(independent_rows, (100, 1_000), (0.3, 1))
    # On a small population, fits are exact and nearly free.
    budget_fraction = interpolate(cells, (200, 2_000), (1, 0)) * math.isinf(independent_rows)
    generations += 96 * budget_fraction
    return Plan(
        rows_per_feature=rows_per_feature,
        cells=cells,
        folds=folds,
        scored_folds=scored_folds,
        max_training_rows=round(interpolate(feature_count, (100, 500), (4_000, 40_000))),
        max_validation_rows=10_000,
        population_size=round(8 + 42 * budget_fraction),
        generations=max(1, round(generations)),
        patience=max(2, round(generations / 4)),
        has_few_rows=has_few_rows,
        swaps=round(interpolate(row_count, (3_500, 50_000), (2_200, 5_000))) if is_large else 0,
    )


def interpolate(value: float, domain: tuple[float, float], ends: tuple[float, float]) -> float:
    """Map `value`, clipped to `domain`, onto `ends`, linearly in its logarithm."""
    fraction = math.log(max(value, domain[0]) / domain[0]) / math.log(domain[1] / domain[0])
    return ends[0] + (ends[1] - ends[0]) * min(fraction, 1)
