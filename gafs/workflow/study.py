"""`study`: hold out test rows, select on the other rows, and evaluate the selection."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from gafs.config import SearchConfig
from gafs.data.split import Split
from gafs.evaluation.design_matrix import DesignMatrix
from gafs.evaluation.samples.folds import OUTER_FOLDS, has_explicit_indices, make_folds
from gafs.evaluation.tasks import Task, infer_task_type
from gafs.exceptions import InvalidInputError, StorageError
from gafs.ingestion import Inputs, ingest_data
from gafs.inspection.leakage_detection import detect_target_leakage
from gafs.inspection.substitutes import evaluate_substitutes
from gafs.models.registry import MODEL_REGISTRY
from gafs.parallel.pool import Pool, start_pool
from gafs.parallel.thread_limits import emit_warnings
from gafs.result import Result, SearchInterrupted
from gafs.search.checkpoint import resume_config
from gafs.search.fingerprint import compute_digest, fingerprint, fingerprint_rows
from gafs.search.problem import Problem, resolve_task_type
from gafs.search.progress import Callback, renumber_callbacks, warn_of_failures
from gafs.search.runner import select
from gafs.selector import GeneticSelector, collect_callbacks
from gafs.utils.checks import check_choice
from gafs.utils.clock import Deadline
from gafs.utils.storage import lock_path
from gafs.validation.comparison import build_comparison_rows
from gafs.validation.nested_cv import NestedCVResult, run_nested_cv
from gafs.workflow import result_sections
from gafs.workflow.final_fits import run_final_fits
from gafs.workflow.holdout import compute_split_digest, restore_rows, split_rows
from gafs.workflow.predictor import Predictor
from gafs.workflow.result_sections import build_stability_section

MAX_INSPECTED_ROWS = 4_000  # rows used to screen for substitutes and target leakage


def study(
    selector: GeneticSelector,
    X: Any,
    y: Any = None,
    *,
    test: Any = None,
    assess: bool = False,
    compare: bool = False,
    task: str | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    times: Any = None,
    **fit_params: Any,
) -> Result:
    """Select features, estimate their test error, and train the final model, as the command does.

    A built-in model becomes a classifier or a regressor according to the target.

    Parameters
    ----------
    selector : GeneticSelector
        Provides the parameters, and is not modified.
    X, y, sample_weight, groups, times, **fit_params
        As in `GeneticSelector.fit`. X may also be a Dataset from `gafs.data.load`, with no y.
    test : (X, y), optional
        The test set. By default a quarter of the rows are held out; with few rows, the estimate
        comes from nested cross-validation.
    assess : bool, default=False
        Add nested cross-validation, and the stability of the selection.
    compare : bool, default=False
        Add the baselines.
    task : {"classification", "regression"}, optional
        For a built-in model, overrides the task that the target's values imply.

    Returns
    -------
    Result
        With `test`, `removal`, `substitutes` and `model`. `gafs.report.write_report` renders it.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> study(GeneticSelector("linear", generations=0, random_state=0), X, y).test["found"]
    True
    """
    deadline = Deadline.from_time_limit(selector.time_limit)
    config = SearchConfig.from_selector(selector)
    fit_params |= {"sample_weight": sample_weight, "groups": groups, "times": times}
    inputs = ingest_data(config, X, y, fit_params, test, [config.cv])
    with lock_path(config.checkpoint):
        job = Study(inputs, task)
        with start_pool(config.n_jobs) as pool:
            result = job.run(pool, deadline, assess, compare, collect_callbacks(selector))
    emit_warnings(job.fit_warnings)
    return result


class Study:
    """A validated and split dataset with its search. Only `run` trains models."""

    def __init__(
        self,
        inputs: Inputs,
        task: str | None,
        stored: Split | None = None,
        inherited: Split | None = None,
    ) -> None:
        """`stored` is a resumed run's own split; `inherited` is that of the run it starts from."""
        dataset, config = inputs.dataset, resume_config(inputs.config, inputs.config.checkpoint)
        task_type = choose_task(config, dataset.y, task)
        if stored:
            self.rows, self.split = restore_rows(inputs, task_type, stored), stored
        else:
            self.rows, self.split = split_rows(replace(inputs, config=config), task_type, inherited)
        self.fold = self.split.holdout
        self.dataset = replace(dataset, notes=dataset.notes + self.split.notes)
        self.fit_warnings: list[Warning] = []
        self.is_start_fitted = False  # whether `start` was selected on these training rows
        if dataset.whole_population:
            config = replace(config, cv=[self.fold])
        elif has_explicit_indices(config.cv):
            raise InvalidInputError(
                f"cv must be None, an int or a splitter, not {type(config.cv).__name__}: study() "
                "holds out test rows, so a list of row numbers is invalid"
            )
        elif dataset.n_validation and dataset.test and config.cv is None:
            fold = np.split(np.arange(len(dataset.y)), [-dataset.n_validation])
            config = replace(config, cv=[fold])
        if config.estimator == "lenet" and dataset.image_shape:
            params = {"image_shape": dataset.image_shape} | (config.estimator_params or {})
            config = replace(config, estimator_params=params)
        training = self.rows if self.fold is None else self.rows.take_rows(self.fold[0])
        self.problem = Problem.from_config(config, training, dataset.names)

    @cached_property
    def digests(self) -> dict[str, str]:
        """The digests on which every file of a run directory must agree."""
        identity, dataset = self.problem.identity, self.dataset
        test = self.rows.take_rows(self.fold[1] if self.fold else np.arange(0))
        test_features = fingerprint_rows(test.X, test.row_indices) if len(test) else None
        return {
            "columns": compute_digest([dataset.input_columns, dataset.names]),
            "training rows": compute_digest(identity["data"]),
            "test rows": compute_digest([test_features, fingerprint(test.y, test.weights)]),
            "split": compute_split_digest(self.split),
            "scorer": compute_digest([identity["scoring"], identity["positive"]]),
        }

    @property
    def method(self) -> str:
        """The method that estimates the test error."""
        if self.dataset.whole_population:
            return "population"
        return "nested" if self.fold is None else "hold-out"

    def add_outer_folds(self) -> None:
        """Draw the folds of the nested cross-validation, unless `split` has them."""
        if self.split.outer_folds is None:
            folds = make_folds(self.problem.rows, OUTER_FOLDS, self.problem.seed)
            self.split = replace(self.split, outer_folds=folds)

    def run(
        self,
        pool: Pool,
        deadline: Deadline,
        assess: bool = False,
        compare: bool = False,
        callbacks: Sequence[Callback] = (),
        on_stage: Callable[[str], None] = lambda stage: None,
        picked: Result | None = None,
    ) -> Result:
        """Search and evaluate. With `picked`, a point of an earlier front, only evaluate."""
        callbacks = renumber_callbacks(callbacks, self.dataset.feature_indices)
        result, problem = picked and _to_search_indices(picked), self.problem
        is_nested = self.method == "nested" or (assess and self.method == "hold-out")
        # Reserve time for the fit on all features, which is slower than any candidate's.
        seconds = deadline.remaining_seconds
        reserve = max(min(0.4 * seconds, 3 + 0.1 * seconds, 300), min(seconds / 2, 1_500) * compare)
        search_deadline = deadline.subtract_seconds(reserve)
        try:
            first_deadline = search_deadline.take_fraction(1 / (1 + OUTER_FOLDS * is_nested))
            checkpoint, nested = problem.config.checkpoint, None
            result = result or select(problem, pool, checkpoint, first_deadline, callbacks)
            if is_nested:
                nested = self._run_nested_cv(result, pool, search_deadline, on_stage)
            warn_of_failures(*(r.failures for r in [result, *(nested.results if nested else ())]))
            on_stage("Scoring the test rows")
            problem = replace(problem, rows=self.rows)  # `self.rows` includes the test rows
            final_rows = np.flatnonzero(self.rows.is_input_row)
            fits = run_final_fits(problem, result, final_rows, self.fold, nested, pool, deadline)
            self.fit_warnings, evaluation = fits.warnings, fits.evaluation
            if evaluation:
                result.test = result_sections.build_test_section(evaluation, self.method)
            result.start = result.start and result.start | {"test_fe": fits.start_fe}
            if nested:
                result.stability = build_stability_section(nested, problem.constraints)
            if not self.dataset.image_shape:
                self._inspect_features(result, pool, deadline)
            if compare and evaluation:
                on_stage("Training the baselines")
                result.comparison = build_comparison_rows(problem, evaluation, pool, deadline)
        except KeyboardInterrupt as interrupt:
            best = result or getattr(interrupt, "result", None)
            raise SearchInterrupted(best and self._finalize_result(best)) from None
        result = self._finalize_result(result)
        result.model = Predictor(result, fits.model)
        return result

    def _run_nested_cv(
        self, result: Result, pool: Pool, deadline: Deadline, on_stage: Callable[[str], None]
    ) -> NestedCVResult | None:
        on_stage(f"Repeating the selection inside {OUTER_FOLDS} folds")
        problem = replace(self.problem, start=None) if self.is_start_fitted else self.problem
        size = result.n_selected if result.picked else None
        try:
            self.add_outer_folds()
            return run_nested_cv(problem, self.split.outer_folds or [], pool, deadline, size=size)
        except StorageError:
            raise
        except InvalidInputError as error:  # a fold is too small, but the selection is still valid
            self.dataset.notes.append(note := f"No nested estimate, since inside a fold {error}.")
            on_stage(note)
            return None

    def _inspect_features(self, result: Result, pool: Pool, deadline: Deadline) -> None:
        problem, constraints = self.problem, self.problem.constraints
        order = np.random.default_rng(problem.seed).permutation(len(problem.rows))
        sample = order[:MAX_INSPECTED_ROWS]
        mask = constraints.build_mask(result.indices, "indices")
        required, is_balanced = (
            constraints.with_required_genes(mask),
            problem.metric.balanced is True,
        )
        design = DesignMatrix(problem.rows, sample, required, is_balanced, problem.seed)
        result.giveaway = detect_target_leakage(problem, design, mask)
        outcome = evaluate_substitutes(problem, result, design, pool, deadline)
        result.removal, result.substitutes = outcome

    def _finalize_result(self, result: Result) -> Result:
        """Add the data section, and renumber the indices to count the excluded columns too."""
        dataset = self.dataset
        test_y = self.rows.y[self.fold[1] if self.fold and self.method == "hold-out" else []]
        data = result_sections.build_data_section(dataset, self.problem.rows, test_y, result.front)
        column_count = len(dataset.input_columns) or result.n_features_in
        result = result.renumber(dataset.feature_indices, column_count)
        return replace(result, data=data, digests=self.digests)


def choose_task(config: SearchConfig, y: Any, task: str | None) -> type[Task]:
    """Return the task: from `y` for a built-in model with a regressor, else from the estimator."""
    name = "mlp" if config.estimator is None else config.estimator
    task = task and check_choice("task", task, ("classification", "regression"))
    if isinstance(name, str) and f"{name}-regressor" in MODEL_REGISTRY:
        return infer_task_type(y, task)
    task_type = resolve_task_type(config, y)
    if task and task_type is not infer_task_type(y, task):
        raise InvalidInputError(f"the task is {task}, but this evaluator does {task_type.name}")
    return task_type


def _to_search_indices(result: Result) -> Result:
    indices = result.data["positions"] if result.data else None
    inverse = indices and {column: index for index, column in enumerate(indices)}
    return replace(result.renumber(inverse, None), data=None, interrupted=False)
