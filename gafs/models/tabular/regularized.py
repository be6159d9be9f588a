"""Base class of the L2-penalised estimators, and their linear model."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.utils import check_random_state

from gafs.models.preprocessing.robust import RobustEncoder
from gafs.models.tabular.base import BaseTabularEstimator, build_target_matrix
from gafs.models.tabular.whitening import Whitening, fit_whitening


@dataclass(frozen=True)
class EncodedData:
    """Shuffled training rows. `loss` is as in `BaseTabularEstimator`."""

    X: Any
    y: np.ndarray
    weights: np.ndarray | None
    loss: str

    def take_rows(self, rows: Any) -> EncodedData:
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, X=self.X[rows], y=self.y[rows], weights=weights)

    def fit_whitening(self) -> Whitening:
        targets = build_target_matrix(self.y, self.loss)
        if self.loss == "rates" and self.weights is not None:  # counts, less their expectation
            return fit_whitening(self.X, (targets - 1) * self.weights[:, None], None)
        return fit_whitening(self.X, targets, self.weights)


class ModelParts(NamedTuple):
    """The outputs are `linear`'s on X plus `network`'s on X @ `basis`. Each part may be None."""

    linear: Any
    basis: np.ndarray | None
    network: Any

    def compute_outputs(self, X: Any) -> np.ndarray:
        outputs = 0 if self.linear is None else _predict_matrix(self.linear, X)
        if self.network is None:
            return outputs
        return outputs + _predict_matrix(self.network, X if self.basis is None else X @ self.basis)


class RegularizedEstimator(BaseTabularEstimator):
    penalty: float | None
    categorical: Any
    random_state: Any

    def _fit_parts(self, data: EncodedData) -> ModelParts:
        raise NotImplementedError

    def _fit_model(self, X: Any, y: np.ndarray, weights: np.ndarray | None, loss: str) -> None:
        self.encoder_ = RobustEncoder(self.categorical)
        X = self.encoder_.fit_transform(X, build_target_matrix(y, loss))
        order = check_random_state(self.random_state).permutation(len(y))
        data = EncodedData(X, y, weights, loss).take_rows(order)
        del X  # reduces peak memory
        # Skip validation: the encoded X is finite, and the parameters are set internally.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            self.linear_, self.basis_, self.network_ = self._fit_parts(data)

    def _compute_outputs(self, X: Any) -> np.ndarray:
        parts = ModelParts(self.linear_, self.basis_, self.network_)
        return parts.compute_outputs(self.encoder_.transform(X))


def fit_linear_model(data: EncodedData, whitening: Whitening) -> ModelParts:
    """Fit ridge regression, or a generalised linear model on the whitened input."""
    y, weights, alpha = data.y, data.weights, whitening.whitened_alpha
    if data.loss == "numbers":
        return ModelParts(Ridge(whitening.alpha).fit(data.X.astype(float), y, weights), None, None)
    if data.loss == "rates":
        model = PoissonRegressor(alpha=alpha / len(y), tol=1e-3)
    elif y.any():
        # A logit's coefficient is about the least-squares one over the noise variance.
        model = _make_logistic_regression(alpha * whitening.noise_variance)
    else:
        model = DummyClassifier()
    X = whitening.transform(data.X).astype(float)
    return ModelParts(None, whitening.basis, model.fit(X, y, sample_weight=weights))


def _make_logistic_regression(alpha: float) -> LogisticRegression:
    """Return a model with L2 penalty `alpha`, which scikit-learn 1.9 takes as `C` = 1 / alpha."""
    penalty = {"alpha": alpha} if hasattr(LogisticRegression(), "alpha") else {"C": 1 / alpha}
    return LogisticRegression(**penalty, tol=1e-3)


def _predict_matrix(model: Any, X: Any) -> np.ndarray:
    outputs = model.predict_proba(X) if is_classifier(model) else model.predict(X)
    return outputs.reshape(len(outputs), -1)
