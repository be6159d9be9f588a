"""Reader of Parquet files and partitioned directories from pandas, Dask and Spark."""

from pathlib import Path

import numpy as np
import pandas as pd

from gafs.data.tabular.raw_table import RawTable
from gafs.data.writing import PARQUET_SUFFIXES
from gafs.exceptions import reject_invalid_input
from gafs.utils.checks import require_extra
from gafs.utils.limits import check_shape

UNNAMED_INDEXES = (None, "__null_dask_index__")


def is_parquet(path: Path) -> bool:
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return True
    if path.is_dir():
        return any(path.rglob("*.parquet"))
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15"


def read_parquet(path: Path) -> RawTable:
    require_extra("pyarrow", extra="parquet", purpose="reading Parquet")
    from pyarrow import parquet

    with reject_invalid_input():
        dataset = parquet.ParquetDataset(path)
        row_count = sum(fragment.metadata.num_rows for fragment in dataset.fragments)
        check_shape(row_count, len(dataset.schema), dense=True)
        # Long ids in a column with missing values would collide as floats.
        cells = dataset.read(use_pandas_metadata=True).to_pandas(integer_object_nulls=True)
    cells.columns = [
        " ".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name)
        for name in cells.columns
    ]
    levels = [name for name in cells.index.names if name not in (*UNNAMED_INDEXES, *cells.columns)]
    cells = (cells.reset_index(levels) if levels else cells).reset_index(drop=True)
    cells = cells.rename(columns=str)
    text_columns = []
    for name, dtype in cells.dtypes.items():
        value_type = pd.api.types.infer_dtype(cells[name]) if dtype == "object" else None
        is_short_integer = value_type == "integer" and cells[name].dropna().abs().max() < 2**53
        if isinstance(dtype, pd.PeriodDtype):
            cells[name] = cells[name].dt.to_timestamp()
        elif value_type == "bytes":
            # Older writers store text as bytes. Escaping keeps binary ids distinct.
            cells[name] = cells[name].str.decode("utf-8", errors="backslashreplace")
            text_columns.append(name)
        elif value_type == "decimal" or is_short_integer:
            cells[name] = cells[name].astype(float)
        elif value_type == "mixed" and _is_vector_column(cells[name].dropna()):
            cells = _expand_vectors(cells, name)
        elif dtype.kind == "O" and value_type not in ("time", "integer"):
            text_columns.append(name)
    return RawTable(cells.set_axis(cells.index + 1), decimal=".", categorical=text_columns)


def _is_vector_column(values: pd.Series) -> bool:
    is_numeric = all(isinstance(cell, np.ndarray) and cell.dtype.kind in "iuf" for cell in values)
    return is_numeric and values.map(len).nunique() == 1


def _expand_vectors(cells: pd.DataFrame, name: str) -> pd.DataFrame:
    """Replace column `name` with a column for each element of its vectors."""
    values, index = cells[name].dropna(), cells.columns.get_loc(name)
    check_shape(len(cells), cells.shape[1] + len(values.iloc[0]), dense=True)
    elements = pd.DataFrame(np.stack(values.tolist()), values.index).add_prefix(f"{name}.")
    return pd.concat([cells.iloc[:, :index], elements, cells.iloc[:, index + 1 :]], axis=1)
