"""Ids, subjects, replicates and time: every entry point keeps dependent rows together."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_wine, make_blobs
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from gafs import GeneticSelector, assess, compare, study
from gafs.data import Reading, load
from tests.helpers import make_noise

pytestmark = pytest.mark.filterwarnings("ignore:.*(Left out|one side of every split):UserWarning")
SUBJECT_COUNT = 120


def make_selector(estimator, **settings):
    small = {"pressure": 0.3, "generations": 0, "population_size": 4, "cv": 2, "random_state": 0}
    return GeneticSelector(estimator, **small | settings)


def make_subjects(scale=0.3, seed=0):
    """Return shuffled rows of 2 to 7 visits for each subject, random labels, and the subjects."""
    rng = np.random.default_rng(seed)
    subjects = rng.permutation(
        np.repeat(np.arange(SUBJECT_COUNT), rng.integers(2, 8, SUBJECT_COUNT))
    )
    X = make_noise(SUBJECT_COUNT, 8, seed).loc[subjects].reset_index(drop=True)
    return (
        X + scale * rng.normal(size=X.shape),
        rng.integers(0, 2, SUBJECT_COUNT)[subjects],
        subjects,
    )


def load_table(table, **options):
    table.to_csv("rows.csv", index=False)
    return load("rows.csv", Reading(target="y", **options))


def assert_same_partition(actual, expected):
    assert np.array_equal(pd.factorize(actual)[0], pd.factorize(expected)[0])


@pytest.mark.parametrize(
    "encode",
    [lambda s: [f"Q{i:x}z" for i in s], lambda s: s, lambda s: 100_003 + s * 7_919 % 10_007],
    ids=["text", "counter", "code"],
)
@pytest.mark.parametrize("dropped", [(), ["specimen"]])
def test_subject_column_with_any_name_defines_groups(encode, dropped):
    X, y, subjects = make_subjects()
    dataset = load_table(X.assign(specimen=encode(subjects), y=y), drop=dropped)
    assert dataset.names == list(X) and dataset.ids == ["specimen"]
    assert_same_partition(dataset.groups, subjects)


def test_subject_attribute_stays_a_feature():
    X, y, subjects = make_subjects()
    ages = np.random.default_rng(1).integers(20, 90, SUBJECT_COUNT)[subjects]
    dataset = load_table(X.assign(age=ages, specimen=[f"Q{i:x}z" for i in subjects], y=y))
    assert dataset.names == [*X, "age"]
    assert_same_partition(dataset.groups, subjects)


def test_groups_split_neither_of_two_overlapping_ids():
    X, y, subjects = make_subjects()
    households = subjects // 4 * 2 + np.arange(len(X)) % 2  # neither id is nested in the other
    dataset = load_table(X.assign(patient_id=subjects, household_id=households, y=y))
    for ids in (subjects, households):
        assert pd.Series(dataset.groups).groupby(ids).nunique().max() == 1
    assert len(set(dataset.groups)) >= SUBJECT_COUNT // 4


def test_crossed_id_without_an_effect_does_not_merge_the_subjects():
    X, y, subjects = make_subjects()
    dataset = load_table(X.assign(patient_id=subjects, device_id=np.arange(len(X)) % 15, y=y))
    assert_same_partition(dataset.groups, subjects)


def test_crossed_ids_with_effects_are_rejected():
    X, y, subjects = make_subjects()
    devices = np.arange(len(X)) % 15
    X += make_noise(15, 8, seed=5).loc[devices].to_numpy()
    with pytest.raises(ValueError, match=r"'patient_id' and 'device_id'.*`groups`"):
        load_table(X.assign(patient_id=subjects, device_id=devices, y=y))


@pytest.mark.parametrize("level_count", [4, 12, 30])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_ordinary_category_is_not_an_id(level_count, is_sorted):
    rng = np.random.default_rng(0)
    cities = rng.integers(level_count, size=600)
    cities = np.sort(cities) if is_sorted else cities
    effects = rng.normal(size=level_count)[cities]
    table = make_noise(600, 4).assign(
        city=[f"c{i}" for i in cities], size=effects, age=rng.integers(18, 90, 600)
    )
    dataset = load_table(table.assign(y=3 * effects + table.age / 30 + table.x0))
    assert dataset.groups is None and dataset.names == list(table)


@pytest.mark.parametrize("load_data", [load_breast_cancer, load_diabetes, load_digits, load_wine])
def test_ordinary_data_has_no_groups(load_data):
    X, y = load_data(return_X_y=True, as_frame=True)
    result = study(make_selector("linear", max_features=2), X, y)
    assert result.test["groups"] is None and result.data["notes"] == []


def test_well_separated_classes_are_not_replicates():
    X, y = make_blobs(480, 6, centers=24, cluster_std=0.05, shuffle=False, random_state=0)
    result = study(make_selector(GaussianNB()), X, y)
    assert result.test["groups"] is None and result.test["fe"] < 10


@pytest.mark.parametrize("as_input", [pd.DataFrame, np.asarray])
def test_near_duplicates_without_an_id_do_not_leak(as_input):
    X, y, _ = make_subjects(scale=0.05)
    test = study(make_selector(KNeighborsClassifier(1)), as_input(X), y).test
    assert test["fe_all_features"] > 30 and not test["found"]
    leaky = study(make_selector(KNeighborsClassifier(1), detect_groups=False), as_input(X), y).test
    assert leaky["fe_all_features"] < 10


def test_noisy_replicates_in_consecutive_blocks_do_not_leak():
    subjects, rng = np.arange(600) // 5, np.random.default_rng(3)
    X = make_noise(120, 6).loc[subjects].reset_index(drop=True) + 0.4 * make_noise(600, 6, seed=1)
    assert_same_partition(
        load_table(X.assign(y=rng.integers(0, 2, 120)[subjects])).groups, subjects
    )


def test_signal_is_found_among_replicates():
    X, _, _ = make_subjects(scale=0.05)
    result = study(make_selector(LogisticRegression()), X, X.x3 > 0)
    assert result.names == ["x3"] and result.test["found"]
    assert result.test["groups"] < result.test["rows"] / 2


ENTRY_POINTS = {
    "fit": lambda selector, X, y: selector.fit(X, y).result_.fe,
    "study": lambda selector, X, y: study(selector, X, y).test["fe"],
    "test set": lambda selector, X, y: study(
        selector, X[:400], y[:400], test=(X[400:], y[400:])
    ).test["fe"],
    "assess": lambda selector, X, y: assess(selector, X, y, cv=3).fe,
    "pipeline": lambda selector, X, y: (
        assess(make_pipeline(StandardScaler(), selector), X, y, cv=3).fe
    ),
    "compare": lambda selector, X, y: compare(selector, X, y, cv=2).fe.min(),
}


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_every_entry_point_excludes_and_groups_by_an_id(entry_point):
    X, y, subjects = make_subjects()
    selector = make_selector(DecisionTreeClassifier())
    assert ENTRY_POINTS[entry_point](selector, X.assign(specimen=subjects), y) > 27


def test_id_that_repeats_only_across_the_test_set_links_the_rows():
    subjects, rng = np.arange(300), np.random.default_rng(0)
    y, names = rng.integers(0, 2, 300), [f"Q{i:x}z" for i in subjects]
    train, test = (
        (make_noise(300, 6) + 0.4 * make_noise(300, 6, seed)).assign(name=names) for seed in (1, 2)
    )
    result = study(make_selector(KNeighborsClassifier(1)), train, y, test=(test, y))
    assert result.test["fe_all_features"] > 35


@pytest.mark.parametrize("as_input", [pd.DataFrame, np.asarray])
@pytest.mark.parametrize("masking", ["drop", "zero"])
def test_indices_refer_to_the_input_columns(as_input, masking):
    X, _, subjects = make_subjects()
    X.insert(0, "specimen", subjects)
    X, y, records = as_input(X), (X.x1 > 0).to_numpy(), []
    selector = make_selector(LogisticRegression(), masking=masking, callbacks=records.append)
    with pytest.warns(UserWarning, match="Left out: '(specimen|x0)'"):
        selector.fit(X, y)
    result, expected = study(selector, X, y), np.arange(9) == 2
    for support in (selector.support_, selector.result_.support, result.support):
        assert support.tolist() == expected.tolist()
    assert result.indices == records[0]["indices"] == records[-1]["indices"] == [2]
    assert np.array_equal(np.asarray(selector.transform(X))[:, 0], np.asarray(X)[:, 2])
    for model in (selector, selector.with_size(1, X, y), result.model):
        assert (model.predict(X) == y).mean() > 0.9
    assert assess(selector, X, y, cv=2).frequency.tolist() == expected.tolist()


def test_include_overrides_id_exclusion():
    X = make_noise(100, 2).assign(step=np.arange(100))
    selector = make_selector(Ridge(), include=["step"]).fit(X, X.step + X.x0 / 10)
    assert selector.result_.names == ["step"]


def test_free_text_for_a_vectorizer_is_not_an_id():
    X = make_noise(100, 2).assign(review=[f"{['bad', 'good'][i % 2]} item{i}" for i in range(100)])
    steps = make_column_transformer((CountVectorizer(), "review"), remainder="passthrough")
    selector = make_selector(make_pipeline(steps, LogisticRegression()))
    assert selector.fit(X, np.arange(100) % 2).result_.names == ["review"]


def test_time_series_splitter_holds_out_the_latest_rows():
    X, y = make_noise(600, 5).cumsum(), make_noise(600, 1, seed=1).x0.cumsum()
    result = study(make_selector(KNeighborsRegressor(3), cv=TimeSeriesSplit(3)), X, y)
    assert sorted(pair[0] for pair in result.test["true_and_predicted"]) == sorted(y[450:])


def test_independent_random_walks_are_not_significant():
    def is_significant(seed):
        X = make_noise(600, 9, seed).cumsum()
        y = X.pop("x8")
        return study(make_selector(Ridge()), X, y, times=np.arange(600)).test["found"]

    assert sum(map(is_significant, range(20))) <= 1


@pytest.mark.parametrize("integrate", [np.cumsum, np.asarray])
def test_signal_in_a_time_series_is_significant(integrate):
    X = make_noise(600, 5).apply(integrate)
    y = X.x1 + 0.7 * make_noise(600, 1, seed=1).x0
    assert study(make_selector(Ridge()), X, y, times=np.arange(600)).test["found"]


def test_autocorrelated_errors_widen_the_interval():
    X, errors = (
        make_noise(800, 3),
        make_noise(840, 1, seed=1).x0.rolling(41).mean().dropna().to_numpy(),
    )
    widths = [
        np.ptp(
            study(make_selector(Ridge()), X, X.x0 + 6 * e, times=np.arange(800)).test["interval"]
        )
        for e in (errors, np.r_[errors[:600], np.random.default_rng(0).permutation(errors[600:])])
    ]
    assert widths[0] > 1.3 * widths[1]


def test_dose_and_sorted_age_stay_features():
    rng = np.random.default_rng(0)
    table = make_noise(600, 3).assign(
        dose=np.repeat(np.arange(30) * 5, 20), age=np.sort(rng.integers(18, 90, 600))
    )
    dataset = load_table(table.assign(y=table.dose / 10 + table.age / 10 + table.x0 / 10))
    assert dataset.groups is None and dataset.names == list(table)


def test_few_subjects_with_many_rows_define_groups():
    subjects = np.random.default_rng(0).permutation(np.arange(800) % 16)
    X = make_noise(16, 8).loc[subjects].reset_index(drop=True) + make_noise(800, 8, seed=1)
    dataset = load_table(X.assign(animal=[f"Q{i:x}z" for i in subjects], y=subjects % 2))
    assert_same_partition(dataset.groups, subjects)


def test_repeating_unnamed_index_defines_groups():
    X, y, subjects = make_subjects()
    X.index = [f"Q{i:x}z" for i in subjects]
    test = study(make_selector(KNeighborsClassifier(1)), X, y).test
    assert test["groups"] < test["rows"] / 2 and test["fe_all_features"] > 30
