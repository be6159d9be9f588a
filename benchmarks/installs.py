"""Install gafs from a wheel, an sdist and git on each Python, and run the default command."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from joblib import Parallel, delayed

from benchmarks import common


def run_subprocess(*command, cwd):
    return subprocess.check_output([*map(str, command)], cwd=cwd, text=True)


def get_minimum_requirements():
    project = tomllib.loads((common.ROOT / "pyproject.toml").read_text())["project"]
    return [requirement.replace(">=", "==") for requirement in project["dependencies"]]


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "pythons", nargs="+", help="interpreters; the first also gets the lowest versions"
    )
    parser.set_defaults(quick=False, out=None)
    args = parser.parse_args(argv)
    results = common.ResultWriter("installs", args)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        run_subprocess(
            sys.executable, "-m", "build", "--outdir", directory, common.ROOT, cwd=directory
        )
        sources = {
            "wheel": [*directory.glob("*.whl")],
            "sdist": [*directory.glob("*.tar.gz")],
            "git": [f"git+{common.ROOT.resolve().as_uri()}"],
        }
        trials = [
            (python, source, sources[source]) for python in args.pythons for source in sources
        ]
        trials.append(
            (
                args.pythons[0],
                "wheel, lowest versions",
                sources["wheel"] + get_minimum_requirements(),
            )
        )

        def run_installation(index, python, source, requirements):
            run_subprocess(
                python, "-m", "venv", environment := directory / f"env{index}", cwd=directory
            )
            scripts = environment / ("Scripts" if os.name == "nt" else "bin")
            run_subprocess(
                scripts / "python",
                "-m",
                "pip",
                "install",
                "-q",
                "--no-compile",
                *requirements,
                cwd=directory,
            )
            result = json.loads(
                run_subprocess(
                    scripts / "gafs", "run", "--pressure=0.3", "--seed=0", "--json", cwd=directory
                )
            )
            key = {"python": result["versions"]["python"], "source": source}
            metrics = {
                "scikit_learn": result["versions"]["scikit-learn"],
                "typed": any(environment.rglob("gafs/py.typed")),
            }
            results.add(
                key, **metrics, n_selected=result["n_selected"], test_fe=result["test"]["fe"]
            )

        jobs = (delayed(run_installation)(index, *trial) for index, trial in enumerate(trials))
        Parallel(-1, prefer="threads")(jobs)


if __name__ == "__main__":
    main()
