"""Shared utilities: argument parsing, result files and subprocess measurement."""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import psutil
from filelock import FileLock

import gafs
from benchmarks.datasets import make_quick_split
from gafs import cli
from gafs.utils.storage import write_atomically

ROOT = Path(__file__).parent.parent
LIBRARIES = ("gafs", "numpy", "scikit-learn", "deap", "joblib", "pandas", "lightgbm", "torch")


def resolve_path(path):
    return Path(path).resolve()


def parse_arguments(description, argv, parts=None, add_arguments=lambda parser: None):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "data", type=resolve_path, help="the data directory (see docs/benchmarks.md)"
    )
    parser.add_argument("--quick", action="store_true", help="a few seconds, to test the script")
    parser.add_argument("--out", type=Path, help="where to write (default: results/)")
    parser.add_argument("--first-seed", type=int, default=0, help="for other seeds and splits")
    if parts:
        parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    add_arguments(parser)
    return parser.parse_args(argv)


def run_benchmarks(name, description, parts, argv, add_arguments=lambda parser: None):
    """Call `part(args, results)` for each entry of `parts` that --parts selects."""
    args = parse_arguments(description, argv, parts, add_arguments)
    results = ResultWriter(name, args)
    for part in args.parts:
        parts[part](args, results)


def is_peer_installed(module, python=sys.executable):
    """Return whether interpreter `python` has `module`; if not, report that it is skipped."""
    probe = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec({module!r}))"
    is_installed = subprocess.run([python, "-c", probe], check=False).returncode == 0
    if not is_installed:
        print(f"Skipping {module}: it is not installed for {python}.", file=sys.stderr)
    return is_installed


def get_seeds(args, count):
    return range(args.first_seed, args.first_seed + (1 if args.quick else count))


def get_budget(args):
    """Return selector parameters: a minimal budget with --quick, otherwise none."""
    return {"generations": 0, "population_size": 2, "n_jobs": 1, "cv": 2} if args.quick else {}


def time_call(function, *args, **kwargs):
    """Return the result of calling `function`, and the elapsed seconds."""
    start = time.perf_counter()
    return function(*args, **kwargs), time.perf_counter() - start


def get_environment():
    installed = {package.name: package.version for package in metadata.distributions()}
    installed["gafs"] = gafs.__version__  # the metadata of an editable install can be stale
    cpu = platform.processor()
    with suppress(OSError, IndexError):
        cpu = Path("/proc/cpuinfo").read_text().split("model name")[1].splitlines()[0].strip(":\t ")
    return {
        "cpu": cpu,
        "cores": os.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 2**30),
        "openblas_coretype": os.environ.get("OPENBLAS_CORETYPE"),
        "python": platform.python_version(),
        **{name: installed[name] for name in LIBRARIES if name in installed},
    }


class ResultWriter:
    """Writes result rows to a JSON file. A new row replaces any row with the same key.

    A row records how its environment differs from that of the file's first rows.
    """

    def __init__(self, name, args):
        # --quick must not overwrite the published results.
        directory = args.out or (Path(tempfile.mkdtemp()) if args.quick else ROOT / "results")
        directory.mkdir(parents=True, exist_ok=True)
        self.path = directory / f"{name}.json"
        self.environment = get_environment()

    @property
    def rows(self):
        return json.loads(self.path.read_text())["rows"] if self.path.exists() else []

    def add(self, key, **metrics):
        metrics = {k: round(v, 4) if isinstance(v, float) else v for k, v in metrics.items()}
        with FileLock(Path(tempfile.gettempdir()) / "gafs-benchmarks.lock"):
            rows = [row for row in self.rows if not key.items() <= row.items()]
            shared = json.loads(self.path.read_text())["environment"] if rows else self.environment
            changes = {k: v for k, v in self.environment.items() if shared.get(k) != v}
            rows.append(key | metrics | ({"environment": changes} if changes else {}))
            lines, header = ",\n".join(map(json.dumps, rows)), json.dumps(shared)
            write_atomically(self.path, f'{{"environment": {header}, "rows": [\n{lines}\n]}}\n')
        print(key, {k: v for k, v in metrics.items() if not isinstance(v, list | dict)}, flush=True)


def measure_subprocess(*arguments, poll_interval=0.5):
    """Run Python with `arguments`. Return stdout, seconds and the process tree's peak MB.

    Memory is the proportional set size where available, so shared pages count once. A short
    `poll_interval` takes CPU time from the run, and a long one can miss a peak.
    """
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start, peak = time.perf_counter(), 0
        command = [sys.executable, *map(str, arguments)]
        process = psutil.Popen(command, stdout=output, stderr=errors, cwd=ROOT)
        while process.poll() is None:
            with suppress(psutil.Error):
                usages = [
                    p.memory_full_info() for p in [process, *process.children(recursive=True)]
                ]
                peak = max(peak, sum(getattr(usage, "pss", usage.rss) for usage in usages))
            with suppress(psutil.TimeoutExpired):
                process.wait(poll_interval)
        seconds = time.perf_counter() - start
        output.seek(0), errors.seek(0)
        if process.returncode:
            sys.stderr.write(errors.read())
            raise subprocess.CalledProcessError(process.returncode, arguments)
        return output.read(), seconds, peak / 2**20


def run_command(args, *flags, **options):
    """Run `python -m gafs.run` with `flags`. Return its result, wall time and peak MB.

    With --quick, run a small problem in this process instead.
    """
    with tempfile.TemporaryDirectory() as directory:
        output_flags = ["--json", "--out", Path(directory) / "run"]
        if not args.quick:
            output, seconds, megabytes = measure_subprocess(
                "-m", "gafs.run", *flags, *output_flags, **options
            )
            return json.loads(output), seconds, megabytes
        data_path = make_quick_split().save(Path(directory) / "rows.npz")
        budget_flags = [
            "--generations=0",
            "--population-size=2",
            "--cv=2",
            "--jobs=1",
            "--features=3",
        ]
        _, seconds = time_call(
            cli.main, list(map(str, ["run", data_path, *budget_flags, *output_flags]))
        )
        result = json.loads((Path(directory) / "run/result.json").read_text())
        return result, seconds, psutil.Process().memory_info().rss / 2**20
