"""scikit-learn's MLP, with a training budget that scales with the number of rows."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.utils import check_random_state

from gafs.models.tabular.base import TabularClassifier, TabularRegressor, build_target_matrix
from gafs.models.tabular.regularized import (
    EncodedData,
    ModelParts,
    RegularizedEstimator,
    fit_linear_model,
)
from gafs.models.tabular.whitening import Whitening
from gafs.utils.frames import take_submatrix

MIN_ADAM_ROWS = 1_000  # with fewer rows, L-BFGS is faster and more accurate than Adam
MIN_IMAGE_ROWS = 3_000
BATCH_SIZE = 256
MAX_TRAINING_CELLS, MIN_SAMPLED_ROWS = 5_000_000, 100_000
MAX_INPUT_WEIGHTS = 400_000  # limit for the first layer, so wide input gets fewer hidden units
PENALTIES = (1.0, 10.0, 0.1)  # PENALTIES[0] is the default
MIN_VALIDATION_ROWS, MAX_TUNING_ROWS, MAX_TUNING_FOLDS = 80, 6_000, 3
MAX_QUICK_RANK = 300  # beyond it, whitening would take longer than a quick fit
MAX_TUNING_CELLS = 20_000_000  # for a larger X, tuning is too slow


def train_steps(
    network: Any, X: Any, y: np.ndarray, weights: np.ndarray | None, steps: int, rate: float
) -> None:
    """Continue training the scikit-learn MLP `network` for about `steps` Adam updates."""
    n_batches = math.ceil(len(y) / BATCH_SIZE)
    if n_batches > steps:  # the rows are shuffled, so a prefix is a random sample
        rows, n_batches = slice(steps * BATCH_SIZE), steps
        X, y, weights = X[rows], y[rows], None if weights is None else weights[rows]
    network.set_params(
        batch_size=math.ceil(len(y) / n_batches),  # equal sizes avoid a noisy last batch
        learning_rate_init=rate,
        max_iter=round(steps / n_batches),
        n_iter_no_change=10**9,
        warm_start=True,
    )
    network.fit(X, y, sample_weight=weights)


class _QuickMLP(MultiOutputMixin, RegularizedEstimator):
    thorough: bool

    def _fit_model(self, X: Any, y: np.ndarray, weights: np.ndarray | None, loss: str) -> None:
        """Fit on a subsample of a large table, whose rows the step budget would not cover."""
        # Eight bits hold no faint signal, and on many images the network beats the linear model.
        self._is_images = getattr(X, "dtype", None) == np.uint8 and len(y) >= MIN_IMAGE_ROWS
        max_rows = max(MIN_SAMPLED_ROWS, MAX_TRAINING_CELLS // np.shape(X)[1])
        if len(y) > max_rows:
            rows = check_random_state(self.random_state).permutation(len(y))[:max_rows]
            if loss == "classes":
                rows = np.union1d(rows, np.unique(y, return_index=True)[1])
            X, y = take_submatrix(X, rows), y[rows]
            weights = None if weights is None else weights[rows]
        super()._fit_model(X, y, weights, loss)

    def _fit_parts(self, data: EncodedData) -> ModelParts:
        is_cheap = isinstance(data.X, np.ndarray) and min(data.X.shape) <= MAX_QUICK_RANK
        is_whitened = data.loss == "numbers" or (
            (self.thorough or is_cheap) and not self._is_images
        )
        whitening = data.fit_whitening() if is_whitened else Whitening()
        self.penalty_ = PENALTIES[0] if self.penalty is None else self.penalty
        if self.penalty is None and self.thorough:
            self.penalty_ = self._tune_penalty(data, whitening)
        return self._fit_at_penalty(data, whitening, self.penalty_, self.thorough)

    def _tune_penalty(self, data: EncodedData, whitening: Whitening) -> float:
        """Return the default penalty, unless another is better by half a standard error.

        An infinite penalty means the linear model.
        """
        if math.prod(data.X.shape) > MAX_TUNING_CELLS:
            return PENALTIES[0]
        penalties = (
            PENALTIES if data.loss == "labels" or self._is_images else (*PENALTIES, math.inf)
        )
        rows = np.arange(min(len(data.y), MAX_TUNING_ROWS))
        # The training rows must contain every class.
        fixed = np.unique(data.y, return_index=True)[1] if data.loss == "classes" else rows[:2]
        fold_count = min(MAX_TUNING_FOLDS, math.ceil(5 * MIN_VALIDATION_ROWS / len(rows)))
        tests = [np.setdiff1d(rows[fold::5], fixed) for fold in range(fold_count)]
        targets, errors = build_target_matrix(data.y, data.loss), []
        for test in filter(len, tests):
            training = data.take_rows(np.union1d(np.setdiff1d(rows, test), fixed))
            fits = (self._fit_at_penalty(training, whitening, p, False) for p in penalties)
            outputs = np.array([fit.compute_outputs(data.X[test]) for fit in fits])
            squares = ((outputs[..., : targets.shape[1]] - targets[test]) ** 2).sum(axis=2)
            errors.append(squares * (1 if data.weights is None else data.weights[test]))
        if not errors:
            return PENALTIES[0]
        gains = np.hstack(errors)[0] - np.hstack(errors)
        return penalties[
            np.argmax(gains.mean(axis=1) - gains.std(axis=1) / len(gains.T) ** 0.5 / 2)
        ]

    def _fit_at_penalty(
        self, data: EncodedData, whitening: Whitening, penalty: float, thorough: bool
    ) -> ModelParts:
        if math.isinf(penalty):
            return fit_linear_model(data, whitening)
        whitened = replace(data, X=whitening.transform(data.X))
        if data.loss != "numbers":
            return ModelParts(None, whitening.basis, self._fit_network(whitened, penalty, thorough))
        # The network learns the linear model's residuals, scaled by their size on new rows.
        linear, scale = fit_linear_model(data, whitening).linear, whitening.noise_variance**0.5
        residuals = ((data.y - linear.predict(data.X)) / scale).astype(np.float32)
        network = self._fit_network(replace(whitened, y=residuals), penalty, thorough)
        network.coefs_[-1] *= scale
        network.intercepts_[-1] *= scale
        return ModelParts(linear, whitening.basis, network)

    def _fit_network(self, data: EncodedData, penalty: float, thorough: bool) -> Any:
        X, y, weights, loss = data.X, data.y, data.weights, data.loss
        n_rows, width = X.shape
        units = (96 if thorough else 40) if n_rows >= MIN_ADAM_ROWS else (64 if thorough else 32)
        network = (MLPClassifier if loss in ("classes", "labels") else MLPRegressor)(
            hidden_layer_sizes=(min(units, max(16, MAX_INPUT_WEIGHTS // width)),),
            shuffle=False,
            random_state=self.random_state,
            **{"loss": "poisson"} if loss == "rates" else {},
        )
        if n_rows < MIN_ADAM_ROWS:
            network.set_params(solver="lbfgs", alpha=2 * penalty, max_iter=100 if thorough else 30)
            return network.fit(X.astype(float), y, sample_weight=weights)
        network.set_params(alpha=penalty * 2000 / n_rows)
        steps = min(3000, 500 + n_rows // 30) if thorough else 320 if self.thorough else 80
        rate = (0.01 if thorough else 0.025) * min(1, math.sqrt(64 / width))
        train_steps(network, X, y, weights, steps, rate)
        # Train steps // 3 more steps at rate / 6, to reduce the variance across seeds.
        train_steps(network, X, y, weights, steps // 3, rate / 6)
        return network


@dataclass(eq=False, repr=False)
class QuickMLPClassifier(TabularClassifier, _QuickMLP):
    """The default classifier: an MLP with built-in preprocessing and multilabel support.

    Parameters
    ----------
    thorough : bool, default=True
        Train a wider network for longer. A search turns this off for its candidates.
    balanced : bool or "auto", default=False
        Predict under uniform class priors; with "auto", only if one class has over 80% of the
        rows. `predict_proba` is not affected.
    random_state : int, optional
        Seeds the weights and the batches.
    penalty : float, optional
        A multiplier of the L2 penalty. A thorough fit chooses 0.1, 1, 10 or the linear
        model on validation rows; otherwise the default is 1.
    categorical : list of int, optional
        Numeric columns that hold categories. Text columns need not be listed.

    Examples
    --------
    >>> QuickMLPClassifier(random_state=0).fit([[0], [1]], ["a", "b"]).classes_.tolist()
    ['a', 'b']
    """

    thorough: bool = True
    balanced: bool | str = False
    random_state: Any = None
    penalty: float | None = None
    categorical: Any = None


@dataclass(eq=False, repr=False)
class QuickMLPRegressor(TabularRegressor, _QuickMLP):
    """The default regressor: an MLP with built-in preprocessing, for one or more targets.

    Parameters
    ----------
    thorough, random_state, penalty, categorical
        As in `QuickMLPClassifier`.
    rates : bool, default=False
        Train on the Poisson loss, for counts and hazards.

    Examples
    --------
    >>> QuickMLPRegressor(random_state=0).fit([[0], [1]], [0.5, 2.0]).predict([[1]]).shape
    (1,)
    """

    thorough: bool = True
    random_state: Any = None
    penalty: float | None = None
    categorical: Any = None
    rates: bool = False
