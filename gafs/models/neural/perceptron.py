"""Rosenblatt's perceptron, after one by orhandemirel that classifies digits by parity."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from gafs.exceptions import InvalidInputError
from gafs.models.neural.base import BaseNetworkClassifier


class Perceptron(BaseNetworkClassifier):
    """Predicts the second class if the weighted sum is positive. It has no bias term.

    Weights start at 1, and are updated by (target − output)·x until an epoch has no errors.

    Parameters
    ----------
    max_passes : int, default=1000
        The maximum number of epochs.
    random_state : int, optional
        Seeds the single shuffle of the rows.

    Attributes
    ----------
    weights_ : ndarray
    loss_curve_ : list of float
        The training error rate of each epoch.

    Examples
    --------
    >>> Perceptron().fit([[-1], [1]], [0, 1]).predict([[2]])
    array([1])
    """

    def __init__(self, max_passes: int = 1000, random_state: Any = None) -> None:
        self.max_passes = max_passes
        self.random_state = random_state

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the weighted sum of each row of `X`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)

        Examples
        --------
        >>> Perceptron().fit([[-1], [1]], [0, 1]).decision_function([[2]])
        array([2.])
        """
        return self._predict_scores(X)[:, 1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True
        return tags

    def _fit_model(self, X: np.ndarray, codes: np.ndarray) -> None:
        if len(self.classes_) != 2:
            raise InvalidInputError(
                "Only binary classification is supported by the perceptron, "
                f"but the target has {len(self.classes_)} class(es)"
            )
        order = check_random_state(self.random_state).permutation(len(X))
        X, targets = X[order], codes[order].astype(bool)
        weights = np.ones(X.shape[1], dtype=np.float32)
        first_epochs: dict[bytes, int] = {}
        while len(self.loss_curve_) < self.max_passes:
            epoch = len(self.loss_curve_)
            # Repeated weights imply a cycle, so its remaining full periods can be skipped.
            cycle = self.loss_curve_[first_epochs.setdefault(weights.tobytes(), epoch) :]
            if cycle and (period_count := (self.max_passes - epoch) // len(cycle)):
                self.loss_curve_ += cycle * period_count
                continue
            self.loss_curve_.append(_train_epoch(weights, X, targets) / len(X))
            if not self.loss_curve_[-1]:
                break
        self.weights_ = weights

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        return np.column_stack([np.zeros(len(X)), X @ self.weights_])


def _train_epoch(weights: np.ndarray, X: np.ndarray, targets: np.ndarray) -> int:
    """Update `weights` in place for one epoch, and return the number of errors."""
    error_count = 0
    for x, target in zip(X, targets.tolist(), strict=True):
        if (x.dot(weights) > 0) != target:
            weights += x if target else -x
            error_count += 1
    return error_count
