"""Readers of array formats that include the target: .npz, .mat, IDX and svmlight."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy import io, sparse
from sklearn.datasets import load_svmlight_file

from gafs.data.dataset import Dataset
from gafs.data.readers import compression
from gafs.data.readers.compression import check_uncompressed_size, open_bytes
from gafs.exceptions import InvalidInputError, reject_invalid_input
from gafs.utils.checks import format_list
from gafs.utils.limits import check_limit

IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def read_npz(path: Path) -> Dataset:
    compression.check_archive(path)
    with reject_invalid_input(), np.load(path, allow_pickle=False) as archive:
        arrays = {name.lower(): archive[name] for name in archive}
    return build_dataset_from_arrays(arrays)


def read_mat(path: Path) -> Dataset:
    try:
        with reject_invalid_input():
            shapes = [shape for _, shape, mat_class in io.whosmat(path) if mat_class != "sparse"]
            check_limit("cells", cell_count := sum(map(math.prod, shapes)))
            check_uncompressed_size(path, cell_count)
            arrays = io.loadmat(path, mat_dtype=True)  # MATLAB may store doubles as integers
    except NotImplementedError:
        raise InvalidInputError("MATLAB's v7.3 format is not supported; save it with -v7") from None
    except (io.matlab.MatReadError, IndexError, TypeError) as error:  # SciPy's errors for bad files
        raise InvalidInputError(f"it is not a valid MATLAB file: {error}") from None
    return build_dataset_from_arrays({n.lower(): arrays[n] for n in arrays if n[:1] != "_"})


def is_svmlight(path: Path) -> bool:
    with open_bytes(path) as file:
        return bool(re.match(rb"(#.*\n)*[-+\d.]+( +(qid|\d+):[-+\d.eE]+){2}", file.read(4096)))


def read_svmlight(path: Path, zero_based: bool | None) -> Dataset:
    """Read `path`. If `zero_based` is None, infer it from the smallest column index."""
    compression.check_stream(path)
    with open_bytes(path) as file, reject_invalid_input("it is not a valid svmlight file"):
        X, y, queries = load_svmlight_file(file, zero_based=True, query_id=True)
    zero_based = bool(X.nnz and X.indices.min() == 0) if zero_based is None else zero_based
    dataset = Dataset.from_array(X if zero_based else X[:, 1:], y)
    dataset.zero_based = zero_based
    if len(queries) == len(y) and 1 < len(set(queries)) < len(y):
        dataset.groups, dataset.grouped_by = queries, "qid"
    return dataset


def build_dataset_from_arrays(arrays: Mapping[str, Any]) -> Dataset:
    def build_split(suffix: str) -> Dataset:
        X = arrays[f"x{suffix}"]
        X = X.tocsr() if sparse.issparse(X) else np.ascontiguousarray(X)
        return Dataset.from_array(X, arrays.get(f"y{suffix}"))

    suffix = next((s for s in ("_train", "", "_test") if f"x{s}" in arrays), None)
    if suffix is None:
        raise InvalidInputError(f"expected an array x_train or X, not {format_list(arrays)}")
    dataset = build_split(suffix)
    if (groups := arrays.get(f"groups{suffix}")) is not None:
        dataset.groups = np.unique(groups.ravel(), return_inverse=True)[1]
    if suffix != "_test" and "x_test" in arrays:
        dataset.test = build_split("_test")
    if "x_valid" in arrays:
        valid = build_split("_valid")
        if dataset.y is None or valid.y is None or valid.X.shape[1:] != dataset.X.shape[1:]:
            raise InvalidInputError("x_valid needs y_valid, and the same features as x_train")
        with reject_invalid_input("cannot append x_valid to x_train"):
            dataset.X = np.concatenate([dataset.X, valid.X])
        dataset.y, dataset.n_validation = np.append(dataset.y, valid.y), len(valid.y)
        if dataset.groups is not None:
            valid_groups = dataset.groups.max() + 1 + np.arange(len(valid.y))
            dataset.groups = np.append(dataset.groups, valid_groups)
    return dataset


def is_idx(path: Path) -> bool:
    return any(marker in path.name.lower() for marker in ("-idx", ".idx", "ubyte"))


def read_idx(path: Path) -> np.ndarray:
    with open_bytes(path) as file:
        magic = file.read(4)
        if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in IDX_TYPES:
            raise InvalidInputError(f"{path.name} is not an IDX file")
        with reject_invalid_input(f"{path.name} has a truncated header"):
            shape = np.frombuffer(file.read(4 * magic[3]), ">u4", count=magic[3]).tolist()
        dtype = np.dtype(IDX_TYPES[magic[2]])
        check_limit("cells", math.prod(shape))
        byte_count = math.prod(shape) * dtype.itemsize
        check_uncompressed_size(path, byte_count)
        content = file.read(byte_count)
    with reject_invalid_input(f"{path.name} is truncated or corrupt"):
        return np.frombuffer(content, dtype).reshape(shape).astype(dtype.newbyteorder("="))


def read_idx_files(paths: list[Path]) -> Dataset:
    """Read training and test images and labels, identified by the file names in `paths`."""
    arrays: dict[str, np.ndarray] = {}
    stems: dict[str, str] = {}
    for path in paths:
        name = path.name.lower()
        split = "test" if "t10k" in name or "test" in name else "train"
        key = f"{'y' if 'label' in name else 'x'}_{split}"
        if stems.setdefault(key, name.removesuffix(".gz")) != name.removesuffix(".gz"):
            raise InvalidInputError(f"{stems[key]} and {name} could both be {key}; remove one")
        if key not in arrays:
            arrays[key] = read_idx(path)
    return build_dataset_from_arrays(arrays)
