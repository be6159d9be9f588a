"""Detection of multi-row headers, such as names followed by units or survey questions."""

from collections import Counter

import pandas as pd

from gafs.data.tabular.cell_parsing import find_decimal_marks, is_blank

MAX_EXTRA_ROWS = 5
MIN_NUMERIC_COLUMNS, MIN_CATEGORY_COLUMNS = 2, 3  # columns required for a unanimous vote
MIN_CATEGORY_ROWS = 15


def count_extra_header_rows(rows: list[list[str]]) -> int:
    """Count the leading `rows` whose cells differ in type or frequency from their columns."""
    head_count = min(MAX_EXTRA_ROWS, len(rows) // 2)
    numeric_votes: list[list[bool]] = [[] for _ in range(head_count)]
    category_votes: list[list[bool]] = [[] for _ in range(head_count)]
    for column in zip(*rows, strict=True):
        body = [cell for cell in column[head_count:] if not is_blank(cell)]
        counts, head = Counter(column), column[:head_count]
        if body and all(map(find_decimal_marks, body[:3])):
            for row_votes, cell in zip(numeric_votes, head, strict=True):
                if not is_blank(cell):
                    is_value = cell in body or find_decimal_marks(cell.lstrip("<≤>≥="))
                    row_votes.append(not is_value)
        elif len(body) >= MIN_CATEGORY_ROWS and all(counts[cell] > 1 for cell in body):
            for row_votes, cell in zip(category_votes, head, strict=True):
                row_votes += [] if is_blank(cell) else [counts[cell] == 1]
    for index, (numeric, categorical) in enumerate(zip(numeric_votes, category_votes, strict=True)):
        has_quorum = len(numeric) >= MIN_NUMERIC_COLUMNS or len(categorical) >= MIN_CATEGORY_COLUMNS
        if not (has_quorum and all(numeric) and all(categorical)):
            return index
    return head_count


def merge_header_rows(rows: list[list[str]], expected_names: list[str]) -> list[str]:
    """Return the column names: the first row of distinct names, or else all rows joined."""
    width, expected = max(map(len, rows)), {name.casefold() for name in expected_names}
    rows = [row + [""] * (width - len(row)) for row in rows]
    distinct_rows = [row for row in rows if "" not in row[1:] and len(set(row)) == len(row)]
    if distinct_rows:
        return max(distinct_rows, key=lambda row: bool(expected & set(map(str.casefold, row))))
    # Forward-fill the top row, but only for columns that have a name in some row.
    top_names = pd.Series(rows[0]).replace("", None).ffill().fillna("")
    return [
        " ".join(dict.fromkeys(filter(None, [top if any(column) else "", *column[1:]])))
        for top, column in zip(top_names, zip(*rows, strict=True), strict=True)
    ]
