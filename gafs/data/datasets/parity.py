"""Ten digit glyphs, labelled 1 when even. An active cell is +1 and an inactive one −1."""

import numpy as np
import pandas as pd

from gafs.data.dataset import Dataset

GRID = """
111 001 111 111 101 111 111 111 111 111
101 001 001 001 101 100 100 001 101 101
101 001 111 111 111 111 111 001 111 111
101 001 100 001 001 001 101 001 101 001
111 001 111 111 001 111 111 001 111 111
"""
SEGMENTS = {  # segment -> the digits in which it is active
    "top": "02356789",
    "upper right": "01234789",
    "lower right": "013456789",
    "bottom": "0235689",
    "lower left": "0268",
    "upper left": "045689",
    "middle": "2345689",
}


def load_grid_glyphs() -> Dataset:
    rows = [[list(glyph) for glyph in line.split()] for line in GRID.strip().splitlines()]
    return _add_labels(Dataset.from_array(np.where(np.array(rows) == "1", 1, -1).swapaxes(0, 1)))


def load_segment_glyphs() -> Dataset:
    rows = [[str(digit) in digits for digits in SEGMENTS.values()] for digit in range(10)]
    return _add_labels(Dataset(pd.DataFrame(np.where(rows, 1, -1), columns=list(SEGMENTS))))


def _add_labels(glyphs: Dataset) -> Dataset:
    glyphs.y, glyphs.whole_population = 1 - np.arange(10) % 2, True
    glyphs.notes.append("These ten rows are the whole population, so all of them train and score.")
    return glyphs
