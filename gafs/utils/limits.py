"""The largest inputs that gafs accepts. docs/your-data.md lists them."""

from gafs.exceptions import InvalidInputError

LIMITS = {
    "rows": 20_000_000,
    "columns": 2_000_000,
    "cells": 1_000_000_000,
    "classes": 1_000,
    "categories in one column": 100_000,
    "bytes once unpacked": 4 * 2**30,
}


def check_limit(quantity: str, count: int) -> None:
    if count > LIMITS[quantity]:
        raise InvalidInputError(f"the data has over {LIMITS[quantity]:,} {quantity}, the limit")


def check_shape(row_count: int, column_count: int, dense: bool = False) -> None:
    check_limit("rows", row_count)
    check_limit("columns", column_count)
    if dense:
        check_limit("cells", row_count * column_count)
