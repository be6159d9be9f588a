"""The parallel fits after a search: the model to save, and those that the test rows evaluate."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gafs.constraints import Indices, Mask
from gafs.evaluation.predictions import FoldPredictions
from gafs.evaluation.samples.folds import Fold
from gafs.parallel.pool import Failure, Pool
from gafs.result import Result
from gafs.search.problem import Problem
from gafs.search.progress import warn_of_failures
from gafs.utils.clock import Deadline
from gafs.validation.nested_cv import NestedCVResult, make_all_features_baseline, predict_baseline


class FinalFits(NamedTuple):
    model: Any
    warnings: list[Warning]  # the warnings from fitting `model`
    evaluation: NestedCVResult | None
    start_fe: float | None  # the test error of the `start` subset


class _Fit(NamedTuple):
    model: Any
    warnings: list[Warning]
    predictions: FoldPredictions | None


def run_final_fits(
    problem: Problem,
    result: Result,
    final_rows: Indices,
    holdout: Fold | None,
    nested: NestedCVResult | None,
    pool: Pool,
    deadline: Deadline,
) -> FinalFits:
    """Fit the model on `final_rows`, and evaluate it on `holdout`, or else by `nested`."""
    support, folds = result.support, [holdout] if holdout else nested.folds if nested else []
    baseline = partial(predict_baseline, factory=make_all_features_baseline, support=support)
    shared = holdout if holdout and np.array_equal(final_rows, holdout[0]) else None
    jobs: dict[Any, Any] = {"final": partial(_fit_model, support, final_rows, shared)}
    jobs |= {i: partial(baseline, fold=fold, deadline=deadline) for i, fold in enumerate(folds)}
    if holdout and not shared:
        jobs["tested"] = partial(_fit_model, support, holdout[0], holdout)
    if holdout and result.start:
        start_mask = np.isin(np.arange(len(support)), result.start["indices"])
        jobs["start"] = partial(_fit_model, start_mask, holdout[0], holdout)
    fits = dict(zip(jobs, pool.map(_run_job, problem, [*zip(jobs.values())]), strict=True))
    fits.setdefault("tested", fits["final"])

    final, tested, start = fits["final"], fits["tested"], fits.get("start")
    for outcome in (final, tested):
        if isinstance(outcome, Failure):
            raise outcome.to_exception("the model of the selected features failed")
    if holdout:
        nested = NestedCVResult(problem.rows, problem.metric, [support], [tested.predictions], [])
    if nested:
        nested.all_features_outcomes = [fits[index] for index in range(len(folds))]
    if isinstance(start, Failure):
        warn_of_failures({start.reason: 1})
        start = None
    start_fe = problem.metric.compute_fe([start.predictions], problem.rows) if start else None
    return FinalFits(final.model, final.warnings, nested, start_fe)


def _run_job(problem: Problem, job: Callable[[Problem], Any]) -> Any:
    return job(problem)


def _fit_model(support: Mask, train: Indices, fold: Fold | None, problem: Problem) -> _Fit:
    trainer, rows, metric = problem.trainer, problem.rows, problem.metric
    model, warnings = trainer.fit_final_model(rows, support, problem.seed, train)
    return _Fit(model, warnings, fold and trainer.predict_fold(model, rows, support, fold, metric))
