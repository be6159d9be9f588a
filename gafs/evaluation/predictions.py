"""Stored predictions of a fold, from which any metric can be computed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if

from gafs.constraints import Indices
from gafs.utils.frames import take_submatrix

# Keyed by response method. Columns follow the task's classes, including those absent in training.
Predictions = dict[str, np.ndarray]
RESPONSE_METHODS = ("predict", "predict_proba", "decision_function")


@dataclass(frozen=True)
class FoldPredictions:
    """Predictions for a fold's test rows. `model` and `X` are set if the scorer needs them."""

    train: Indices
    test: Indices
    predictions: Predictions
    model: Any = None
    X: Any = None

    def take_rows(self, indices: Indices) -> FoldPredictions:
        predictions = {method: values[indices] for method, values in self.predictions.items()}
        X = None if self.X is None else take_submatrix(self.X, indices)
        return replace(self, test=self.test[indices], predictions=predictions, X=X)

    def permute_rows(
        self, rng: np.random.Generator, block_ids: np.ndarray | None = None
    ) -> FoldPredictions:
        """Return a copy with the predictions permuted, within `block_ids` if given."""
        permutation = rng.permutation(len(self.test))
        if block_ids is not None:
            blocks = block_ids[self.test]
            permutation[np.argsort(blocks, stable=True)] = np.lexsort((permutation, blocks))
        return replace(self.take_rows(permutation), test=self.test)


def concatenate_folds(folds: list[FoldPredictions]) -> FoldPredictions:
    methods = [m for m in folds[0].predictions if all(m in fold.predictions for fold in folds)]
    return FoldPredictions(
        np.flatnonzero(np.bincount(np.concatenate([fold.train for fold in folds]))),
        np.concatenate([fold.test for fold in folds]),
        {method: np.concatenate([p.predictions[method] for p in folds]) for method in methods},
    )


class PrecomputedEstimator(BaseEstimator):
    """An estimator that returns stored `predictions`. A single row is broadcast."""

    def __init__(self, predictions: Predictions, classes: Any = None) -> None:
        self.predictions = predictions
        self.classes = classes

    @property
    def classes_(self) -> Any:
        return self.classes

    def predict(self, X: Any) -> np.ndarray:
        return self._get_response("predict", X)

    @available_if(lambda self: "predict_proba" in self.predictions)
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._get_response("predict_proba", X)

    @available_if(lambda self: "decision_function" in self.predictions)
    def decision_function(self, X: Any) -> np.ndarray:
        return self._get_response("decision_function", X)

    def score(self, X: Any, y: np.ndarray, sample_weight: Any = None) -> float:
        """Return accuracy for a classifier, or R² for a regressor."""
        metric = r2_score if self.classes is None else accuracy_score
        return metric(y, self.predict(X), sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.classes is None:
            return replace(tags, estimator_type="regressor", regressor_tags=RegressorTags())
        return replace(tags, estimator_type="classifier", classifier_tags=ClassifierTags())

    def _get_response(self, method: str, X: Any) -> np.ndarray:
        values = self.predictions[method]
        return values.repeat(X.shape[0], axis=0) if len(values) == 1 else values
