"""The least-squares stage, on problems whose informative columns are known."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression

from gafs import GeneticSelector
from gafs.search.closed_form.criterion import Criterion, Sample, Terms
from tests.helpers import Centroids, make_planted_problem, make_quick_selector


def select(X, y, estimator="linear", fit_params=None, **settings):
    selector = GeneticSelector(estimator, generations=2, random_state=0, **settings)
    return selector.fit(X, y, **fit_params or {}).result_


@pytest.mark.parametrize("seed", range(5))
def test_criterion_matches_weighted_least_squares(seed):
    rng = np.random.default_rng(seed)
    X, Y, weights = rng.normal(size=(80, 12)), rng.normal(size=(80, 2)), rng.random(80)
    genes = np.array([rng.integers(0, 6, 12), rng.choice([-1, -1, 0, 5], 12), [-1] * 12])
    criterion, mask = Criterion(Terms(X, genes), Sample(Y, weights, 80, 2), 6), np.arange(6) != 3
    columns = (genes != 3).all(axis=0)
    model = LinearRegression().fit(X[:, columns], Y, weights)
    rss = weights @ (Y - model.predict(X[:, columns])) ** 2
    total = weights @ (Y - np.average(Y, axis=0, weights=weights)) ** 2
    assert criterion.fit(mask).rss == pytest.approx(rss.sum() / total.sum())
    removed = np.flatnonzero(mask)
    expected = [criterion.compute_error(mask & (np.arange(6) != gene)) for gene in removed]
    assert criterion.estimate_removal_errors(mask, removed) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("compute_target", "expected"),
    [
        (lambda X: X[:, 3] ** 2 + np.sin(3 * X[:, 8]), [3, 8]),
        (lambda X: X[:, 3] * X[:, 140], [3, 140]),
        (lambda X: np.sign(X[:, [3, 8, 140]]).prod(axis=1), [3, 8, 140]),
        (lambda X: np.where(X[:, 3] > 0, X[:, 8], X[:, 140]), [3, 8, 140]),
    ],
)
def test_nonlinear_terms_are_found_without_real_fits(compute_target, expected):
    X = make_planted_problem(900, 150)[0]
    result = select(
        X, compute_target(X) + 0.3 * np.random.default_rng(1).normal(size=900), "mlp-regressor"
    )
    assert (result.indices, result.origin["stage"]) == (expected, "least_squares")


def make_survival_target(X):
    times = np.random.default_rng(1).exponential(np.exp(-X[:, [2, 5, 7]].sum(axis=1)))
    return np.rec.fromarrays([times < 3, np.minimum(times, 3)], names="died,days")


@pytest.mark.parametrize(
    ("estimator", "make_target"),
    [
        ("linear", lambda X: X[:, [2, 5, 7]].argmax(axis=1)),
        ("linear", lambda X: (X[:, [2, 5, 7]] > 0).astype(int)),
        ("linear-regressor", lambda X: X[:, [2, 5, 7]]),
        ("linear-survival", make_survival_target),
    ],
)
def test_every_task_is_solved_by_least_squares(estimator, make_target):
    X = make_planted_problem(400, 200)[0]
    result = select(X, make_target(X), estimator)
    assert (result.indices, result.origin["stage"]) == ([2, 5, 7], "least_squares")


def test_categories_missing_values_and_sparse_input_are_solved_by_least_squares():
    X, y = make_planted_problem(500, 60)
    frame = pd.DataFrame(X).add_prefix("x")
    frame["x2"], frame["x5"] = pd.qcut(X[:, 2], 12).astype(str), frame.x5.mask(X[:, 5] > 1)
    for table in (frame, sparse.csr_array(np.where(np.abs(X) > 0.5, X, 0))):
        result = select(table, y)
        assert (result.indices, result.origin["stage"]) == ([2, 5, 7], "least_squares")


def test_repeated_measures_do_not_make_noise_significant():
    X, y = make_planted_problem(90, 25, informative=(2,))
    y, groups = X[:, 2] + make_planted_problem(90, 25, seed=1)[0][:, 0], np.arange(90).repeat(20)
    X = X[groups] + 0.1 * make_planted_problem(1_800, 25, seed=2)[0]
    result = select(X, y[groups], "linear-regressor", {"groups": groups})
    assert (result.indices, result.origin["stage"]) == ([2], "least_squares")


def test_seed_and_column_order_do_not_change_the_subset():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 30)).repeat(10, axis=1) + 0.5 * rng.normal(size=(90, 300))
    y, subsets = X[:, :40].sum(axis=1) + 10 * rng.normal(size=90) > 0, set()
    for seed in range(3):
        order = rng.permutation(300)
        selector = GeneticSelector("linear", random_state=seed).fit(X[:, order], y)
        subsets.add(frozenset(order[selector.result_.indices]))
        assert selector.result_.stages[0]["offspring_count"] >= 200
    assert len(subsets) == 1


def test_many_weak_features_win_by_cross_validation():
    X, y = make_planted_problem(400, 300, informative=range(100))
    X[:, :100] += 0.3 * y[:, None]
    result = select(X, y)
    sizes = np.array([point["n_selected"] for point in result.front])
    assert 30 < result.n_selected < 200 and result.rehearsal["size"] == result.n_selected
    assert np.mean(np.array(result.indices) < 100) > 0.6 and (sizes[1:] <= 3 * sizes[:-1]).all()


@pytest.mark.parametrize("shape", [(60, 400), (60, 9_000)])
def test_wide_noise_selects_few_features(shape):
    assert select(make_planted_problem(*shape)[0], np.arange(60) % 2).n_selected <= 3


def test_small_sample_selects_nonlinear_feature():
    for X in (make_planted_problem(200, 30, seed=seed)[0] for seed in range(4)):
        y = X[:, 2] + X[:, 5] + X[:, 9] ** 2 > 1
        assert {2, 5, 9} <= set(
            make_quick_selector("mlp", min_features=4, max_features=4).fit(X, y).result_.indices
        )


def test_small_sample_prefers_cheaper_duplicate_feature():
    X = make_planted_problem(200, 30)[0]
    X[:, 20] = X[:, 2]
    selector = make_quick_selector(min_features=6, max_features=6, feature_costs={2: 100})
    assert set(selector.fit(X, X[:, 2] ** 2 > 0.5).result_.indices) & {2, 20} == {20}


def test_small_sample_ranking_and_fits_use_sample_weight():
    X, is_first_half = make_planted_problem(280, 30)[0], np.arange(280) < 140
    y = np.where(is_first_half, X[:, 2], X[:, 5]) ** 2 > 0.5
    selector = make_quick_selector(min_features=4, max_features=4)
    for is_heavy, expected_column in ((is_first_half, 2), (~is_first_half, 5)):
        with mock.patch.object(Centroids, "fit", autospec=True, side_effect=Centroids.fit) as fit:
            selector.fit(X, y, sample_weight=np.where(is_heavy, 1, 0.02))
        assert {frozenset(call.kwargs["sample_weight"]) for call in fit.call_args_list} == {
            frozenset([1, 0.02])
        }
        assert set(selector.result_.indices) & {2, 5} == {expected_column}


@pytest.mark.parametrize("cost", [20, 1_000])
def test_small_sample_adds_no_cheap_noise_to_costly_feature(cost):
    for seed in range(3):
        selector = GeneticSelector("linear", feature_costs={2: cost}, random_state=0)
        assert selector.fit(*make_planted_problem(120, 30, (2, 5), seed)).result_.indices == [2, 5]
