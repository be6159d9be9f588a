import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from gafs.cli import main


@pytest.fixture(autouse=True)
def change_to_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GAFS_DATA", str(tmp_path / "cache"))


@pytest.fixture
def run_cli(capsys):
    """Return a function that runs the command in this process."""

    def run(*arguments):
        try:
            status = main([*map(str, arguments)])
        except SystemExit as system_exit:
            status = system_exit.code
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture
def run_quick_search(run_cli):
    """Return a function that runs a small, seeded search and returns its result."""

    def run(*arguments):
        budget = ("--generations", 1, "--population-size", 4, "--jobs", 1, "--seed", 0)
        outcome = run_cli("run", *budget, "--json", *arguments)
        assert outcome.status == 0, outcome.err
        return json.loads(outcome.out)

    return run


@pytest.fixture
def patients():
    """A messy table whose outcome follows `dose` and `ward`."""
    rng = np.random.default_rng(0)
    n = 440
    table = pd.DataFrame(
        {
            "patient_id": rng.permutation(n) * 37 + 1000,
            "dose": rng.normal(size=n).round(2),
            "weight": (70 + 10 * rng.normal(size=n)).round(1),
            "ward": rng.choice(["east", "west", "None"], n),
            "shift": rng.choice(["day", "night"], n),
        }
    )
    table["outcome"] = np.where(table.dose + 3 * (table.ward == "None") > 1, "ill", "well")
    table.loc[::17, "weight"] = np.nan
    return table
