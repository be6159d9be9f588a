"""Input parsing and output formats of `gafs apply`."""

import csv
import errno
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gafs import Result
from tests.helpers import SUBPROCESS_ENV, make_noise

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "case_id": [f"c{row}" for row in range(480)],
        "size": RNG.normal(size=480).round(3),
        "flag": RNG.random(480) < 0.5,
        "code": RNG.choice([1, 2, 3], 480),
        "town": RNG.choice(["Zürich", "+ve"], 480),
    }
)
VOTES = TABLE.flag * 1 + (TABLE.code == 2) + (TABLE.town == "Zürich")
TABLE["y"] = np.where(VOTES >= 2, "yes", "nö")
FLAGS = ("--target", "y", "--categorical", "code", "--features", 4, "--evaluator", "linear")


@pytest.fixture
def run_apply(run_cli, run_quick_search):
    TABLE.to_csv("t.csv", index=False)
    run_quick_search("t.csv", *FLAGS, "--out", "run")

    def apply_to_rows(rows, *flags):
        rows.to_csv("new.csv", index=False)
        outcome = run_cli("apply", "run", "new.csv", *flags)
        outcome.table = pd.read_csv(io.StringIO(outcome.out)) if outcome.out else None
        return outcome

    return apply_to_rows


REFORMATTED_TABLE = TABLE.assign(
    flag=TABLE.flag.astype(str).str.upper(),
    code=TABLE.code * 1.0,
    town=TABLE.town.str.upper().str.normalize("NFD"),
)


def test_categories_match_despite_case_dtype_and_unicode_form(run_apply):
    outcome = run_apply(REFORMATTED_TABLE, "--predict")
    assert outcome.table.prediction.equals(TABLE.y) and not outcome.err


def test_test_set_categories_are_normalized(run_quick_search):
    TABLE[:360].to_csv("t.csv", index=False)
    REFORMATTED_TABLE[360:].assign(y=TABLE.y.str.upper()).to_csv("test.csv", index=False)
    assert run_quick_search("t.csv", *FLAGS, "--test", "test.csv")["test"]["fe"] == 0


def test_unseen_categories_are_counted_and_fully_unseen_column_is_rejected(run_apply):
    outcome = run_apply(TABLE.assign(town=TABLE.town.mask(TABLE.index < 3, "Oslo")), "--predict")
    assert outcome.status == 0 and "'town' has 3 value(s) that the run never saw" in outcome.err
    assert "'town' holds only" in run_apply(TABLE.assign(town="Oslo"), "--predict").err
    assert "'size' holds dates" in run_apply(TABLE.assign(size="2024-03-01"), "--predict").err


def test_predictions_include_row_ids_and_class_probabilities(run_apply):
    rows = TABLE[:10].astype(object)
    rows.loc[3] = None
    outcome = run_apply(rows.assign(size=None), "--predict")
    assert "1 row(s) have no value" in outcome.err and "no values: 'size'" in outcome.err
    predictions = outcome.table
    assert predictions.case_id.fillna("").tolist() == rows.case_id.fillna("").tolist()
    assert (predictions.probability_yes[4:] > 0.5).equals(TABLE.y[4:10] == "yes")
    assert np.allclose(predictions.probability_yes + predictions.probability_nö, 1)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.parquet"])
def test_output_round_trips_in_format_of_suffix(name, run_apply, run_cli):
    run_apply(TABLE, "--out", name)
    reader = {"csv": pd.read_csv, "tsv": pd.read_table, "parquet": pd.read_parquet}[name[4:]]
    assert reader(name).shape == (480, 5)
    outcome = run_cli("apply", "run", name, "--predict")
    assert pd.read_csv(io.StringIO(outcome.out)).prediction.equals(TABLE.y) and not outcome.err


def test_unsupported_output_format_is_rejected(run_apply):
    assert (
        "not .xlsx" in run_apply(TABLE, "--out", "out.xlsx").err and not Path("out.xlsx").exists()
    )


def test_stdout_is_utf8_regardless_of_terminal_encoding(run_apply):
    command = [sys.executable, "-m", "gafs", "apply", "run", "t.csv"]
    output = subprocess.check_output(command, env=SUBPROCESS_ENV | {"PYTHONIOENCODING": "ascii"})
    assert "Zürich" in output.decode()


def test_carriage_returns_are_quoted_and_terminal_escapes_are_sanitized(run_cli):
    table = make_noise(480, 2).rename(columns={"x0": "\x1b[31mred"})
    table["y"] = np.where(table.iloc[:, 0] > 0, "x\r=3+3", "\x1b[2J")
    table.to_csv("t.csv", index=False, quoting=csv.QUOTE_NONNUMERIC)
    budget_flags = ("--evaluator", "linear", "--generations", 0, "--jobs", 1, "--out", "run")
    for outcome in (
        run_cli("run", "t.csv", "--target", "y", *budget_flags),
        run_cli("apply", "run", "t.csv", "--predict"),
        run_cli("run", "t.csv"),
    ):
        assert "\\x1b" in outcome.out + outcome.err and "\x1b" not in outcome.out + outcome.err
    run_cli("apply", "run", "t.csv", "--predict", "--out", "out.csv")
    with Path("out.csv").open(newline="") as file:
        predicted = [row["prediction"] for row in csv.DictReader(file)]
    assert len(predicted) == 480 and set(predicted) == set(table.y)


def test_resume_on_full_disk_preserves_existing_files(run_apply, run_cli, monkeypatch):
    names = ("result.json", "history.csv", "report.html", "model.skops")
    before, original_fsync = [Path("run", name).read_bytes() for name in names], os.fsync

    def fsync_or_fail(descriptor):
        if os.fstat(descriptor).st_size > 10**6:
            raise OSError(errno.ENOSPC, "No space left on device")
        original_fsync(descriptor)

    monkeypatch.setattr(os, "fsync", fsync_or_fail)
    outcome = run_cli("run", "--resume", "--out", "run", "--generations", 2, "--jobs", 1)
    assert outcome.status == 2 and "No space" in outcome.err
    assert [Path("run", name).read_bytes() for name in names] == before


def test_resume_preserves_finished_comparison(run_cli):
    TABLE.to_csv("t.csv", index=False)
    run_cli("compare", "t.csv", *FLAGS, "--jobs", 1, "--out", "run")
    before = Result.load("run").comparison
    assert run_cli("run", "--resume", "--out", "run", "--jobs", 1).status == 0
    assert before and Result.load("run").comparison == before
