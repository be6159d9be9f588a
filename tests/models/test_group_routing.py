"""Groups reach the inner cross-validation of a user's estimator."""

import numpy as np
import pytest
from sklearn import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import GroupKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gafs.evaluation.samples.validation import check_rows
from gafs.evaluation.tasks import get_task_type
from gafs.evaluation.trainer import Trainer
from gafs.models.adapters.boosters import get_final_step

X = np.random.default_rng(0).normal(size=(80, 3))
Y = (X[:, 0] > 0).astype(int)
GROUPS = np.arange(80) // 8
TRAIN = np.arange(16, 80)
SUPPORT = np.array([True, True, False])


def fit_with_groups(estimator, y=Y, **params):
    rows = check_rows(X, y, get_task_type(y, estimator), groups=GROUPS)
    return Trainer(estimator, **params).fit(rows, SUPPORT, 0, TRAIN)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("has_pipeline", [False, True])
@pytest.mark.parametrize(
    "estimator", [LogisticRegressionCV(Cs=2), CalibratedClassifierCV(GaussianNB())]
)
def test_inner_splitter_splits_training_rows_by_group(estimator, has_pipeline):
    def build_model(cv):
        model = clone(estimator).set_params(cv=cv)
        return make_pipeline(StandardScaler(), model) if has_pipeline else model

    model = fit_with_groups(build_model(GroupKFold(2)))
    splits = list(GroupKFold(2).split(TRAIN, groups=GROUPS[TRAIN]))
    expected = build_model(splits).fit(X[TRAIN, :2], Y[TRAIN])
    assert model.predict_proba(X[:, :2]) == pytest.approx(expected.predict_proba(X[:, :2]))
    assert isinstance(get_final_step(model).cv, GroupKFold)


def test_inner_splitter_gets_groups_of_rows_with_observed_target():
    y = np.column_stack([Y, np.where(np.arange(80) % 5, Y, np.nan)])
    model = fit_with_groups(CalibratedClassifierCV(GaussianNB(), cv=GroupKFold(2)), y)
    assert (model.predict(X[:, :2]) == Y[:, None]).mean() > 0.8


def test_inner_splitter_gets_groups_after_binarization():
    model = fit_with_groups(CalibratedClassifierCV(GaussianNB(), cv=GroupKFold(2)), binarize=True)
    assert len(model[-1].calibrated_classifiers_) == 2


def test_custom_fit_receives_groups():
    class GroupRecorder(CalibratedClassifierCV):
        def fit(self, X, y, groups):
            self.groups_ = groups
            return self

    assert (fit_with_groups(GroupRecorder(cv=GroupKFold(2))).groups_ == GROUPS[TRAIN]).all()
