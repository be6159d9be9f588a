import math

import numpy as np
import pytest

from gafs.constraints import Constraints
from gafs.evaluation.error_estimate import ErrorEstimate
from gafs.objective import Objective
from gafs.search.final_selection import Candidate, select_candidate
from gafs.search.plan import build_plan
from gafs.search.tradeoff import Tradeoff
from tests.helpers import make_planted_problem, make_quick_selector


@pytest.mark.parametrize(
    ("rows", "independent", "features", "folds", "has_few_rows", "has_surrogate"),
    [
        (62, 62, 2_000, (4, 4), True, False),
        (150, 150, 4, (4, 4), False, False),
        (810, 54, 77, (4, 4), True, False),
        (1_100, 1_100, 617, (3, 3), True, True),
        (2_000, 2_000, 30, (3, 3), False, False),
        (12_000, 12_000, 38, (2, 2), False, False),
        (5_000, 5_000, 784, (5, 1), False, True),
        (35_000, 300, 1_024, (2, 2), True, False),
    ],
)
def test_plan_matches_expected_values_by_data_shape(
    rows, independent, features, folds, has_few_rows, has_surrogate
):
    plan = build_plan(rows, independent, features)
    assert (plan.folds, plan.scored_folds) == folds
    assert (plan.has_few_rows, plan.swaps > 0) == (has_few_rows, has_surrogate)


def test_generation_budget_is_continuous_in_data_shape():
    shapes = [(rows, width) for rows in range(4, 3_100) for width in (5, 20, 30, 49, 199, 499)]
    for rows, width in shapes:
        plan = build_plan(rows, rows, width)
        for neighbour in (build_plan(rows + 1, rows + 1, width), build_plan(rows, rows, width + 1)):
            assert abs(plan.generations - neighbour.generations) <= 3


def test_population_size_decreases_smoothly_with_data_size_when_scores_are_exact():
    sizes = [build_plan(rows, math.inf, 15).population_size for rows in range(4, 200)]
    assert (sizes[0], sizes[-1]) == (50, 8)
    assert set(np.diff(sizes)) <= {0, -1, -2}


def test_exact_scores_get_more_generations():
    assert build_plan(10, math.inf, 15).generations > 10 * build_plan(10, 10, 15).generations


def test_result_records_plan_with_groups_as_independent_units():
    plan = (
        make_quick_selector()
        .fit(*make_planted_problem(240), groups=np.arange(240) // 4)
        .result_.plan
    )
    assert (plan["rows_per_feature"], plan["cells"], plan["folds"]) == (5, 240 * 12, 4)


def select_index(sizes_and_losses, pressure="auto", standard_error=0.0, **tradeoff):
    """Return the index of the selected candidate, at a margin of one standard error."""
    objective = Objective(Constraints([*map(str, range(101))]), pressure)
    candidates = [
        Candidate(np.arange(101) < size, ErrorEstimate(loss, np.zeros(2), "plain"))
        for size, loss in sizes_and_losses
    ]
    selected = select_candidate(
        candidates, Tradeoff(objective, **tradeoff), lambda *_: standard_error
    )
    return candidates.index(selected)


@pytest.mark.parametrize(
    ("small", "large", "expected"),
    [(41, 40, 0), (42, 40, 1), (1.2, 1, 0), (1, 0.2, 1), (98, 97.9, 0), (98, 97, 1)],
)
def test_automatic_price_of_doubling_falls_with_a_small_loss_or_gain(small, large, expected):
    assert select_index([(9, small), (19, large)]) == expected
    assert select_index([(39, small), (79, large)]) == expected


@pytest.mark.parametrize(("loss", "expected"), [(38.2, 0), (37, 1)])
def test_moving_from_the_reference_size_needs_a_larger_gain(loss, expected):
    assert select_index([(9, 40), (19, loss)]) == 1
    assert select_index([(9, 40), (19, loss)], reference_cost=9) == expected


@pytest.mark.parametrize(("max_loss", "expected"), [(10.4, 0), (10.5, 1), (11.9, 1), (12, 2)])
def test_tolerance_selects_the_smallest_mask_within_it(max_loss, expected):
    assert select_index([(3, 10), (2, 10.5), (1, 12)], max_loss=max_loss) == expected


@pytest.mark.parametrize(("pressure", "expected"), [(0.1, 0), (0.3, 1)])
def test_fixed_pressure_selects_best_fitness(pressure, expected):
    assert select_index([(11, 10), (1, 13)], pressure) == expected


@pytest.mark.parametrize(("loss", "expected"), [(9.1, 0), (8.9, 1)])
def test_challenger_must_win_by_the_margin(loss, expected):
    assert select_index([(5, 10), (5, loss)], 0.3, standard_error=1) == expected
