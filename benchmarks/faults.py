"""Measure fault tolerance: kills, signals, time limits, checkpoint cost and memory growth."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import tracemalloc
from contextlib import suppress
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
from joblib import Parallel, delayed

from benchmarks import common
from benchmarks.datasets import load_split
from gafs import evolve
from gafs.data import load
from gafs.search.checkpoint import Checkpoint


def start_run(*flags):
    command = [sys.executable, "-m", "gafs.run", *map(str, flags)]
    return subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, start_new_session=True
    )


def measure_kill_recovery(args, results):
    """Send SIGKILL at a random time, resume, and compare with an uninterrupted run."""
    with tempfile.TemporaryDirectory() as directory:
        digits = load("digits")
        np.savez(
            data := Path(directory) / "rows.npz", X=digits.X[:500, 16:48:2], y=digits.y[:500] % 3
        )
        flags = (data, "--seed", 0, "--jobs", 1, "--generations", 0 if args.quick else 4)

        def resume_run(run_directory):
            if (
                process := start_run(*flags, "--out", run_directory, "--resume")
            ).communicate() and process.returncode:
                return None
            result = json.loads((run_directory / "result.json").read_text())
            stages = [stage | {"seconds": None} for stage in result["stages"]]
            return result | {"seconds": None, "stages": stages}

        expected, seconds = common.time_call(resume_run, Path(directory) / "whole")

        def run_trial(seed):
            run_directory, delay = (
                Path(directory) / f"run{seed}",
                np.random.default_rng(seed).uniform(0.2, 1) * seconds,
            )
            process = start_run(*flags, "--out", run_directory)
            with suppress(subprocess.TimeoutExpired):
                process.wait(delay)
            process.kill()
            process.communicate()
            state = Checkpoint(run_directory / "checkpoint.json").load()
            saved_count = len(state.archive.scores["model"]) if state else 0
            is_identical = expected is not None and resume_run(run_directory) == expected
            return {
                "moment": delay,
                "killed": process.returncode != 0,
                "masks_saved": saved_count,
                "identical": is_identical,
            }

        trials = Parallel(-1, prefer="threads")(map(delayed(run_trial), common.get_seeds(args, 20)))
    for index, metrics in enumerate(trials):
        results.add({"kill": index}, **metrics)


def measure_signal_latency(args, results):
    """Measure the seconds from a signal to process exit, at several stages of a run."""
    stages = (
        [] if args.quick else [("SIGINT", 2), ("SIGTERM", 3.5), ("SIGINT", 5), ("SIGTERM", 6.5)]
    )
    for name, delay in stages:
        with tempfile.TemporaryDirectory() as directory:
            process = start_run("--pressure", 0.3, "--seed", 0, "--out", directory)
            time.sleep(delay)
            workers = psutil.Process(process.pid).children(recursive=True)
            (os.killpg if name == "SIGINT" else os.kill)(process.pid, getattr(signal, name))
            status, seconds = common.time_call(process.wait)
            process.communicate()
            alive = psutil.wait_procs(workers, timeout=1)[1]
            orphan_count = sum(worker.status() != psutil.STATUS_ZOMBIE for worker in alive)
            results.add(
                {"signal": name, "moment": delay},
                seconds=seconds,
                status=status,
                workers_left=orphan_count,
            )


def measure_time_limits(args, results):
    for limit in (5,) if args.quick else (10, 20):
        _, seconds, _ = common.run_command(
            args, "--pressure=0.3", "--generations=1000", "--patience=1000", "--time-limit", limit
        )
        results.add({"limit": limit}, seconds=seconds)


def measure_checkpoint_cost(args, results):
    save, save_times = Checkpoint.save, []
    with (
        tempfile.TemporaryDirectory() as directory,
        mock.patch.object(
            Checkpoint, "save", lambda *a: save_times.append(common.time_call(save, *a)[1])
        ),
    ):
        settings = {
            "checkpoint": Path(directory) / "state.json",
            "random_state": 0,
        } | common.get_budget(args)
        _, seconds = common.time_call(load_split(args, "mnist-sample").select, **settings)
    results.add(
        {"checkpoint": "cost"}, percent=100 * sum(save_times) / seconds, saves=len(save_times)
    )


def measure_memory(args, results):
    """Measure live memory over 100,000 evaluations, in and outside the fitness cache."""
    rng, snapshot_count = np.random.default_rng(0), 5
    generations = 10 if args.quick else 1_000

    def record_memory(record):
        if (record["generation"] + 1) % (generations // snapshot_count) == 0:
            lines = tracemalloc.take_snapshot().statistics("filename")
            # The cache is allocated in archive.py, core.py and this file.
            cache = sum(
                s.size
                for s in lines
                if s.traceback[0].filename.endswith(("archive.py", "core.py", "faults.py"))
            )
            total = sum(line.size for line in lines)
            results.add(
                {"evaluations": record["evaluations"]},
                cache_mb=cache / 2**20,
                other_mb=(total - cache) / 2**20,
            )

    tracemalloc.start()
    settings = {"population_size": 100, "generations": generations - 1, "random_state": 0}
    evolve(lambda mask: rng.uniform(0, 100), 200, pressure=0, callbacks=[record_memory], **settings)
    tracemalloc.stop()


PARTS = {
    "kills": measure_kill_recovery,
    "interrupts": measure_signal_latency,
    "time-limits": measure_time_limits,
    "checkpoint": measure_checkpoint_cost,
    "memory": measure_memory,
}


def main(argv=None):
    common.run_benchmarks("faults", __doc__, PARTS, argv)


if __name__ == "__main__":
    main()
