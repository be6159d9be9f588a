"""A run directory is one unit: its files, its data and its model belong together."""

import io
import json
import re
import shlex
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import make_scorer
from sklearn.naive_bayes import GaussianNB

from gafs import Result, assess, compare, load_model
from tests.helpers import SUBPROCESS_ENV, make_noise, make_quick_selector

X = make_noise(500, 5)
Y = (2 * X.x0 + X.x1 + make_noise(500, 1, seed=1).x0 / 2 > 0).astype(int)
TABLE = X.assign(y=Y)
RESUME = ("run", "--resume", "--out", "run", "--jobs", 1)
PICK = ("pick", "run", "--features", 1, "--jobs", 1, "--out", "picked")
USER_MODELS = """
import os, pathlib
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

class Signalling(GaussianNB):
    def fit(self, X, y):
        if (path := pathlib.Path("signal")).exists():
            number = int(path.read_text())
            path.unlink()
            os.kill(os.getpid(), number)
        return super().fit(X, y)

class Crashing(GaussianNB):
    def fit(self, X, y):  # on one subset, and only inside the outer folds
        if list(X) == ["x0"] and len(X) == 120 and 0 not in X.index and 1 not in X.index:
            os.kill(os.getpid(), 9)
        return super().fit(X, y)

def make_lambda_pipeline():
    return make_pipeline(FunctionTransformer(lambda X: X / 2), GaussianNB())
"""


@pytest.fixture
def run_table_search(run_quick_search, monkeypatch):
    Path("user_models.py").write_text(USER_MODELS)
    monkeypatch.syspath_prepend(Path.cwd())

    def run_command(table, *flags, out="run"):
        table.to_csv("rows.csv", index=False)
        return run_quick_search(
            "rows.csv", "--target", "y", "--evaluator", "linear", "--out", out, *flags
        )

    return run_command


def assert_rejected(process, cause):
    assert process.status == 2 and cause in process.err, process.err


def edit_model_metadata(**changes):
    with zipfile.ZipFile("run/model.skops") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["gafs.json"] = json.dumps(json.loads(members["gafs.json"]) | changes)
    members["schema.json"] = re.sub(rb'1\.\d+\.\d+(?=\\")', b"1.0.0", members["schema.json"])
    with zipfile.ZipFile("run/model.skops", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize("name", ["command.json", "split.json", "checkpoint-fold1.json"])
@pytest.mark.parametrize("flags", [(), ["--resume"]])
def test_user_file_is_not_overwritten(name, flags, run_cli):
    TABLE.to_csv("rows.csv", index=False)
    Path("run").mkdir()
    Path("run", name).write_text('{"owner": "user"}')
    assert_rejected(run_cli("run", "rows.csv", "--target", "y", "--out", "run", *flags), name)
    assert Path("run", name).read_text() == '{"owner": "user"}'


def test_start_run_with_different_rows_adds_note(run_table_search):
    run_table_search(TABLE)
    same, other = (
        run_table_search(table, "--start", "run", out=out)["data"]["notes"]
        for table, out in [(TABLE, "same"), (TABLE[::-1], "other")]
    )
    assert not same and "had other rows" in other[0]


def test_report_does_not_overwrite_another_page(run_table_search, run_cli):
    run_table_search(TABLE)
    Path("run/report.html").write_text("my notes")
    assert_rejected(run_cli("report", "run"), "not a report")


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        (TABLE[["x4", "x3", "x2", "x1", "x0", "y"]], "columns"),
        (TABLE.rename(columns={"x0": "age"}), "columns"),
        (TABLE[:-1], "499 rows"),
        (TABLE.assign(x4=X.x3), "training rows"),
    ],
)
def test_pick_without_checkpoint_detects_changed_data(changed, cause, run_table_search, run_cli):
    run_table_search(TABLE)
    Path("run/checkpoint.json").unlink()
    changed.to_csv("rows.csv", index=False)
    assert_rejected(run_cli(*PICK), cause)
    assert not Path("picked").exists()


def test_resume_detects_changed_test_rows(run_table_search, run_cli):
    TABLE[400:].to_csv("test.csv", index=False)
    expected = run_table_search(TABLE[:400], "--test", "test.csv")["test"]["fe"]
    TABLE[400:].assign(y=1 - Y).to_csv("test.csv", index=False)
    assert_rejected(run_cli(*RESUME), "test rows")
    assert Result.load("run").test["fe"] == expected


def test_resume_uses_the_stored_split(run_table_search, run_cli, monkeypatch):
    expected = run_table_search(TABLE)["test"]
    monkeypatch.delattr("gafs.workflow.study.split_rows")
    assert run_cli(*RESUME).status == 0 and Result.load("run").test == expected
    assert_rejected(run_cli(*RESUME, "--drop", "x4"), "--drop was None")


def test_edited_split_is_rejected(run_table_search, run_cli):
    run_table_search(TABLE)
    split = json.loads(Path("run/split.json").read_text())
    Path("run/split.json").write_text(json.dumps(split | {"holdout": split["holdout"][::-1]}))
    assert_rejected(run_cli(*RESUME), "split.json")


@pytest.mark.parametrize("name", ["result.json", "checkpoint.json", "split.json"])
def test_file_from_another_run_is_rejected(name, run_table_search, run_cli):
    run_table_search(TABLE.assign(x4=X.x3), out="other")
    run_table_search(TABLE)
    shutil.copy(Path("other", name), "run")
    assert_rejected(run_cli(*RESUME), "is from another")
    assert_rejected(run_cli(*PICK), "is from another")


def test_model_from_another_run_is_rejected(run_table_search, run_cli):
    assert run_table_search(TABLE)["n_selected"] > 1 and run_cli(*PICK).status == 0
    shutil.copy("picked/model.skops", "run")
    assert_rejected(run_cli("apply", "run", "rows.csv", "--predict"), "model.skops is from another")


def test_model_of_another_scikit_learn_is_checked_by_its_predictions(run_table_search, recwarn):
    run_table_search(TABLE.assign(ward=np.where(X.x2 > 0, "east", "west")), "--keep", "ward")
    edit_model_metadata(**{"scikit-learn": "1.0.0"})
    assert load_model("run").names and not recwarn
    edit_model_metadata(probe_predictions=[0.5] * 16)
    with pytest.raises(ValueError, match=r"scikit-learn 1\.0\.0.*predicts other values"):
        load_model("run")


def test_model_that_would_not_load_is_not_saved(run_table_search):
    result = run_table_search(TABLE, "--evaluator", "user_models:make_lambda_pipeline")
    assert result["test"] and not Path("run/model.skops").exists()


def test_resume_without_a_command_does_not_search_the_default_data(run_cli):
    assert_rejected(run_cli(*RESUME), "no command.json")


@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGKILL"])
def test_interrupted_pick_resumes(signal_name, run_table_search, run_cli):
    run_table_search(TABLE, "--evaluator", "user_models:Signalling")
    Path("signal").write_text(str(int(getattr(signal, signal_name))))
    command = [sys.executable, "-m", "gafs", *map(str, PICK)]
    assert subprocess.run(command, env=SUBPROCESS_ENV, check=False).returncode in (130, -9)
    assert run_cli("run", "--resume", "--out", "picked", "--jobs", 1).status == 0
    result = Result.load("picked")
    assert (result.n_selected, result.interrupted, result.picked) == (
        1,
        False,
        True,
    ) and result.test


@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_nested_cv_recovers_from_worker_crash(run_table_search):
    result = run_table_search(TABLE[:200], "--evaluator", "user_models:Crashing", "--jobs", 2)
    assert result["test"]["method"] == "nested"


@pytest.mark.parametrize(
    "scorers",
    [
        [lambda m, X, y: (m.predict(X) == y).mean(), lambda m, X, y: m.predict(X)[y == 1].mean()],
        [make_scorer(lambda y, p: (y == p).mean()), make_scorer(lambda y, p: (y == p).mean() ** 2)],
    ],
)
def test_checkpoint_with_different_scorer_is_rejected(scorers):
    for _ in range(2):
        make_quick_selector(GaussianNB(), scoring=scorers[0], checkpoint="search.json").fit(X, Y)
    with pytest.raises(ValueError, match="scorer"):
        make_quick_selector(GaussianNB(), scoring=scorers[1], checkpoint="search.json").fit(X, Y)


@pytest.mark.parametrize("estimate", [assess, compare])
def test_unseeded_estimate_resumes(estimate):
    selector = make_quick_selector(random_state=None, checkpoint="search.json", generations=0)
    first, second = (np.ravel(estimate(selector, X, Y, cv=2).fe)[0] for _ in range(2))
    assert first == second


def test_assess_locks_its_checkpoint():
    def start_concurrent_assess(record):
        assess(make_quick_selector(checkpoint="search.json"), X, Y, cv=2)

    with pytest.raises(ValueError, match="another run"):
        assess(
            make_quick_selector(checkpoint="search.json", callbacks=start_concurrent_assess),
            X,
            Y,
            cv=2,
        )


@pytest.mark.parametrize("generations", [None, 2])
def test_settings_record_the_generations_that_ran(generations):
    wide = make_noise(60, 100)
    result = make_quick_selector(generations=generations).fit(wide, wide.x0 + wide.x1 > 0).result_
    assert result.settings["generations"] == len(result.history) - 1 == (generations or 1)


def test_integer_cv_keeps_the_limit_on_training_rows():
    row_counts = []

    class Recorder(GaussianNB):
        def fit(self, X, y):
            row_counts.append(len(X))
            return super().fit(X, y)

    rows = make_noise(15_000, 4)
    result = make_quick_selector(Recorder(), cv=3, generations=0).fit(rows, rows.x0 > 0).result_
    assert np.median(row_counts) == result.plan["max_training_rows"] < 10_000


def test_balanced_accuracy_is_estimated_on_every_class(run_table_search):
    result = run_table_search(X.assign(y=((X.x0 + X.x1).rank() <= 2).astype(int)))
    assert {true_class for true_class, _, _ in result["test"]["confusion"]} == {0, 1}


@pytest.mark.parametrize("name", ["-log10p", "dose, mg"])
def test_suggested_drop_flag_is_valid(name, run_cli):
    TABLE.assign(**{name: Y + X.x4 / 100}).to_csv("rows.csv", index=False)
    command = ("run", "rows.csv", "--target", "y", "--evaluator", "linear", "--jobs", 1)
    summary = " ".join(run_cli(*command).out.split("\n\n")[0].split())
    process = run_cli(*command, *shlex.split(re.search(r"(--drop.*)\.$", summary)[1]))
    assert process.status == 0 and f"{name!r} (dropped)" in process.err


@pytest.mark.parametrize("flag", ["--groups", "--drop", None])
@pytest.mark.parametrize("name", ["patient_id", "tube"])
def test_apply_writes_ids_unchanged(flag, name, run_table_search, run_cli):
    ids = [f"{index // 2:05}" for index in range(500)]
    table = TABLE.loc[np.arange(500) // 2].assign(**{name: ids})
    run_table_search(table, *([flag, name] if flag else ()))
    output = run_cli("apply", "run", "rows.csv", "--predict").out
    assert pd.read_csv(io.StringIO(output), dtype=str)[name].tolist() == ids


def test_apply_keeps_percent_signs_and_rejects_their_absence(run_table_search, run_cli):
    plain = TABLE.assign(x0=(50 + 10 * X.x0).round(1))
    percentages = plain.assign(x0=plain.x0.astype(str) + "%")
    run_table_search(percentages)
    assert pd.read_csv(io.StringIO(run_cli("apply", "run", "rows.csv").out)).x0.equals(
        percentages.x0
    )
    plain.to_csv("later.csv", index=False)
    assert_rejected(run_cli("apply", "run", "later.csv", "--predict"), "'x0' has the unit none")


def test_apply_reports_the_training_rows_that_it_omits(run_quick_search, run_cli):
    np.savez("rows.npz", x_train=X[:300], y_train=Y[:300], x_test=X[300:], y_test=Y[300:])
    run_quick_search("rows.npz", "--evaluator", "linear", "--out", "run")
    assert "not its 300 training rows" in run_cli("apply", "run", "rows.npz").err


def test_array_file_with_a_row_counter_is_applied_by_position(run_quick_search, run_cli):
    np.savez("rows.npz", X=np.column_stack([np.arange(500), X]), y=Y)
    result = run_quick_search("rows.npz", "--evaluator", "linear", "--features", 1, "--out", "run")
    assert (result["indices"], result["names"], result["n_features_in"]) == ([1], ["x1"], 5)
    assert pd.read_csv(io.StringIO(run_cli("apply", "run", "rows.npz").out)).x1.equals(
        X.x0.rename("x1")
    )
    predictions = pd.read_csv(io.StringIO(run_cli("apply", "run", "rows.npz", "--predict").out))
    assert (predictions.prediction == Y).mean() > 0.8
