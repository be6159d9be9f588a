"""Compatibility with run directories written by earlier releases."""

import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from gafs import Result
from tests.helpers import ROOT

FORMATS = ROOT / "tests/formats"
RUNS = sorted(path.parent for path in FORMATS.rglob("result.json"))


@pytest.fixture(params=RUNS, ids=lambda path: path.relative_to(FORMATS).as_posix())
def data_path(request):
    """Copy a stored run to `run`, and return the path of its data file."""
    shutil.copytree(request.param, "run")
    return next(Path("run").glob("rows.*"))


def read_run_json(name):
    return json.loads(Path("run", name).read_text())


def test_stored_result_loads_with_all_fields(run_cli, data_path):
    loaded = json.loads(Result.load("run").to_json())
    assert loaded.items() >= (read_run_json("result.json") | {"format": loaded["format"]}).items()
    assert run_cli("report", "run").status == run_cli("apply", "run", data_path).status == 0


def test_stored_model_reproduces_predictions(run_cli, data_path):
    expected = pd.read_csv("run/predicted.csv")
    actual = pd.read_csv(io.StringIO(run_cli("apply", "run", data_path, "--predict").out))
    pd.testing.assert_frame_equal(actual[expected.columns], expected, atol=1e-5)


def test_resume_runs_new_generations_with_same_pressure_and_test_set(run_cli, data_path):
    before, state = read_run_json("result.json"), read_run_json("checkpoint.json")["state"]
    outcome = run_cli("run", data_path, "--resume", "--out", "run", "--generations", 3, "--jobs", 1)
    assert outcome.status == 0, outcome.err
    after = read_run_json("result.json")
    scores = read_run_json("checkpoint.json")["state"]["scores"]
    errors = state.get("errors") or {key: s and s[0] for key, s in state["scores"].items()}
    assert {key: score and score[0] for key, score in scores.items()}.items() > errors.items()
    assert after["evaluations"] > before["evaluations"]
    assert after["history"][-1]["generation"] > before["history"][-1]["generation"]
    assert after["history"][: len(before["history"])] == before["history"]
    assert after["pressure"] == before["pressure"]
    assert after["test"]["fe_constant"] == pytest.approx(before["test"]["fe_constant"])
