import io
import json
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gafs import InvalidInputError, Result
from gafs.exceptions import EstimatorError
from gafs.parallel.pool import WORKER_KILLED, Pool
from tests.helpers import ROOT, SUBPROCESS_ENV, make_planted_problem, strip_timing

FAST_EVALUATOR = ("--evaluator", "tests.helpers:Centroids")
SMALL_BUDGET = ("--generations", 1, "--population-size", 4, "--jobs", 1, "--seed", 0)


@pytest.fixture
def table(patients):
    patients.to_csv("patients.csv", index=False)
    return "patients.csv", "--target", "outcome", "--pressure", 0.1


def test_default_command_selects_mnist_pixels_on_ascii_terminal():
    flags = ["--generations", "0", "--features", "30", "--out", "run"]
    command = [sys.executable, "-m", "gafs.run", *flags]
    env = SUBPROCESS_ENV | {"PYTHONIOENCODING": "ascii"}
    process = subprocess.run(command, capture_output=True, text=True, env=env, check=True)
    assert "Selected 30 of 784 pixels" in process.stdout and "." * 28 in process.stdout
    result = Result.load("run")
    assert result.test["rows"] == 10_000 and result.test["fe_all_features"] < result.test["fe"] < 20


def test_progress_bar_is_shown_on_tty(run_cli, patients, monkeypatch):
    patients[:100].to_csv("few.csv", index=False)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    process = run_cli("run", "few.csv", "--target", "outcome", *SMALL_BUDGET, "--generations", 0)
    assert (
        process.status == 0 and "\rSearching" in process.err and "Generation 0" not in process.err
    )


def test_help_does_not_import_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "gafs.run", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--pressure" in process.stdout and "numpy" not in process.stderr


def test_report_command_does_not_import_sklearn():
    shutil.copy(ROOT / "tests/formats/2/result.json", ".")
    command = [sys.executable, "-X", "importtime", "-m", "gafs", "report", "."]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert Path("report.html").exists() and "sklearn" not in process.stderr


def test_run_on_table_writes_result_and_artifacts(run_cli, table):
    process = run_cli("run", *table, *SMALL_BUDGET, "--out", "run", "--json")
    result = json.loads(process.out)
    assert process.out == Path("run/result.json").read_text()
    assert (result["names"], result["indices"], result["n_features_in"]) == (
        ["dose", "ward"],
        [1, 3],
        4,
    )
    assert result["fitness"] == pytest.approx(0.1 * result["fs"] + 0.9 * result["fe"])
    assert result["test"]["rows"] == 110 and result["test"]["found"] and min(result["removal"]) > 5
    assert "2 numeric and 2 categorical" in process.err and "'patient_id' (an id)" in process.err
    assert pd.read_csv("run/history.csv").generation.tolist() == [0, 1]
    names = {
        "checkpoint.json",
        "command.json",
        "history.csv",
        "model.skops",
        "report.html",
        "result.json",
        "split.json",
    }
    assert {path.name for path in Path("run").iterdir()} == names


def test_existing_run_is_not_overwritten(run_cli, run_quick_search):
    np.savez("rows.npz", **dict(zip("Xy", make_planted_problem(400), strict=True)))
    for _ in range(2):
        run_quick_search("rows.npz", *FAST_EVALUATOR)
    first, _ = Path("gafs-runs").iterdir()
    before = (first / "result.json").read_bytes()
    assert "pass a new --out" in run_cli("run", "rows.npz", "--out", first).err
    assert (first / "result.json").read_bytes() == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--pressure", "2"], "pressure"),
        (["--pressure", "high"], "--pressure"),
        (["--features", "9"], "only 4"),
        (["--features", "2", "--max-features", "3"], "--features is exact"),
        (["--test", "nowhere.csv"], "nowhere.csv"),
        (["--task", "regression"], "numeric target"),
        (["--evaluator", "nowhere:model"], "nowhere"),
        (["--scoring", "best"], "best"),
        (["--feature-costs", "dose=dear"], "not a number"),
        (["--time-limit", "-1"], "time_limit"),
        (["--jobs", "0"], "--jobs must be an integer other than 0"),
        (["--resume"], "--out"),
        (["--out", "patients.csv/run"], "cannot write"),
    ],
)
def test_invalid_flag_prints_one_line_and_exits_2(run_cli, table, flags, message):
    process = run_cli("run", *table, *flags)
    assert (process.status, process.out, process.err.count("\n")) == (2, "", 1)
    assert message in process.err and not Path("gafs-runs").exists()


@pytest.mark.parametrize(
    ("y", "message"), [(np.zeros(9), "one class"), (np.arange(8) % 2, "9 rows")]
)
def test_invalid_arrays_print_one_line_and_exit_2(run_cli, y, message):
    np.savez("rows.npz", X=np.eye(9), y=y)
    process = run_cli("run", "rows.npz")
    assert (process.status, process.err.count("\n")) == (2, 1) and message in process.err


def test_unexpected_value_error_propagates(run_cli, monkeypatch):
    monkeypatch.setattr("gafs.cli.commands.report.main", lambda args: int("bug"))
    with pytest.raises(ValueError, match="invalid literal"):
        run_cli("report", "run")


def test_warning_names_parameters_as_flags(run_cli, monkeypatch):
    def emit_warning(args):
        warnings.simplefilter("always")
        warnings.warn("pass `detect_groups=False`", stacklevel=1)

    monkeypatch.setattr("gafs.cli.commands.report.main", emit_warning)
    assert run_cli("report", "run").err == "gafs: warning: pass --no-groups\n"


@pytest.mark.parametrize(
    ("error", "expected_type", "message"),
    [
        (InvalidInputError("cv: 0"), InvalidInputError, "cv: 0"),
        (ValueError("bug"), RuntimeError, "a worker failed: ValueError: bug"),
    ],
)
def test_pool_distinguishes_invalid_input_from_bugs(error, expected_type, message):
    def raise_error(shared):
        raise error

    with Pool(1) as pool, pytest.raises(expected_type) as raised:
        pool.map_or_raise(raise_error, None, [()])
    assert str(raised.value) == message and "raise_error" in raised.value.__notes__[0]


def test_pool_reports_killed_worker_as_estimator_error(monkeypatch):
    monkeypatch.setattr(Pool, "map", lambda *args: [WORKER_KILLED])
    with pytest.raises(EstimatorError, match="killed its worker"):
        Pool(1).map_or_raise(print, None, [()])


def test_task_is_inferred_from_target_unless_specified(run_quick_search, patients):
    patients.assign(grade=patients.dose.round()).drop(columns="outcome").to_csv(
        "t.csv", index=False
    )
    assert run_quick_search("t.csv", "--target", "dose")["metric"] == "r2"
    assert run_quick_search("t.csv", "--target", "grade")["metric"] == "error"
    assert run_quick_search("t.csv", "--target", "grade", "--task", "regression")["metric"] == "r2"


def test_keep_feature_groups_and_costs_flags_are_applied(run_quick_search, table):
    flags = ["--keep", "patient_id", "--feature-groups", "dose,4", "--feature-costs", "weight=50"]
    assert run_quick_search(*table, *flags)["names"] == ["patient_id", "dose", "ward", "shift"]


def test_time_flag_holds_out_latest_rows(run_quick_search):
    X, y = make_planted_problem(480)
    day = np.random.default_rng(0).permutation(480)
    table = pd.DataFrame(X).add_prefix("x").assign(y=np.where(day < 360, y, 1 - y))
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D")
    table.to_csv("drift.csv", index=False)
    result = run_quick_search("drift.csv", "--target", "y", "--time", "day", *FAST_EVALUATOR)
    assert result["fe"] < 15 and result["test"]["fe"] > 85


def test_compare_and_assess_add_their_sections(run_cli, table):
    process = run_cli(
        "compare", *table, *SMALL_BUDGET, "--generations", 0, "--assess", "--out", "run"
    )
    assert (
        "mutual information" in process.out
        and "PCA still needs every input measured" in process.out
    )
    result = Result.load("run")
    assert result.stability["frequency"] == {"dose": 1, "ward": 1}
    assert result.comparison[0]["fe"] == result.test["fe"]
    assert all(row["fe"] is not None for row in result.comparison)


def test_apply_matches_columns_by_name(run_cli, run_quick_search, table, patients):
    run_quick_search(*table, "--out", "run")
    patients[["ward", "shift", "dose"]].to_csv("new.csv", index=False)
    reduced = pd.read_csv(
        io.StringIO(run_cli("apply", "run", "new.csv").out), keep_default_na=False
    )
    pd.testing.assert_frame_equal(reduced, patients[["dose", "ward"]])
    assert run_cli("apply", "run", "new.csv", "--features", 1).out.splitlines()[0] in (
        "dose",
        "ward",
    )
    assert run_cli("apply", "run", "new.csv", "--predict", "--out", "out.csv").status == 0
    assert (pd.read_csv("out.csv").prediction == patients.outcome).mean() > 0.95
    assert "exists" in run_cli("apply", "run", "new.csv", "--out", "out.csv").err

    patients[["dose", "shift"]].to_csv("short.csv", index=False)
    assert "missing: 'ward'" in run_cli("apply", "run", "short.csv").err
    Path("run/model.skops").write_text("corrupt")
    assert run_cli("apply", "run", "new.csv", "--predict").status == 2
    assert run_cli("apply", "run", "new.csv").status == 0


def test_saved_model_of_unknown_type_requires_trust(run_cli, run_quick_search):
    np.savez("rows.npz", **dict(zip("Xy", make_planted_problem(400), strict=True)))
    run_quick_search("rows.npz", *FAST_EVALUATOR, "--out", "run")
    assert "--trust tests.helpers.Centroids" in run_cli("apply", "run", "rows.npz", "--predict").err
    process = run_cli("apply", "run", "rows.npz", "--predict", "--trust", "tests.helpers.Centroids")
    assert len(process.out.splitlines()) == 401


def test_csv_output_escapes_formulas(run_cli, run_quick_search, patients):
    formula_table = patients.rename(columns={"dose": "=dose"}).replace(
        {"None": "@ward", "ill": "+ill"}
    )
    formula_table.to_csv("risky.csv", index=False)
    run_quick_search("risky.csv", "--target", "outcome", "--pressure", 0.1, "--out", "run")
    reduced = run_cli("apply", "run", "risky.csv").out
    assert (
        reduced.startswith("patient_id,'=dose,ward\n")
        and ",'@ward" in reduced
        and ",-0." in reduced
    )
    assert ",'+ill," in run_cli("apply", "run", "risky.csv", "--predict").out


def test_apply_reuses_parsing_options_of_the_run(run_cli, run_quick_search):
    rows = "".join(f"0{i % 2}1;{i % 9}.100,5;{'ab'[i % 2]}\n" for i in range(404))
    Path("t.csv").write_text("zip;sum;y\n" + rows.replace(";0.", ";9."))
    run_quick_search("t.csv", "--target", "y", "--categorical", 0, "--features", 2, "--out", "run")
    Path("new.csv").write_text("ZIP;sum\n011;1.100\n;\n001;2.100\nTotal;3.200\n")
    assert run_cli("apply", "run", "new.csv").out == "zip,sum\n011,1100\n,\n001,2100\n"
    predicted = pd.read_csv(io.StringIO(run_cli("apply", "run", "new.csv", "--predict").out))
    assert predicted.prediction[[0, 2]].tolist() == ["b", "a"]


def test_selection_succeeds_when_folds_are_too_small_for_nested_cv(run_quick_search):
    np.savez("rare.npz", X=make_planted_problem(30)[0], y=np.arange(30) == 0)
    result = run_quick_search("rare.npz", *FAST_EVALUATOR)
    assert result["indices"] and result["test"] is None
    assert "inside a fold" in result["data"]["notes"][0]


def test_command_repeats_its_result_without_a_seed(run_cli, patients):
    patients.to_csv("t.csv", index=False)
    flags = ("t.csv", "--target", "outcome", "--evaluator", "linear", "--jobs", 1, "--json")
    first, second = (json.loads(run_cli("run", *flags).out) for _ in range(2))
    assert first["seed"] == 0 and strip_timing(first) == strip_timing(second)
