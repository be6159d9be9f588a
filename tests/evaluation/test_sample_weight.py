"""Sample weights reach the fits of `study` and of the command."""

import io

import numpy as np
import pandas as pd
import pytest

from gafs import study
from tests.helpers import make_noise, make_quick_selector

# Two thirds of the labels are inverted, so an unweighted fit learns the opposite of TRUE_LABELS.
X = make_noise(600, 3)
TRUE_LABELS = (X.x0 > 0).astype(int)
IS_RELIABLE = np.arange(600) % 3 == 0
Y = TRUE_LABELS.where(IS_RELIABLE, 1 - TRUE_LABELS)
WEIGHTS = np.where(IS_RELIABLE, 1, 0.01)


@pytest.mark.parametrize("row_count", [600, 150], ids=["hold-out", "nested"])
def test_study_applies_sample_weight_to_search_estimate_and_final_model(row_count):
    selector = make_quick_selector("linear", generations=0)
    result = study(selector, X[:row_count], Y[:row_count], sample_weight=WEIGHTS[:row_count])
    assert result.names == ["x0"]
    assert result.fe < 15 and result.test["fe"] < 15
    assert np.mean(result.model.predict(X) == TRUE_LABELS) > 0.9


def test_weights_flag_applies_to_search_estimate_and_final_model(run_cli, run_quick_search):
    X.assign(y=Y, reliability=WEIGHTS).to_csv("t.csv", index=False)
    flags = ("--target", "y", "--weights", "reliability", "--evaluator", "linear")
    result = run_quick_search("t.csv", *flags, "--out", "run")
    assert result["n_features_in"] == 3 and "x0" in result["names"]
    assert result["fe"] < 15 and result["test"]["fe"] < 15
    predicted = pd.read_csv(io.StringIO(run_cli("apply", "run", "t.csv", "--predict").out))
    assert np.mean(predicted.prediction == TRUE_LABELS) > 0.9
