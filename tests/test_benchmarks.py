import json
import os
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from unittest.mock import ANY

import pytest

from benchmarks import equal_size, peers


@dataclass(eq=False)
class InRange:
    """Compares equal to any number from `low` to `high`."""

    low: float
    high: float

    def __eq__(self, value):
        return isinstance(value, int | float) and self.low <= value <= self.high


SECONDS, MEGABYTES = InRange(1e-4, 600), InRange(20, 20_000)
ACCURACY, PERCENT = InRange(80, 100), InRange(0, 100)  # the quick dataset has two separable digits
JUDGED = {"n_selected": InRange(1, 16), "score": ACCURACY, "fitness": InRange(0, 45)}
TIMED = {"seconds": SECONDS}
COVERAGE = {"truth": InRange(5, 40), "low": InRange(0, 35), "high": InRange(10, 50), "covered": ANY}
# For each script, subsets of the rows that its quick mode must write.
EXPECTED_ROWS = {
    "ablation": [
        {"stage": "model", "variant": variant, "score": InRange(-80, -5)}
        for variant in ("initial population", "+ mutation", "+ tournament selection", "+ crossover")
    ],
    "cluster": [{"workers": 2, "pause": 0, "milliseconds_each": InRange(0.01, 1e4), "speed_up": 0}],
    "equal_size": [
        *({"method": name, **JUDGED, **TIMED, "n_selected": 3} for name in ("gafs", "rfe", "l1")),
        {"method": "pca", "score": ACCURACY},
    ],
    "everyday": [
        {"part": "all", "method": "judge", "kept": 5, "loss": InRange(5, 50)},
        *(
            {"part": part, "method": method, "kept": kept, "loss": InRange(5, 80), **TIMED}
            for part, method, kept in [
                ("equal", "lightgbm gain", 2),
                ("equal", "lightgbm elimination", 2),
                ("equal", "gafs mlp", 2),
                ("free", "rfecv", InRange(1, 5)),
                ("free", "boruta", InRange(1, 5)),
                ("free", "gafs boosting", InRange(1, 5)),
                ("budget", "gafs boosting 12", 2),
            ]
        ),
    ],
    "faults": [
        {"kill": 0, "identical": True, "killed": ANY, "masks_saved": InRange(0, 100)},
        {"limit": 5, **TIMED},
        {"checkpoint": "cost", "percent": PERCENT, "saves": InRange(1, 100)},
        {"evaluations": 1_000, "cache_mb": InRange(0.01, 2), "other_mb": InRange(0, 20)},
    ],
    "few_rows": [{"data": "colon", "gafs": ACCURACY, "rfe": ACCURACY}],
    "ga_peer": [
        *({"race": name, **JUDGED, **TIMED} for name in ("gafs, the command", "gafs, in Python")),
        *({"model": name, "gafs": InRange(0.1, 1e5)} for name in ("class means", "naive Bayes")),
    ],
    "group_detection": [
        {"data": "digits", "grouped_by": None, "id_columns": [], "near_duplicates": False}
    ],
    "hard_cases": [{"noise": 3, "seed": 0, "exact": InRange(False, True), **TIMED}],
    "honesty": [
        {"trial": "noise", "case": "error", "found": False, "method": "nested"},
        {"trial": "noise", "case": "survival", "found": False, "method": "nested"},
        {"trial": "coverage", "case": "AUC, subjects", **COVERAGE},
        {"trial": "holdout_coverage", "case": "error", "method": "hold-out", **COVERAGE},
        {"trial": "dependence", "false_positive": False, "detected": True},
    ],
    "interfaces": [
        {"feature": name, "size": "small", "via": "python", **TIMED}
        for name in ("read .csv", "read .parquet", "read .xlsx", "read .mat", "fit", "resume")
    ],
    "known_truth": [
        {"method": "gafs", "f1": InRange(0.9, 1), "false_count": InRange(0, 2), **TIMED},
        {"table": "synthetic", "jaccard": InRange(0.6, 1)},
    ],
    "main_job": [
        {"run": "mnist-sample", "megabytes": MEGABYTES, **JUDGED, **TIMED},
        {"pixels": 50, "score": ACCURACY, **TIMED},
        {"pixels": 25, "score": ACCURACY, **TIMED},
        {"few rows": "colon", **TIMED},
        {"help": True, **TIMED},
    ],
    "networks": [
        {"histograms": "mnist", "training": [40, 40], "test": [21, 19]},
        {"model": "sigmoid", "features": "all", "test": ACCURACY, "curve": [InRange(0, 1)]},
        *(
            {"model": name, "features": features, "test": PERCENT}
            for name in ("sigmoid", "deep", "lenet")
            for features in ("all", "3 selected", "3 random")
        ),
        {"model": "perceptron, parity", "test": 100},
        {"parity": "sums", "sums": [5, -3, 3, 3, 1, 3, 5, -1, 7, 5]},
        {"parity": "enumeration", "fitness": 7, "n_selected": 1},
        *({"system": name, **JUDGED} for name in ("original", "guided")),
    ],
    "pressures": [
        {"pressure": 0.3, **JUDGED, **TIMED},
        {"front": InRange(1, 16), "fe": InRange(0, 20), **JUDGED},
    ],
    "real_tables": [
        {"n_selected": 3, "n_features_in": 16, "fe": InRange(0, 20), "found": True, **TIMED},
        {"method": "hold-out", "fe_all_features": InRange(0, 20), "fe_constant": 47.5},
    ],
    "scaling": [
        {"jobs": 1, **TIMED},
        *(
            {"shape": shape, "megabytes": MEGABYTES, **TIMED}
            for shape in ("200 × 5", "20,000 × 100,000, sparse", "a CSV of 50 × 12")
        ),
        {"csv": 0, "pandas_seconds": SECONDS, "ratio": InRange(0.01, 1_000), **TIMED},
    ],
    "targets": [
        {"kind": "several", "method": name, "score": InRange(30, 100), "seconds": InRange(0, 600)}
        for name in ("gafs", "lasso", "forest")
    ],
}


def read_results(name):
    return json.loads(Path(f"{name}.json").read_text())


@pytest.mark.parametrize("name", EXPECTED_ROWS)
def test_quick_mode_needs_no_data_and_writes_expected_rows(name):
    if name == "faults" and os.name == "nt":
        pytest.skip("requires POSIX signals")
    import_module(f"benchmarks.{name}").main(["no-such-directory", "--quick", "--out", "."])
    results = read_results(name)
    rows = results["rows"]
    assert results["environment"]["scikit-learn"]
    for expected in EXPECTED_ROWS[name]:
        assert any(expected.items() <= row.items() for row in rows), (expected, rows)
    for row in rows:
        if "indices" in row and "fitness" in row:
            size = len(set(row["indices"]))
            fitness = 0.3 * 100 * (size - 1) / 15 + 0.7 * (100 - row["score"])
            assert (row["n_selected"], row["fitness"]) == pytest.approx((size, fitness), abs=1e-3)
        if "covered" in row:
            assert row["covered"] == (row["low"] <= row["truth"] <= row["high"])
    if name == "faults":
        memory = [row["other_mb"] for row in rows if "other_mb" in row]
        assert memory[-1] - memory[0] < 0.5


def test_missing_peer_is_reported_and_other_methods_run(monkeypatch, capsys):
    monkeypatch.setitem(peers.MODULES, "lassonet", "no_such_peer")
    equal_size.main(["no-such-directory", "--quick", "--out", ".", "--methods", "lassonet", "l1"])
    assert {row["method"] for row in read_results("equal_size")["rows"]} == {"l1"}
    assert "Skipping no_such_peer" in capsys.readouterr().err
