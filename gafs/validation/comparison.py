"""Compares gafs with standard baselines, at the same size, with the same model and test rows."""

import math
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline

from gafs.constraints import Mask
from gafs.evaluation.samples.folds import Fold
from gafs.evaluation.trainer import Trainer
from gafs.models.adapters.boosters import get_final_step
from gafs.models.adapters.column_remapping import has_column_params
from gafs.models.preprocessing.encoder import Encoder
from gafs.parallel.pool import Pool
from gafs.search.problem import Problem
from gafs.sections import ComparisonRow
from gafs.selector import GeneticSelector
from gafs.utils.clock import NO_DEADLINE, Deadline
from gafs.validation.assessment import open_nested_cv
from gafs.validation.baselines import BASELINES, select_by_baseline
from gafs.validation.nested_cv import FoldOutcome, NestedCVResult, find_failure_reason


def compare(
    selector: GeneticSelector,
    X: Any,
    y: Any,
    cv: Any = 5,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    times: Any = None,
    **fit_params: Any,
) -> pd.DataFrame:
    """Compare a selector with standard baselines by nested cross-validation.

    They are all features, random features, ANOVA, mutual information, mRMR, tree importance,
    boosting elimination, L1 and PCA. In each fold, every method gets the selector's size and model.
    They respect `keep` and `feature_groups`, except PCA, which needs every input.

    Parameters
    ----------
    selector, X, y, cv, sample_weight, groups, times, **fit_params
        As in `assess`. For a single hold-out, pass `cv=[(train_rows, test_rows)]`.

    Returns
    -------
    DataFrame
        A row for each `method`: the mean `n_features` that the model gets, the `n_measured` inputs
        that they need, the test error `fe`, and its 95% confidence interval from `low` to `high`.
        A method that fails has NaN, and the reason in `note`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> table = compare(GeneticSelector("linear", generations=0, random_state=0), X, y, cv=2)
    >>> table.method[:3].tolist()
    ['gafs', 'all features', 'random']
    """
    fit_params |= {"sample_weight": sample_weight, "groups": groups, "times": times}
    with open_nested_cv(selector, X, y, cv, fit_params) as (problem, nested, pool, _):
        return pd.DataFrame(build_comparison_rows(problem, nested, pool))


def build_comparison_rows(
    problem: Problem, nested: NestedCVResult, pool: Pool, deadline: Deadline = NO_DEADLINE
) -> list[ComparisonRow]:
    size, width = float(np.mean(nested.n_selected)), nested.rows.n_features
    methods = ["random", *BASELINES, "pca"]
    available = [m for m in methods if m != "boosting elimination" or find_spec("lightgbm")]
    factories = [partial(_make_baseline, name) for name in available]
    evaluated = nested.evaluate_baselines(problem, factories, pool, deadline)
    outcomes = dict(zip(available, evaluated, strict=True))

    def build_row(method: str, folds: list[Any], count: float, inputs: float) -> ComparisonRow:
        error = nested.estimate_error(folds, f"on {method}")
        low, high = error.compute_interval(nested.se_inflation) if error else (math.nan, math.nan)
        fe, note = error.fe if error else math.nan, _format_note(method, folds)
        return ComparisonRow(
            method=method, n_features=count, n_measured=inputs, fe=fe, low=low, high=high, note=note
        )

    return [
        build_row("gafs", nested.fold_predictions, size, size),
        build_row("all features", nested.all_features_outcomes, width, width),
        *(build_row(m, outcomes.get(m, []), size, width if m == "pca" else size) for m in methods),
    ]


def _format_note(method: str, outcomes: list[FoldOutcome]) -> str:
    if reason := find_failure_reason(outcomes):
        return f"The model failed on {method}: {reason}"
    if not outcomes:
        return f"{method.capitalize()} needs the boosting extra"
    if any(outcome is None for outcome in outcomes):
        return f"There was no time for {method}"
    return "PCA still needs every input measured" if method == "pca" else ""


def _make_baseline(name: str, problem: Problem, fold: Fold, support: Mask) -> tuple[Trainer, Mask]:
    model, size = problem.trainer.estimator, int(support.sum())
    if name != "pca":
        rows = problem.rows.take_rows(fold[0])
        mask = select_by_baseline(name, rows, problem.constraints, size, problem.seed)
        return problem.trainer, mask
    # Components have no names or categories, so steps that refer to columns are omitted.
    model = get_final_step(model) if has_column_params(model) else model
    steps = [("encode", Encoder()), ("pca", PCA(min(size, len(fold[0]) - 1))), ("model", model)]
    return Trainer(Pipeline(steps)), np.ones_like(support)
