import errno
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from sklearn.exceptions import FitFailedWarning
from sklearn.neural_network import MLPClassifier

from gafs import Result, evolve
from tests.helpers import (
    SUBPROCESS_ENV,
    Centroids,
    make_low_rank_problem,
    make_planted_problem,
    make_quick_selector,
    strip_timing,
)

X, Y = make_planted_problem()


class HookedCentroids(Centroids):
    """Calls `hook` before each fit. A class attribute does not change the fingerprint."""

    hook = staticmethod(lambda: None)

    def fit(self, X, y):
        HookedCentroids.hook()
        return super().fit(X, y)


def make_interrupt_hook(fit_count):
    count = iter(range(fit_count))

    def count_fits():
        if next(count, None) is None:
            raise KeyboardInterrupt

    return staticmethod(count_fits)


@pytest.mark.parametrize(("shape", "fit_count"), [((200, 12), 30), ((200, 12), 65), ((40, 40), 45)])
def test_interrupted_search_resumes_to_identical_result(shape, fit_count, monkeypatch):
    data = make_planted_problem(*shape)
    expected = make_quick_selector(HookedCentroids(), generations=4).fit(*data).result_
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(HookedCentroids, "hook", make_interrupt_hook(fit_count))
        make_quick_selector(HookedCentroids(), generations=4, checkpoint="state.json").fit(*data)
    resumed = make_quick_selector(
        HookedCentroids(), generations=4, checkpoint="state.json", random_state=None
    ).fit(*data)
    assert strip_timing(resumed.result_) == strip_timing(expected)


def test_interrupted_surrogate_stage_resumes_to_identical_result(monkeypatch):
    def run_search(**settings):
        selector = make_quick_selector(
            min_features=12, max_features=12, population_size=2, **settings
        )
        return selector.fit(*make_low_rank_problem()).result_

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            "gafs.search.stages.surrogate.anneal", lambda *_: signal.raise_signal(signal.SIGINT)
        )
        run_search(checkpoint="state.json")
    assert strip_timing(run_search(checkpoint="state.json")) == strip_timing(run_search(n_jobs=2))


def test_corrupt_fold_checkpoint_is_rejected(run_cli, run_quick_search):
    np.savez("rows.npz", X=X, y=Y)
    run_quick_search("rows.npz", "--evaluator", "tests.helpers:Centroids", "--out", "run")
    Path("run/checkpoint-fold2.json").write_text("{")
    outcome = run_cli("run", "--resume", "--out", "run", "--jobs", 1)
    assert outcome.status == 2 and "checkpoint-fold2.json is corrupt" in outcome.err
    assert Result.load("run").test["method"] == "nested"


def test_resume_with_more_generations_continues_search():
    make_quick_selector(generations=2, checkpoint="state.json").fit(X, Y)
    records = []
    longer = make_quick_selector(
        generations=5, checkpoint="state.json", callbacks=[records.append]
    ).fit(X, Y)
    assert [record["generation"] for record in records] == [3, 4, 5]
    assert [record["generation"] for record in longer.history_] == [0, 1, 2, 3, 4, 5]
    assert longer.result_.stages[-1]["offspring_count"] == 5 * 6


def test_interrupt_caught_by_mlp_propagates_and_records_no_score(monkeypatch):
    def raise_interrupt(*arguments, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr(
        "sklearn.neural_network._multilayer_perceptron.gen_batches", raise_interrupt
    )
    with pytest.raises(KeyboardInterrupt):
        make_quick_selector(MLPClassifier(), checkpoint="state.json").fit(X, Y)
    assert not json.loads(Path("state.json").read_text())["state"]["scores"]


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        ({"pressure": 0.5}, (X, Y), "pressure was 0.3 and is now 0.5"),
        ({"estimator": Centroids(0.001)}, (X, Y), "estimator.pause"),
        ({"random_state": 1}, (X, Y), "seed"),
        ({"keep": [0]}, (X, Y), "keep"),
        ({}, (X + 1, Y), "data.X"),
        ({}, (X, 1 - Y), "data.y"),
    ],
)
def test_checkpoint_with_different_fingerprint_is_rejected(settings, data, message):
    selector = make_quick_selector(generations=0, checkpoint="state.json").fit(X, Y)
    with pytest.raises(ValueError, match=message):
        selector.set_params(**settings).fit(*data)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda text: text[:200], "corrupt"),
        (
            lambda text: text.replace('"stagnant_generations": 0', '"stagnant_generations": 1'),
            "corrupt",
        ),
        (lambda text: text.replace('"format": 3', '"format": 99'), "format 99"),
    ],
)
def test_corrupt_or_newer_checkpoint_is_rejected_and_unmodified(corrupt, message):
    selector, path = (
        make_quick_selector(generations=0, checkpoint="state.json").fit(X, Y),
        Path("state.json"),
    )
    path.write_text(corrupt_text := corrupt(path.read_text()))
    with pytest.raises(ValueError, match=message):
        selector.fit(X, Y)
    assert path.read_text() == corrupt_text


def test_full_disk_preserves_last_checkpoint(monkeypatch):
    make_quick_selector(generations=0, checkpoint="state.json").fit(X, Y)
    before = Path("state.json").read_bytes()

    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        make_quick_selector(checkpoint="state.json").fit(X, Y)
    assert Path("state.json").read_bytes() == before and os.listdir() == ["state.json"]  # noqa: PTH208


def test_time_limit_stops_search_with_result():
    result = (
        make_quick_selector(Centroids(0.01), generations=10_000, time_limit=0.5).fit(X, Y).result_
    )
    assert result.stop_reason == "time_limit" and result.n_selected


def make_crashing_objective(directory):
    def compute_error(mask):
        if mask.sum() == 3 and not (directory / "died").exists():
            (directory / "died").touch()
            os._exit(1)
        return 50 - 20 * mask[[1, 4]].sum()

    return compute_error


def test_killed_worker_is_retried(tmp_path):
    settings = {"n_features": 8, "generations": 2, "random_state": 0}
    recovered = evolve(make_crashing_objective(tmp_path), n_jobs=2, **settings)
    assert (tmp_path / "died").exists()
    assert strip_timing(recovered) == strip_timing(
        evolve(make_crashing_objective(tmp_path), **settings)
    )


def test_mask_that_kills_worker_twice_is_marked_failed():
    with pytest.warns(FitFailedWarning, match="killed its worker"):
        result = evolve(lambda mask: os._exit(1) if mask.all() else 10, 2, n_jobs=2, random_state=0)
    assert result.failures == {"it killed its worker twice": 1} and result.n_selected == 1


class UnpickleCounter:
    """An error function that creates a file each time it is unpickled."""

    def __init__(self, directory):
        self.directory = directory

    def __setstate__(self, state):
        self.__dict__ = state
        (self.directory / f"copy-{os.getpid()}-{time.time_ns()}").touch()

    def __call__(self, mask):
        return mask[0]


def test_cluster_matches_local_result_after_worker_death(tmp_path, run_quick_search):
    np.savez("rows.npz", X=make_planted_problem(400)[0], y=make_planted_problem(400)[1])
    flags = ("rows.npz", "--evaluator", "tests.helpers:Centroids")
    settings = {"n_features": 8, "generations": 2, "random_state": 0}
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        remote = run_quick_search(*flags, "--scheduler", cluster.scheduler_address, "--jobs", -1)
        with Client(cluster), parallel_config(backend="dask"):
            counted = evolve(UnpickleCounter(tmp_path), **settings)
            recovered = evolve(make_crashing_objective(tmp_path), **settings)
    assert strip_timing(remote) == strip_timing(run_quick_search(*flags))
    assert (tmp_path / "died").exists()
    assert strip_timing(recovered) == strip_timing(
        evolve(make_crashing_objective(tmp_path), **settings)
    )
    workers = [path.name.split("-")[1] for path in tmp_path.glob("copy-*")]
    # Dask may evict and refetch a replica, but must not send the function with each mask.
    assert len(set(workers)) >= 2 and len(workers) < counted.evaluations / 10


@pytest.mark.skipif(os.name == "nt", reason="it sends POSIX signals")
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_command_resumes_after_signal(signal_name, run_cli, tmp_path):
    np.savez("rows.npz", X=make_planted_problem(400)[0], y=make_planted_problem(400)[1])
    flags = [
        "rows.npz",
        "--evaluator",
        "tests.helpers:make_slow_centroids",
        "--seed",
        "0",
        "--json",
    ]
    flags += ["--generations", "3", "--population-size", "6", "--cv", "2"]
    (scratch := tmp_path / "scratch").mkdir()
    process = psutil.Popen(
        [sys.executable, "-m", "gafs.run", *flags, "--jobs", "2", "--out", "a run"],
        env=SUBPROCESS_ENV | {"JOBLIB_TEMP_FOLDER": str(scratch)},
        stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, start_new_session=True,
    )  # fmt: skip
    next(line for line in process.stderr if line.startswith("Generation 0"))
    process.suspend()
    assert "another run" in run_cli("run", "--resume", "--out", "a run").err
    workers = process.children(recursive=True)
    (os.killpg if signal_name == "SIGINT" else os.kill)(process.pid, getattr(signal, signal_name))
    process.resume()
    errors = process.stderr.read()
    if signal_name != "SIGKILL":
        assert process.wait() == 130 and 'gafs run --resume --out "a run"' in errors
        assert "Traceback" not in errors and Result.load("a run").interrupted
        assert not list(scratch.iterdir()) and not list(Path("a run").glob(".*"))
    process.wait()
    remaining = psutil.wait_procs(workers, timeout=3)[1]
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in remaining)
    resumed = json.loads(run_cli("run", "--resume", "--out", "a run", "--jobs", 1, "--json").out)
    assert strip_timing(resumed) == strip_timing(
        json.loads(run_cli("run", *flags, "--jobs", 1).out)
    )


def test_model_and_scorer_defined_in_main_work_with_two_jobs():
    Path("script.py").write_text("""
from gafs import GeneticSelector
from tests.helpers import Centroids, make_planted_problem
class LocalModel(Centroids): pass
def scorer(model, X, y): return (model.predict(X) == y).mean()
selector = GeneticSelector(LocalModel(), scoring=scorer, n_jobs=2, generations=1, random_state=0)
print(selector.fit(*make_planted_problem()).result_.indices)
""")
    assert (
        subprocess.check_output([sys.executable, "script.py"], env=SUBPROCESS_ENV).strip()
        == b"[2, 5, 7]"
    )
