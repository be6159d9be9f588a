"""The scikit-learn estimator for feature selection."""

import sys
from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_array, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from gafs.config import SearchConfig
from gafs.data import Dataset
from gafs.data.dataset_rows import build_rows
from gafs.evaluation.samples.validation import check_features, check_rows
from gafs.exceptions import InvalidInputError, MissingExtraError, reject_invalid_input
from gafs.ingestion import ingest_data
from gafs.models.adapters.boosters import call_method
from gafs.models.model_spec import ModelSpec
from gafs.parallel.pool import start_pool
from gafs.parallel.thread_limits import emit_warnings
from gafs.result import Result, SearchInterrupted
from gafs.search import progress
from gafs.search.problem import Problem, build_model_spec
from gafs.search.runner import select
from gafs.utils import frames
from gafs.utils.clock import Deadline
from gafs.utils.storage import lock_path


def _delegate_if_available(method: str) -> Any:
    def has_method(selector: Any) -> bool:
        fitted = getattr(selector, "estimator_", None)
        return hasattr(selector._build_spec().estimator if fitted is None else fitted, method)

    return available_if(has_method)


@dataclass(eq=False, repr=False)
class GeneticSelector(SelectorMixin, MetaEstimatorMixin, BaseEstimator):
    """Select features with a genetic algorithm that minimises C·FS + (1 − C)·FE.

    FS is the fraction of the features (or of their cost) that is selected, and FE is the
    cross-validated error of a model trained on them, both in percent.

    Parameters
    ----------
    estimator : estimator or str, optional
        Any scikit-learn estimator or pipeline, or a name for `gafs.models.make_model`. It
        determines the task. None is the MLP classifier; "mlp-regressor" is the MLP regressor.
    pressure : float or "auto", default="auto"
        C, from 0 (only the error counts) to 1 (only the size counts). "auto" requires each
        doubling of the size to reduce the loss by a fixed amount, and records a matching C in
        `result_.pressure`. Under "classic" with no tolerance, "auto" means 0.3.
    tolerance : float, optional
        With "auto", the percentage points of FE that a smaller subset may lose.
    min_features, max_features : int, optional
        Limits on the size of every mask. Equal limits request an exact size.
    scoring : str or scorer, optional
        By default: error; balanced error if one class has over 80% of the rows; or 1 − R².
    positive : label, optional
        The positive class of a scorer such as "f1". By default 1, or else the minority class.
    cv : int, splitter or list of splits, optional
        The cross-validation for FE. An integer means shuffled folds that respect `groups` and
        `times`. The default depends on the shape of the data.
    strategy : {"guided", "classic"}, default="guided"
        "classic" uses only uniform crossover and bit-flip mutation.
    time_limit : float, optional
        Seconds for the whole fit, exceeded by at most about one model fit.
    checkpoint : path, optional
        A file for the state of the search. If it exists, the search resumes from it.
    n_jobs : int, optional
        The number of joblib workers; -1 is all cores. It never changes the result.
    random_state : int, optional
        The seed. By default one is drawn, and recorded in `result_.seed`.
    population_size, generations, patience, tournament_size : int, optional
        The budget and the tournament of every stage. Each stops after `patience` generations
        without improvement. The defaults depend on the strategy and on the number of rows.
    crossover_probability, mutation_probability : float, optional
        The probability that two parents are crossed (0.6), and that an offspring mutates (0.8).
    keep : list of names or indices, optional
        Features that every subset must include.
    start : list of names or indices, optional
        A subset for the initial population. It is not forced; `result_.start` has its score.
    include : list of names or indices, optional
        Columns that may be selected although they look like ids, row counters or dates.
    detect_groups : bool, default=True
        Keep the rows of one subject, and near-duplicate rows, on one side of every split.
    feature_groups : list of lists, or dict of lists, optional
        Features that are selected together. Sizes still count single features.
    feature_costs : array or dict, optional
        Makes FS a fraction of the total cost. A feature that a dict omits costs 1.
    masking : {"drop", "zero"}, optional
        Whether unselected inputs are removed (the default) or set to 0.
    binarize : bool, default=False
        Threshold the inputs at the midpoint of their training range.
    estimator_params : dict, optional
        Parameters for the estimator, such as those of a named model.
    search_params : dict, optional
        Estimator parameters for candidates only, such as fewer epochs. Named models have defaults.
    callbacks : list of callable, optional
        Each receives every generation's record, and stops the search by returning True.
    verbose : bool, default=False
        Print a line to stderr for each generation.

    Attributes
    ----------
    support_ : ndarray of bool
        The mask of the selected columns of X.
    estimator_ : estimator
        The estimator, fitted on all rows of the selected features.
    fitness_ : float
        A validation score, which selection biases optimistically; `assess` estimates the error.
    front_ : list of dict
        The Pareto front: `n_selected`, `fe` and `indices` of the best mask at each size.
    history_ : list of dict
        One record for each generation.
    result_ : Result
        The complete outcome.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> GeneticSelector(max_features=1, random_state=0).fit(X, y).transform(X).shape
    (150, 1)
    """

    # Request this metadata by default, as scikit-learn's group splitters do.
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True, "times": True}

    estimator: Any = None
    _: KW_ONLY
    pressure: float | str = "auto"
    tolerance: float | None = None
    min_features: int = 1
    max_features: int | None = None
    scoring: Any = None
    positive: Any = None
    cv: Any = None
    strategy: str = "guided"
    time_limit: float | None = None
    checkpoint: Any = None
    n_jobs: int | None = None
    random_state: Any = None
    population_size: int | None = None
    generations: int | None = None
    patience: int | None = None
    tournament_size: int | None = None
    crossover_probability: float | None = None
    mutation_probability: float | None = None
    keep: Any = None
    start: Any = None
    include: Any = None
    detect_groups: bool = True
    feature_groups: Any = None
    feature_costs: Any = None
    masking: str | None = None
    binarize: bool = False
    estimator_params: dict[str, Any] | None = None
    search_params: dict[str, Any] | None = None
    callbacks: Any = None
    verbose: bool = False

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        times: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Search for the best mask, then fit the estimator on it.

        Ids, row counters and dates are excluded, and dependent rows are grouped, with a warning.

        Parameters
        ----------
        X : array, sparse matrix, or pandas or polars frame, of shape (rows, features)
            An array may have a third axis: the channels of a feature, such as a pixel's colours.
        y : array of shape (rows,) or (rows, targets), or records of (event, time)
        sample_weight : array of shape (rows,), optional
            Weights for both the training and the error.
        groups : array of shape (rows,), optional
            Rows of one group stay on one side of every split.
        times : array of shape (rows,), optional
            Every split trains on the past and scores on the future.
        **fit_params
            For the estimator's `fit`. `eval_set` is restricted to the columns of each mask.

        Returns
        -------
        self
        """
        deadline = Deadline.from_time_limit(self.time_limit)
        config = SearchConfig.from_selector(self)
        fit_params |= {"sample_weight": sample_weight, "groups": groups, "times": times}
        inputs = ingest_data(config, X := check_features(X), y, fit_params)
        indices, column_count = inputs.dataset.feature_indices, X.shape[1]
        callbacks, result = progress.renumber_callbacks(collect_callbacks(self), indices), None
        try:
            with lock_path(config.checkpoint):
                problem = inputs.build_problem(config.checkpoint)
                with start_pool(self.n_jobs) as pool:
                    result = select(problem, pool, config.checkpoint, deadline, callbacks)
            progress.warn_of_failures(result.failures)
            renumbered = result.renumber(indices, column_count)
            return self._fit_estimator(problem, renumbered, X, y, inputs.dataset)
        except KeyboardInterrupt as interrupt:
            best = result or getattr(interrupt, "result", None)
            raise SearchInterrupted(best and best.renumber(indices, column_count)) from None

    def with_size(
        self, size: int, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any
    ) -> Self:
        """Return a fitted selector for the point of `front_` with `size` features, with no search.

        Its test error is unbiased only if `size` was chosen without looking at that error.

        Parameters
        ----------
        size : int
            The `n_selected` of a point of `front_`.
        X, y, sample_weight, **fit_params
            As in `fit`: the rows on which its estimator is trained.

        Returns
        -------
        GeneticSelector
        """
        X, result = self._check_input(X), self.result_.with_size(size)
        config = replace(SearchConfig.from_selector(self), cv=None, random_state=result.seed)
        fit_params |= {"sample_weight": sample_weight}
        inputs = ingest_data(config, X, y, fit_params, detect=lambda _: self._identifiers)
        rows = build_rows(inputs.dataset, self._task_type, inputs.fit_params, is_new_run=False)[0]
        problem = Problem.from_config(inputs.config, rows, inputs.dataset.names)
        return copy(self)._fit_estimator(problem, result, X, y, inputs.dataset)

    def transform(self, X: Any) -> Any:
        """Reduce X to the selected columns.

        Parameters
        ----------
        X : array, sparse matrix or frame, with the columns that `fit` had

        Returns
        -------
        array, sparse matrix or frame
            A polars frame, or a DataFrame with a non-numeric column, stays a frame.
        """
        check_is_fitted(self)
        dtypes = X.dtypes if isinstance(X, pd.DataFrame) else ()
        is_numeric = all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes)
        if not is_numeric or frames.is_polars(X) or getattr(X, "ndim", 2) == 3:
            return frames.build_model_input(self._check_input(X), self.support_)
        return super().transform(frames.align_numeric_labels(X, self._column_labels))

    def predict(self, X: Any) -> np.ndarray:
        """Predict with `estimator_`.

        Parameters
        ----------
        X : array, sparse matrix or frame, with the columns that `fit` had

        Returns
        -------
        ndarray of shape (rows,) or (rows, targets)
        """
        return self._call_estimator("predict", X)

    @_delegate_if_available("predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict class probabilities with `estimator_`.

        Parameters
        ----------
        X : array, sparse matrix or frame, with the columns that `fit` had

        Returns
        -------
        ndarray of shape (rows, classes)
        """
        return self._call_estimator("predict_proba", X)

    @_delegate_if_available("decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        """Compute the decision function of `estimator_`.

        Parameters
        ----------
        X : array, sparse matrix or frame, with the columns that `fit` had

        Returns
        -------
        ndarray of shape (rows,) or (rows, classes)
        """
        return self._call_estimator("decision_function", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score `estimator_`.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        float
            Accuracy, R² or concordance.
        """
        selected = self._select_model_input(X)
        frames.check_same_order(X, y=y, sample_weight=sample_weight)
        if hasattr(self.estimator_, "score"):
            params = {} if sample_weight is None else {"sample_weight": sample_weight}
            return self.estimator_.score(selected, y, **params)
        rows = check_rows(selected, y, self._task_type, sample_weight)
        return rows.task.compute_default_score(self.estimator_, rows)

    @property
    def classes_(self) -> np.ndarray:
        """The class labels of `estimator_`."""
        return self.estimator_.classes_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "support_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        try:
            spec = self._spec if hasattr(self, "_spec") else self._build_spec()
            inner = get_tags(spec.estimator)
        except InvalidInputError, MissingExtraError, TypeError, AttributeError:
            return tags  # `fit` reports an invalid estimator; repr and clone must not raise
        tags.estimator_type = inner.estimator_type
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        # scikit-learn's multilabel checks assume a decision threshold of 0.5, so disable them.
        tags.target_tags.multi_output = not tags.classifier_tags
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        tags.input_tags.sparse = inner.input_tags.sparse
        tags.input_tags.allow_nan = not spec.rejects_nan
        return tags

    def _build_spec(self) -> ModelSpec:
        return build_model_spec(SearchConfig.from_selector(self))

    def _fit_estimator(
        self, problem: Problem, result: Result, X: Any, y: Any, dataset: Dataset
    ) -> Self:
        rows, support = problem.rows, result.support[dataset.feature_indices or slice(None)]
        labels = rows.task.restore_labels(rows.y, y, rows.row_indices)
        estimator, messages = problem.trainer.fit_final_model(rows, support, problem.seed, y=labels)
        emit_warnings(messages)
        validate_data(self, X, skip_check_array=True)
        self._spec, self._rejects_nan = problem.model, problem.model.rejects_nan
        self._feature_indices, self._column_labels = dataset.feature_indices, dataset.column_labels
        self._task_type = type(rows.task)
        self._identifiers = replace(dataset.identifiers, groups=None)
        self.result_, self.estimator_, self.support_ = result, estimator, result.support
        self.fitness_, self.front_, self.history_ = result.fitness, result.front, result.history
        return self

    def _call_estimator(self, method: str, X: Any) -> np.ndarray:
        selected = self._select_model_input(X)
        return call_method(self.estimator_, method, selected)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def _check_input(self, X: Any) -> Any:
        check_is_fitted(self)
        X = frames.align_numeric_labels(check_features(X), self._column_labels)
        with reject_invalid_input():
            validate_data(self, X, reset=False, skip_check_array=True)
            if self._rejects_nan:
                features = frames.take_submatrix(X, None, self._feature_indices)
                check_array(features, accept_sparse=True, allow_nd=True, input_name="X")
        return X

    def _select_model_input(self, X: Any) -> Any:
        X = frames.take_submatrix(self._check_input(X), None, self._feature_indices)
        support = self.support_[self._feature_indices or slice(None)]
        settings = self.result_.settings
        masking, flatten = settings["masking"], settings.get("flatten", True)
        return frames.build_model_input(X, support, masking, None, flatten)


def collect_callbacks(selector: GeneticSelector) -> list[progress.Callback]:
    return progress.check_callbacks(selector.callbacks) + [_print_record] * bool(selector.verbose)


def _print_record(record: progress.Record) -> None:
    print(progress.PROGRESS_FORMAT % record, file=sys.stderr)
