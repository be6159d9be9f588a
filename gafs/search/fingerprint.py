"""Plain descriptions of data and settings, which tell one search from another."""

import hashlib
import inspect
import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gafs.constraints import Indices
from gafs.evaluation.samples.validated_data import ValidatedData
from gafs.utils.frames import is_frame, to_pandas

MAX_DEPTH, MAX_LISTED_VALUES = 12, 1_000
SLICE_CELLS = 2**19
DEFAULTS = "default parameters"


def fingerprint(*arrays: Any) -> str:
    """A digest of arrays that depends on their values alone."""
    _update_digest(digest := hashlib.sha256(), map(np.asarray, arrays))
    return digest.hexdigest()[:16]


def fingerprint_rows(X: Any, row_indices: Indices) -> str:
    if sparse.issparse(X):
        X = X.tocsr()[row_indices].sorted_indices()
        return fingerprint(X.data, X.indices.astype(np.int64), X.indptr.astype(np.int64))
    if not is_frame(X):
        return fingerprint(X if np.array_equal(row_indices, np.arange(len(X))) else X[row_indices])
    X, digest = to_pandas(X), hashlib.sha256()
    step, header = (
        1 + SLICE_CELLS // len(X),
        np.frombuffer(repr(row_indices.shape).encode(), np.uint8),
    )
    for block in (X.iloc[:, start : start + step] for start in range(0, X.shape[1], step)):
        if set(block.dtypes) == {np.dtype(float)}:  # the same bytes, with no step for each column
            columns = np.ascontiguousarray(block.to_numpy()[row_indices].T).view(np.uint8)
            digest.update(np.hstack([np.tile(header, (len(columns), 1)), columns]).tobytes())
        else:
            _update_digest(
                digest, (_get_values(column)[row_indices] for _, column in block.items())
            )
    return digest.hexdigest()[:16]


def compute_row_digest(rows: ValidatedData) -> str:
    """A digest of what a split depends on, other than the features."""
    return fingerprint(rows.y, rows.row_indices.astype(np.int64), rows.times)


def compute_digest(document: Any) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()[:16]


def _get_values(column: pd.Series) -> Any:
    """Categories of text stay codes, since an object for each cell would take much memory."""
    is_text = column.dtype == "category" and column.cat.categories.dtype.kind == "O"
    return column.array if is_text else column.to_numpy()


def _update_digest(digest: Any, arrays: Iterable[Any]) -> None:
    for array in arrays:
        digest.update(repr(array.shape).encode())
        if array.dtype.kind in "biufV":
            digest.update(np.ascontiguousarray(array).view(np.uint8).data)
        else:
            codes, values = pd.factorize(array.ravel())
            digest.update(codes.astype(np.int64).tobytes() + repr([*map(str, values)]).encode())


def describe(value: Any, depth: int = 0, for_identity: bool = False) -> Any:
    """A setting as JSON data that is the same in every process.

    With `for_identity`, an estimator also lists its default parameters, and a user's function
    includes its code.
    """
    describe_nested = partial(describe, depth=depth + 1, for_identity=for_identity)
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return value if np.isfinite(value) else str(value)
    if depth > MAX_DEPTH:
        return type(value).__name__
    if isinstance(value, partial):
        parts = {"func": value.func, "args": value.args, "keywords": value.keywords}
        return {"class": "partial"} | describe_nested(parts)
    if for_identity and inspect.isfunction(value) and not _is_installed(value):
        return {"class": value.__qualname__} | _describe_code(value, describe_nested)
    if inspect.isfunction(value) and "<" in value.__qualname__:  # whose name says little
        return {"class": value.__qualname__, "uses": describe_nested(_list_code_references(value))}
    if inspect.isclass(value) or inspect.isroutine(value):
        return value.__qualname__
    if hasattr(value, "get_params"):
        params = value.get_params(deep=False)
        defaults = {DEFAULTS: _find_default_params(value, params)} if for_identity else {}
        return {"class": type(value).__name__} | describe_nested(params) | defaults
    if is_frame(value) or sparse.issparse(value):
        return fingerprint_rows(value, np.arange(value.shape[0]))
    if isinstance(value, np.ndarray | pd.Series) and value.size > MAX_LISTED_VALUES:
        return fingerprint(value)
    if isinstance(value, Mapping | pd.Series):
        return {str(key): describe_nested(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(describe_nested, value), key=str)
    if isinstance(value, list | tuple | range | np.ndarray | pd.Index):
        return [describe_nested(item) for item in value]
    if type(value).__repr__ is object.__repr__:
        public = {k: v for k, v in getattr(value, "__dict__", {}).items() if k[0] != "_"}
        return {"class": type(value).__name__} | describe_nested(public)
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def _is_installed(function: FunctionType) -> bool:
    return "site-packages" in Path(function.__code__.co_filename).parts


def _list_code_references(function: FunctionType) -> list[Any]:
    """Return the names and the constants that `function` uses."""
    code = function.__code__
    return [*code.co_names, *(value for value in code.co_consts if not inspect.iscode(value))]


def _describe_code(function: FunctionType, describe_nested: Callable[[Any], Any]) -> dict[str, Any]:
    code = function.__code__
    closure = inspect.getclosurevars(function).nonlocals
    return {
        "uses": describe_nested(_list_code_references(function)),
        "defaults": describe_nested([function.__defaults__, function.__kwdefaults__]),
        # A mutable value, such as a list that logs the calls, is state and not a setting.
        "closure": describe_nested({k: v for k, v in closure.items() if np.isscalar(v)}),
        # Bytecode differs between Python versions, and only shared keys are compared.
        f"bytecode {sys.implementation.cache_tag}": hashlib.sha256(code.co_code).hexdigest()[:16],
    }


def _find_default_params(estimator: Any, params: dict[str, Any]) -> list[str]:
    if type(estimator).__module__.startswith("gafs."):  # their defaults change only by migration
        return []
    signature = inspect.signature(type(estimator)).parameters
    defaults = {name: describe(p.default) for name, p in signature.items() if name in params}
    return [k for k, value in params.items() if k in defaults and describe(value) == defaults[k]]


def find_differences(saved: Any, current: Any, upgraded: bool, name: str = "") -> list[str]:
    """Where two descriptions differ. An upgrade may add parameters, or change their defaults."""
    if isinstance(saved, dict) and isinstance(current, dict):
        is_lenient = upgraded and ("class" in current or name in ("", "data"))
        keys = [
            key for key in saved | current if not is_lenient or (key in saved and key in current)
        ]
        # A checkpoint that does not list its default parameters may have left any of them unset.
        unset = set(current.get(DEFAULTS, ())).intersection(saved.get(DEFAULTS, saved))
        ignored = {DEFAULTS, *(unset if upgraded else ())}
        pairs = [(key, saved.get(key), current.get(key)) for key in keys if key not in ignored]
    elif isinstance(saved, list) and isinstance(current, list) and len(saved) == len(current):
        pairs = [(str(i), *pair) for i, pair in enumerate(zip(saved, current, strict=True))]
    elif upgraded and isinstance(current, dict) and str(current.get("class")) in str(saved):
        return []  # only its name was saved
    else:
        return [] if saved == current else [f"{name} was {saved!r:.80} and is now {current!r:.80}"]
    nested = (find_differences(a, b, upgraded, f"{name}.{key}".lstrip(".")) for key, a, b in pairs)
    return [difference for differences in nested for difference in differences]
