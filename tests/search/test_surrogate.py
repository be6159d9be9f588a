import numpy as np
import pytest

from gafs.constraints import Constraints
from gafs.evaluation.design_matrix import DesignMatrix
from gafs.evaluation.samples.validation import check_rows
from gafs.evaluation.tasks import infer_task_type
from gafs.parallel.thread_limits import limit_blas_threads
from gafs.search.stages.annealing import anneal
from gafs.search.stages.teacher import RIDGE, Surrogate, SurrogateState, Teacher
from tests.helpers import make_low_rank_problem, make_planted_problem, make_quick_selector


def train_teacher(X, y, mask):
    rows, constraints = (
        check_rows(X, y, infer_task_type(y)),
        Constraints([*map(str, range(len(mask)))]),
    )
    teacher = Teacher(
        DesignMatrix(rows, np.arange(len(X)), constraints, False, 0), np.random.default_rng(0)
    )
    with limit_blas_threads():
        return teacher, teacher.train([mask])


@pytest.fixture(params=["two classes", "three classes", "numbers"])
def surrogate(request):
    rng, mask = np.random.default_rng(0), np.arange(20) < 6
    X = rng.normal(size=(400, 20)) @ (np.eye(20) + 0.3 * rng.normal(size=(20, 20)))
    targets = {"two classes": X[:, 0] > 0, "three classes": X[:, :3].argmax(1), "numbers": X[:, 0]}
    return Surrogate(*train_teacher(X, targets[request.param], mask), mask, rng)


def test_surrogate_loss_equals_teacher_loss_on_reconstructed_inputs(surrogate):
    teacher, mask = surrogate.teacher, np.arange(20) % 3 == 0
    selected = teacher.design.X[:, mask].astype(float)
    gram = selected.T @ selected + RIDGE * len(selected) * np.eye(mask.sum())
    reconstructed = surrogate.X[mask].T @ np.linalg.solve(gram, selected.T @ teacher.inputs)
    if teacher.design.is_single_label:
        expected = -(
            surrogate.targets.T * np.log(teacher.network.predict_proba(reconstructed))
        ).sum(axis=1)
    else:
        expected = (teacher.network.predict(reconstructed) - surrogate.targets[0]) ** 2
    assert SurrogateState(surrogate, mask).losses == pytest.approx(
        expected * surrogate.weights, abs=2e-3
    )


def test_rank_two_swap_update_equals_recomputation(surrogate):
    state = SurrogateState(surrogate, np.arange(20) % 3 == 0)
    removed, added = np.array([0, 9, 18]), np.array([1, 19, 7])
    changes = state.compute_swap_changes(removed, added, slice(50, 250))
    for change, swap in zip(changes, zip(removed, added, strict=True), strict=True):
        recomputed = SurrogateState(surrogate, state.mask ^ np.isin(np.arange(20), swap))
        assert change == pytest.approx((recomputed.losses - state.losses)[50:250], abs=2e-3)
        assert np.abs(change).max() > 0.02


def test_importance_sampled_loss_estimates_full_loss():
    mask = np.isin(np.arange(20), [2, 5, 7])
    teacher, parameters = train_teacher(*make_planted_problem(30_000, 20), mask)
    state = SurrogateState(Surrogate(teacher, parameters, mask, teacher.rng), mask)
    columns = teacher.design.get_columns(mask)
    slopes = np.linalg.solve(teacher.build_ridge_gram(columns), teacher.covariances[columns])
    probabilities = teacher.network.predict_proba(teacher.design.X[:, columns] @ slopes)
    full_loss = -np.log(probabilities[np.arange(30_000), teacher.design.strata]).mean()
    assert state.loss == pytest.approx(full_loss, rel=0.1)
    assert np.mean(state.losses / state.surrogate.weights) > 1.2 * full_loss


def test_annealing_replaces_noise_with_informative_features():
    start = np.isin(np.arange(40), [0, 1, 2, 37, 38, 39])
    teacher, parameters = train_teacher(*make_planted_problem(1_000, 40, range(6)), start)
    with limit_blas_threads():
        mask = anneal((teacher, teacher.design.constraints, 0), parameters, start, 600, 0.04, 0)
    assert np.flatnonzero(mask).tolist() == list(range(6))


def test_surrogate_stage_improves_on_its_initial_population_within_the_constraints():
    settings = {"keep": [199], "feature_groups": [[0, 50, 51], [1, 60]], "population_size": 2}
    selector = make_quick_selector("mlp", min_features=14, max_features=14, **settings)
    result = selector.fit(*make_low_rank_problem()).result_
    assert [stage["name"] for stage in result.stages] == ["least_squares", "surrogate", "model"]
    assert result.stages[1]["offspring_count"] == 4 and result.origin["stage"] == "surrogate"
    assert result.n_selected == 14 and result.support[199]
    assert len(set(result.support[[0, 50, 51]])) == len(set(result.support[[1, 60]])) == 1


def test_surrogate_stage_is_skipped_for_independent_columns():
    result = make_quick_selector().fit(*make_planted_problem(1_000, 200, range(12))).result_
    assert [stage["name"] for stage in result.stages] == ["least_squares", "model"]
