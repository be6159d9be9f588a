"""Selects features on the training rows of each fold, and evaluates them on its test rows."""

import math
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning

from gafs.constraints import Mask
from gafs.evaluation.error_estimate import ErrorEstimate
from gafs.evaluation.metrics import Metric, MisclassificationRate, SquaredError
from gafs.evaluation.predictions import FoldPredictions, concatenate_folds
from gafs.evaluation.samples.folds import Fold, Folds, compute_se_inflation
from gafs.evaluation.samples.time_blocks import assign_time_blocks, choose_block_count
from gafs.evaluation.samples.validated_data import ValidatedData
from gafs.evaluation.trainer import Trainer
from gafs.parallel.pool import Failure, Pool
from gafs.result import Result
from gafs.search.problem import Problem
from gafs.search.progress import Callback
from gafs.search.runner import select
from gafs.utils.clock import NO_DEADLINE, Deadline

SHORT_BLOCK_COUNT = 16
PERMUTATIONS = 8  # number of permutations that estimate the error under the null hypothesis

# Maps the problem, a fold and its selected mask to a baseline's trainer and mask.
type BaselineFactory = Callable[[Problem, Fold, Mask], tuple[Trainer, Mask]]
type FoldOutcome = FoldPredictions | Failure | None  # None if the deadline passed


@dataclass
class NestedCVResult:
    """For each fold: the mask that was selected without its test rows, and their predictions."""

    rows: ValidatedData
    metric: Metric
    supports: list[Mask]
    fold_predictions: list[FoldPredictions]
    all_features_outcomes: list[FoldOutcome]
    results: list[Result] = field(default_factory=list)

    @property
    def folds(self) -> Folds:
        return [(fold.train, fold.test) for fold in self.fold_predictions]

    @cached_property
    def se_inflation(self) -> float:
        return compute_se_inflation(self.folds)

    @cached_property
    def pooled_predictions(self) -> FoldPredictions:
        return concatenate_folds(self.fold_predictions)

    @cached_property
    def resampling_rows(self) -> ValidatedData:
        """`rows`, with blocks of time as their clusters if they have times."""
        rows, pooled = self.rows, self.pooled_predictions
        if rows.times is None:
            return rows
        return assign_time_blocks(rows, pooled.test, choose_block_count(rows, pooled))

    @cached_property
    def selected_error(self) -> ErrorEstimate:
        return self.metric.estimate_error(self.fold_predictions, self.resampling_rows)

    @cached_property
    def all_features_error(self) -> ErrorEstimate | None:
        return self.estimate_error(self.all_features_outcomes, "with all features")

    @cached_property
    def constant_predictions(self) -> list[FoldPredictions]:
        predict, folds = self.rows.predict_constant, self.fold_predictions
        return [replace(f, predictions=predict(f.train, len(f.test)), model=None) for f in folds]

    @property
    def interval(self) -> tuple[float, float]:
        return self.selected_error.compute_interval(self.se_inflation)

    @cached_property
    def is_significant(self) -> bool:
        """Whether the predictions beat a constant, and significantly beat their permutations."""
        is_better = self._test_permutations(self.resampling_rows)
        if is_better or self.rows.times is None:
            return is_better
        # With a trend there are too few independent blocks, so also permute within short blocks.
        rows = assign_time_blocks(self.rows, self.pooled_predictions.test, SHORT_BLOCK_COUNT)
        return self._test_permutations(rows, rows.cluster_ids)

    @property
    def balanced_error(self) -> float | None:
        if not self.rows.task.is_single_label:
            return None
        return MisclassificationRate(balanced=True).compute_fe(self.fold_predictions, self.rows)

    @property
    def n_selected(self) -> list[int]:
        return np.sum(self.supports, axis=1).tolist()

    @property
    def frequency(self) -> np.ndarray:
        """For each feature, the fraction of the folds that selected it."""
        return np.mean(self.supports, axis=0)

    def compute_stability(self, forced: Any = False) -> float:
        """Return the index of Nogueira, Sechidis and Brown (2018), without features in `forced`."""
        supports = np.array(self.supports)[:, ~np.broadcast_to(forced, len(self.supports[0]))]
        if len(supports) < 2:
            return math.nan
        null_variance = supports.mean() * (1 - supports.mean()) if supports.size else 0
        variance = supports.var(axis=0, ddof=1).mean() if null_variance else 0
        return float(1 - variance / (null_variance or 1))

    def estimate_error(self, outcomes: Sequence[Any], label: str) -> ErrorEstimate | None:
        """Return a baseline's error, or None unless it has predictions for every fold."""
        if reason := find_failure_reason(outcomes):
            warnings.warn(f"The model {label} failed: {reason}", FitFailedWarning, stacklevel=2)
        if sum(isinstance(outcome, FoldPredictions) for outcome in outcomes) < len(self.folds):
            return None
        return self.metric.estimate_error(list(outcomes), self.resampling_rows)

    def evaluate_baselines(
        self, problem: Problem, baselines: Sequence[BaselineFactory], pool: Pool, deadline: Deadline
    ) -> list[list[FoldOutcome]]:
        """Return the outcome of each of `baselines` in each fold."""
        selections = list(zip(self.folds, self.supports, strict=True))
        tasks = [(factory, *pair, deadline) for factory in baselines for pair in selections]
        outcomes = pool.map(predict_baseline, problem, tasks)
        return [*map(list, batched(outcomes, len(selections), strict=True))]

    def _test_permutations(self, rows: ValidatedData, block_ids: np.ndarray | None = None) -> bool:
        rng, folds = np.random.default_rng(0), self.fold_predictions
        permuted = [[f.permute_rows(rng, block_ids) for f in folds] for _ in range(PERMUTATIONS)]
        # The squared error detects a weak signal that a misclassification rate misses.
        for metric in [self.metric] + [SquaredError()] * self.metric.is_discrete:
            error = metric.estimate_error(folds, rows)
            if error.fe < metric.compute_fe(self.constant_predictions, rows):
                null = ErrorEstimate.average([metric.estimate_error(p, rows) for p in permuted])
                if error.is_significantly_lower(null, self.se_inflation):
                    return True
        return False


def run_nested_cv(
    problem: Problem,
    folds: Folds,
    pool: Pool,
    deadline: Deadline = NO_DEADLINE,
    callbacks: Sequence[Callback] = (),
    size: int | None = None,
    fold_seconds: float = math.inf,
) -> NestedCVResult:
    """Repeat the search in each of `folds`. With `size`, each takes that point of its front."""
    outcomes: list[Any] = [None] * len(folds)
    # For small searches, parallelism over folds is more efficient than over masks.
    if 1 < pool.n_workers <= len(folds) and not (pool.cluster or callbacks):
        batch_count = math.ceil(len(folds) / pool.n_workers)
        seconds = min(fold_seconds, deadline.remaining_seconds / batch_count)
        tasks = [(index, fold, seconds, size) for index, fold in enumerate(folds)]
        outcomes = pool.map(_search_fold, problem, tasks)
    # Rerun failed searches in this process, which raises their error or isolates a crashing mask.
    pending = [index for index, outcome in enumerate(outcomes) if not isinstance(outcome, tuple)]
    for count, index in enumerate(pending):
        seconds = min(fold_seconds, deadline.remaining_seconds / (len(pending) - count))
        outcomes[index] = _search_fold(problem, index, folds[index], seconds, size, pool, callbacks)
    results, predictions = map(list, zip(*outcomes, strict=True))
    supports = [result.support for result in results]
    return NestedCVResult(problem.rows, problem.metric, supports, predictions, [], results)


def get_fold_checkpoint(checkpoint: Path | None, fold_index: int) -> Path | None:
    return checkpoint and checkpoint.with_stem(f"{checkpoint.stem}-fold{fold_index + 1}")


def make_all_features_baseline(problem: Problem, fold: Fold, support: Mask) -> tuple[Trainer, Mask]:
    return problem.trainer, np.ones_like(support)


def predict_baseline(
    problem: Problem, factory: BaselineFactory, fold: Fold, support: Mask, deadline: Deadline
) -> FoldPredictions | None:
    if deadline.has_passed:
        return None
    trainer, support = factory(problem, fold, support)
    return trainer.fit_predict_fold(problem.rows, support, fold, problem.metric, problem.seed)


def find_failure_reason(outcomes: Sequence[FoldOutcome]) -> str | None:
    return next((outcome.reason for outcome in outcomes if isinstance(outcome, Failure)), None)


def _search_fold(
    problem: Problem,
    index: int,
    fold: Fold,
    seconds: float,
    size: int | None,
    pool: Pool | None = None,
    callbacks: Sequence[Callback] = (),
) -> tuple[Result, FoldPredictions]:
    path = get_fold_checkpoint(problem.config.checkpoint, index)
    deadline = Deadline(time.time() + seconds)
    with nullcontext(pool) if pool else Pool(1) as pool:
        fold_problem = problem.take_rows(fold[0])
        result = select(fold_problem, pool, path, deadline, callbacks, size is not None)
        if size is not None:
            sizes = [point["n_selected"] for point in result.front]
            result = result.with_size(min(sizes, key=lambda other: abs(math.log(other / size))))
        [predictions] = pool.map(_predict_fold, problem, [(result.support, fold)])
    if isinstance(predictions, Failure):
        raise predictions.to_exception("the model of the selected features failed")
    return result, predictions


def _predict_fold(problem: Problem, support: Mask, fold: Fold) -> FoldPredictions:
    trainer = problem.trainer
    return trainer.fit_predict_fold(problem.rows, support, fold, problem.metric, problem.seed)
