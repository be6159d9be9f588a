"""Sets up .venv on first use, then runs the main job, the tests or the linters in it.

python dev.py run [ARGUMENTS]      the same as `python -m gafs.run`
python dev.py test [ARGUMENTS]     pytest
python dev.py lint                 ruff and mypy
"""

import hashlib
import os
import platform
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
MIN_PYTHON_VERSION = (3, 14)


def run_python(*arguments, cwd=None):
    child = subprocess.Popen([PYTHON, *arguments], cwd=cwd)
    # The child also receives SIGINT, and must finish writing its checkpoint.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    if status := child.wait():
        sys.exit(status)


def ensure_venv():
    """Create .venv, or rebuild it if another interpreter created it."""
    interpreter = f"{sys.version} {Path(sys.base_prefix).resolve()}"
    marker = VENV / "interpreter"
    if not (marker.exists() and marker.read_text() == interpreter and PYTHON.exists()):
        if Path(sys.prefix).resolve() == VENV.resolve():
            return  # this interpreter runs in VENV, so VENV is valid
        print(f"Creating .venv for Python {platform.python_version()} ...", file=sys.stderr)
        venv.create(VENV, clear=True, symlinks=os.name != "nt", with_pip=True)
        marker.write_text(interpreter)


def install_project(requirement):
    ensure_venv()
    specification = (ROOT / "pyproject.toml").read_bytes() + requirement.encode()
    marker = VENV / f"installed-{hashlib.sha256(specification).hexdigest()[:12]}"
    if not marker.exists():
        print("Installing the dependencies, once ...", file=sys.stderr)
        run_python("-m", "pip", "install", "--quiet", "--editable", requirement, cwd=ROOT)
        marker.touch()


def main(task=None, *arguments):
    if task not in ("run", "test", "lint"):
        sys.exit(__doc__)
    if sys.version_info < MIN_PYTHON_VERSION:
        required = ".".join(map(str, MIN_PYTHON_VERSION))
        sys.exit(f"gafs requires Python {required} or later, not {platform.python_version()}")
    install_project("." if task == "run" else ".[dev]")
    if task == "run":
        run_python("-m", "gafs.run", *arguments)
    elif task == "test":
        run_python("-m", "pytest", "-q", "-n", "2", "--dist", "worksteal", *arguments, cwd=ROOT)
    else:
        run_python("-m", "ruff", "check", cwd=ROOT)
        run_python("-m", "ruff", "format", "--check", cwd=ROOT)
        run_python("-m", "mypy", cwd=ROOT)


if __name__ == "__main__":
    main(*sys.argv[1:])
