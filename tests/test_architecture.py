"""Imports follow the order of the table in docs/architecture.md, and form no cycle."""

import ast
import graphlib
import re

import pytest

from tests.helpers import ROOT

PACKAGE = ROOT / "gafs"
PAGE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
LAYERS = re.findall(r"(?m)^\| `([\w/]+(?:/|\.py))` \|", PAGE)
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def find_imports(path):
    """Return the modules of gafs that `path` imports, also inside functions or for typing."""
    names = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            submodules = (f"{node.module}.{alias.name}" for alias in node.names)
            names |= {name if name in MODULES else node.module for name in submodules}
    return names & MODULES.keys()


def find_layer(module):
    path = MODULES[module].relative_to(PACKAGE).as_posix()
    return max((layer for layer in LAYERS if path.startswith(layer)), key=len, default=None)


IMPORTS = {module: find_imports(path) for module, path in MODULES.items()}


def test_table_lists_every_package():
    assert {find_layer(module) for module in MODULES.keys() - {"gafs", "gafs.__main__"}} == {
        *LAYERS
    }


def test_imports_respect_layer_order():
    for module in MODULES.keys() - {"gafs", "gafs.__main__"}:
        for imported in IMPORTS[module]:
            assert imported != "gafs", f"{module} imports the top-level package"
            index, imported_index = (LAYERS.index(find_layer(m)) for m in (module, imported))
            assert imported_index >= index, f"{module} imports {imported}"


def test_modules_form_no_cycle():
    try:
        graphlib.TopologicalSorter(IMPORTS).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" <- ".join(error.args[1]))


def test_library_code_names_no_flag():
    for module, path in MODULES.items():
        if find_layer(module) not in ("cli/", "migration/", "run.py"):
            assert not re.findall(r"(?<![\w(;{-])--[a-z][a-z-]+\b(?!:)", path.read_text("utf-8")), (
                module
            )
