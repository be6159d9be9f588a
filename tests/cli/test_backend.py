"""Worker pools, job counts and memory retention."""

import gc
import os
import signal
import subprocess
import sys
import weakref

import psutil
import pytest

from gafs import Result
from gafs.models import QuickMLPClassifier
from gafs.models.adapters.column_remapping import ColumnMapping, subset_estimator_params
from gafs.parallel.pool import Pool
from gafs.parallel.workers import prestart_workers
from tests.helpers import SUBPROCESS_ENV, make_planted_problem


def get_process_id(shared):
    return os.getpid()


def test_pool_reuses_prestarted_workers():
    with prestart_workers(2):
        worker_pids = {child.pid for child in psutil.Process().children()}
        with Pool(2) as pool:
            assert set(pool.map_or_raise(get_process_id, None, [()] * 4)) <= worker_pids


@pytest.mark.parametrize(("n_jobs", "expected_count"), [(1, 0), (2, 1)])
def test_idle_callback_runs_once_and_only_with_workers(n_jobs, expected_count):
    calls = []
    with Pool(n_jobs) as pool:
        pool.add_idle_callback(lambda: calls.append(True))
        assert not calls
        for _ in range(2):
            pool.map_or_raise(get_process_id, None, [()])
    assert len(calls) == expected_count


@pytest.mark.parametrize(
    ("flags", "expected_jobs"),
    [((), 1), (("--jobs", 2), 2), (("--evaluator", "sklearn.dummy:DummyClassifier"), -1)],
)
def test_large_table_defaults_to_one_job_for_builtin_model(
    run_cli, patients, monkeypatch, flags, expected_jobs
):
    patients.to_csv("patients.csv", index=False)
    requested_jobs, original_init = [], Pool.__init__
    monkeypatch.setattr("gafs.cli.backend.LARGE_TABLE_CELLS", 100)
    monkeypatch.setattr(
        Pool, "__init__", lambda pool, n: requested_jobs.append(n) or original_init(pool, n)
    )
    outcome = run_cli("run", "patients.csv", "--target", "outcome", "--generations", 0, *flags)
    assert (outcome.status, requested_jobs) == (0, [expected_jobs])


def test_sigint_during_model_serialization_preserves_result(run_cli, patients, monkeypatch):
    patients.to_csv("patients.csv", index=False)
    monkeypatch.setattr(
        "gafs.cli.commands.run.serialize_model", lambda *_: signal.raise_signal(signal.SIGINT)
    )
    flags = ("--target", "outcome", "--generations", 0, "--jobs", 1, "--out", "run")
    outcome = run_cli("run", "patients.csv", *flags)
    assert outcome.status == 130 and "--resume" in outcome.err
    assert Result.load("run").interrupted and Result.load("run").test


def test_subset_estimator_params_releases_data_without_gc():
    """A reference cycle keeps X memory-mapped in a worker, which delays joblib's cleanup."""
    X = make_planted_problem()[0]
    reference = weakref.ref(X)
    gc.disable()
    try:
        subset_estimator_params(
            QuickMLPClassifier(categorical=[1]), ColumnMapping.from_support(X, X[0] > 0)
        )
        del X
        assert reference() is None
    finally:
        gc.enable()


def test_skops_is_imported_only_to_save_or_load_a_model():
    script = """
import sys
import gafs.cli.commands.apply, gafs.cli.commands.run
from gafs import GeneticSelector, study
assert not {"skops", "torch", "dask"} & set(sys.modules)

from sklearn.dummy import DummyClassifier
from gafs.models.serialization import serialize_model
original_finders = sys.meta_path
assert serialize_model(DummyClassifier()) and sys.meta_path is original_finders
"""
    subprocess.run([sys.executable, "-c", script], env=SUBPROCESS_ENV, check=True)
