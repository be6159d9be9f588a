"""Logistic, ridge and Poisson regression on the encoding that the MLP uses."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import MultiOutputMixin

from gafs.models.tabular.base import TabularClassifier, TabularRegressor
from gafs.models.tabular.regularized import (
    EncodedData,
    ModelParts,
    RegularizedEstimator,
    fit_linear_model,
)
from gafs.models.tabular.whitening import Whitening

UNIT_ALPHAS = {"classes": 2, "numbers": 5, "rates": 20}  # the L2 penalty at `penalty=1`


class _Linear(RegularizedEstimator):
    def _fit_parts(self, data: EncodedData) -> ModelParts:
        if self.penalty is None:
            whitening = data.fit_whitening()
        else:
            alpha = UNIT_ALPHAS[data.loss] * self.penalty
            whitening = Whitening(alpha, None, alpha)
        return fit_linear_model(data, whitening)


@dataclass(eq=False, repr=False)
class LinearClassifier(TabularClassifier, _Linear):
    """Logistic regression with built-in preprocessing.

    Parameters
    ----------
    balanced, random_state, categorical
        As in `QuickMLPClassifier`.
    penalty : float, optional
        A multiplier of the L2 penalty. By default it is chosen by leave-one-out error.

    Examples
    --------
    >>> LinearClassifier().fit([[0], [1]], ["a", "b"]).predict([[1]]).tolist()
    ['b']
    """

    balanced: bool | str = False
    random_state: Any = None
    penalty: float | None = None
    categorical: Any = None


@dataclass(eq=False, repr=False)
class LinearRegressor(MultiOutputMixin, TabularRegressor, _Linear):
    """Ridge regression with built-in preprocessing.

    Parameters
    ----------
    random_state, categorical, rates
        As in `QuickMLPRegressor`.
    penalty : float, optional
        As in `LinearClassifier`.

    Examples
    --------
    >>> LinearRegressor().fit([[0], [1]], [0.0, 2.0]).predict([[0.5]]).round(1).tolist()
    [1.0]
    """

    random_state: Any = None
    penalty: float | None = None
    categorical: Any = None
    rates: bool = False
