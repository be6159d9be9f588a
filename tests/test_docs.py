import dataclasses
import doctest
import inspect
import re
import shlex
from importlib import import_module

import numpy as np
import pandas as pd
import pytest

import gafs as package
from benchmarks import tables
from gafs import models, report
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
DOCTEST_PATHS = [p for p in sorted((ROOT / "gafs").rglob("*.py")) if b">>> " in p.read_bytes()]
QUICK_FLAGS = [
    "--generations",
    "0",
    "--population-size",
    "2",
    "--cv",
    "2",
    "--jobs",
    "1",
    "--seed",
    "0",
]


def find_examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def parametrize_pages(language):
    pages = [page for page in PAGES if find_examples(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@parametrize_pages("python")
def test_python_examples_run(page, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    exec("\n".join(find_examples(page, "python")), {})


@parametrize_pages("bash")
def test_commands_run(page, run_cli, patients):
    patients["clinic"] = np.arange(len(patients)) % 20
    patients["visit"] = pd.date_range("2024-01-01", periods=len(patients))
    if page.name == "targets.md":
        patients["days"], patients["died"] = np.arange(440) % 90, patients.outcome == "ill"
    patients.to_csv("patients.csv", index=False)
    if page.name == "example.md":
        exec(find_examples(page, "python")[0], {})
    patients[:50].to_csv("later.csv", index=False)
    for line in "".join(find_examples(page, "bash")).splitlines():
        program, command, *flags = shlex.split(line, comments=True)
        small = QUICK_FLAGS * (command in ("run", "compare") and page.name != "example.md")
        outcome = run_cli(command, *small, *flags)
        assert (program, outcome.status) == ("gafs", 0), outcome.err


@pytest.mark.parametrize("path", DOCTEST_PATHS, ids=lambda path: path.stem)
def test_docstring_examples_run(path):
    name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    failed, attempted = doctest.testmod(import_module(name))
    assert attempted and not failed


@pytest.mark.parametrize("module", [package, models, report])
def test_public_names_have_numpydoc_docstrings(module):
    for name in module.__all__:
        member = getattr(module, name)
        sections = set(re.findall(r"(?m)^(\w+)\n---", inspect.getdoc(member)))
        assert "Examples" in sections, name
        if inspect.isfunction(member):
            assert "Parameters" in sections, name
            assert "Returns" in sections or member.__annotations__["return"] is None, name


def test_result_docstring_lists_every_field():
    words = set(re.findall(r"\w+", inspect.getdoc(package.Result)))
    assert {field.name for field in dataclasses.fields(package.Result)} <= words


def test_links_and_anchors_exist():
    for page in PAGES:
        for path, anchor in re.findall(
            r"\]\(([^)#:]+)#?([^)]*)\)", page.read_text(encoding="utf-8")
        ):
            assert (page.parent / path).exists(), (page, path)
            if anchor:
                headings = re.findall(
                    r"(?m)^#+ (.*)", (page.parent / path).read_text(encoding="utf-8")
                )
                assert anchor in [
                    re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
                ]


def test_the_benchmark_tables_match_the_results():
    page = tables.PAGE.read_text(encoding="utf-8")
    assert tables.render_tables(page) == page
