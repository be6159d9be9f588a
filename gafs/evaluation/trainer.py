"""Fitting and prediction of an estimator on the features of a mask."""

import logging
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import Binarizer

from gafs.constraints import Mask
from gafs.evaluation.metrics import Metric
from gafs.evaluation.predictions import FoldPredictions, PrecomputedEstimator
from gafs.evaluation.samples.folds import Fold
from gafs.evaluation.samples.validated_data import ValidatedData
from gafs.models.adapters import boosters, column_remapping
from gafs.models.adapters.column_remapping import (
    ColumnMapping,
    NoInputColumnsError,
    subset_fit_param,
)
from gafs.models.tabular.base import BaseTabularEstimator
from gafs.parallel.thread_limits import limit_blas_threads
from gafs.utils.frames import align_columns, build_model_input, get_column_names

logger = logging.getLogger(__name__)

MAX_ORIENTATION_ROWS = 300  # rows used to determine the sign of a survival model's predictions
MAX_PROBE_ROWS = 64


@dataclass(frozen=True)
class Trainer:
    estimator: Any
    masking: str = "drop"
    binarize: bool = False
    flatten: bool = True  # whether the estimator gets a 3-D array as a matrix

    def fit(
        self, rows: ValidatedData, support: Mask, seed: int, train: Any = slice(None), y: Any = None
    ) -> Any:
        """Return a clone fitted on rows `train`. `seed` fills each `random_state` that is None."""
        y = rows.y[train] if y is None else y
        passed_mask = support if self.masking == "drop" else np.ones_like(support)
        columns = ColumnMapping.from_support(rows.X, passed_mask)
        try:
            if column_remapping.has_column_params(self.estimator) and not columns.is_selected.all():
                model = column_remapping.subset_estimator_params(self.estimator, columns)
            else:
                model = boosters.clone_estimator(self.estimator)
        except NoInputColumnsError:
            return PrecomputedEstimator(rows.predict_constant(train), rows.task.classes)
        unset = (name for name, value in model.get_params().items() if value is None)
        unseeded = [name for name in unset if name.rpartition("__")[2] == "random_state"]
        model = model.set_params(**dict.fromkeys(unseeded, seed)) if unseeded else model
        model = rows.task.adapt_estimator(model, y)
        X = rows.build_input(support, self.masking, train, self.flatten)
        if self.binarize:
            values = rows.build_input(None, indices=train)
            midrange = (float(values.min(axis=None)) + float(values.max(axis=None))) / 2
            model = Pipeline([("binarize", Binarizer(threshold=midrange)), ("model", model)])

        def subset_columns(X: Any) -> Any:
            X = align_columns(X, get_column_names(rows.X))
            return build_model_input(X, support, self.masking, None, self.flatten)

        prefix, fit_params = "model__" if self.binarize else "", {}
        for name, value in rows.fit_params.items():
            is_per_sample = boosters.is_per_sample_param(name, value, rows.input_row_count)
            if is_per_sample and name.rpartition("__")[2] not in column_remapping.COLUMN_PARAMS:
                fit_params[prefix + name] = boosters.take_param_rows(value, rows.row_indices[train])
            else:
                fit_params[prefix + name] = subset_fit_param(name, value, columns, subset_columns)
        if rows.groups is not None and (argument := boosters.find_groups_argument(self.estimator)):
            fit_params.setdefault(prefix + argument, rows.groups[train])
        with limit_blas_threads():
            weights = None if rows.weights is None else rows.weights[train]
            return boosters.fit_model(model, X, y, weights, fit_params)

    def fit_final_model(
        self, rows: ValidatedData, support: Mask, seed: int, train: Any = slice(None), y: Any = None
    ) -> tuple[Any, list[Warning]]:
        """Return the model from `fit`, and its warnings, which a candidate's fit suppresses."""
        estimators = [self.estimator, *self.estimator.get_params().values()]
        with limit_blas_threads(), warnings.catch_warnings(record=True) as records:
            # The built-in estimators stop before convergence by design.
            if not any(isinstance(estimator, BaseTabularEstimator) for estimator in estimators):
                warnings.simplefilter("always", ConvergenceWarning)
            model = self.fit(rows, support, seed, train, y)
        unique = {(record.category, str(record.message)): record.message for record in records}
        return model, [message for message in unique.values() if isinstance(message, Warning)]

    def accepts_3d_input(self, rows: ValidatedData) -> bool:
        """Return whether the estimator fits and predicts on 3-D input, by a trial fit."""
        indices = rows.sample_strata(MAX_PROBE_ROWS)
        support = np.ones(rows.n_features, dtype=bool)
        try:
            with warnings.catch_warnings(action="ignore"):
                model = replace(self, flatten=False).fit(rows, support, 0, indices)
                X = rows.build_input(None, "drop", indices, flatten=False)
                return np.ndim(model.predict(X)) == rows.y.ndim
        except Exception as error:  # the search reports any error that flat input also causes
            logger.info("the estimator gets flat input, since 3-D input raised %r", error)
            return False

    def predict_fold(
        self, model: Any, rows: ValidatedData, support: Mask, fold: Fold, metric: Metric
    ) -> FoldPredictions:
        X = rows.build_input(support, self.masking, fold[1], self.flatten)

        def get_training_sample() -> tuple[Any, np.ndarray]:
            indices = fold[0][:: 1 + len(fold[0]) // MAX_ORIENTATION_ROWS]
            return rows.build_input(support, self.masking, indices, self.flatten), rows.y[indices]

        methods = {"predict", *metric.response_methods, *["predict_proba"] * metric.is_discrete}
        with limit_blas_threads():
            if isinstance(model, PrecomputedEstimator):
                predictions = rows.predict_constant(fold[0], len(fold[1]))
            else:
                predictions = rows.task.get_predictions(model, X, tuple(sorted(methods)))
                predictions = rows.task.orient_predictions(predictions, model, get_training_sample)
        result = FoldPredictions(*fold, predictions)
        return replace(result, model=model, X=X) if metric.needs_model else result

    def fit_predict_fold(
        self, rows: ValidatedData, support: Mask, fold: Fold, metric: Metric, seed: int
    ) -> FoldPredictions:
        model = self.fit(rows, support, seed, fold[0])
        return self.predict_fold(model, rows, support, fold, metric)
