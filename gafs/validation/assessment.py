"""`assess`: the error of a selector on rows that took no part in its selection."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from gafs.config import SearchConfig
from gafs.data import Dataset
from gafs.evaluation.samples.folds import has_explicit_indices, resolve_cv
from gafs.exceptions import InvalidInputError
from gafs.ingestion import ingest_data
from gafs.parallel.pool import Pool
from gafs.search.problem import Problem
from gafs.search.progress import renumber_callbacks, warn_of_failures
from gafs.selector import GeneticSelector, collect_callbacks
from gafs.utils.clock import NO_DEADLINE, Deadline
from gafs.utils.storage import lock_path
from gafs.validation import nested_cv
from gafs.validation.nested_cv import NestedCVResult, run_nested_cv
from gafs.validation.pipelines import cross_validate_pipeline


@dataclass(frozen=True)
class Assessment:
    """The outcome of `assess`. Errors are percentages, and lower is better.

    Attributes
    ----------
    metric : str
        The name of the metric that defines the errors.
    fe : float
        The test error of each fold's own selection, over all folds.
    interval : (float, float)
        A 95% confidence interval for `fe`.
    fe_all_features, fe_constant : float
        The errors of the same model with all features, and of a dummy baseline, on the same rows.
    added_interval : (float, float)
        A paired 95% confidence interval for `fe` minus `fe_all_features`.
    found : bool
        Whether the selected features predict significantly better than chance.
    balanced_error : float or None
        The mean of the errors of the classes. None for other tasks.
    rows : int
        The number of test rows.
    n_selected : list of int
        The size of each fold's selection.
    frequency : ndarray
        For each column of X, the fraction of the folds that selected it.
    stability : float
        Nogueira's index: 1 if all folds agree, and about 0 for random selections.
    targets : dict
        The error of each target, if there are several.
    """

    metric: str
    fe: float
    interval: tuple[float, float]
    fe_all_features: float
    fe_constant: float
    added_interval: tuple[float, float]
    found: bool
    balanced_error: float | None
    rows: int
    n_selected: list[int]
    frequency: np.ndarray
    stability: float
    targets: dict[str, float]

    @classmethod
    def from_nested_cv(cls, nested: NestedCVResult) -> Assessment:
        error, baseline = nested.selected_error, nested.all_features_error
        difference = baseline and error.compute_difference_interval(baseline, nested.se_inflation)
        per_target = nested.metric.estimate_per_target(nested.fold_predictions, nested.rows)
        return cls(
            metric=nested.metric.name,
            fe=error.fe,
            interval=nested.interval,
            fe_all_features=baseline.fe if baseline else math.nan,
            fe_constant=nested.metric.compute_fe(nested.constant_predictions, nested.rows),
            added_interval=difference or (math.nan, math.nan),
            found=nested.is_significant,
            balanced_error=nested.balanced_error,
            rows=len(np.unique(nested.pooled_predictions.test)),
            n_selected=nested.n_selected,
            frequency=nested.frequency,
            stability=nested.compute_stability(),
            targets={name: estimate.fe for (name, _), estimate in per_target.items()},
        )


def assess(
    selector: GeneticSelector | Pipeline,
    X: Any,
    y: Any,
    cv: Any = 5,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    times: Any = None,
    **fit_params: Any,
) -> Assessment:
    """Estimate a selector's test error and stability by nested cross-validation.

    Parameters
    ----------
    selector : GeneticSelector, or a Pipeline that holds one
        A clone is fitted in each fold, and its `time_limit` applies to each. For a Pipeline,
        `frequency` refers to the features that reach the selector.
    X, y, sample_weight, groups, times, **fit_params
        As in `GeneticSelector.fit`.
    cv : int, splitter or list of splits, default=5
        The outer folds.

    Returns
    -------
    Assessment

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> assess(GeneticSelector("linear", generations=0, random_state=0), X, y, cv=2).found
    True
    """
    fit_params |= {"sample_weight": sample_weight, "groups": groups, "times": times}
    if isinstance(selector, Pipeline):
        return Assessment.from_nested_cv(cross_validate_pipeline(selector, X, y, cv, fit_params))
    with open_nested_cv(selector, X, y, cv, fit_params) as (_, nested, _, dataset):
        frequency = np.zeros(len(dataset.input_columns) or nested.rows.n_features)
        frequency[dataset.feature_indices or slice(None)] = nested.frequency
        return replace(Assessment.from_nested_cv(nested), frequency=frequency)


@contextmanager
def open_nested_cv(
    selector: GeneticSelector, X: Any, y: Any, cv: Any, fit_params: dict[str, Any]
) -> Iterator[tuple[Problem, NestedCVResult, Pool, Dataset]]:
    """Run nested cross-validation, and keep its pool open for further baselines."""
    if not isinstance(selector, GeneticSelector):
        raise InvalidInputError(f"selector must be a GeneticSelector, not {type(selector)}")
    if has_explicit_indices(selector.cv):
        raise InvalidInputError("selector.cv is a list of row numbers, which fits no outer fold")
    config = SearchConfig.from_selector(selector)
    inputs = ingest_data(config, X, y, fit_params, splitters=[cv, selector.cv])
    callbacks = renumber_callbacks(collect_callbacks(selector), inputs.dataset.feature_indices)
    seconds = Deadline.from_time_limit(config.time_limit).remaining_seconds
    with lock_path(config.checkpoint):
        problem = inputs.build_problem(nested_cv.get_fold_checkpoint(config.checkpoint, 0))
        folds = resolve_cv(cv, problem.rows, problem.seed)
        baselines = [nested_cv.make_all_features_baseline]
        with Pool(config.n_jobs) as pool:
            nested = run_nested_cv(problem, folds, pool, NO_DEADLINE, callbacks, None, seconds)
            warn_of_failures(*(result.failures for result in nested.results))
            [outcomes] = nested.evaluate_baselines(problem, baselines, pool, NO_DEADLINE)
            nested.all_features_outcomes = outcomes
            yield problem, nested, pool, inputs.dataset
