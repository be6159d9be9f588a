"""Detection of tables that store one flattened image per row."""

import math

import numpy as np

from gafs.data.dataset import Dataset
from gafs.data.tabular.dataset_builder import drop_blank_rows, select_labelled_rows
from gafs.data.tabular.raw_table import RawTable


def parse_image_rows(table: RawTable, shape: tuple[int, ...] | None = None) -> Dataset | None:
    """Return the rows of `table` as images of `shape`, or None if they do not match it.

    Without `shape`, the table must have no header, and each row a label and a square 8-bit image.
    """
    cells = drop_blank_rows(table.cells)
    pixel_count = math.prod(shape) if shape else cells.shape[1] - 1
    side, has_labels = math.isqrt(pixel_count), cells.shape[1] == pixel_count + 1
    if shape is None and (table.has_header or side < 8 or side**2 != pixel_count):
        return None
    if not has_labels and cells.shape[1] != pixel_count:
        return None
    pixels = cells.iloc[:, int(has_labels) :].to_numpy()
    if pixels.dtype.kind not in "iuf" or not pixels.size or not np.isfinite(pixels).all():
        return None
    if shape is None and not 127 < pixels.max() <= 255:
        return None
    if (pixels == (as_bytes := pixels.astype(np.uint8))).all():
        pixels = as_bytes
    elif shape is None:
        return None
    y = select_labelled_rows(table, [cells.columns[0]], None, set())[1] if has_labels else None
    return Dataset.from_array(pixels.reshape(len(pixels), *shape or (side, side)), y)
