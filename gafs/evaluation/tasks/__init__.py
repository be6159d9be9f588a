"""Task types. Each one encapsulates all behaviour that depends on the type of target."""

from typing import Any

import numpy as np
from sklearn.base import is_regressor

from gafs.evaluation.tasks.base import Task
from gafs.evaluation.tasks.classification import Classification
from gafs.evaluation.tasks.multioutput import MultiOutputClassification, MultiOutputRegression
from gafs.evaluation.tasks.regression import Regression
from gafs.evaluation.tasks.survival import Survival

__all__ = ["TASKS", "Task", "get_task_type", "infer_task_type"]

_TYPES = (Classification, Regression, MultiOutputClassification, MultiOutputRegression, Survival)
TASKS: dict[str, type[Task]] = {task_type.name: task_type for task_type in _TYPES}


def get_task_type(y: Any, estimator: Any) -> type[Task]:
    """Return the task type for the shape of `y` and the type of `estimator`."""
    return _select_task_type(y, is_regressor(estimator))


def infer_task_type(y: Any, name: str | None = None) -> type[Task]:
    """Return the task type for `name`, or infer it from the values of `y`."""
    if name is not None or _is_structured(y):
        return _select_task_type(y, name == "regression")
    columns = MultiOutputClassification.split_columns(y) if _is_multioutput(y) else [np.ravel(y)]
    return _select_task_type(y, not all(map(Classification.is_class_target, columns)))


def _select_task_type(y: Any, is_regression: bool) -> type[Task]:
    if _is_structured(y):
        return Survival
    if _is_multioutput(y):
        return MultiOutputRegression if is_regression else MultiOutputClassification
    return Regression if is_regression else Classification


def _is_structured(y: Any) -> bool:
    return isinstance(y, np.ndarray) and y.dtype.names is not None


def _is_multioutput(y: Any) -> bool:
    shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
    return len(shape) == 2 and shape[1] > 1
